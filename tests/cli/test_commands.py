"""The commands for experiments and trials, against a live server."""

import csv
import io
from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend

from tests.api.calls import X, Y, bowl

KIND = {"name": "kind", "type": "categorical", "values": ["1", 2, True, "two words"]}


def test_a_shell_script_can_be_a_worker(nextpoint, name):
    Path("e.toml").write_text(
        'max_trials = 3\n[[parameters]]\nname = "lr"\ntype = "float"\nlow = 1e-7\nhigh = 1e-5\nlog = true\n'
    )
    assert "has no `name`" in nextpoint("create", "e.toml", code=1).err
    assert nextpoint("create", "e.toml", "--name", name, "--json").json["parameters"][0]["low"] == 1e-7
    first, second = nextpoint("ask", name, "--count", 2, "--wait", 0, "--json").json["trials"]
    third, rate = nextpoint("ask", name, "--wait", 0, "--template", "{trial} {lr}").out.split()
    assert "e" not in rate and 1e-7 <= float(rate) <= 1e-5
    assert nextpoint("tell", name, first["id"], "-1e-3", "--sem", 0.1).out == "trial 0 completed value=-0.001\n"
    assert nextpoint("tell", name, second["id"], "nan", "--json").json["state"] == "failed"
    nextpoint("tell", name, third, "value=2", "speed=7", "--cost", 3)
    assert "is done (budget)" in nextpoint("ask", name, code=3).err
    assert nextpoint("best", name, "--wait", 0, "--json").json["observed"]["id"] == 0
    assert nextpoint("trials", name).out.splitlines()[0].split() == ["id", "state", "lr", "value", "speed"]
    assert f"{name} done (budget) 2 0 value=-0.001" in " ".join(nextpoint("list").out.split())
    nextpoint("delete", name, "--yes")
    nextpoint("show", name, code=1)


def test_the_model_can_be_read(nextpoint, create, name):
    points = [{"x": x, "y": y} for x in (-2, -1, 0, 1, 2) for y in (-1.2, -1, -0.8)]
    create(X, Y).observe({"parameters": point, "value": bowl(point)} for point in points)
    assert "value=0.25 (trial" in nextpoint("best", name, "--wait", 100).out
    _, mean, *_ = nextpoint("predict", name, "x=-1", "y=-1").out.splitlines()[1].split()
    assert float(mean) == pytest.approx(2.25, abs=0.1)
    assert nextpoint("importance", name).out.splitlines()[1].split()[:2] == ["value", "y"]
    assert "calibration.value.leave_one_out" in nextpoint("model", name).out
    assert float(nextpoint("optimum", name).out.split()[1]) == pytest.approx(0, abs=0.3)
    near, far = (float(nextpoint("acquisition", name, x, "y=-1").out.split()[3]) for x in ("x=0.5", "x=-2"))
    assert near > far


def test_changing_your_mind(nextpoint, create, name):
    experiment = create(X, KIND)
    for typed, value in (("1", "1"), ("2", 2), ("true", True), ("two words", "two words")):
        nextpoint("enqueue", name, "x=-1e-1", f"kind={typed}")
        assert repr(experiment.queue()[-1].parameters) == repr({"x": -0.1, "kind": value})
    nextpoint("dequeue", name, nextpoint("queue", name, "--json").json["queue"][0]["id"])
    nextpoint("ask", name)
    nextpoint("tell", name, 0, 31, "--used", "x=1", "--metadata", "rig=a=b")
    assert f"run `nextpoint correct {name} 0 RESULT`" in nextpoint("tell", name, 0, 0.31, code=1).err
    trial = nextpoint("correct", name, 0, 0.31, "--json").json
    assert (trial["parameters"], trial["metadata"]) == ({"x": 1, "kind": 2}, {"rig": "a=b"})
    assert trial["corrections"][0]["values"] == {"value": 31}
    assert "discarded" in nextpoint("correct", name, 0, "--state", "discarded").out
    assert nextpoint("ask", name, "--wait", 0, "--fixed", "x=0.5", "--template", "{x}").out == "0.5\n"

    nextpoint("pause", name)
    nextpoint("ask", name, "--no-block", code=5)
    assert nextpoint("resume", name).out == f"{name} is active\n"
    Path("e.yaml").write_text(f"name: other\nparameters: {[X, KIND, Y]}\n".replace("True", "true"))
    status = nextpoint("edit", name, "max_trials=1e2", "past_values={y: 1e-5}", "--file", "e.yaml", "--json").json
    assert status["max_trials"] == 100 and experiment.trial(0).parameters["y"] == 1e-5
    Path("e.yaml").write_text(f"parameters: {[Y]}")
    assert "with `nextpoint edit`" in nextpoint("create", "e.yaml", "--name", name, code=1).err


def test_a_report_says_when_to_stop(nextpoint, create, name):
    create(X, early_stopping={"kind": "median", "min_trials": 1})
    nextpoint("ask", name, "--count", 2, "--wait", 0, "--lease-seconds", 100)
    nextpoint("report", name, 0, 1, -0.5)
    nextpoint("heartbeat", name, 0)
    nextpoint("tell", name, 0, -0.6)
    assert nextpoint("report", name, 1, 1, 9, "--json", code=3).json == {"stop": True}
    assert nextpoint("curves", name).out.split()[3:] == ["0", "1", "value=-0.5", "1", "1", "value=9"]


