"""The settings that choose how an experiment is modelled and searched."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from nextpoint.spec import limits
from nextpoint.spec.base import WHOLE, Flag, Input, Label, Natural, Number, Positive, Probability, Scalar

ModelKind = Literal["auto", "gp", "sparse_gp", "saas", "embedding", "neural"]
KernelKind = Literal["auto", "se", "matern32", "matern52"]
AcquisitionKind = Literal[
    "auto",
    "pi",
    "ei",
    "lcb",
    "expected_loss",
    "thompson",
    "entropy_search",
    "predictive_entropy_search",
    "max_value_entropy_search",
    "knowledge_gradient",
    "random",
    "grid",
]
MODEL_KINDS, ACQUISITION_KINDS = get_args(ModelKind), get_args(AcquisitionKind)
BASELINES = ("random", "grid")
# Whether it is installed is checked with the combinations, so that a stored definition still opens without it.
PluginKind = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_.-]{0,63}$")]


class ModelSettings(Input):
    kind: ModelKind | PluginKind = "auto"
    """A built-in one, or one from a package that is installed on the server."""
    kernel: KernelKind = "auto"
    hyperparameters: Literal["auto", "map", "slice"] = "auto"
    """`map` takes the most probable values. `slice` averages predictions and acquisitions over several draws."""
    dimensions: Annotated[int, Field(strict=True, ge=1, le=limits.PARAMETERS), WHOLE] | None = None
    """For `embedding`: the size of the subspace. Left out, it starts at 8 and doubles at 64 results, 128, and so on."""


class AcquisitionSettings(Input):
    kind: AcquisitionKind | PluginKind = "auto"
    """A built-in one, or one from a package that is installed on the server."""
    kappa: Annotated[Number, Field(ge=0, le=1000)] | None = None
    """For `lcb`: standard deviations from the mean. Left out, it grows as in Srinivas et al. 2010."""


class EarlyStopping(Input):
    kind: Literal["auto", "median", "successive_halving"]
    """`auto` forecasts where each curve will end, and the model learns from those forecasts."""
    min_step: Natural = 1
    """No trial is stopped before this step. It is the first rung of successive halving."""
    max_step: Positive | None = None
    """No trial is stopped from this step on. Set it to the last step, so that a trial that got there can complete."""
    min_trials: Positive = 5
    """For `median`: how many completed trials it must have to compare with."""
    reduction_factor: Annotated[int, Field(strict=True, ge=2, le=100), WHOLE] = 3
    """For `successive_halving`: one trial in this many passes each rung."""


class Fidelity(Input):
    parameter: Label
    target: Scalar
    """The value at which results count."""


class Integral(Input):
    method: Literal["vanilla", "wsabi_l", "wsabi_m"] = "vanilla"
    log_values: Flag = False
    """Results are told as natural logarithms."""
    relative_error: Probability | None = None
    """Ends the experiment as `converged` once the estimate's relative error is below this."""
