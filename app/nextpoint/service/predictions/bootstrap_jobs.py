"""The bootstrap, done in a compute process."""

from nextpoint.service.predictions import arrays
from nextpoint.spec.predictions.bootstrap import BootstrapRequest, BootstrapResult
from nextpoint.uncertainty.bootstrap import bootstrap


def run(database_url: str, request: BootstrapRequest) -> BootstrapResult:
    if request.predictions is None:
        return bootstrap(request)
    first, second = (arrays.load(database_url, name).data for name in request.predictions)
    return bootstrap(request, (first, second))
