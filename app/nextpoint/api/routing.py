"""What every route under /v1 shares: authentication before the body is read, strict queries, bounded JSON."""

from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header, Path
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders

from nextpoint.api.problems import documented
from nextpoint.errors import Invalid, TooLarge, Unauthenticated
from nextpoint.service.access import Caller
from nextpoint.service.context import Service
from nextpoint.spec import limits
from nextpoint.spec.bodies import parse_json

BODY_LIMIT = "x-max-body-bytes"
"""In a route's `openapi_extra`, replaces the usual limit on its JSON body."""
LARGE_FIELD = "x-large-field"
"""Beside it, keeps the usual limit for a body that lacks this field."""


async def bounded_stream(request: Request, most: int) -> AsyncIterator[bytes]:
    """The body's chunks. One that declares too great a length is refused before any is read."""
    refusal = TooLarge(f"The body may take at most {most // 2**20} MiB. Send it in parts.")
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > most:
            raise refusal
        yield chunk


async def bounded_body(request: Request, most: int = limits.JSON_BYTES) -> bytes:
    """Reads the body, and keeps it where `request.body()` looks."""
    if not hasattr(request, "_body"):
        request._body = b"".join([chunk async for chunk in bounded_stream(request, most)])
    return request._body


async def authenticate(request: Request) -> Caller:
    service: Service = request.app.state.service
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and secret.strip():
        return await service.identify(secret.strip())
    if service.settings.needs_token:
        raise Unauthenticated("This server needs a token: send `Authorization: Bearer TOKEN`.")
    return Caller()


class Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        # The fields of a model of query parameters are not marked as Query themselves.
        fields = get_flat_params(self.dependant)
        known = {field.alias for field in fields if not isinstance(field.field_info, Path | Header)}
        known |= {parameter["name"] for parameter in (self.openapi_extra or {}).get("parameters", ())}
        most = (self.openapi_extra or {}).get(BODY_LIMIT, limits.JSON_BYTES)
        needs = (self.openapi_extra or {}).get(LARGE_FIELD)

        async def guarded(request: Request) -> Response:
            request.state.caller = await authenticate(request)
            for name in request.query_params.keys() - known:
                raise Invalid.at(
                    name, detail=f"is not a query parameter here; there are: {', '.join(sorted(known)) or 'none'}"
                )
            if self.body_field and (body := await bounded_body(request, most)):
                if needs and len(body) > limits.JSON_BYTES and f'"{needs}"'.encode() not in body:
                    raise TooLarge(f"Without {needs}, the body may take at most {limits.JSON_BYTES // 2**20} MiB.")
                # A body is JSON whatever it is called: curl calls it a form.
                MutableHeaders(scope=request.scope)["content-type"] = "application/json"
                del request._headers
                request._json = parse_json(body)
            return await handle(request)

        return guarded


def new_router(tag: str, prefix: str = "", *errors: int) -> APIRouter:
    """`errors` are the statuses that all of its routes can give, besides the usual ones."""
    return APIRouter(prefix=prefix, tags=[tag], route_class=Route, responses=documented(401, 403, 422, 503, *errors))
