"""What a compute process keeps of a history is always what the database holds."""

import asyncio
import json
import random
from collections import Counter

import pytest

from nextpoint.compute import histories
from nextpoint.compute.histories import NOTHING, Changes, Histories, Outline
from nextpoint.service.access import Caller
from nextpoint.service.lifecycle import edits
from nextpoint.service.suggestions import snapshots
from nextpoint.service.workers import telling
from nextpoint.spec.definition import Definition
from nextpoint.spec.experiments import Edit
from nextpoint.spec.trials import Correction, Observation, Observations
from nextpoint.spec.work import Snapshot
from tests.api.calls import X, Y
from tests.operation.replicas import Engine, ask, create, tell

STATES = ["running", "completed", "completed", "failed", "abandoned", "stopped", "discarded"]
DEFINITION = Definition(name="b", parameters=[{"name": "x", "type": "float", "low": 0, "high": 9}])
EVERYTHING = Outline(Snapshot(None), 10**9, 10**9)


def changes(table, since, until, identity="a"):
    """`table` holds each trial's state, revision and last change."""
    rows = [
        (number, state, revision, False, json.dumps({"x": number}), json.dumps({"value": changed}), *[None] * 6)
        for number, (state, revision, changed) in table.items()
        if changed > since
    ]
    return [Changes(identity, since, until, dict(Counter(state for state, _, _ in table.values())), rows)]


def test_a_relative_is_the_same_object_until_its_results_change():
    kept, table = Histories(), {0: ("completed", 1, 1)}

    def relative(since, until):
        theirs = changes(table, since, until, "b")[0]._replace(definition=DEFINITION if since != until else None)
        return kept.fill(EVERYTHING, [*changes({}, NOTHING, 0), theirs]).relatives[0]

    first = relative(NOTHING, 1)
    assert relative(1, 1) is first
    table[1] = ("running", None, 2)
    assert relative(1, 2) is first
    table[0] = ("completed", 1, 3)
    assert [trial.values for trial in relative(2, 3).completed] == [{"value": 3}]


@pytest.mark.parametrize("seed", range(5))
def test_changes_in_any_order_add_up_to_the_history(seed):
    rng, kept, table, seen = random.Random(seed), Histories(), {}, NOTHING
    for change in range(300):
        number, state = rng.randrange(change // 3 + 1), rng.choice(STATES)
        corrected = rng.choice([None, table.get(number, (None, None))[1]])
        table[number] = state, None if state == "running" else corrected or change, change
        if rng.random() < 0.5:
            continue
        revision = rng.choice([change, rng.randint(0, change)])
        history = kept.fill(Outline(Snapshot(None), revision, 10**9), changes(table, seen, change)).history
        seen = rng.choice([change, seen])
        ended = sorted((at, number, state, value) for number, (state, at, value) in table.items() if at is not None)
        for state in ("completed", "stopped"):
            expected = [(n, value) for at, n, was, value in ended if was == state and at <= revision]
            assert [(each.parameters["x"], each.values["value"]) for each in getattr(history, state)] == expected
        for state in ("failed", "abandoned"):
            assert getattr(history, state) == [{"x": n} for at, n, was, _ in ended if was == state and at <= revision]
        running = sorted(number for number, (_, at, _) in table.items() if at is None)
        assert [point["x"] for point in history.pending] == running + [n for at, n, _, _ in ended if at > revision]


@pytest.mark.parametrize(
    ("table", "since", "until"),
    [
        ({0: ("completed", 1, 7)}, 6, 7),  # It has missed a change.
        ({0: ("failed", 1, 3)}, 2, 3),  # The database has gone back.
        ({0: ("failed", 1, 4), 1: ("running", None, 6)}, 5, 6),  # And has come forward another way.
    ],
)
def test_changes_that_do_not_join_on_are_refused(table, since, until):
    kept = Histories()
    assert kept.fill(EVERYTHING, changes({0: ("completed", 1, 5)}, NOTHING, 5))
    assert kept.fill(EVERYTHING, changes(table, since, until)) is None
    assert kept.seen == {}


def test_the_longest_unused_history_makes_room(monkeypatch):
    monkeypatch.setattr(histories, "MOST_TRIALS", 2)
    kept = Histories()
    for identity in "abac":
        kept.fill(EVERYTHING, changes({0: ("completed", 1, 1)}, NOTHING, 1, identity))
    assert list(kept.seen) == ["a", "c"]


def test_a_round_brings_only_what_changed_and_a_new_process_gets_it_all(replica, monkeypatch):
    monkeypatch.setattr(snapshots, "FEW_CHANGES", 20)

    async def scenario():
        engine = Engine()
        async with replica(engine) as service:
            await create(service, "a")
            past = [Observation(parameters={"x": index / 50, "y": 0}, value=index) for index in range(50)]
            await service.write(telling.observe, "a", Observations(observations=past), "refuse")
            await tell(service, "a", await ask(service, "a"))
            await service.write(telling.correct, "a", 7, Correction(value=-1), "refuse")
            trial = await ask(service, "a")
            assert [each.values["value"] for each in engine.snapshot.history.completed] == [
                *range(7),
                -1,
                *range(8, 50),
                1,
            ]
            assert sum(engine.sent) == 52

            engine.histories = Histories()
            await tell(service, "a", trial)
            await ask(service, "a")
            assert engine.sent[-2:] == [1, 52]
            assert len(engine.snapshot.history.completed) == 52

            edit = Edit(parameters=[X, Y, Y | {"name": "z"}], past_values={"z": 0.5})
            await service.write(edits.edit, "a", edit, Caller())
            await ask(service, "a")
            assert {point["z"] for point in engine.snapshot.history.points()} == {0.5}

    asyncio.run(scenario())
