"""The Python client against a live server."""

import csv
import dataclasses
import io
import math
import multiprocessing
import subprocess
import sys

import numpy as np
import pytest

from nextpoint import Client
from nextpoint.client import readings
from nextpoint.client import trial as trial_replies
from nextpoint.errors import Conflict, Invalid, NotFound
from nextpoint.spec import experiments, trials
from nextpoint.spec import readings as spec_readings
from tests.api.calls import GRID, X, Y, bowl


@pytest.fixture
def create(client, name):
    return lambda parameters=(X, Y), **settings: client.create_experiment(name, parameters, seed=0, **settings)


def one(experiment, **asking):
    (trial,) = experiment.ask(wait=0, **asking).trials
    return trial


def test_the_modules_need_no_import_of_their_own():
    code = "import nextpoint; nextpoint.errors.NotFound; nextpoint.client.transport.Unreachable"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_import_loads_nothing_heavy():
    code = "import sys, nextpoint.cli; nextpoint.Client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "httpx" in loaded and not loaded & {"torch", "numpy", "sqlalchemy", "fastapi", "pydantic", "optuna"}


@pytest.mark.parametrize(
    "ours, theirs",
    [(trial_replies.Trial, trials.Trial), (trial_replies.Best, trials.Best), (readings.Counts, experiments.Counts)]
    + [(getattr(readings, each), getattr(spec_readings, each)) for each in ("ModelReport", "Importance", "Optimum")],
)
def test_the_types_have_the_fields_of_the_replies(ours, theirs):
    public = {field.name for field in dataclasses.fields(ours) if not field.name.startswith("_")}
    assert public - {"raw"} == theirs.model_fields.keys()


def test_optimize_finds_the_minimum_and_the_model_can_be_read(create, capsys):
    experiment = create(max_trials=18)
    best = experiment.optimize(lambda x, y: (x - 0.5) ** 2 + (y + 1) ** 2 / 10, wait=100)
    assert best.observed.values["value"] < 0.01 and best.observations_seen == 18
    assert "18/18" in capsys.readouterr().err
    (prediction,) = experiment.predict({"x": 0.5, "y": -1}).predictions
    assert prediction["value"].mean == pytest.approx(0, abs=0.05)
    assert list(experiment.importance().importance["value"]) == ["x", "y"]
    assert experiment.model().calibration["value"].leave_one_out.rows == 18
    assert np.median([each.parameters["x"] for each in experiment.optimum(16).samples]) == pytest.approx(0.5, abs=0.2)
    near, far = experiment.acquisition([{"x": 0.5, "y": -1}, {"x": -2, "y": 2}]).values
    assert near > far


def test_the_loop_ends_at_its_count_or_when_the_space_is_used_up(create):
    experiment = create(GRID)
    for count, expected in ((4, 4), (50, 5)):
        assert len([trial.tell(1.0) for trial in experiment.trials(count, wait=0)]) == expected
    assert experiment.status().done == "exhausted"


def test_an_exception_fails_the_trial(create):
    experiment = create()
    with pytest.raises(ZeroDivisionError):
        experiment.optimize(lambda x, y: 1 / 0, 5, wait=0)
    with pytest.raises(KeyError):
        for trial in experiment.trials(5, wait=0):
            with trial:
                raise KeyError("\0" + "long" * 5000)
    experiment.optimize(lambda x, y: 1 / 0, 2, catch=ZeroDivisionError, wait=0, progress=False)
    assert [trial.state for trial in experiment.history()] == ["failed"] * 4
    assert experiment.trial(0).reason == "ZeroDivisionError: division by zero"


@pytest.mark.parametrize("function, error", [(lambda lr: 0, TypeError), (lambda x, y: None, Invalid)])
def test_a_mistake_in_the_function_does_not_count_against_the_point(create, function, error):
    experiment = create()
    with pytest.raises(error):
        experiment.optimize(function, 5, wait=0)
    assert [trial.state for trial in experiment.history()] == ["abandoned"]


def test_leaving_the_loop_gives_the_point_back(create):
    experiment = create()
    for trial in experiment.trials(wait=0):  # noqa: B007
        break
    again = one(experiment)
    assert (again.retry_of, again.parameters) == (trial.id, trial.parameters)


