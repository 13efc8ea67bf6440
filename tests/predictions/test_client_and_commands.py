import json
from dataclasses import fields
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import log_loss

from nextpoint import Client
from nextpoint.cli import main, predictions
from nextpoint.cli.predictions import options
from nextpoint.errors import Conflict, Invalid, NotFound
from nextpoint.spec.predictions import bootstrap, calibrators, conformal, scores, uploads
from nextpoint_client import load_fit
from tests.uncertainty.samples import classifier

NAMES = ["dog", "cat", "fox"]


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds preds.csv. Gives its output, or its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NEXTPOINT_URL", raising=False)
    frame(600).to_csv("preds.csv")

    def command(line, code=0):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        printed = capsys.readouterr()
        assert ended.value.code == code, printed.err
        return printed.err if code else printed.out

    return command


def frame(rows, seed=0):
    data = classifier(rows, 3, temperature=2, seed=seed)
    return pd.DataFrame(data.values, columns=NAMES).assign(y=np.array(NAMES)[data.labels])


def whole(reply):
    """Checks that every field of the client's type came from the server."""
    assert {field.name for field in fields(reply)} - {"raw"} <= reply.raw.keys()
    return reply


@pytest.mark.parametrize("rows", [50, 8000], ids=["as JSON", "as npz"])
def test_the_client_sends_arrays_frames_and_files(client, name, tmp_path, rows):
    table = frame(rows)
    table.to_csv(path := tmp_path / "preds.csv")
    expected = log_loss(table.y, table[sorted(NAMES)])
    arrays = {"classes": NAMES, "labels": table.y, "probabilities": table[NAMES].to_numpy()}
    for source in arrays, table, path, str(path), path.read_bytes(), table.to_dict("records"):
        assert whole(client.predictions.upload(name, source)).classes == NAMES
        assert client.predictions.calibration(name).log_loss == approx(expected)
    assert client.predictions.upload(name, arrays | {"weights": table.dog}).columns["weight"] == "weights"
    with pytest.raises(Invalid, match="row 2,"):
        client.predictions.upload(name, arrays | {"labels": ["dog", None, *table.y[2:]]})


def test_the_client_covers_every_route(client, name):
    client.predictions.upload(name, frame(600).assign(site=["a", "b"] * 300), label="y", group="site")
    client.predictions.upload(later := f"{name}-later", frame(600, seed=1))
    scored = client.predictions.calibration(name, resamples=50)
    assert scored.groups["a"].rows == 300 and whole(scored.bins[-1]).high == 1
    assert scored.intervals["ece"].lower > whole(scored.noise).upper

    calibrator = whole(client.calibrators.fit(name, name, method="temperature"))
    assert calibrator.parameters["temperature"] == approx(2, abs=0.3) and client.calibrators.get(name) == calibrator
    row = {"probabilities": np.array([[0.99, 0.005, 0.005]])}
    assert whole(client.calibrators.apply(name, row)).probabilities[0][0] < 0.9
    assert whole(client.calibrators.evaluate(name, later)).holds
    assert client.calibrators.diagram(name, "svg").startswith(b"<svg")

    assert whole(client.conformal.fit(name, later, calibrator=name)).calibrator.method == "temperature"
    assert whole(client.conformal.predict(name, row, p_values=True)).sets == [["dog"]]
    assert whole(client.conformal.evaluate(name, name)).by_group["b"].rows == 300
    assert whole(client.bootstrap(np.arange(9.0), statistic="median")).estimate == 4

    for collection in client.conformal, client.calibrators, client.predictions:
        assert name in [whole(each).name for each in collection.list()]
        collection.delete(name)
        with pytest.raises(NotFound):
            collection.get(name)


def test_calibration_needs_no_server(run):
    table = frame(600)
    printed = run("calibration preds.csv --label y")
    assert "is overconfident" in printed and f"{log_loss(table.y, table[sorted(NAMES)]):.4g}" in printed
    assert Path("preds-reliability.png").read_bytes().startswith(b"\x89PNG")
    reply = json.loads(run("calibration preds.csv --calibrate temperature --bins 5 --diagram both.svg --json"))
    assert len(reply["bins"]) == len(reply["calibrator"]["after"]["bins"]) == 5
    assert "After temperature" in Path("both.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "flags", "code", "words"),
    [
        ("y,mean,std\n1.5,1,1\n2,2,1\n", "", 0, "crps"),
        ("y,mean\n1.5,1\n2,2\n", "", 0, "no uncertainty"),
        ("y,p\n1,0.5\n0,\n", "", 1, "--missing drop"),
        ("y,p\n1,0.5\n0,\n", "--missing drop", 0, "dropped"),
        ("y,p\n1,0.5\n", "--bins 0", 1, "bins: "),
    ],
)
def test_calibration_of_other_files(run, content, flags, code, words):
    Path("other.csv").write_text(content)
    assert words in run(f"calibration other.csv --no-diagram {flags}", code)
    assert not list(Path().glob("*.png"))


def test_bootstrap_needs_no_server(run):
    table = frame(600)
    reply = json.loads(run("bootstrap preds.csv --column dog --column cat --statistic correlation --json"))
    assert reply["estimate"] == approx(table.dog.corr(table.cat))
    Path("clicks.csv").write_text("clicked\n1\n0\n0\n1\n1\n")
    assert "Beta(5, 5)" in run("bootstrap clicks.csv --statistic proportion --prior alpha=2 --prior beta=3")
    assert "--column" in run("bootstrap preds.csv", 1)


