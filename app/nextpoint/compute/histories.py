"""The histories that a compute process has seen, so that a job brings only the trials that have changed.

They only make things faster. A process that lacks one says so, and is sent the whole of it.
"""

from collections import Counter
from dataclasses import dataclass, fields, replace
from pkgutil import resolve_name
from typing import Any, NamedTuple

from pydantic_core import from_json

from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed, History, Relative, Snapshot, Stopped

NOTHING = -1
"""Comes before every change."""
MOST_HISTORIES = 1_024
MOST_TRIALS = 200_000

Seen = dict[str, int]
"""By an experiment's identity, the last change that a process has."""
Json = str | None
Stored = tuple[int, str, int | None, bool, str, Json, Json, Json, Json, Json, Json, float | None]
"""A trial's id, state, revision and zero; parameters, values, sem, forecast, report, censored and curve; its cost."""


class Changes(NamedTuple):
    identity: str
    since: int
    until: int
    counts: dict[str, int]
    """Of all of the experiment's trials, by state."""
    trials: list[Stored]
    definition: Definition | None = None
    """None if no trial has changed, as each one does with an edit."""


@dataclass(frozen=True)
class Outline:
    """A snapshot without its trials and relatives. Its history has only the pending points that are no trials yet."""

    snapshot: Snapshot
    revision: int
    """Trials that ended after it are still pending."""
    next_trial_id: int
    """Trials from this one on are left out."""


class _Trial(NamedTuple):
    revision: int
    id: int
    state: str
    parameters: Point
    entry: Completed | Stopped | Point
    """As a history lists it."""


class Trials:
    """One experiment's. A new result costs the same however many there are; a correction sorts them anew."""

    def __init__(self) -> None:
        self.until = NOTHING
        self.counts: Counter[str] = Counter()
        self._running: dict[int, _Trial] = {}
        self._ended: dict[int, _Trial] = {}
        """In the order in which they ended, like the lists of `_told`."""
        self._told = History()
        self._definition: Definition | None = None
        self._relative: Relative | None = None

    def update(self, changes: Changes) -> None:
        is_in_order, completed = True, len(self._told.completed)
        for trial in sorted(map(_parsed, changes.trials)):
            if before := self._running.pop(trial.id, None) or self._ended.pop(trial.id, None):
                self.counts[before.state] -= 1
                is_in_order &= before.state == "running"
            self.counts[trial.state] += 1
            if trial.state == "running":
                self._running[trial.id] = trial
                continue
            is_in_order &= not self._ended or self._last[:2] < trial[:2]
            self._ended[trial.id] = trial
            _append(self._told, trial)
        if not is_in_order:
            self._ended = {trial.id: trial for trial in sorted(self._ended.values())}
            self._told = History()
            for trial in self._ended.values():
                _append(self._told, trial)
        self.until, self._definition = changes.until, changes.definition or self._definition
        is_same = is_in_order and len(self._told.completed) == completed
        if self._relative and not (is_same and changes.definition in (None, self._relative.definition)):
            self._relative = None

    @property
    def _last(self) -> _Trial:
        return next(reversed(self._ended.values()))

    @property
    def relative(self) -> Relative:
        """The same object until its results or its definition change, so that the engine need not fit it again."""
        if not self._relative:
            assert self._definition
            self._relative = Relative(self._definition, list(self._told.completed))
        return self._relative

    def history(self, revision: int, next_trial_id: int) -> History:
        pending = [trial.parameters for trial in sorted(self._running.values()) if trial.id < next_trial_id]
        if not self._ended or self._last.revision <= revision:
            lists: dict[str, Any] = {each.name: list(getattr(self._told, each.name)) for each in fields(History)}
            return replace(History(**lists), pending=pending)
        history = History(pending=pending)
        for trial in self._ended.values():
            if trial.revision <= revision:
                _append(history, trial)
            elif trial.id < next_trial_id:
                pending.append(trial.parameters)
        return history


def _append(history: History, trial: _Trial) -> None:
    if trial.state != "discarded":
        getattr(history, trial.state).append(trial.entry)


def _parsed(stored: Stored) -> _Trial:
    number, state, revision, zero, *texts, cost = stored
    parameters, values, sem, forecast, report, censored, curve = (from_json(text or "null") for text in texts)
    entry = parameters
    if state == "completed":
        entry = Completed(parameters, values or {}, sem or {}, cost, forecast, zero, censored or {}, curve)
    elif state == "stopped":
        report = report or {}
        entry = Stopped(parameters, report.get("values", {}) | (values or {}), report.get("step"), cost, curve)
    return _Trial(revision or 0, number, state, parameters, entry)


class Histories:
    def __init__(self) -> None:
        self._kept: dict[str, Trials] = {}
        """The latest used last."""

    @property
    def seen(self) -> Seen:
        return {identity: trials.until for identity, trials in self._kept.items()}

    def fill(self, outline: Outline, changes: list[Changes]) -> Snapshot | None:
        """`changes` are the experiment's, then each relative's. None when they do not join on to what is kept."""
        found = [trials for each in changes if (trials := self._updated(each))]
        total = sum(trials.counts.total() for trials in self._kept.values())
        while len(self._kept) > len(changes) and (len(self._kept) > MOST_HISTORIES or total > MOST_TRIALS):
            total -= self._kept.pop(next(iter(self._kept))).counts.total()
        if len(found) < len(changes):
            return None
        snapshot = outline.snapshot
        history = found[0].history(outline.revision, outline.next_trial_id)
        history.pending.extend(snapshot.history.pending)
        return replace(snapshot, history=history, relatives=[trials.relative for trials in found[1:]])

    def _updated(self, changes: Changes) -> Trials | None:
        trials = self._kept.pop(changes.identity, None)
        if changes.since == NOTHING:
            trials = Trials()
        elif trials is None or not changes.since <= trials.until <= changes.until:
            return None
        trials.update(changes)
        # They differ where the database has been restored since, and its counter has come by this number again.
        if changes.since != NOTHING and trials.counts != Counter(changes.counts):
            return None
        self._kept[changes.identity] = trials
        return trials


_histories = Histories()


def run(job: str, outline: Outline, changes: list[Changes], *arguments: Any) -> tuple[Any, Seen]:
    """`job(snapshot, *arguments)`, or None if this process needs the whole histories."""
    snapshot = _histories.fill(outline, changes)
    return snapshot and resolve_name(job)(snapshot, *arguments), _histories.seen
