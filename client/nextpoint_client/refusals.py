"""A refusal as an error, whether nextpoint sent it, a proxy, or whatever else is at the address."""

from contextlib import suppress
from typing import Any

import httpx

from nextpoint_client.errors import Fault, NextpointError

_ERRORS = {error.status: error for error in NextpointError.__subclasses__()}


def error_of(response: httpx.Response, url: str) -> NextpointError:
    kind, problem = _ERRORS.get(response.status_code, NextpointError), _problem(response)
    if is_nextpoints(response):
        return kind(problem["detail"], [Fault(fault["pointer"], fault["detail"]) for fault in problem["errors"]])
    moved = f" to {response.headers['Location']}" if response.has_redirect_location else ""
    said = f" ({text})" if (text := problem.get("detail") or problem.get("title")) else ""
    return kind(
        f"{url} answered {response.status_code} {response.reason_phrase}{moved}{said}; is it a nextpoint server?"
    )


def is_nextpoints(response: httpx.Response) -> bool:
    """RFC 9457 makes every field optional, and other servers give `errors` other shapes."""
    problem = _problem(response)
    if not (isinstance(problem.get("detail"), str) and isinstance(problem.get("errors"), list)):
        return False
    return all(isinstance(fault, dict) and fault.keys() >= {"pointer", "detail"} for fault in problem["errors"])


def _problem(response: httpx.Response) -> dict[str, Any]:
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        with suppress(ValueError):
            if isinstance(body := response.json(), dict):
                return body
    return {}
