"""Results that stand for a failure: a sentinel such as 1e9, or the loss of a run that diverged.

The search treats them as failed trials, since no smooth model can follow a cliff. Predictions use them where they
mark a region, and leave out those that fall at random.
"""

from dataclasses import replace

import numpy as np

from nextpoint.engine.models.warp import HUGE
from nextpoint.space.axes import Array
from nextpoint.spec.work import WITH_PENALTIES, Snapshot

STATE = WITH_PENALTIES
# A penalty is this many times further from the best than every ordinary result.
CLIFF = 1e3
# The first results are spread out, so they show what is ordinary. Later ones may all lie by the optimum.
EARLY, LEAST_EARLY = 6, 3


def as_failures(snapshot: Snapshot) -> Snapshot:
    """The snapshot with its penalties, if any, among the failed trials."""
    history = snapshot.history
    objectives = snapshot.definition.objectives
    told = [[-each.loss(trial.values.get(each.name, np.nan)) for each in objectives] for trial in history.completed]
    merits = np.clip(told, -HUGE, HUGE).reshape(-1, len(objectives))
    penalised = np.zeros(len(merits), dtype=bool)
    for column in merits.T:
        penalised[~np.isnan(column)] |= _beyond_a_cliff(column[~np.isnan(column)])
    # A model a thousand times as large may be the most accurate, and so a part of the front.
    ordinary = merits[~penalised]
    for index in np.flatnonzero(penalised) if objectives[1:] else ():
        penalised[index] = (ordinary >= merits[index]).all(axis=1).any()
    if not penalised.any():
        return snapshot
    marked = list(zip(history.completed, penalised, strict=True))
    kept = [trial for trial, is_penalty in marked if not is_penalty]
    failed = history.failed + [trial.parameters for trial, is_penalty in marked if is_penalty]
    return replace(snapshot, history=replace(history, completed=kept, failed=failed))


def _beyond_a_cliff(merits: Array) -> Array:
    if len(merits) <= LEAST_EARLY:
        return np.zeros(len(merits), dtype=bool)
    early = np.sort(merits[:EARLY])[::-1]
    gaps, ordinary = merits.max() - merits, early[LEAST_EARLY - 1]
    rising = np.sort(gaps[(merits <= ordinary) & (gaps > 0)])
    # A large improvement leaves a cliff too, but then the early results are on its far side.
    cliffs = np.flatnonzero(rising[1:] / CLIFF > rising[:-1])
    return gaps > (rising[cliffs[0]] if len(cliffs) else np.inf)
