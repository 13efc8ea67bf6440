"""The bootstrap's route."""

from nextpoint.api.dependencies import Reader, TheService
from nextpoint.api.routing import new_router
from nextpoint.service.predictions import use_cases
from nextpoint.spec.predictions.bootstrap import BootstrapRequest, BootstrapResult

router = new_router("bootstrap", "/v1/bootstrap", 404, 413, 429)


@router.post("", summary="Bootstrap a statistic")
async def bootstrap(body: BootstrapRequest, service: TheService, caller: Reader) -> BootstrapResult:
    caller.scope.require(*body.predictions or ())
    return await use_cases.bootstrap(service, body)
