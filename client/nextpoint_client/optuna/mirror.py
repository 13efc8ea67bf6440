"""The experiment that stands for a study: its definition follows the objective, and it gets every finished trial."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from nextpoint_client import limits
from nextpoint_client.client import Client
from nextpoint_client.errors import Conflict, Forbidden, Invalid, NotFound
from nextpoint_client.optuna import results
from nextpoint_client.optuna.conditions import Sighting, active, with_conditions
from nextpoint_client.optuna.results import CONSTRAINT_PREFIX, Key, key_of, sighting_of
from nextpoint_client.optuna.space import (
    AGREEING_TRIALS,
    Parameter,
    SearchSpace,
    Space,
    parameters_of,
    space_of,
    stand_ins,
    with_ranges,
)
from nextpoint_client.readings import Status
from nextpoint_client.transport import encode, given, log

FINISHED = (TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)
# Another process may change the definition between our reading it and our tell.
ATTEMPTS = 3
# Keeps each request of an import short, and well under the server's limit on its size.
BATCH_TRIALS, BATCH_BYTES = 2_000, limits.JSON_BYTES // 4


class Mirror:
    """Processes that share a study's storage learn of each other's work from marks on its trials. Not thread-safe."""

    def __init__(
        self, client: Client, name: str, study: Study, search_space: SearchSpace | None, settings: Mapping[str, Any]
    ) -> None:
        self.experiment = client.experiment(name)
        self.status: Status | None = None
        """None until the study has a trial to take the space from."""
        self._client = client
        self._study = study
        self._search_space = search_space
        self._settings = settings
        self._known: dict[Key, Sighting] = {}
        """The Optuna trials that the server has, or will never take."""
        self._may_edit = self._may_import = True

    def catch_up(self) -> None:
        """Sends the trials that finished without this sampler: earlier ones, added ones, ones that a crash cut off."""
        self.refresh()
        missing = self._missing()
        self._follow(missing)
        for trial in missing:
            self._deliver(trial)

    def import_all(self) -> None:
        """Like `catch_up`, in a few large requests and for one process alone."""
        self.refresh()
        missing = [trial for trial in self._missing() if self._mark(trial, "trial") is None]
        self._follow(missing)
        observations = [each for trial in missing if self.status and (each := self._observation(trial))]
        for batch in _batches(observations):
            self.experiment.observe(batch, outside="keep")

    def finish(self, trial: FrozenTrial) -> None:
        """Sends a trial that Optuna is about to store as finished."""
        self.refresh()
        self._follow([trial])
        self._deliver(trial)
        # What this token could not import is left for a process whose token can.
        if self.status and (self._may_import or self._mark(trial, "trial") is not None):
            self.set_mark(trial, "told", True)

    def set_mark(self, trial: FrozenTrial, kind: str, value: int) -> None:
        self._study._storage.set_trial_system_attr(trial._trial_id, self._mark_name(kind), value)

    def refresh(self) -> None:
        try:
            self._take(
                self._create(parameters=self._given_parameters()) if self._search_space and not self.status else None
            )
        except NotFound:
            self.status, self._known = None, {}

    def _given_parameters(self) -> list[Parameter] | None:
        if not self._search_space:
            return None
        held: Space = {}
        with suppress(NotFound):
            held = space_of(self.experiment.status())
        return parameters_of(self._search_space, held)

    def _mark(self, trial: FrozenTrial, kind: str) -> Any:
        return trial.system_attrs.get(self._mark_name(kind))

    def _mark_name(self, kind: str) -> str:
        return f"nextpoint:{self.status and self.status.uid}:{kind}"

    def _create(self, **fields: Any) -> Status:
        directions = [direction.name.lower() for direction in self._study.directions]
        unnamed = ["value"] if len(directions) == 1 else [f"value_{index}" for index in range(len(directions))]
        names = self._study.metric_names or unnamed
        objectives = [{"name": name, "direction": each} for name, each in zip(names, directions)]
        fields = {"objectives": objectives, **self._settings, **fields}
        return self._client.create_experiment(self.experiment.name, **fields).status()

    def _take(self, status: Status | None = None) -> None:
        status = status or self.experiment.status()
        theirs = [objective["direction"] for objective in status.objectives]
        ours = [direction.name.lower() for direction in self._study.directions]
        if theirs != ours:
            raise Conflict(
                f"Experiment {status.name!r} is set to {', '.join(theirs)}, and the study to {', '.join(ours)}. "
                "Choose another name."
            )
        if not self.status or self.status.uid != status.uid:
            self._known = {}
            self._read_history()
        self.status = status

    def _read_history(self) -> None:
        self._known |= dict(filter(None, map(results.recorded, self.experiment.history())))

    @property
    def _space(self) -> Space:
        return space_of(self.status) if self.status else {}

    def _finished(self) -> list[FrozenTrial]:
        return [trial for trial in self._study.get_trials(deepcopy=False, states=FINISHED) if trial.params]

    def _missing(self) -> list[FrozenTrial]:
        unknown = [trial for trial in self._finished() if key_of(trial) not in self._known]
        self._known |= {
            key_of(trial): sighting_of(trial, self._space) for trial in unknown if self._mark(trial, "told")
        }
        return [trial for trial in unknown if not self._mark(trial, "told")]

    def _follow(self, trials: Sequence[FrozenTrial]) -> None:
        """Creates or edits the experiment, so that these trials fit it."""
        if not trials:
            return
        if not self.status:
            fields = given(parameters=self._given_parameters()) | self._changes(trials)
            if "parameters" not in fields:
                return
            with suppress(Conflict):  # Another process was first.
                self._create(**fields)
            self._take()
        for _ in range(ATTEMPTS):
            if not self._may_edit or not self._changes(trials):
                return
            # Processes with studies of their own have seen trials that may say otherwise.
            self._read_history()
            try:
                if changes := self._changes(trials):
                    self._take(self.experiment.edit(past_values=stand_ins(changes.get("parameters", ())), **changes))
                return
            except (Forbidden, Invalid) as error:
                before = self._space
                self._take()
                if self._space == before:
                    self._may_edit = False
                    log.warning("%s cannot follow the objective, and stays as it is: %s", self.experiment.name, error)

    def _changes(self, trials: Sequence[FrozenTrial]) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        if not self._search_space:
            latest = {each.number: each for each in (*self._finished()[-AGREEING_TRIALS:], *trials)}
            space = with_ranges(self._space, [latest[number].distributions for number in sorted(latest)])
            space = with_conditions(space, [*self._known.values(), *(sighting_of(trial, space) for trial in trials)])
            if space != self._space:
                changes["parameters"] = list(space.values())
        rules = self.status.outcome_constraints if self.status else self._settings.get("outcome_constraints", [])
        metrics = {CONSTRAINT_PREFIX + name for trial in trials for name in trial.constraints}
        if new := sorted(metrics - {rule["metric"] for rule in rules}):
            changes["outcome_constraints"] = rules + [{"metric": metric, "op": "<=", "bound": 0} for metric in new]
        return changes

    def _deliver(self, trial: FrozenTrial) -> None:
        for attempts_left in reversed(range(ATTEMPTS)):
            if not self.status or key_of(trial) in self._known:
                return
            try:
                self._send(trial)
            except (Conflict, Invalid) as error:
                if attempts_left:
                    self._take()
                    self._read_history()
                    continue
                log.warning("%s did not take Optuna's trial %d: %s", self.experiment.name, trial.number, error)
            self._known[key_of(trial)] = sighting_of(trial, self._space)

    def _send(self, trial: FrozenTrial) -> None:
        assert self.status
        if (asked_id := self._mark(trial, "trial")) is None:
            self._import(trial)
            return
        asked = self.experiment.trial(asked_id)
        if trial.state == TrialState.FAIL and trial.datetime_complete:
            # Optuna gave it up without a word to its sampler, as it does when a worker dies.
            if asked.state == "running":
                asked.abandon("its Optuna worker went away")
            return
        fields = results.outcome(trial, self._study.study_name, self.status)
        point = active(
            self._space, stand_ins(self.status.parameters) | asked.parameters | sighting_of(trial, self._space).point
        )
        asked.tell(fields.pop("values", None), parameters=point, outside="keep", **fields)

    def _import(self, trial: FrozenTrial) -> None:
        assert self.status
        if self._may_import and (observation := self._observation(trial)):
            # Processes that start together all find the same trial missing.
            key = "/".join(map(str, (self.status.uid, *key_of(trial))))
            try:
                self.experiment.observe([observation], outside="keep", idempotency_key=key)
            except Forbidden as error:
                self._may_import = False
                log.warning("%s gets only the trials that it suggested: %s", self.experiment.name, error)

    def _observation(self, trial: FrozenTrial) -> dict[str, Any] | None:
        """None for a trial that ended before it had all its parameters: nobody knows where it would have been."""
        assert self.status
        used, whole = sighting_of(trial, self._space)
        point = active(self._space, stand_ins(self.status.parameters) | used)
        if not (point.keys() & used.keys() and (whole or point.keys() <= used.keys())):
            return None
        return {"parameters": point} | results.outcome(trial, self._study.study_name, self.status)


def _batches(observations: Sequence[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch: list[dict[str, Any]] = []
    room = BATCH_BYTES
    for observation in observations:
        size = len(encode(observation))
        if batch and (size > room or len(batch) == BATCH_TRIALS):
            yield batch
            batch, room = [], BATCH_BYTES
        batch.append(observation)
        room -= size
    if batch:
        yield batch
