"""Short, seeded runs of the load-and-fault harness, and proof that its checks can fail."""

import pytest

from benchmarks.load import crowd, faults
from benchmarks.load.deployment import Deployment, deploy, metric
from benchmarks.load.history import read_stored, violations
from benchmarks.load.worker import Journal

GRID = {"parameters": crowd.grid(10), "seed": 0}


def test_a_crowd_on_sqlite_tries_every_point_once(server, tmp_path):
    outcome = crowd.run(Deployment(tmp_path, server.database, [server]), 64, crowd.bowl, **GRID)
    assert outcome.violations == []
    assert len(outcome.stored.trials) == 100


def test_replicas_that_start_together_serve_a_crowd_and_lose_nothing_to_faults(postgres_binaries, preloading_on_dask):
    with deploy("postgres", replicas=2, dask_workers=1) as deployment:
        together = crowd.run(deployment, 64, crowd.bowl, max_trials=80, **GRID)
        assert together.violations == []
        assert len(together.stored.trials) == 80
        assert sum(metric(server, "nextpoint_job_seconds_count") for server in deployment.servers)

        outcome = faults.run(deployment, faults=8, workers=4, seed=0)
    assert outcome.violations == []
    assert len(outcome.faults) == 8


def lose_a_result(trials, journal):
    trials[0].state = "abandoned"


def change_a_result(trials, journal):
    trials[0].values = {"value": -1.0}


def store_a_result_twice(trials, journal):
    trials[1].user_metadata = trials[0].user_metadata


def repeat_a_point(trials, journal):
    trials[1].parameters = trials[0].parameters


def hand_out_twice(trials, journal):
    journal.write("asked", trials[0].worker, id=0, parameters=trials[0].parameters, resume=False)


def overrun_the_budget(trials, journal):
    trials.append(trials[0])


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lose_a_result, "stored 0 times"),
        (change_a_result, "in place of"),
        (store_a_result_twice, "stored 2 times"),
        (repeat_a_point, "repeats the point"),
        (hand_out_twice, "handed out twice"),
        (overrun_the_budget, "on a budget of 2"),
    ],
)
def test_the_history_check_notices(server, tmp_path, spoil, complaint):
    outcome = crowd.run(Deployment(tmp_path, server.database, [server]), 1, crowd.bowl, max_trials=2, **GRID)
    assert outcome.violations == []
    (path,) = tmp_path.glob("*.jsonl")
    journal, stored = Journal(path), read_stored(server.database, outcome.stored.experiment.name)
    spoil(stored.trials, journal)
    assert any(complaint in violation for violation in violations(journal, stored))
