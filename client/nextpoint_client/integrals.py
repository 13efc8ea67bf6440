"""Replies about an integral. The OpenAPI schema describes each field."""

from __future__ import annotations

from nextpoint_client.readings import Freshness
from nextpoint_client.replies import Reply, reply


@reply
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


@reply
class Expectation(Reply):
    mean: float
    std: float
    lower: float
    upper: float
    posterior_std: float


@reply
class IntegralReport(Estimate, Freshness):
    converged: bool
    expectations: dict[str, Expectation]
    history: list[Estimate]
