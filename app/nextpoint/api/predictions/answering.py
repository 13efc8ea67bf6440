"""`apply` and `predict`, which a model server may call for every row. So they do without FastAPI's dependencies."""

from typing import Any

from fastapi import Request, Response

from nextpoint.api.predictions import files, queries
from nextpoint.service.access import ROLES, Caller
from nextpoint.service.predictions import serving
from nextpoint.service.predictions.catalogue import Fits
from nextpoint.spec.predictions.uploads import ApplyOptions


async def answer(request: Request, collection: Fits[Any], name: str, model: type[ApplyOptions]) -> Response:
    caller: Caller = request.state.caller
    caller.require("read", None)
    caller.scope.require(name)
    options = queries.parsed(model, request)
    caller.scope.require(options.predictions)
    service, may_write = request.app.state.service, ROLES.index(caller.role) >= ROLES.index("runner")
    content = await serving.answer(service, collection, name, files.body_of(request), options, may_write=may_write)
    return files.rows_reply(content, name, options.format)