def test_commands_on_a_server(run, server, name, monkeypatch):
    monkeypatch.setenv("NEXTPOINT_URL", server.url)
    Path("new.csv").write_text("cat,dog,fox\n0.005,0.99,0.005\n")
    assert "dog, cat, fox" in run(f"predictions upload {name} preds.csv")
    assert "overconfident" in run(f"predictions calibration {name}")
    assert "cross-validated" in run(f"calibrators fit {name} {name} --method temperature")
    assert run(f"calibrators apply {name} new.csv").startswith("row,p_dog,p_cat,p_fox\r\n2,0.8")
    assert "holds" in run(f"calibrators evaluate {name} {name}")
    run(f"predictions diagram {name} --calibrator {name} -o one.svg")
    run(f"calibrators diagram {name} -o other.svg")
    assert all("After" in Path(file).read_text(encoding="utf-8") for file in ("one.svg", "other.svg"))

    assert "each class" in run(f"conformal fit {name} {name} --conditional class --calibrate platt --keep-top-class")
    assert run(f"conformal predict {name} new.csv").split() == ["row,size,set", "2,1,dog"]
    run(f"conformal predict {name} --predictions {name} --p-values --json -o sets.json")
    assert len(json.loads(Path("sets.json").read_text())["p_values"]) == 600
    assert "class fox" in run(f"conformal evaluate {name} {name}")
    assert json.loads(run(f"bootstrap --predictions {name} --predictions {name} --score brier --json"))["upper"] == 0

    for collection in "conformal", "calibrators", "predictions":
        assert name in run(f"{collection} list") and name in run(f"{collection} show {name}")
        run(f"{collection} delete {name}")
        assert "There is no" in run(f"{collection} show {name}", 1)


def test_the_client_serves_a_model(client, name):
    client.predictions.upload(name, frame(300))
    assert client.predictions.append(name, frame(300, seed=1)).rows == 600
    client.conformal.fit(name, name, adapt=True, remember=True)
    with pytest.raises(Conflict):
        client.conformal.fit(name, name, replace=False)
    table = frame(8000, seed=2)
    rows = {"ids": np.arange(8000), "probabilities": table[NAMES].to_numpy()}
    local, answer = client.conformal.load(name), client.conformal.predict(name, rows, alpha=0.2)
    assert local.predict(rows, alpha=0.2) == answer
    assert whole(client.conformal.observe(name, {"ids": rows["ids"], "labels": table.y})).observed == 8000
    found = whole(client.conformal.coverage(name))
    assert found.coverage == np.mean([label in names for label, names in zip(table.y, answer.sets, strict=True)])
    assert whole(found.by_class["dog"]).rows == (table.y == "dog").sum() and whole(found.history[-1]).through == 8000
    client.conformal.fit(name, name, alpha=0.3)
    assert (client.conformal.rollback(name, 1).alpha, client.conformal.get(name, 2).alpha) == (0.1, 0.3)
    assert whole(client.conformal.versions(name)).current == 1


def test_commands_for_a_fit_in_use(run, server, name, monkeypatch):
    monkeypatch.setenv("NEXTPOINT_URL", server.url)
    Path("new.csv").write_text("order,cat,dog,fox\nA1,0.005,0.99,0.005\n")
    Path("late.csv").write_text("order,y\nA1,cat\nA2,dog\n")
    run(f"predictions upload {name} preds.csv")
    assert "exists" in run(f"predictions upload {name} preds.csv --no-replace", 1)
    assert "1,200" in run(f"predictions append {name} preds.csv")
    assert "tends to 0.9" in run(f"conformal fit {name} {name} --adapt --remember-rows 10")
    assert "No label" in run(f"conformal coverage {name}")
    assert run(f"conformal predict {name} new.csv --id order --alpha 0.2").split() == ["row,size,set,id", "2,1,dog,A1"]
    assert "A2" in run(f"conformal observe {name} late.csv --id order")
    assert "0.0% of 1 rows" in run(f"conformal coverage {name}")
    run(f"conformal chart {name} -o coverage.svg")
    assert "Rows observed" in Path("coverage.svg").read_text(encoding="utf-8")
    assert "of the answers are right" in run(f"conformal fit {name} {name} --abstain --alpha 0.3")
    run(f"conformal rollback {name} 1")
    assert run(f"conformal versions {name}").splitlines()[-1].rstrip().endswith("in use")
    run(f"conformal export {name} --version 2 -o fit.json")
    assert load_fit("fit.json").predict({"probabilities": [[1, 0, 0], [0.4, 0.3, 0.3]]}).answered == [True, False]


@pytest.mark.parametrize(
    ("flags", "model", "arguments"),
    [
        (options.UPLOAD, uploads.UploadOptions, ()),
        (options.LABELLED, uploads.LabelledOptions, ()),
        (options.SCORING, scores.ReportOptions, ()),
        (predictions.calibrators.SETTINGS, calibrators.CalibratorRequest, ["predictions"]),
        (predictions.conformal.SETTINGS, conformal.ConformalRequest, ["predictions"]),
        (predictions.conformal.ANSWER, conformal.PredictOptions, ["predictions", "format"]),
        (predictions.bootstrap.SETTINGS, bootstrap.BootstrapRequest, ["data", "paired", "predictions"]),
    ],
)
def test_flags_keep_up_with_the_routes(flags, model, arguments):
    def choices(hint):
        return {hint} if isinstance(hint, str) else set().union(*map(choices, get_args(hint)))

    offered = {name: choices(hint) for name, hint in flags.items()}
    assert offered == {name: choices(f.annotation) for name, f in model.model_fields.items() if name not in arguments}
