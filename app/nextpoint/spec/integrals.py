"""Which experiments can be integrated, and what is reported of an integral."""

from pydantic import Field

from nextpoint.errors import Fault, Invalid, pointer
from nextpoint.spec.base import Reply
from nextpoint.spec.definition import Definition
from nextpoint.spec.readings import Freshness

# Beyond this a GP needs so many points that Monte Carlo does as well.
MOST_DIMENSIONS = 20


class Estimate(Reply):
    """The integral of f(x) p(x), with p the normalised prior.

    A field is null before the third result, and where a float cannot hold it.
    """

    evaluations: int = 0
    """How many results stand behind it."""
    mean: float | None = None
    std: float | None = None
    lower: float | None = None
    """With `upper`, the 95% interval."""
    upper: float | None = None
    log_mean: float | None = None
    """The natural logarithm of `mean`; null unless that is positive. Likewise `log_lower` and `log_upper`."""
    log_lower: float | None = None
    log_upper: float | None = None
    relative_error: float | None = None
    """The greater distance from `mean` to an end of the interval, over the size of `mean`."""


class Expectation(Reply):
    """A metric averaged over the posterior, f(x) p(x) normalised."""

    mean: float
    std: float
    """The quadrature's uncertainty about `mean`. It shrinks with more results."""
    lower: float
    """With `upper`, the 95% interval of `mean`."""
    upper: float
    posterior_std: float
    """How much the metric varies over the posterior. It does not shrink."""


class IntegralReport(Estimate, Freshness):
    converged: bool = False
    """The experiment's `integral.relative_error` has been reached."""
    expectations: dict[str, Expectation] = Field(default_factory=dict)
    """For each other told metric. Empty until a likelihood's peak has been found, and if any value is negative."""
    history: list[Estimate] = Field(default_factory=list)
    """The estimates as they stood, oldest first and ending with this one. Long histories are thinned."""


def check_integrable(definition: Definition) -> None:
    """Raises Invalid, naming each part of the definition that an integral cannot honour."""
    faults = []
    for index, parameter in enumerate(definition.parameters):
        if parameter.size is not None:
            detail = (
                f"an integral needs continuous floats, and {parameter.name!r} is discrete; "
                "give each of its values an experiment, and average their integrals"
            )
            faults.append(Fault(pointer("parameters", index), detail))
    if len(definition.parameters) > MOST_DIMENSIONS:
        faults.append(Fault("/parameters", f"an integral takes at most {MOST_DIMENSIONS} parameters"))
    if faults:
        raise Invalid.of(faults)
