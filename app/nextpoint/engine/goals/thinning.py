"""Which results to model, when there are too many for an exact GP of each metric."""

import math

import moocore
import numpy as np

from nextpoint.engine.strategies import EXACT_UP_TO
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed

# With more metrics than this, they share the memory that this many GPs of full size would take.
FULL_SIZE_METRICS = 4


def thinned(definition: Definition, completed: list[Completed]) -> list[Completed]:
    """A quarter are the newest, half the best (feasible first, then by Pareto rank), and the rest an even sample."""
    room = int(EXACT_UP_TO * min(math.sqrt(FULL_SIZE_METRICS / len(definition.required_metrics)), 1))
    if len(completed) <= room:
        return completed
    losses = np.array([[-each.sign * trial.values[each.name] for each in definition.objectives] for trial in completed])
    feasible = np.array([definition.is_feasible(trial.values) for trial in completed])
    lottery = np.arange(len(completed)) * ((math.sqrt(5) - 1) / 2) % 1
    if feasible.any():
        best = np.lexsort([lottery[feasible], moocore.pareto_rank(losses[feasible])])[: room // 2]
        lottery[np.flatnonzero(feasible)[best]] = -1
    lottery[-(room // 4) :] = -1
    return [completed[index] for index in np.sort(np.argsort(lottery, kind="stable")[:room])]
