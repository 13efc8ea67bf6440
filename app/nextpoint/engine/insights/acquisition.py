"""The acquisition at given points, as the next suggestion would see it."""

import numpy as np

from nextpoint.engine import penalties
from nextpoint.engine.insights.reading import fitted_planner
from nextpoint.engine.planner import CHUNK
from nextpoint.engine.scores import as_score
from nextpoint.engine.toolbox import Toolbox
from nextpoint.engine.warp import HUGE
from nextpoint.space.axes import Array
from nextpoint.spec.base import Point
from nextpoint.spec.readings import AcquisitionValues
from nextpoint.spec.work import Snapshot


def acquisition(snapshot: Snapshot, points: list[Point]) -> AcquisitionValues:
    planner = fitted_planner(penalties.as_failures(snapshot) or snapshot)
    space, history = planner.space, planner.history
    if history.failed:
        planner.write_off(space.encode(history.failed))
    if history.pending:
        planner.believe(space.encode(history.pending))
    planner.random()
    chunks = np.split(space.encode(points), range(CHUNK, len(points), CHUNK))
    score = as_score(planner.per_cost(planner.penalised(planner.acquisition())))
    values = np.concatenate([score.values(rows) for rows in chunks])
    reply = AcquisitionValues(acquisition=planner.acquisition_name, values=_finite(values))
    if isinstance(planner, Toolbox):
        reply.quantity, reply.quantities = planner.method.quantity, _finite(planner.quantities(chunks))
    return reply


def _finite(values: Array) -> list[float]:
    return np.nan_to_num(values, nan=-HUGE, neginf=-HUGE, posinf=HUGE).tolist()
