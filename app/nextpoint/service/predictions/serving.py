"""The use cases of a fit in production: answering, taking labels, and telling how it goes."""

import asyncio
from typing import IO, Any

from nextpoint.errors import Invalid
from nextpoint.service.commits.idempotency import Once
from nextpoint.service.context import Service
from nextpoint.service.predictions import running
from nextpoint.service.predictions.catalogue import CONFORMAL, Fits
from nextpoint.service.predictions.running import SMALL_BYTES, Body, imported
from nextpoint.spec.predictions.conformal import PredictOptions
from nextpoint.spec.predictions.monitoring import CoverageOverTime, Observed
from nextpoint.spec.predictions.uploads import ApplyOptions, ObserveOptions, RowOptions

# A larger fit's JSON would hold up the server while it is written.
_SMALL_FIT_BYTES = 2**20


async def answer(
    service: Service, collection: Fits[Any], name: str, body: Body, options: ApplyOptions, *, may_write: bool
) -> bytes | IO[bytes]:
    """Calibrates or predicts. A long reply comes as an open file, which is gone once it is closed."""
    with_scores = isinstance(options, PredictOptions) and (options.p_values or options.alpha is not None)
    fit = await running.fit(service, collection, name, options.version, with_scores)
    start = await running.next_piece(body, SMALL_BYTES)
    if bool(start) == bool(options.predictions):
        raise Invalid("Send rows as the body, or name an upload with predictions=, but not both.")
    if options.predictions and (
        unused := options.model_dump(include=set(RowOptions.model_fields), exclude_defaults=True)
    ):
        raise Invalid.at(next(iter(unused)), detail="is about a file, and an upload has already been read")
    answers = await imported("answers")
    call = answers.Call(fit, options, may_write)

    async def remember(to_keep: Any) -> None:
        if to_keep:
            await service.write(answers.memory.keep, name, fit, to_keep, durable=False)

    if running.is_small(start):
        # A thread would cost more than plain rows do.
        content, to_keep = answers.if_plain(call, start) or await asyncio.to_thread(answers.as_bytes, call, start)
        await remember(to_keep)
        return content
    async with running.scratch() as folder:
        source = await running.spool(body, folder, start)
        await remember(await running.job_on_uploads(service, "answers:to_file", call, source, folder / "reply"))
        return (folder / "reply").open("rb")


async def observe(service: Service, name: str, body: bytes, options: ObserveOptions, once: Once | None) -> Observed:
    fit, observing = await running.fit(service, CONFORMAL, name, options.version), await imported("observing")
    if running.is_small(body):
        labels = await asyncio.to_thread(observing.read, body, options, fit)
    else:
        labels = await running.job(service, "observing:read", body, options, fit)
    return await service.write(observing.observe, name, fit, labels, once=once)


async def coverage(service: Service, name: str, version: int | None) -> CoverageOverTime:
    return await service.read((await imported("parts")).coverage, name, version)


async def export(service: Service, collection: Fits[Any], name: str, version: int | None, with_scores: bool) -> bytes:
    fit = await running.fit(service, collection, name, version, with_scores)
    if fit.size > _SMALL_FIT_BYTES:
        return await running.job(service, "answers:export", fit, with_scores)
    return await asyncio.to_thread((await imported("answers")).export, fit, with_scores)
