"""The observed Pareto front and its hypervolume."""

import math
from typing import Any

from nextpoint.spec.trials import Trial
from nextpoint.store import experiments
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow, TrialRow

# Without a threshold, the reference lies this share of the front's extent beyond its worst value.
REFERENCE_MARGIN = 0.1
# The exact hypervolume's cost grows exponentially with the objectives.
EXACT_UP_TO_OBJECTIVES = 5


def front(tx: Transaction, experiment: ExperimentRow) -> dict[str, Any]:
    """`pareto`, best first on the first objective, with `hypervolume` and `reference`. Needs one feasible trial."""
    import moocore
    import numpy as np

    objectives = experiment.definition.objectives
    eligible = experiments.trials(experiment).where(TrialRow.score.is_not(None))
    rows = tx.scalars(eligible.order_by(TrialRow.score, TrialRow.id)).all()
    signs = np.array([-objective.sign for objective in objectives])
    losses = signs * np.array([[(row.values or {})[objective.name] for objective in objectives] for row in rows])
    on_front = moocore.is_nondominated(losses, keep_weakly=True)
    losses = losses[on_front]
    with np.errstate(over="ignore", invalid="ignore"):
        reference = losses.max(axis=0) + REFERENCE_MARGIN * np.ptp(losses, axis=0)
    for index, objective in enumerate(objectives):
        if objective.threshold is not None:
            reference[index] = signs[index] * objective.threshold
    reply: dict[str, Any] = {
        "pareto": [Trial.model_validate(rows[index]) for index in np.flatnonzero(on_front).tolist()]
    }
    if np.isfinite(reference).all():
        measure = moocore.hypervolume if len(objectives) <= EXACT_UP_TO_OBJECTIVES else moocore.hv_approx
        volume = float(measure(losses, ref=reference))
        reply["hypervolume"] = volume if math.isfinite(volume) else None
        reply["reference"] = dict(zip((each.name for each in objectives), (signs * reference).tolist(), strict=True))
    return reply
