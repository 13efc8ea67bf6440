"""The routes that calibrators and conformal predictors share: reading, versions, rollback and export."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from nextpoint.api.dependencies import OnceKey, Reader, TheService, Worker
from nextpoint.api.predictions.files import PathName
from nextpoint.api.problems import documented
from nextpoint.service.predictions import serving
from nextpoint.service.predictions.catalogue import Fits
from nextpoint.spec import limits
from nextpoint.spec.base import Reply
from nextpoint.spec.predictions.versions import ExportedFit, Rollback

Version = Annotated[int | None, Query(ge=1, le=limits.INTEGER, description="In place of the one in use.")]
Replace = Annotated[bool, Query(description="With false, a name that is taken gets 409.")]
Scores = Annotated[bool, Query(description="With false the export is small, and answers at the fit's `alpha` only.")]


def add_routes(router: APIRouter, collection: Fits[Any], operation: str, listing: type[Reply]) -> None:
    """`operation` ends the names of the operations."""
    noun, absent = collection.noun, documented(404)

    @router.get(
        "/{name}", name=f"get_{operation}", summary=f"Read a {noun}", response_model=collection.full, responses=absent
    )
    async def read(name: PathName, service: TheService, caller: Reader, version: Version = None) -> Any:
        return await service.read(collection.read_version, name, caller.scope, version)

    @router.get(
        "/{name}/versions",
        name=f"list_{operation}_versions",
        summary=f"List a {noun}'s versions",
        response_model=listing,
        responses=absent,
    )
    async def versions(name: PathName, service: TheService, caller: Reader) -> Any:
        return await service.read(collection.versions, name, caller.scope)

    @router.post(
        "/{name}/rollback",
        name=f"roll_back_{operation}",
        summary=f"Go back to another version of a {noun}",
        response_model=collection.full,
        responses=documented(404, 413),
    )
    async def roll_back(name: PathName, body: Rollback, service: TheService, caller: Worker, once: OnceKey) -> Any:
        """The version keeps its number and all that it has observed. No other is lost."""
        return await service.write(collection.roll_back, name, body.version, caller.scope, once=once)

    @router.get(
        "/{name}/export",
        name=f"export_{operation}",
        summary=f"Export a {noun}, for use without a server",
        response_model=ExportedFit,
        responses=absent,
    )
    async def export(
        name: PathName, service: TheService, _: Reader, version: Version = None, scores: Scores = True
    ) -> Response:
        content = await serving.export(service, collection, name, version, scores)
        headers = {"Content-Disposition": f'attachment; filename="{name}.json"'}
        return Response(content, headers=headers, media_type="application/json")
