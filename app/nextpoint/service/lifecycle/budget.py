"""How many more trials an experiment may start."""

from nextpoint.spec.trials import Done
from nextpoint.store import trials
from nextpoint.store.database import Transaction
from nextpoint.store.tables import ExperimentRow


def done(experiment: ExperimentRow) -> Done | None:
    if experiment.converged:
        return "converged"
    if room(experiment, 1) == 0:
        return "budget"
    return "exhausted" if experiment.exhausted else None


def room(experiment: ExperimentRow, wanted: int) -> int:
    """How many of the wanted trials the budget allows."""
    definition = experiment.definition
    # The running sum of costs may be off by rounding.
    if definition.max_cost is not None and experiment.spent >= definition.max_cost * (1 - 1e-12):
        return 0
    if definition.max_trials is None:
        return wanted
    return max(min(wanted, definition.max_trials - experiment.asked), 0)


def places(experiment: ExperimentRow, wanted: int) -> int:
    """How many of the wanted trials may start now."""
    return 0 if experiment.paused or experiment.converged else room(experiment, wanted)


def usual_cost(experiment: ExperimentRow) -> float | None:
    """The mean cost of a trial, for a point whose cost the model has not predicted."""
    return experiment.spent / experiment.asked if experiment.spent > 0 and experiment.asked else None


def price_running(tx: Transaction, experiment: ExperimentRow) -> None:
    """Trials that started before any cost was known have counted as free. Now they count as the others did."""
    if experiment.definition.max_cost is None or experiment.spent <= 0:
        return
    unpriced = trials.unpriced(tx, experiment)
    usual = experiment.spent / max(experiment.asked - len(unpriced), 1)
    for trial in unpriced:
        trial.expected_cost = usual
        experiment.spent += usual