@pytest.mark.parametrize(
    "words, code, cause",
    [
        (["tell", 0, "0,31"], 1, "must be a number such as 0.31"),
        (["tell", 0], 2, "give a result"),
        (["tell", 0, "--sate", "failed"], 2, "no option --sate"),
        (["tell", 7, 1], 1, "no trial 7"),
        (["enqueue", "x=9"], 1, "/x: 9.0 is outside the space"),
        (["tell", 0, 1, "--used", "x=9"], 1, "add --outside keep"),
        (["edit", "max_trails=3"], 1, "max_trails"),
        (["edit", "self=3"], 1, "self"),
        (["observe", "nowhere.csv"], 1, "nowhere.csv: No such file"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(nextpoint, create, name, words, code, cause):
    experiment = create(X)
    before = experiment.ask(wait=0).trials
    assert cause in nextpoint(words[0], name, *words[1:], code=code).err
    assert experiment.history() == before


def test_observe_says_how_rows_were_matched(nextpoint, create, name):
    experiment = create(X)
    Path("past.csv").write_text("x,value\n0.5,1\n")
    assert "1 added: row 2 (trial 0)" in nextpoint("observe", name, "past.csv").err
    assert "replicates, add --repeats keep" in nextpoint("observe", name, "past.csv").err
    assert "(trial 1)" in nextpoint("observe", name, "past.csv", "--repeats", "keep", "--ids", "own").err
    (row,) = experiment.observe("past.csv").rows
    assert (row.row, row.effect, row.trial, row.matched_by) == (2, "unchanged", 0, "content")


def test_a_laboratory_fills_in_a_growing_sheet(nextpoint, create, name):
    solvent = {"name": "solvent", "type": "categorical", "values": ["=A1", "Éther; dry"]}
    experiment = create(X, solvent, objectives=[{"name": "yield", "direction": "maximize"}])

    def batch(count):
        return list(csv.DictReader(io.StringIO(nextpoint("ask", name, "--count", count, "--wait", 0, "--csv").out)))

    def upload(rows):
        with Path("sheet.csv").open("w", newline="", encoding="utf-8-sig") as file:
            writer = csv.DictWriter(file, rows[0], delimiter=";")
            writer.writeheader()
            writer.writerows(rows)
        return nextpoint("observe", name, "sheet.csv")

    rows = batch(3)
    rows[0]["yield"], rows[1]["yield"] = "85%", "12.5"
    assert "1 with no result" in upload(rows).err
    rows += batch(2)
    rows[2]["yield"], rows[3]["yield"] = "7", "8"
    upload(rows)
    history = experiment.history()
    assert [trial.values and trial.values["yield"] for trial in history] == [85, 12.5, 7, 8, None]
    assert not any(trial.suggested_parameters for trial in history)
    assert not any(row["solvent"].startswith("=") for row in rows)
    rows[0]["yield"] = "58%"
    with pytest.raises(AssertionError, match=r"row 2: .*nextpoint correct"):
        upload(rows)


def test_export_and_import(nextpoint, create, name):
    create(X).observe([{"parameters": {"x": 1 / 3}, "value": 0.1}])
    nextpoint("export", name, "-o", "whole.json")
    assert "with --name" in nextpoint("import", "whole.json", code=1).err
    nextpoint("import", "whole.json", "--name", f"{name}-copy")
    nextpoint("trials", f"{name}-copy", "-o", "trials.parquet")
    nextpoint("delete", name, "--yes")
    create(X)
    (trial,) = nextpoint("observe", name, "trials.parquet", "--json").json["trials"]
    assert (trial["parameters"], trial["values"]) == ({"x": 1 / 3}, {"value": 0.1})


@pytest.mark.parametrize("location", ["sqlite:///optuna.db", "optuna.db", "journal.log"])
def test_import_optuna(nextpoint, name, location):
    assert "No such file" in nextpoint("import-optuna", location, code=1).err
    assert not list(Path().iterdir())
    journal = location == "journal.log"
    storage = optuna.storages.JournalStorage(JournalFileBackend(location)) if journal else "sqlite:///optuna.db"
    study = optuna.create_study(study_name=name, storage=storage, direction="maximize")
    study.optimize(lambda trial: trial.suggest_int("n", 1, 99, log=True), n_trials=3)
    assert nextpoint("import-optuna", location, "--json").json["best_values"] == {"value": study.best_value}
    optuna.create_study(study_name="other", storage=storage)
    assert "choose a study with --study" in nextpoint("import-optuna", location, code=1).err
    assert "no finished trial" in nextpoint("import-optuna", location, "--study", "other", code=1).err
    assert nextpoint("import-optuna", location, "--study", name, "--json").json["counts"]["completed"] == 3


def test_import_optuna_refuses_another_kind_of_file(nextpoint):
    Path("trials.csv").write_text("x,value\n1,2\n3,4\n")
    assert "no Optuna storage" in nextpoint("import-optuna", "trials.csv", code=1).err
