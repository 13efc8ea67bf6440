"""Routes that ask for trials, tell their results and queue points."""

from fastapi import Request

from nextpoint.api.dependencies import (
    EXPERIMENT,
    OnceKey,
    OutsideOption,
    Paging,
    PathId,
    PathName,
    Reader,
    Runner,
    TheService,
    Worker,
)
from nextpoint.api.problems import documented
from nextpoint.api.routing import new_router
from nextpoint.service.workers import leases, reporting, telling, trials
from nextpoint.spec.trials import Ask, Asked, Correction, CurvePage, Enqueue, Queue, Report, Tell, Trial, Verdict

router = new_router("trials", EXPERIMENT, 404)


@router.post("/ask", summary="Ask for trials to run", responses=documented(413, 429))
async def ask(
    name: PathName, service: TheService, _: Runner, once: OnceKey, request: Request, body: Ask | None = None
) -> Asked:
    """A reply with fewer than `count` trials carries `done` or `retry_after`."""
    return await service.ask(name, body or Ask(), once, request.is_disconnected)


@router.post("/trials/{id}/tell", summary="Tell a trial's result", responses=documented(409, 413))
async def tell(
    name: PathName,
    id: PathId,
    body: Tell,
    service: TheService,
    _: Runner,
    once: OnceKey,
    outside: OutsideOption = "refuse",
) -> Trial:
    """The result is on disk before the reply. The same tell twice counts once."""
    return await service.write(telling.tell, name, id, body, outside, once=once)


@router.post("/trials/{id}/heartbeat", summary="Renew a running trial's lease", responses=documented(409, 413))
async def heartbeat(name: PathName, id: PathId, service: TheService, _: Runner, once: OnceKey) -> Trial:
    return await service.write(leases.heartbeat, name, id, once=once, durable=False)


@router.post(
    "/trials/{id}/report", summary="Report progress, and learn whether to stop", responses=documented(409, 413)
)
async def report(name: PathName, id: PathId, body: Report, service: TheService, _: Runner, once: OnceKey) -> Verdict:
    """A repeated step overwrites. A report also renews the lease."""
    return await service.write(reporting.report, name, id, body, once=once)


@router.get("/trials/{id}", summary="Read a trial")
async def get_trial(name: PathName, id: PathId, service: TheService, _: Reader) -> Trial:
    return await service.read(trials.read, name, id)


@router.patch("/trials/{id}", summary="Correct or discard a result", responses=documented(409, 413))
async def correct_trial(
    name: PathName,
    id: PathId,
    body: Correction,
    service: TheService,
    _: Worker,
    once: OnceKey,
    outside: OutsideOption = "refuse",
) -> Trial:
    """What the trial held before stays in its `corrections`."""
    return await service.write(telling.correct, name, id, body, outside, once=once)


@router.get("/curves", summary="List each trial's reports")
async def list_curves(name: PathName, service: TheService, _: Reader, page: Paging) -> CurvePage:
    return await service.read(reporting.curves, name, page)


@router.post("/queue", summary="Queue points to run next", responses=documented(413))
async def enqueue(
    name: PathName, body: Enqueue, service: TheService, _: Worker, once: OnceKey, outside: OutsideOption = "refuse"
) -> Queue:
    return await service.write(trials.enqueue, name, body, outside, once=once)


@router.get("/queue", summary="List queued points and retries")
async def list_queue(name: PathName, service: TheService, _: Reader, page: Paging) -> Queue:
    return await service.read(trials.list_queue, name, page)


@router.delete("/queue/{id}", summary="Take a point out of the queue", status_code=204)
async def dequeue(name: PathName, id: PathId, service: TheService, _: Worker) -> None:
    await service.write(trials.dequeue, name, id)
