"""The method of a round, as data. Each feature of a definition fills one slot, and knows nothing of the others."""

from typing import Literal

from pydantic import ConfigDict

from nextpoint.spec.base import Reply

Term = Literal["quadratic_trend", "mahalanobis", "fidelity_bias"]


class Slot(Reply):
    model_config = ConfigDict(frozen=True)


class Design(Slot):
    """The points before there is a model: the guesses or the centre, and then a Sobol sequence."""

    kind: Literal["sobol", "random", "grid"] = "sobol"
    """`random` and `grid` are baselines, which never hand over to a model."""
    size: int
    share: float = 1.0
    """The share of its range that the first points keep to, for a float on a linear scale."""
    related_best: int = 0
    """How many are the best points of related experiments."""


class Surrogate(Slot):
    """The model of each objective and constrained metric."""

    kind: str = "gp"
    kernel: Literal["se", "matern32", "matern52"] | None = "matern52"
    terms: list[Term] = []
    """Further mean and kernel modules."""
    warped: list[str] = []
    """The metrics whose results go through a learnt monotone warp."""
    hyperparameters: Literal["map", "slice"] = "map"
    inducing_points: bool = False


class Utility(Slot):
    kind: str
    objectives: Literal["one", "hypervolume", "scalarized"] = "one"
    """How several objectives become one number."""


class Optimiser(Slot):
    kind: Literal["gradient", "derivative_free"] = "gradient"
    """For continuous parameters. Discrete ones move among their neighbours, and a small space is scored whole."""
    trust_region: bool = False
    """Whether some suggestions keep to a box around a good result."""
    subspace: int | None = None
    """The dimensions of the embedding that is searched."""
    fidelity_levels: bool = False
    """Whether points are found at the target fidelity, and then tried at each level."""


class Method(Slot):
    design: Design
    surrogate: Surrogate
    prior_terms: list[Literal["related_experiments", "censored_results", "partial_curves"]] = []
    """What the surrogate learns from besides this experiment's results."""
    utility: Utility
    weights: list[Literal["feasibility", "success", "cost", "fidelity_correlation", "steps", "guesses"]] = []
    """Each is added to the utility's logarithm."""
    optimiser: Optimiser
