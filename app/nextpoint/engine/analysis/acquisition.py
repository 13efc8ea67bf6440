"""The acquisition at given points, as the next suggestion would see it."""

import numpy as np

from nextpoint.engine.acquisition.building import Utility, weighted
from nextpoint.engine.acquisition.context import Context
from nextpoint.engine.acquisition.utilities import UTILITIES
from nextpoint.engine.analysis.predictions import readable_models
from nextpoint.engine.method import acquisition_name
from nextpoint.engine.models.warp import HUGE
from nextpoint.engine.optim.search import evaluate
from nextpoint.space.axes import Array
from nextpoint.spec.base import Point
from nextpoint.spec.readings import AcquisitionValues
from nextpoint.spec.work import Snapshot


def acquisition(snapshot: Snapshot, points: list[Point]) -> AcquisitionValues:
    models = readable_models(snapshot, for_search=True)
    context, rows, method = Context(models), models.space.encode(points), models.method
    if models.history.pending:
        context.add_pending(models.space.encode(models.history.pending))
    logarithm = Utility(context, models.target, context.random()).logarithm
    values = evaluate(weighted(context, logarithm, method.weights), rows)
    reply = AcquisitionValues(acquisition=acquisition_name(method), values=_finite(values))
    entry = UTILITIES.get("ei" if method.utility.kind == "auto" else method.utility.kind)
    if logarithm and entry and method.utility.objectives == "one":
        # The same seed gives the same drawn function again.
        inputs = Utility(context, models.target, context.random()).inputs
        found = evaluate(entry.build(inputs), models.at_target(rows))
        reply.quantity = entry.quantity
        reply.quantities = _finite(entry.in_units(found, inputs.best_f, context.objectives[0].warp))
    return reply


def _finite(values: Array) -> list[float]:
    return np.nan_to_num(values, nan=-HUGE, neginf=-HUGE, posinf=HUGE).tolist()
