"""What can be read off an experiment's model."""

from datetime import datetime
from typing import Annotated

from pydantic import Field, JsonValue

from nextpoint.spec import limits
from nextpoint.spec.base import Input, Point, PointInput, Probability, Reply, Value, Wait, examples
from nextpoint.spec.method import Method

Points = Annotated[list[PointInput], Field(min_length=1, max_length=limits.POINTS)]
MOST_OPTIMUM_SAMPLES = 4_000


class Prediction(Reply):
    """In the user's units."""

    mean: float
    std: float
    """Of the noise-free function."""
    lower: float | None
    """With `upper`, bounds a new observation. Null when unbounded."""
    upper: float | None


class Recommendation(Reply):
    parameters: Point
    predictions: dict[str, Prediction]


class Advice(Reply):
    """Whether more trials are worth it. It ends nothing by itself, and needs 10 trials and 3 for each parameter.

    Without an `evaluation_price`, a trial must promise 0.1% of the way from the median result to the best, or 0.01% of
    the hypervolume.
    """

    stop: bool
    reason: str
    expected_improvement: float | None = None
    """What the next trial is expected to gain at least, in the objective's units."""


class FidelityEffect(Reply):
    """What the model has learnt of one fidelity, at the point that it expects most of."""

    value: Value
    bias: float
    """The result here less the result at the target, in the objective's units."""
    noise: float
    """The standard deviation of a result here."""
    cost: float | None
    """Null until a cost is known."""


class ModelSummary(Reply):
    kind: str
    """The model in use; under `auto`, the one chosen."""
    kernel: str | None
    acquisition: str
    method: Method
    hyperparameters: dict[str, JsonValue]
    """By metric. Its layout depends on the kind of model."""
    fit_seconds: float
    related: dict[str, float] = {}
    """For each relative in use: its learnt correlation with this experiment, from -1 to 1."""
    related_weights: dict[str, float] = {}
    """Their weights in the model's prior. What a metric's weights lack of 1 is the chance that none is of use."""
    fidelities: list[FidelityEffect] = []
    """The fidelities among which the search chooses, the target first."""


class Freshness(Reply):
    observations_seen: int = 0
    """How many completed trials the model had been fitted on."""
    stale: bool = False
    """True when the model had not seen every earlier tell."""


class PredictRequest(Input):
    model_config = examples({"points": [{"lr": 0.001, "layers": 4, "optimizer": "adam"}], "level": 0.9})

    points: Points
    level: Probability = 0.9
    wait: Wait = 30
    """The most seconds to wait for a model that has seen every earlier tell."""


class Predictions(Freshness):
    predictions: list[dict[str, Prediction]]
    level: float


class LevelCoverage(Reply):
    nominal: float
    coverage: float
    lower: float
    """With `upper`, the exact 95% interval of `coverage`."""
    upper: float


class CheckedPoint(Reply):
    observed: float
    predicted: float
    """The median."""
    lower: float
    upper: float


class Scorecard(Reply):
    """The model's uncorrected predictions against results, in the user's units."""

    rows: int
    summary: str
    coverage: float
    mean_width: float
    log_score: float
    """The mean negative log density, in nats. Lower is better."""
    rmse: float
    calibration_error: float
    """The mean distance between coverage and nominal level over `levels`."""
    levels: list[LevelCoverage]
    points: list[CheckedPoint]
    """The last 500, in the order of their results."""


class Calibration(Reply):
    level: float
    """The nominal coverage of the intervals checked here."""
    forecasts: Scorecard | None
    """Of what the model predicted for each trial that it suggested, before the result came."""
    corrected_coverage: float | None
    """Of the same trials, with each interval corrected by the results before it."""
    stretch: float
    """The correction now: `predict` multiplies an interval's reach, on the model's scale, by this."""
    leave_one_out: Scorecard | None
    """Of each result predicted from all the others, at the current hyperparameters."""


class ModelReport(Freshness):
    kind: str | None = None
    """The model in use; under `auto`, the one chosen. Null while the starting design runs."""
    kernel: str | None = None
    acquisition: str | None = None
    method: Method | None = None
    """Every part of the last round's method. Null until a round of this release has run."""
    hyperparameters: dict[str, JsonValue] = {}
    """By metric. Its layout depends on the kind of model."""
    fit_seconds: float | None = None
    fitted_at: datetime | None = None
    related: dict[str, float] = {}
    """For each relative in use: its learnt correlation with this experiment, from -1 to 1."""
    related_weights: dict[str, float] = {}
    """Their weights in the model's prior. What a metric's weights lack of 1 is the chance that none is of use."""
    fidelities: list[FidelityEffect] = []
    """The fidelities among which the search chooses, the target first."""
    error: str | None = None
    """Why the last round of model work failed, if it did."""
    calibration: dict[str, Calibration] = {}
    """By metric: whether the model's uncertainty has held."""


class ModelState(Freshness):
    """What `nextpoint.load_model` rebuilds the fitted BoTorch model from."""

    format: int = 1
    """A later release reads every earlier format."""
    snapshot: dict[str, JsonValue]
    """The definition, the results, those of related experiments, and the hyperparameters by their torch names."""


class Importance(Freshness):
    """How much of the variance of the model's prediction, over the whole space, each parameter explains.

    Each field is by objective, then by parameter, the most important first.
    """

    importance: dict[str, dict[str, float]]
    """The total effects as shares that sum to 1. All are 0 when the prediction is flat."""
    total_effects: dict[str, dict[str, float]]
    """Sobol's total indices: a parameter with all its interactions."""
    main_effects: dict[str, dict[str, float]]
    """Sobol's first-order indices: a parameter alone."""
    intervals: dict[str, dict[str, Annotated[list[float], Field(min_length=2, max_length=2)]]] = {}
    """For each share in `importance`: where it lies in nine of ten functions drawn from the model.

    It leaves out doubt about the model's own settings, such as the noise, so the truth lies outside more often.
    """


class AcquisitionRequest(Input):
    model_config = examples({"points": [{"lr": 0.001, "layers": 4, "optimizer": "adam"}]})

    points: Points
    wait: Wait = 30
    """The most seconds to wait for a model that has seen every earlier tell."""


class AcquisitionValues(Freshness):
    acquisition: str
    values: list[float]
    """What the search maximises, given running trials, failures and costs. It is a logarithm."""
    quantity: str | None = None
    """What `quantities` are. Null with several objectives, for a plug-in, and before a feasible result."""
    quantities: list[float] | None = None
    """The acquisition as a textbook defines it, in the objective's units and direction, before any weighting."""


class OptimumSample(Reply):
    parameters: Point
    value: float


class OptimumValue(Reply):
    mean: float
    lower: float
    """With `upper`, holds the middle 90% of the samples."""
    upper: float


class Optimum(Freshness):
    """Where the model believes the optimum to be: the best points of functions drawn from it."""

    objective: str
    samples: list[OptimumSample]
    value: OptimumValue
    entropy: float
    """Of the samples' location, in nats, with each range cut into ten cells. It falls to 0 as they come to agree."""
    entropy_by_parameter: dict[str, float]
