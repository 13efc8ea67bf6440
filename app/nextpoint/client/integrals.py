"""Replies about an integral. The OpenAPI schema describes each field."""

from dataclasses import dataclass

from nextpoint.client.readings import Freshness
from nextpoint.client.replies import Reply


@dataclass(frozen=True, kw_only=True)
class Estimate(Reply):
    """A field is None before the third result, and where a float cannot hold it."""

    evaluations: int
    mean: float | None
    std: float | None
    lower: float | None
    upper: float | None
    log_mean: float | None
    log_lower: float | None
    log_upper: float | None
    relative_error: float | None


@dataclass(frozen=True, kw_only=True)
class Expectation(Reply):
    mean: float
    std: float
    lower: float
    upper: float
    posterior_std: float


@dataclass(frozen=True, kw_only=True)
class IntegralReport(Estimate, Freshness):
    converged: bool
    expectations: dict[str, Expectation]
    history: list[Estimate]
