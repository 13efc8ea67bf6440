"""What routes ask for in their signatures. All are async, since FastAPI gives a plain function a thread."""

import hashlib
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Header, Path, Query, Request

from nextpoint.api.routing import bounded_body
from nextpoint.service.access import Caller, Role
from nextpoint.service.commits.idempotency import Once
from nextpoint.service.context import Service
from nextpoint.service.paging import PageRequest
from nextpoint.spec import limits
from nextpoint.spec.base import NAME_PATTERN
from nextpoint.spec.trials import Outside

EXPERIMENT = "/v1/experiments/{name}"


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _anyone(request: Request) -> Caller:
    return request.state.caller


def _with_role(role: Role) -> Callable[[Request], Awaitable[Caller]]:
    async def check(request: Request) -> Caller:
        caller, name = request.state.caller, request.path_params.get("name")
        if request.scope["route"].path.startswith(EXPERIMENT):
            caller.require(role, name)
        else:
            caller.require(role, None)
            caller.scope.require(name)
        return caller

    return check


async def _once(
    request: Request,
    key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            max_length=256,
            description="A retry with the same key gets the first reply, marked `Idempotency-Replayed`. A key belongs "
            "to one token and path for seven days, and with another body gets 422. A refusal does not use it up.",
        ),
    ] = None,
) -> Once | None:
    if not key:
        return None
    scope = f"{request.state.caller.token_id}\n{request.scope['path']}\n{key}".encode()
    sent = request.scope["query_string"] + b"\n" + await bounded_body(request)
    return Once(hashlib.sha256(scope).hexdigest(), hashlib.sha256(sent).hexdigest())


async def _page(
    limit: Annotated[int, Query(ge=1, le=limits.PAGE)] = 100,
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
) -> PageRequest:
    return PageRequest(limit, cursor)


TheService = Annotated[Service, Depends(_service)]
Anyone = Annotated[Caller, Depends(_anyone)]
"""Authenticated. The route checks the role and the experiment itself."""
Reader = Annotated[Caller, Depends(_with_role("read"))]
"""These four check the name in the path. The route checks any other name that the request holds."""
Runner = Annotated[Caller, Depends(_with_role("runner"))]
Worker = Annotated[Caller, Depends(_with_role("worker"))]
Admin = Annotated[Caller, Depends(_with_role("admin"))]
OnceKey = Annotated[Once | None, Depends(_once)]
Paging = Annotated[PageRequest, Depends(_page)]
PathName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["resnet"])]
PathId = Annotated[int, Path(ge=0, le=limits.INTEGER, examples=[0])]
OutsideOption = Annotated[Outside, Query(description="`keep` accepts a point outside the space.")]
WaitOption = Annotated[
    float,
    Query(ge=0, le=limits.WAIT_SECONDS, description="The most seconds to wait for a model that has seen every tell."),
]
