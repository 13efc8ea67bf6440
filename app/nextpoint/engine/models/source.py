"""One relative's results, as a GP that can be read at this experiment's rows."""

import hashlib

import numpy as np

from nextpoint.engine.models.outcome import Training
from nextpoint.engine.models.posteriors import moments
from nextpoint.engine.models.results import Results, least, subsample
from nextpoint.engine.models.surrogates import fit_gp
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.definition import Definition, Objective
from nextpoint.spec.fidelity_rules import shared_parameters
from nextpoint.spec.parameters import CategoricalParameter, ChoiceParameter, Parameter, identity
from nextpoint.spec.work import Relative, State

LEAST_RESULTS = 3


class Source:
    """Shared parameters are encoded as here, so ranges may differ. The relative's others are held where it did best."""

    def __init__(
        self, space: Space, relative: Relative, objective: Objective, *, most: int, state: State, refit: bool
    ) -> None:
        told = [trial for trial in relative.completed if objective.name in trial.values]
        losses = np.array([-objective.sign * trial.values[objective.name] for trial in told])
        at_target = np.flatnonzero([relative.definition.at_target(trial.parameters) for trial in told])
        favoured = least(losses, most // 5), at_target[-(most // 5) :]
        told = [told[index] for index in subsample(len(told), most, *favoured)]
        # A parameter that the relative never varied says nothing, however far its value lies from those here.
        varied = [
            name
            for name in relative.definition.by_name
            if len({identity(trial.parameters[name]) if name in trial.parameters else None for trial in told}) > 1
        ]
        fidelity = relative.definition.fidelity
        held = {fidelity.parameter: fidelity.target} if fidelity else {}
        self.shared = [name for name in shared_parameters(space.definition, relative.definition) if name in varied]
        parameters = [
            _merged(space.definition.by_name[name] if name in self.shared else None, relative.definition.by_name[name])
            for name in varied or relative.definition.by_name
        ]
        own = Space(Definition.model_construct(name=relative.definition.name, parameters=parameters))
        results = Results.of(own.encode([trial.parameters for trial in told]), told, objective.name)
        self._digest = hashlib.sha256(np.c_[results.x, results.values, results.sem].tobytes()).hexdigest()[:16]
        refit = refit and state.get("digest") != self._digest
        self.outcome = fit_gp(Training(own, results, sign=objective.sign, warp=True, state=state, refit=refit))
        tried = own.encode([trial.parameters | held for trial in told])
        self._ranked = tried[np.argsort(-moments(self.outcome.model, tried)[0], kind="stable")]
        self._rest = self._ranked[:1].copy()
        self._here = [column for name in self.shared for column in range(space.width)[space.axes[name].columns]]
        self._there = [
            own.axes[name].columns.start + offset for name in self.shared for offset in range(space.axes[name].width)
        ]
        self.ordered = np.array(self._here, dtype=int)[space.ordered[self._here]]
        """The ordered columns here that the relative's function depends on."""
        self.movable = np.array(self._there, dtype=int)[space.ordered[self._here]]
        """The relative's columns along which its function may be displaced."""
        for name in self.shared:
            self._rest[:, own.axes[name].columns] = 0

    def rows(self, x: Array) -> Array:
        """This experiment's rows as the relative's."""
        rows = np.repeat(self._rest, len(x), axis=0)
        rows[:, self._there] = x[:, self._here]
        return rows

    def best_rows(self, onto: Array) -> Array:
        """The relative's best results in this experiment's columns. `onto` holds the rest, with a row for each."""
        best = self._ranked[: len(onto)]
        rows = onto[: len(best)].copy()
        rows[:, self._here] = best[:, self._there]
        return rows

    def state(self) -> State:
        return self.outcome.state | {"digest": self._digest}


def source_objective(definition: Definition, metric: str, relative: Relative) -> Objective | None:
    """The relative's metric of this name; for a lone objective, else its first objective. None with too few results."""
    wanted = Objective(name=metric, direction="maximize" if definition.sign_of(metric) > 0 else "minimize")
    theirs, is_lone = relative.definition.objectives, [each.name for each in definition.objectives] == [metric]
    candidates = [*(each for each in theirs if each.name == metric), wanted, *theirs[:is_lone]]
    for objective in candidates:
        if sum(objective.name in trial.values for trial in relative.completed) >= LEAST_RESULTS:
            return objective
    return None


def _merged(mine: Parameter | None, theirs: Parameter) -> Parameter:
    """The parameter as the source's GP sees it. Choices that only the relative has come after those here."""
    fields = (mine or theirs).model_dump(exclude_none=True, exclude={"when"})
    if isinstance(mine, CategoricalParameter) and isinstance(theirs, ChoiceParameter):
        others = [value for value in theirs.values if not mine.allows(value)]
        fields["values"] = [*mine.values, *others]
        return CategoricalParameter.model_construct(**fields)
    return type(mine or theirs).model_validate(fields)