@pytest.mark.parametrize(
    "result, state, values",
    [
        ((np.float32(0.5), 2), "completed", {"a": 0.5, "b": 2}),
        (np.array([1.0, 2.0]), "completed", {"a": 1, "b": 2}),
        ({"a": np.array([1]), "b": 2, "extra": math.nan}, "completed", {"a": 1, "b": 2}),
        ({"a": 1, "b": math.inf}, "failed", None),
    ],
)
def test_results_as_functions_return_them(create, result, state, values):
    told = one(create(objectives=[{"name": "a"}, {"name": "b"}])).tell(result)
    assert (told.state, told.values) == (state, values)


def test_refusals_are_typed_and_keep_the_result_in_sight(create, client):
    with pytest.raises(Invalid) as refused:
        create([X | {"low": 3}])
    assert refused.value.faults[0].pointer == "/parameters/0"
    with pytest.raises(NotFound):
        client.experiment("nobody").status()
    trial = one(create()).tell(1.0)
    with pytest.raises(Conflict) as conflict:
        trial.tell(2.5)
    assert conflict.value.__notes__ == ["The result of trial 0 was 2.5"]


def test_changing_your_mind(create):
    experiment = create()
    trial = one(experiment).tell(31.0, parameters={"x": 1}, metadata={"rig": 2})
    assert trial.parameters["x"] == 1 and trial.suggested_parameters and trial.metadata == {"rig": 2}
    corrected = trial.correct(0.31, reason="mistyped")
    assert (corrected.values, corrected.corrections[0].values) == ({"value": 0.31}, {"value": 31})
    assert corrected.discard().state == "discarded"

    first, second = experiment.enqueue([{"x": 0, "y": 0}, {"x": 1, "y": 1}])
    experiment.dequeue(first.id)
    assert experiment.queue() == [second]
    assert one(experiment).parameters == second.parameters
    assert one(experiment, fixed={"y": 0.25}).parameters["y"] == 0.25

    experiment.edit(parameters=[X, Y, X | {"name": "z"}], past_values={"z": 0.5})
    assert experiment.trial(0).parameters["z"] == 0.5
    assert create().pause().paused and experiment.ask(wait=0).retry_after
    assert not experiment.resume().paused


def test_a_report_stops_a_poor_trial(create):
    experiment = create(early_stopping={"kind": "median", "min_trials": 1})

    def train(trial, x, y):
        for step in range(1, 4):
            if trial.report(step, trial.id / step):
                return None
        return 0.0

    experiment.optimize(train, 2, wait=0, progress=False)
    assert [trial.state for trial in experiment.history()] == ["completed", "stopped"]
    assert [len(curve.reports) for curve in experiment.curves()] == [3, 1]


def test_tables_and_whole_experiments_go_out_and_in(create, client, name, tmp_path):
    experiment = create()
    points = [{"x": x / 1000, "y": 0.0} for x in range(3)]
    experiment.observe({"parameters": point, "value": bowl(point)} for point in points)
    assert len(list(csv.DictReader(io.StringIO(experiment.table().decode("utf-8-sig"))))) == 3
    (tmp_path / "trials.parquet").write_bytes(experiment.table("parquet"))
    by_table = client.create_experiment(f"{name}-table", [X, Y])
    by_table.observe(tmp_path / "trials.parquet")
    whole = client.import_experiment(experiment.export(), f"{name}-whole")
    for copy in (by_table, whole):
        assert [(each.parameters, each.values["value"]) for each in copy.history()] == [(p, bowl(p)) for p in points]


def test_lists_are_read_to_their_end(create, monkeypatch):
    monkeypatch.setattr("nextpoint.client.transport.PAGE", 2)
    experiment = create()
    experiment.observe({"parameters": {"x": x / 10, "y": 0}, "state": "failed"} for x in range(5))
    assert [trial.id for trial in experiment.history()] == list(range(5))


def test_a_trial_may_be_told_from_another_process(create):
    experiment = create()
    asked = experiment.ask(2, wait=0).trials
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        told = pool.starmap(trial_replies.Trial.tell, zip(asked, [1.0, 2.0], strict=True))
    assert told == experiment.history("completed")


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "http://", "http://127.0.0.1:port"])
def test_a_bad_address_is_named(url):
    with pytest.raises(Invalid, match="is not a server's address"):
        Client(url)
