"""The bootstrap: how much an estimate would vary from sample to sample."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nextpoint.spec.base import WHOLE, Input, Name, Natural, Number, Probability, Reply, examples
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.scores import Interval

FamilyName = Literal["normal", "lognormal", "exponential", "gamma", "beta", "poisson", "bernoulli"]
Estimator = Literal["mle", "map", "moments"]
Statistic = Literal["mean", "proportion", "median", "std", "quantile", "correlation", "difference", "parameters"]
ComparedScore = Literal["accuracy", "log_loss", "brier", "ece", "mae", "rmse", "log_score", "crps"]

Measurement = Annotated[Number, Field(ge=-limits.MAGNITUDE, le=limits.MAGNITUDE)]
Sample = Annotated[list[Measurement], Field(min_length=2, max_length=limits.BOOTSTRAP_VALUES)]
Count = Annotated[Number, Field(ge=0, le=1e9)]


class Prior(Input):
    """Beta(alpha, beta) on a proportion. Otherwise Gamma(shape alpha, rate beta): on a rate, on the precision of
    a normal or lognormal, or on each parameter of a gamma or beta distribution."""

    alpha: Annotated[Count, Field(gt=0)]
    beta: Annotated[Measurement, Field(ge=0)]
    mean: Measurement = 0
    """The prior mean of a normal, or of a lognormal's logarithm."""
    weight: Count = 0
    """How many observations `mean` is worth. 0 is a flat prior."""


class BootstrapRequest(Input):
    model_config = examples(
        {"data": [2.1, 3.4, 1.9, 5.2, 2.8, 3.3], "statistic": "mean", "resamples": 2000, "level": 0.95, "seed": 0}
    )

    data: Sample | None = None
    paired: Sample | None = None
    """For `correlation`, and `difference`: the mean of `data` less `paired`, such as two models' losses by row."""
    predictions: Annotated[list[Name], Field(min_length=2, max_length=2)] | None = None
    """For `difference`, in place of `data` and `paired`: two uploads of the same rows, the first less the second."""
    score: ComparedScore | None = None
    """What to compare `predictions` by."""
    statistic: Statistic = "mean"
    """`std` divides by n - 1. `parameters` are those of `family`."""
    quantile: Probability | None = None
    method: Literal["nonparametric", "parametric"] = "nonparametric"
    family: FamilyName | None = None
    """By default `normal`; `bernoulli` for a proportion."""
    estimator: Estimator = "mle"
    """How `family` is fitted."""
    prior: Prior | None = None
    """For `map`, and for the credible interval."""
    interval: Literal["percentile", "bca"] = "percentile"
    """The acceleration of `bca` comes from the family when `parametric`, and otherwise from a jackknife."""
    resamples: Annotated[int, Field(strict=True, ge=2, le=limits.RESAMPLES), WHOLE] = 2000
    level: Probability = 0.95
    seed: Natural = 0

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        pairs = self.statistic in ("correlation", "difference")
        uploads = self.predictions is not None
        rules = {
            "send either `data` or `predictions`": (self.data is None) == uploads,
            "`predictions` and `score` go together": uploads == (self.score is not None),
            "`predictions` need the statistic `difference` and the method `nonparametric`": not uploads
            or (self.statistic == "difference" and self.method == "nonparametric"),
            "`paired` goes with `data` for `correlation` and `difference`, and nowhere else": (self.paired is not None)
            == (pairs and not uploads),
            "`paired` needs as many values as `data`": not (self.paired and self.data)
            or len(self.paired) == len(self.data),
            "`quantile` goes with the statistic `quantile`": (self.quantile is None) != (self.statistic == "quantile"),
            "pairs have only the family `normal`, fitted by `mle`": not pairs
            or (self.family in (None, "normal") and self.estimator == "mle"),
            "a proportion has the family `bernoulli`": self.statistic != "proportion"
            or self.family in (None, "bernoulli"),
            "the estimator `map` needs a `prior` with `alpha` of at least 1": self.estimator != "map"
            or (self.prior is not None and self.prior.alpha >= 1),
        }
        for rule, kept in rules.items():
            if not kept:
                raise ValueError(rule)
        return self


class Histogram(Reply):
    edges: list[float]
    counts: list[int]


class BootstrapEstimate(Interval):
    estimate: float
    bias: float
    standard_error: float
    histogram: Histogram
    """Of the statistic over the resamples."""


class Credible(Interval):
    """The equal-tailed interval of the conjugate posterior. A family with none for its mean is taken as normal.

    Without a `prior`: the uniform one for a proportion, Jeffreys's for a rate, and for a normal the t interval.
    """

    posterior: str


class BootstrapResult(BootstrapEstimate):
    """Under `parameters`, the top-level figures are those of the family's first parameter."""

    statistic: Statistic
    method: Literal["nonparametric", "parametric"]
    family: FamilyName | None
    interval: Literal["percentile", "bca"]
    level: float
    resamples: int
    rows: int
    parameters: dict[str, BootstrapEstimate] | None
    credible: Credible | None
    """For a mean or a proportion."""
    notices: list[str]
