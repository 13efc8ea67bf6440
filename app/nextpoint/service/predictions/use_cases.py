"""What the routes do. Heavy work goes to the upload lane, by name, so that the server imports none of it."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from nextpoint.errors import Invalid
from nextpoint.service.context import Service
from nextpoint.service.predictions import blobs
from nextpoint.service.predictions.catalogue import CALIBRATORS, CONFORMAL, UPLOADS
from nextpoint.service.predictions.states import Fit, FitState
from nextpoint.service.scopes import EVERY_NAME, Scope
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.bootstrap import BootstrapRequest, BootstrapResult
from nextpoint.spec.predictions.calibrators import Calibrator, CalibratorEvaluation, CalibratorRequest
from nextpoint.spec.predictions.conformal import ConformalEvaluation, ConformalPredictor, ConformalRequest
from nextpoint.spec.predictions.scores import DiagramFormat, DiagramOptions, ReportOptions, Scores
from nextpoint.spec.predictions.uploads import ApplyOptions, Preview, RowOptions, Upload, UploadOptions

Body = AsyncIterator[bytes]

# Rows of up to this size are answered in the server, so that a service's call never waits behind an upload.
SMALL_BYTES = 2**16
# gzip, zip and Parquet: a small body of these can hold many rows.
_PACKED = (b"\x1f\x8b", b"PK", b"PAR1")
_WRITE_BYTES = 2**20


async def upload(service: Service, name: str, body: Body, options: UploadOptions) -> Upload:
    async with _scratch() as folder:
        draft = await _run(service, "upload_jobs:read", await _spool(body, folder), options, folder / "blob")
        return await service.write(UPLOADS.publish, name, draft, await blobs.store(service.write, folder / "blob"))


async def preview(service: Service, body: Body, options: UploadOptions) -> Preview:
    async with _scratch() as folder:
        return await _run(service, "parsing:preview", await _spool(body, folder), options)


async def score(service: Service, name: str, options: ReportOptions) -> Scores:
    stored = await service.read(UPLOADS.read, name, EVERY_NAME)
    limits.check_resampling(stored.rows, options.resamples, len(stored.groups or ()))
    return await _run_on_uploads(service, "upload_jobs:score", name, options)


async def draw_upload(service: Service, name: str, options: DiagramOptions, format: DiagramFormat) -> bytes:
    calibrator = await _calibrator(service, options.calibrator)
    return await _run_on_uploads(service, "diagram_jobs:of_upload", name, options, calibrator, format)


async def draw_calibrator(service: Service, name: str, format: DiagramFormat, scope: Scope) -> bytes:
    return await _run(service, "diagram_jobs:of_calibrator", await service.read(CALIBRATORS.read, name, scope), format)


async def fit_calibrator(service: Service, name: str, request: CalibratorRequest) -> Calibrator:
    draft = await _run_on_uploads(service, "calibrator_jobs:fit", request)
    return await service.write(CALIBRATORS.publish, name, draft, None)


async def evaluate_calibrator(service: Service, name: str, upload: str) -> CalibratorEvaluation:
    return await _run_on_uploads(service, "calibrator_jobs:evaluate", await service.read(CALIBRATORS.fit, name), upload)


async def fit_conformal(service: Service, name: str, request: ConformalRequest) -> ConformalPredictor:
    frozen = await _calibrator(service, request.calibrator)
    async with _scratch() as folder:
        draft = await _run_on_uploads(service, "conformal_jobs:fit", request, frozen, folder / "blob")
        return await service.write(CONFORMAL.publish, name, draft, await blobs.store(service.write, folder / "blob"))


async def evaluate_conformal(service: Service, name: str, upload: str) -> ConformalEvaluation:
    return await _run_on_uploads(service, "conformal_jobs:evaluate", await service.read(CONFORMAL.fit, name), upload)


async def bootstrap(service: Service, request: BootstrapRequest) -> BootstrapResult:
    rows = (await service.read(UPLOADS.read, request.predictions[0], EVERY_NAME)).rows if request.predictions else 0
    limits.check_resampling(rows or len(request.data or ()), request.resamples)
    return await _run_on_uploads(service, "bootstrap_jobs:run", request)


async def answer(service: Service, fit: Fit, body: Body, options: ApplyOptions) -> bytes | IO[bytes]:
    """Calibrates or predicts. A long reply comes as an open file, which is gone once it is closed."""
    start = await _next_piece(body, SMALL_BYTES)
    if bool(start) == bool(options.predictions):
        raise Invalid("Send rows as the body, or name an upload with predictions=, but not both.")
    if options.predictions and (
        unused := options.model_dump(include=set(RowOptions.model_fields), exclude_defaults=True)
    ):
        raise Invalid.at(next(iter(unused)), detail="is about a file, and an upload has already been read")
    if start and len(start) <= SMALL_BYTES and not start.startswith(_PACKED):
        # The import must not hold up the event loop. After it, a thread would cost more than plain rows do.
        answers = _answers() if _answers.cache_info().currsize else await asyncio.to_thread(_answers)
        return answers.if_plain(fit, start, options) or await asyncio.to_thread(answers.as_bytes, fit, start, options)
    async with _scratch() as folder:
        source = await _spool(body, folder, start)
        await _run_on_uploads(service, "answers:to_file", fit, source, options, folder / "reply")
        return (folder / "reply").open("rb")


@cache
def _answers() -> ModuleType:
    return import_module(f"{__package__}.answers")


async def _calibrator(service: Service, name: object) -> FitState | None:
    return (await service.read(CALIBRATORS.fit, name)).state if isinstance(name, str) else None


async def _run(service: Service, job: str, *arguments: Any) -> Any:
    return await service.upload_lane.run(f"{__package__}.{job}", *arguments)


async def _run_on_uploads(service: Service, job: str, *arguments: Any) -> Any:
    return await _run(service, job, service.database.url.render_as_string(hide_password=False), *arguments)


@asynccontextmanager
async def _scratch() -> AsyncIterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="nextpoint-"))
    try:
        yield folder
    finally:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


async def _next_piece(body: Body, size: int) -> bytes:
    """More than `size` bytes, or all that are left."""
    piece = bytearray()
    while len(piece) <= size and (chunk := await anext(body, None)) is not None:
        piece += chunk
    return bytes(piece)


async def _spool(body: Body, folder: Path, start: bytes = b"") -> Path:
    with (folder / "body").open("wb") as file:
        file.write(start)
        while piece := await _next_piece(body, _WRITE_BYTES):
            await asyncio.to_thread(file.write, piece)
    return folder / "body"
