"""Checks what the workers saw against what the database holds."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from benchmarks.load.worker import Journal, Json
from nextpoint.store import experiments
from nextpoint.store.database import Database
from nextpoint.store.tables import ExperimentRow, TrialRow
from nextpoint.store.trials import every


@dataclass(frozen=True)
class Stored:
    experiment: ExperimentRow
    trials: Sequence[TrialRow]


def read_stored(url: str, name: str) -> Stored:
    with closing(Database(url)) as database, database.read() as tx:
        experiment = experiments.get(tx, name)
        return Stored(experiment, every(tx, experiment))


def violations(journal: Journal, stored: Stored, killed: Collection[str] = ()) -> list[str]:
    """Every broken promise, once all the workers have ended. A `killed` one may not have noted its last trial."""
    return [
        *_results(journal, stored.trials),
        *_hand_outs(journal.read("asked"), stored.trials, killed),
        *_repeats(stored.trials),
        *_totals(stored),
    ]


def _results(journal: Journal, trials: Sequence[TrialRow]) -> Iterator[str]:
    holders = defaultdict(list)
    for trial in trials:
        if trial.state == "completed":
            holders[trial.user_metadata.get("stamp")].append(trial)
    for told in journal.read("told"):
        found = holders[told["stamp"]]
        if len(found) != 1:
            yield f"an acknowledged result is stored {len(found)} times: {told}"
        elif found[0].values != {"value": told["value"]} or told.get("id", found[0].id) != found[0].id:
            yield f"trial {found[0].id} holds {found[0].values} in place of {told}"
    for stamp in holders.keys() - {event["stamp"] for event in journal.read("sending")}:
        yield f"trial {holders[stamp][0].id} holds a result that nobody sent"


def _hand_outs(asked: list[Json], trials: Sequence[TrialRow], killed: Collection[str]) -> Iterator[str]:
    by_id = {trial.id: trial for trial in trials}
    holders: dict[int, str] = {}
    for event in asked:
        trial = by_id.get(event["id"])
        if trial is None or (trial.parameters, trial.worker) != (event["parameters"], event["worker"]):
            yield f"a trial that was handed out is not stored so: {event}"
        if event["id"] in holders and not (event["resume"] and holders[event["id"]] == event["worker"]):
            yield f"trial {event['id']} was handed out twice"
        holders[event["id"]] = event["worker"]
    for trial in trials:
        if trial.source != "manual" and trial.id not in holders and trial.worker not in killed:
            yield f"trial {trial.id} was made, and no worker got it"


def _repeats(trials: Sequence[TrialRow]) -> Iterator[str]:
    points = {trial.id: json.dumps(trial.parameters, sort_keys=True) for trial in trials}
    first: dict[str, int] = {}
    for trial in trials:
        point = points[trial.id]
        if first.setdefault(point, trial.id) != trial.id and points.get(trial.retry_of) != point:
            yield f"trial {trial.id} repeats the point of trial {first[point]}"


def _totals(stored: Stored) -> Iterator[str]:
    experiment, trials = stored.experiment, stored.trials
    states = Counter(trial.state for trial in trials)
    if +Counter(experiment.counts) != states:
        yield f"the experiment counts {experiment.counts}, and its trials are {dict(states)}"
    if states["running"]:
        yield f"{states['running']} trials are still running"
    asked = [trial for trial in trials if trial.source != "manual" and trial.state != "abandoned"]
    if experiment.asked != len(asked):
        yield f"the budget counts {experiment.asked} trials, and there are {len(asked)}"
    # Only a late result may exceed the budget, and a result is late only once its lease has run out.
    late = sum(
        bool(trial.lease_seconds and (trial.finished_at or 0) - trial.created_at > trial.lease_seconds)
        for trial in asked
    )
    budget = experiment.definition.max_trials
    if budget is not None and not budget <= len(asked) <= budget + late:
        yield f"{len(asked)} trials were run, {late} of them perhaps late, on a budget of {budget}"
