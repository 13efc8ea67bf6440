"""What stopped trials would have ended at, as noisy results."""

import numpy as np

from nextpoint.space.axes import Array
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed, Stopped
from nextpoint.uncertainty.curves import endings

# Neighbours' forecasts err alike, so their differences are surer than each one is.
DOUBT = 0.5
# How many of the latest completed curves the forecasts learn from, besides the best.
MOST_COMPLETED = 200


def forecasts(definition: Definition, index: int, completed: list[Completed], stopped: list[Stopped]) -> Array:
    """`2 x stopped`: the value of the objective at this index, and its standard error. NaN where no curve tells."""
    objective, found = definition.objectives[index], np.full((2, len(stopped)), np.nan)
    last_step = definition.early_stopping.max_step if definition.early_stopping else None

    def level(trial: Completed | Stopped) -> object:
        return definition.fidelity and trial.parameters.get(definition.fidelity.parameter)

    for fidelity in {level(trial) for trial in stopped}:
        ours = [at for at, trial in enumerate(stopped) if trial.curve and level(trial) == fidelity]
        done = [each for each in completed if each.curve and objective.name in each.values and level(each) == fidelity]
        if not (ours and done):
            continue
        leader = min(done, key=lambda trial: objective.loss(trial.values[objective.name]))
        done = [leader, *(trial for trial in done[-MOST_COMPLETED:] if trial is not leader)]
        curves = [trial.curve for trial in done] + [stopped[at].curve for at in ours]
        finals = np.array([trial.values[objective.name] for trial in done] + [np.nan] * len(ours))
        values, stds = endings([np.array(each)[:, [0, 1 + index]] for each in curves], finals, 0, last_step).values()
        found[:, ours] = np.clip(values, *objective.possible)[len(done) :], DOUBT * stds[len(done) :]
    return found
