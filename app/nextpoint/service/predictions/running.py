"""Where work on predictions runs. Heavy work goes to the upload lane by name, so the server imports none of it."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextpoint.service.context import Service
from nextpoint.service.predictions.catalogue import Fits

if TYPE_CHECKING:
    from nextpoint.service.predictions.fits import StoredFit

Body = AsyncIterator[bytes]

# Rows of up to this size are read in the server, so that a service's call never waits behind an upload.
SMALL_BYTES = 2**16
# gzip, zip and Parquet: a small body of these can hold many rows.
_PACKED = (b"\x1f\x8b", b"PK", b"PAR1")
_WRITE_BYTES = 2**20

_modules: dict[str, Any] = {}


def is_small(body: bytes) -> bool:
    return 0 < len(body) <= SMALL_BYTES and not body.startswith(_PACKED)


async def imported(name: str) -> Any:
    """A module of this package that needs NumPy. Its import must hold up neither the start nor the event loop."""
    if name not in _modules:
        _modules[name] = await asyncio.to_thread(import_module, f"{__package__}.{name}")
    return _modules[name]


async def fit(
    service: Service, collection: Fits[Any], name: str, version: int | None = None, with_scores: bool = False
) -> "StoredFit":
    return await (await imported("fits")).get(service, collection, name, version, with_scores)


async def job(service: Service, name: str, *arguments: Any) -> Any:
    return await service.upload_lane.run(f"{__package__}.{name}", *arguments)


async def job_on_uploads(service: Service, name: str, *arguments: Any) -> Any:
    return await job(service, name, service.database.url.render_as_string(hide_password=False), *arguments)


@asynccontextmanager
async def scratch() -> AsyncIterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="nextpoint-"))
    try:
        yield folder
    finally:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


async def next_piece(body: Body, size: int) -> bytes:
    """More than `size` bytes, or all that are left."""
    piece = bytearray()
    while len(piece) <= size and (chunk := await anext(body, None)) is not None:
        piece += chunk
    return bytes(piece)


async def spool(body: Body, folder: Path, start: bytes = b"") -> Path:
    with (folder / "body").open("wb") as file:
        file.write(start)
        while piece := await next_piece(body, _WRITE_BYTES):
            await asyncio.to_thread(file.write, piece)
    return folder / "body"
