"""Routes for whatever watches over the server."""

import asyncio
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import select

from nextpoint.api.dependencies import TheService
from nextpoint.api.problems import documented
from nextpoint.api.routing import authenticate
from nextpoint.errors import Unauthenticated, Unavailable
from nextpoint.service.predictions import gauges
from nextpoint.spec.base import Reply, examples
from nextpoint.store.tables import EXPERIMENTS

READY_SECONDS = 5
GAUGE_SECONDS = 2

router = APIRouter(tags=["operation"], responses=documented(403))


class Health(Reply):
    model_config = examples({"status": "ok"})

    status: Literal["ok"] = "ok"


@router.get("/healthz", summary="Whether the process answers")
async def get_health() -> Health:
    return Health()


@router.get("/readyz", summary="Whether the database answers", responses=documented(503))
async def get_readiness(service: TheService) -> Health:
    try:
        async with asyncio.timeout(READY_SECONDS):
            await service.read(lambda tx: tx.scalar(select(EXPERIMENTS.c.id).limit(1)))
    except TimeoutError:
        raise Unavailable(f"The database did not answer within {READY_SECONDS} s.") from None
    return Health()


@router.get(
    "/metrics",
    summary="This replica's Prometheus metrics",
    response_class=Response,
    responses={
        200: {"content": {"text/plain": {"schema": {"type": "string"}, "example": "nextpoint_waiting_asks 0.0"}}}
    },
)
async def get_metrics(request: Request, service: TheService) -> Response:
    """Needs no token. The series that name a conformal predictor are given to a caller who may read it."""
    scope, coverage = None, b""
    # The replica's own metrics matter most while the database is away.
    with suppress(TimeoutError, Unavailable):
        async with asyncio.timeout(GAUGE_SECONDS):
            with suppress(Unauthenticated):
                caller = await authenticate(request)
                scope = None if caller.experiment else caller.scope
            coverage = await service.read(gauges.exposition, scope)
    return Response(generate_latest() + coverage, media_type=CONTENT_TYPE_LATEST)
