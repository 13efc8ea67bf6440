"""The observed Pareto front and its hypervolume."""

import math
from collections.abc import Iterator
from typing import Any

from nextpoint.service.suggestions import reserve
from nextpoint.spec.base import Point
from nextpoint.spec.trials import Trial
from nextpoint.store import trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import TRIALS, ExperimentRow

# Databases limit the number of values in one statement.
IDS_AT_ONCE = 10_000


def scored(tx: Transaction, experiment: ExperimentRow, fixed: Point) -> Iterator[tuple[int, dict[str, float]]]:
    """The ids and values of the trials that can be the best and have these values, the best first."""
    query = trials.of(experiment).where(trials.c.score.is_not(None)).order_by(trials.c.score, trials.c.id)
    columns = trials.c.id, trials.c.told_values, *[trials.c.parameters] * bool(fixed)
    rows = tx.execute(query.with_only_columns(*columns)).all()
    return ((row[0], row[1]) for row in rows if not fixed or reserve.matches(row[2], fixed))


def front(tx: Transaction, experiment: ExperimentRow, fixed: Point) -> dict[str, Any]:
    """`pareto`, best first on the first objective, with `hypervolume` and `reference`. Needs one feasible trial."""
    # Imported here so that the server starts without them.
    import moocore
    import numpy as np

    from nextpoint.spec.fronts import hypervolume, reference_point

    objectives = experiment.definition.objectives
    feasible = trials.of(experiment).where(trials.c.score.is_not(None)).order_by(trials.c.score, trials.c.id)
    ids, told = zip(*scored(tx, experiment, fixed), strict=True)
    losses = np.array([[each.loss(values[each.name]) for each in objectives] for values in told])
    chosen = np.array(ids)[moocore.is_nondominated(losses, keep_weakly=True)].tolist()
    reply: dict[str, Any] = {
        "pareto": [
            Trial.model_validate(row)
            for start in range(0, len(chosen), IDS_AT_ONCE)
            for row in tx.fetch(TRIALS, feasible.where(trials.c.id.in_(chosen[start : start + IDS_AT_ONCE])))
        ]
    }
    thresholds = np.array([math.nan if each.threshold is None else each.loss(each.threshold) for each in objectives])
    # Values near the limits of a float have a front, and no volume that a float can hold.
    with np.errstate(over="ignore", invalid="ignore"):
        reference = reference_point(losses, thresholds)
        if np.isfinite(reference).all():
            volume = hypervolume(losses, reference)
            reply["hypervolume"] = volume if math.isfinite(volume) else None
            reply["reference"] = {
                each.name: each.value_with(at) for each, at in zip(objectives, reference, strict=True)
            }
    return reply
