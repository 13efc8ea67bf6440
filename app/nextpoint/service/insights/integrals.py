"""Reading the estimate of an integral experiment."""

from nextpoint.errors import Conflict
from nextpoint.service.context import Service
from nextpoint.service.insights import readings
from nextpoint.spec.integrals import IntegralReport


async def report(service: Service, name: str, wait: float) -> IntegralReport:
    model = await readings.fitted(service, name, wait)
    if not model.snapshot.definition.integral:
        raise Conflict(f"Experiment {name!r} optimises, so it has no integral. Create one with `integral` set.")
    if not model.snapshot.history.completed:
        return IntegralReport(**model.freshness)
    found: IntegralReport = await readings.consult(service, model, "nextpoint.engine.quadrature:report")
    return found.model_copy(update=model.freshness)
