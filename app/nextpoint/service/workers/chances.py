"""The `auto` stopping rule, on curves alone: a trial stops when it has little chance of ending best."""

from collections.abc import Mapping, Sequence

from nextpoint.spec.curves import Thinned, rung
from nextpoint.spec.definition import Definition
from nextpoint.spec.methods import EarlyStopping

LEAST_CHANCE = 0.15
# One curve alone shows nothing of how curves differ.
LEAST_COMPLETED = 2
# No trial is judged before this share of a whole curve, where going on costs little.
EARLIEST = 1 / 13


def is_judged(curve: Thinned, step: int, rule: EarlyStopping) -> bool:
    """Only a trial's first report on each rung is, so most cost no more than storing them."""
    steps = [row[0] for row in curve if row[0] >= rule.min_step]
    is_first = steps[-1:] == [step] and all(rung(each) < rung(step) for each in steps[:-1])
    return is_first and (not rule.max_step or step < rule.max_step)


def reason_to_stop(
    definition: Definition, own: Thinned, others: Sequence[Thinned], results: Sequence[Mapping[str, float] | None]
) -> str | None:
    """`results` has the told values of each other trial that completed and counts."""
    # Imported here so that the server starts without them.
    import numpy as np

    from nextpoint.uncertainty.curves import endings

    objectives, step = definition.objectives, own[-1][0]
    finals = np.array(
        [[each.loss((told or {}).get(each.name, np.nan)) for each in objectives] for told in [None, *results]]
    )
    finals[np.isnan(finals).any(axis=1)] = np.nan
    curves, completed = [np.array(each) for each in (own, *others)], np.flatnonzero(~np.isnan(finals[:, 0]))
    if len(completed) < LEAST_COMPLETED:
        return None
    last_step = definition.early_stopping.max_step if definition.early_stopping else None
    if not EARLIEST <= step / min(max(1, *(curves[at][-1, 0] for at in completed)), last_step or np.inf) < 1:
        return None
    beaten = np.ones(len(completed))
    for column, (objective, ends) in enumerate(zip(objectives, finals.T, strict=True), 1):
        losses = [np.column_stack([curve[:, 0], objective.loss(curve[:, column])]) for curve in curves]
        beaten *= 1 - endings(losses, ends, int(np.nanargmin(ends)), last_step).chance_below(0, ends[completed])
    # It is off the front if any one result beats it in every objective.
    if (chance := 1 - beaten.max()) < LEAST_CHANCE:
        return f"at step {step}, its chance of ending {'on the front' if objectives[1:] else 'best'} is {chance:.0%}"
    return None
