"""Errors as RFC 9457 problem details."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from nextpoint.compute.process import JobLost
from nextpoint.errors import BadRequest, Fault, Invalid, NextpointError, Unavailable, full_disk, pointer
from nextpoint.service.commits.idempotency import Replay
from nextpoint.spec.base import Reply, examples
from nextpoint.spec.bodies import invalid

MEDIA_TYPE = "application/problem+json"
HANDLED = (NextpointError, HTTPException, RequestValidationError, ClientDisconnect, JobLost, OSError)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}

log = structlog.get_logger()


class FieldProblem(Reply):
    pointer: str
    """A JSON pointer into the body, or a query parameter's name after a slash."""
    detail: str


class Problem(Reply):
    model_config = examples(
        {
            "type": "about:blank",
            "title": "Not Found",
            "status": 404,
            "detail": "There is no experiment 'x'.",
            "errors": [],
        }
    )

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The cause, and the way out."""
    errors: list[FieldProblem] = []


def problem(
    status: int, detail: str, faults: Iterable[Fault] = (), headers: Mapping[str, str] | None = None
) -> Response:
    errors = [FieldProblem(pointer=fault.pointer, detail=fault.detail) for fault in faults]
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=errors)
    return Response(body.model_dump_json(), status, {**_HEADERS.get(status, {}), **(headers or {})}, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`: the errors that it can give."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def _unrouted(request: Request, error: HTTPException) -> Response:
    path, prefix = request.scope["path"], request.app.state.service.settings.root_path
    if error.status_code == 404:
        return problem(404, f"There is no route {path}; {prefix}/docs lists them.")
    if error.status_code == 405:
        allowed = _methods(request.app, path.removeprefix(prefix))
        return problem(405, f"{path} takes {allowed}, not {request.method}.", headers={"Allow": allowed})
    return problem(error.status_code, error.detail, headers=error.headers)


def _methods(app: FastAPI, path: str) -> str:
    """The router names only those of the first route with this path."""
    routes = [route for route in iter_route_contexts(app.routes) if route.path_regex.match(path)]
    methods = {method for route in routes for method in route.methods or ["GET"]}  # A folder of files names none.
    return ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))


async def handle(request: Request, error: Exception) -> Response:
    if isinstance(error, Replay):
        return Response(error.body, error.first_status, {"Idempotency-Replayed": "true"}, "application/json")
    if isinstance(error, HTTPException):
        return _unrouted(request, error)
    if isinstance(error, RequestValidationError):
        outside_body = [each for each in error.errors() if each["loc"][0] != "body"]
        faults = [
            Fault(pointer(*each["loc"][1:2]), f"{each['loc'][0]} parameter: {each['msg']}") for each in outside_body
        ]
        in_body = [each | {"loc": each["loc"][1:]} for each in error.errors()]
        error = Invalid.of(faults) if faults else invalid(in_body, error.body)
    if isinstance(error, ClientDisconnect):
        error = BadRequest("The client went away before its body had arrived.")
    if isinstance(error, JobLost):
        error = Unavailable(f"The work was not finished: {error}. Try again shortly.")
    error = full_disk(error) or error
    if not isinstance(error, NextpointError):
        raise error
    if error.status >= 500:
        log.warning("request refused", cause=error.detail)
    return problem(error.status, error.detail, error.faults)


def install(app: FastAPI) -> None:
    for kind in HANDLED:
        app.add_exception_handler(kind, handle)
