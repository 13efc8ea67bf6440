"""`apply` and `predict`, which a model server may call for every row."""

import re
from typing import Any, NamedTuple

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from nextpoint.api import problems
from nextpoint.api.predictions import files, queries
from nextpoint.api.routing import authenticate
from nextpoint.service.access import ROLES, Caller
from nextpoint.service.predictions import serving
from nextpoint.service.predictions.catalogue import CALIBRATORS, CONFORMAL, Fits
from nextpoint.spec.base import NAME_PATTERN
from nextpoint.spec.predictions.conformal import PredictOptions
from nextpoint.spec.predictions.uploads import ApplyOptions


class Answering(NamedTuple):
    path: str
    collection: Fits[Any]
    options: type[ApplyOptions]

    async def answer(self, request: Request, name: str, caller: Caller) -> Response:
        caller.require("read", None)
        caller.scope.require(name)
        options = queries.parsed(self.options, request)
        caller.scope.require(options.predictions)
        service, body = request.app.state.service, files.body_of(request)
        may_write = ROLES.index(caller.role) >= ROLES.index("runner")
        content = await serving.answer(service, self.collection, name, body, options, may_write=may_write)
        return files.rows_reply(content, name, options.format)


APPLY = Answering("/v1/calibrators/{name}/apply", CALIBRATORS, ApplyOptions)
PREDICT = Answering("/v1/conformal/{name}/predict", CONFORMAL, PredictOptions)

_ROUTES = {each.path: each for each in (APPLY, PREDICT)}
_PATH = re.compile(rf"(/v1/\w+)/({NAME_PATTERN.strip('^$')})/(apply|predict)")


class Directly:
    """Answers them without FastAPI's routing, which costs more than a row does. A request that it would refuse by its
    path or its query goes on to it."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = scope.get("method") == "POST" and _PATH.fullmatch(scope["path"], len(scope.get("root_path", "")))
        if not found or not (route := _ROUTES.get(f"{found[1]}/{{name}}/{found[3]}")):
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        if scope["query_string"] and request.query_params.keys() - route.options.model_fields.keys():
            return await self.app(scope, receive, send)
        scope["route"] = route
        try:
            response = await route.answer(request, found[2], await authenticate(request))
        except problems.HANDLED as error:
            response = await problems.handle(request, error)
        return await response(scope, receive, send)
