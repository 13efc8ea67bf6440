"""Uploading, scoring, fitting and evaluating."""

from nextpoint.service.commits.idempotency import Once
from nextpoint.service.context import Service
from nextpoint.service.predictions import blobs, running
from nextpoint.service.predictions.catalogue import CALIBRATORS, CONFORMAL, UPLOADS
from nextpoint.service.predictions.running import Body, job, job_on_uploads, scratch, spool
from nextpoint.service.predictions.states import FitState
from nextpoint.service.scopes import EVERY_NAME, Scope
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.bootstrap import BootstrapRequest, BootstrapResult
from nextpoint.spec.predictions.calibrators import Calibrator, CalibratorEvaluation, CalibratorRequest
from nextpoint.spec.predictions.conformal import ConformalEvaluation, ConformalPredictor, ConformalRequest
from nextpoint.spec.predictions.scores import DiagramFormat, DiagramOptions, ReportOptions, Scores
from nextpoint.spec.predictions.uploads import LabelledOptions, Preview, StoreOptions, Upload, UploadOptions


async def upload(service: Service, name: str, body: Body, options: StoreOptions) -> Upload:
    async with scratch() as folder:
        source = await spool(body, folder)
        if not options.replace:  # Checked again under the lock. Here it spares the work.
            await service.read(UPLOADS.check_free, name)
        draft = await job(service, "upload_jobs:read", source, options, folder / "blob")
        async with blobs.stored(service.write, folder / "blob") as blob_id:
            return await service.write(UPLOADS.publish, name, draft, blob_id, options.replace)


async def append(service: Service, name: str, body: bytes, options: LabelledOptions, once: Once | None) -> Upload:
    """Starts again whenever another change comes first, so that none is lost."""
    async with scratch() as folder:
        while True:
            draft, basis = await job_on_uploads(service, "upload_jobs:append", name, body, options, folder / "blob")
            async with blobs.stored(service.write, folder / "blob") as blob_id:
                if longer := await service.write(UPLOADS.publish_over, name, draft, blob_id, basis, once=once):
                    return longer


async def preview(service: Service, body: Body, options: UploadOptions) -> Preview:
    async with scratch() as folder:
        return await job(service, "parsing:preview", await spool(body, folder), options)


async def score(service: Service, name: str, options: ReportOptions) -> Scores:
    stored = await service.read(UPLOADS.read, name, EVERY_NAME)
    limits.check_resampling(stored.rows, options.resamples, len(stored.groups or ()))
    return await job_on_uploads(service, "upload_jobs:score", name, options)


async def draw_upload(service: Service, name: str, options: DiagramOptions, format: DiagramFormat) -> bytes:
    calibrator = await _calibrator(service, options.calibrator)
    return await job_on_uploads(service, "diagram_jobs:of_upload", name, options, calibrator, format)


async def draw_calibrator(service: Service, name: str, format: DiagramFormat, scope: Scope) -> bytes:
    return await job(service, "diagram_jobs:of_calibrator", await service.read(CALIBRATORS.read, name, scope), format)


async def fit_calibrator(service: Service, name: str, request: CalibratorRequest, replace: bool) -> Calibrator:
    if not replace:
        await service.read(CALIBRATORS.check_free, name)
    draft = await job_on_uploads(service, "calibrator_jobs:fit", request)
    return await service.write(CALIBRATORS.publish, name, draft, None, replace)


async def evaluate_calibrator(service: Service, name: str, upload: str, version: int | None) -> CalibratorEvaluation:
    fit = await running.fit(service, CALIBRATORS, name, version)
    return await job_on_uploads(service, "calibrator_jobs:evaluate", fit, upload)


async def fit_conformal(service: Service, name: str, request: ConformalRequest, replace: bool) -> ConformalPredictor:
    if not replace:
        await service.read(CONFORMAL.check_free, name)
    frozen = await _calibrator(service, request.calibrator)
    async with scratch() as folder:
        draft = await job_on_uploads(service, "conformal_jobs:fit", request, frozen, folder / "blob")
        async with blobs.stored(service.write, folder / "blob") as blob_id:
            return await service.write(CONFORMAL.publish, name, draft, blob_id, replace)


async def evaluate_conformal(service: Service, name: str, upload: str, version: int | None) -> ConformalEvaluation:
    fit = await running.fit(service, CONFORMAL, name, version)
    return await job_on_uploads(service, "conformal_jobs:evaluate", fit, upload)


async def bootstrap(service: Service, request: BootstrapRequest) -> BootstrapResult:
    rows = (await service.read(UPLOADS.read, request.predictions[0], EVERY_NAME)).rows if request.predictions else 0
    limits.check_resampling(rows or len(request.data or ()), request.resamples)
    return await job_on_uploads(service, "bootstrap_jobs:run", request)


async def _calibrator(service: Service, name: object) -> FitState | None:
    return (await running.fit(service, CALIBRATORS, name)).state if isinstance(name, str) else None
