"""Other tools' exports, and the experiments that are made from them.

Optuna and scikit-learn write theirs here, and `exports/write.py` had Ax and Ray Tune write theirs. The one of Weights &
Biases is not the tool's own: it follows the columns, order and quoting of exports that its users have published.
"""

import io
import json
import math
import warnings
from pathlib import Path

import optuna
import pandas
import pytest
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from nextpoint import Client
from nextpoint.errors import Conflict, Invalid
from nextpoint.service.exchange.proposals import propose
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.spec.sheets import Hints
from tests.api.calls import Calls, checked
from tests.api.test_sheets import upload
from tests.shared_data import shared_file

EXPORTS = Path(__file__).parent / "exports"
LR = {"name": "lr", "type": "float", "low": 1e-5, "high": 0.1, "log": True}
WANDB = b"""\
"Name","State","Notes","User","Tags","Created","Runtime","Sweep","ID","batch_size","data","lr","wd","epoch","train/loss","val/loss"
"calm-sun-6","running","-","","","2026-03-02T14:00:00.000Z","9","k3","z9y8x7w6","16","/d","0.03","0","1","2.1","2.2"
"warm-oak-5","finished","-","","","2026-03-02T13:00:00.000Z","60","k3","0e123456","16","/d","0.1","0.1","9","NaN","NaN"
"blue-owl-4","killed","-","","","2026-03-02T12:00:00.000Z","20","k3","1wfh2nkq","64","/d","0.00001","0","3","1.7","1.8"
"soft-elm-3","crashed","-","","","2026-03-02T11:00:00.000Z","7","k3","7uq0c4ab","128","/d","0.01","0.2","1","0.1","0.1"
"wild-bee-2","finished","-","","","2026-03-02T10:00:00.000Z","61","k3","p2m9d0aa","32","/d","0.001","0.1","9","0.2","0.3"
"pale-fox-1","finished","-","","","2026-03-02T09:00:00.000Z","63","k3","3k8s1vte","64","/d","0.0001","0","9","0.4","0.5"
"""


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture(scope="module")
def study():
    def objective(trial):
        lr = trial.suggest_float("lr", 1e-5, 0.1, log=True)
        if trial.number == 2:
            raise ValueError("before the other suggestions")
        layers = trial.suggest_int("layers", 1, 3)
        if trial.suggest_categorical("optimizer", ["adam", "sgd"]) == "sgd":
            trial.suggest_float("momentum", 0, 0.99)
        trial.suggest_categorical("norm", [None, "batch"])
        if trial.number == 3:
            raise ValueError
        if trial.number == 5:
            trial.report(9.0, 0)
            raise optuna.TrialPruned
        return math.inf if trial.number == 7 else (math.log10(lr) + 3) ** 2 + layers

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, 20, catch=ValueError)
    study.ask()
    return study


def proposed(content, minimize=(), maximize=(), parameter=()):
    content = content.encode() if isinstance(content, str) else content
    return propose(content, Hints("any", list(minimize), list(maximize), list(parameter)), FileOptions())


def names(proposal):
    return [each["name"] for each in proposal.definition["parameters"]]


def saved(frame, format):
    file = io.BytesIO()
    {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[format](file)
    return file.getvalue()


@pytest.mark.parametrize("format", ["csv", "parquet", "xlsx"])
def test_an_optuna_study_comes_over_trial_by_trial(client, name, study, format):
    imported = client.import_table(saved(study.trials_dataframe(), format), name, minimize="loss")
    space = {each["name"]: each for each in imported.experiment.raw["parameters"]}
    assert (space["lr"]["log"], space["layers"]["type"]) == (True, "int")
    assert space["momentum"]["when"] == {"optimizer": ["sgd"]} and set(space["norm"]["values"]) == {None, "batch"}
    stored = {int(trial.metadata["number"]): trial for trial in client.experiment(name).history()}
    assert stored.keys() == set(range(20)) - {2}
    for number, trial in stored.items():
        theirs = study.trials[number]
        assert trial.parameters == pytest.approx(theirs.params)
        assert trial.state == {3: "failed", 5: "stopped", 7: "failed"}.get(number, "completed")
        assert trial.values == (None if trial.state == "failed" else pytest.approx({"loss": theirs.value}, rel=1e-14))
    assert f"Skipped for lack of a setting: row {3 if format == 'parquet' else 4}." in imported.notices


def test_a_tools_numbers_tell_no_running_trial_and_a_repeat_adds_what_is_new(server):
    calls = Calls(server, [LR], objectives=[{"name": "loss"}])
    calls.post("/queue", points=[{"lr": 0.01}])
    asked = calls.one(wait=0)
    first = "number,value,params_lr,params_seed,state\n0,1,0.01,7,COMPLETE\n1,,0.02,8,RUNNING\n"
    reply = upload(calls, first)
    assert [row["effect"] for row in reply["rows"]] == ["added", "skipped"]
    assert 'not parameters of the experiment: "params_seed"' in " ".join(reply["notices"])
    later = upload(calls, first.replace("1,,0.02,8,RUNNING", "1,2,0.02,8,COMPLETE"))
    assert [row["effect"] for row in later["rows"]] == ["unchanged", "added"]
    assert calls.trials(state="running") == [asked]
    assert 'no column for "lr"' in upload(calls, "number,value,params_eta,state\n0,1,0.01,COMPLETE\n", 422)["detail"]


def test_a_tools_table_may_be_pandas_json(server):
    frame = pandas.DataFrame({"number": [0], "value": [2.0], "params_lr": [0.01], "state": ["COMPLETE"]})
    (trial,) = upload(Calls(server, [LR]), frame.to_json())["trials"]
    assert (trial["parameters"], trial["values"]) == ({"lr": 0.01}, {"value": 2})


def test_a_sheet_that_only_resembles_an_export_is_read_as_ever(server):
    calls = Calls(server, [LR | {"name": "config/lr"}])
    calls.ask(count=2, wait=0)
    assert upload(calls, "id,state,value,params_count\n0,completed,1,99\n")["rows"][0]["effect"] == "told"
    assert upload(calls, "id,config/lr,value\n1,,2\n")["rows"][0]["effect"] == "told"
    assert "is not one of" in upload(calls, "ID,Name,State,value\n1,first,finished,2\n", 422)["detail"]


def test_several_objectives_of_optuna_go_by_name_or_by_order(server):
    study = optuna.create_study(directions=["minimize", "maximize"], sampler=optuna.samplers.RandomSampler(0))
    study.optimize(lambda trial: (trial.suggest_float("lr", 1e-5, 0.1), -1), 3)
    calls = Calls(server, [LR], objectives=[{"name": "loss"}, {"name": "speed", "direction": "maximize"}])
    told = upload(calls, study.trials_dataframe().to_csv())["trials"]
    assert [trial["values"] for trial in told] == [{"loss": each.values[0], "speed": -1} for each in study.trials]
    with warnings.catch_warnings(action="ignore"):
        study.set_metric_names(["loss", "accuracy"])
    goals = proposed(study.trials_dataframe().to_csv()).definition["objectives"]
    assert {goal["name"]: goal["direction"] for goal in goals} == {"loss": "minimize", "accuracy": "maximize"}


def test_a_grid_search_comes_with_the_error_of_its_folds(client, name):
    grids = [{"criterion": ["gini"], "max_depth": [None, 1, 2]}, {"criterion": ["entropy"], "min_samples_leaf": [0, 9]}]
    with warnings.catch_warnings(action="ignore"):
        search = GridSearchCV(DecisionTreeClassifier(random_state=0), grids, cv=3).fit(*load_iris(return_X_y=True))
    frame = pandas.DataFrame(search.cv_results_)
    status = client.import_table(frame, name).experiment
    assert status.best_values["score"] == search.best_score_
    trials = client.experiment(name).history()
    assert [trial.parameters for trial in trials] == search.cv_results_["params"]
    assert [trial.state for trial in trials] == ["completed"] * 3 + ["failed", "completed"]
    errors = stats.sem(frame.filter(like="split").dropna(), axis=1)
    assert [trial.sem["score"] for trial in trials if trial.sem] == pytest.approx(errors)


def test_a_ray_trial_that_ended_by_itself_is_not_stopped(server):
    calls = Calls(server, [LR])
    table = "value,done,training_iteration,config/lr\n1,True,7,0.1\n2,True,12,0.01\n3,True,30,0.001\n"
    assert {trial["state"] for trial in upload(calls, table)["trials"]} == {"completed"}


@pytest.mark.parametrize("file", ["ray.csv", "ray_analysis.csv"])
def test_ray_tunes_results_among_400_other_columns(client, name, file):
    frame = pandas.read_csv(EXPORTS / file)
    further = {f"sampler/stat_{place}": frame.index / 7 for place in range(400)}
    further |= {"grad_norm": math.inf, "hist_stats/episodes": str(list(range(20_000)))}
    imported = client.import_table(pandas.concat([frame, pandas.DataFrame(further)], axis=1), name)
    assert (imported.tool, imported.experiment.objective_names) == ("ray", ["val_loss"])
    assert 'too large for a trial\'s metadata: "hist_stats/episodes"' in " ".join(imported.notices)
    for trial, (_, row) in zip(client.experiment(name).history(), frame.iterrows(), strict=True):
        assert trial.parameters == {"lr": row["config/lr"], "model/layers": row["config/model/layers"]}
        ran = "completed" if row["training_iteration"] == 4 else "stopped"
        assert trial.state == ("failed" if row["config/model/layers"] == 4 else ran)
        assert trial.state == "failed" or trial.values["val_loss"] == row["val_loss"]
        assert further.keys() - trial.values.keys() - trial.metadata.keys() == {"hist_stats/episodes"}
    assert imported.experiment.counts.stopped > 0


def test_runs_of_weights_and_biases(client, name):
    status = client.import_table(WANDB, name).experiment
    assert (status.parameter_names, status.objective_names) == (["batch_size", "lr", "wd"], ["val/loss"])
    assert status.best_values["val/loss"] == 0.3, "what a crashed run last logged is no result"
    runs = [(trial.metadata["ID"], trial.state, trial.reason) for trial in client.experiment(name).history()]
    assert runs == [
        ("0e123456", "failed", "the result was NaN"),
        ("1wfh2nkq", "stopped", "killed"),
        ("7uq0c4ab", "failed", "crashed"),
        ("p2m9d0aa", "completed", None),
        ("3k8s1vte", "completed", None),
    ]
    assert client.experiment(name).observe(WANDB).trials == []


def test_a_summary_of_ax(each_server, name):
    with Client(each_server.url) as client:
        status = client.import_table(EXPORTS / "ax.csv", name).experiment
        trials = client.experiment(name).history()
    assert (status.parameter_names, status.objective_names) == (["lr", "layers", "optimizer"], ["loss"])
    assert [(trial.state, trial.reason) for trial in trials if trial.state != "completed"] == [
        ("failed", "out of memory"),
        ("stopped", "early stopped"),
    ]
    assert len(trials) == 8 and trials[0].parameters == {"lr": 0.001, "layers": 2, "optimizer": "sgd"}
    assert status.best_values == {"loss": 0.2, "latency": 5}


def test_a_new_experiment_comes_whole_or_not_at_all(each_server, name):
    def send(content, status, key="", **query):
        headers = {"Idempotency-Key": key} if key else {}
        route = "/v1/experiments:import-table"
        return checked(
            each_server.http.post(route, content=content, params={"name": name} | query, headers=headers), status
        )

    table = "T,yield\n20,1\n40,2\n6O,3\n80,4\n"
    assert 'row 4, column "T": "6O" is not a number' in send(table, 422)["detail"]
    assert "may have 10,000 results" in send("T,yield\n" + "20,1\n40,2\n" * 5001, 413)["detail"]
    checked(each_server.http.get(f"/v1/experiments/{name}"), 404)
    first = send(table.replace("O", "0"), 201, key=name)
    assert first["experiment"]["counts"]["completed"] == 4
    assert send(table.replace("O", "0"), 201, key=name) == first
    assert "exists" in send(table.replace("O", "0"), 409)["detail"]


def test_a_proposal_creates_an_experiment_that_takes_the_file(client, name, study):
    proposal = client.propose(study.trials_dataframe(), name, maximize="value")
    assert name not in [each.name for each in client.experiments()]
    experiment = client.create_experiment(**proposal.definition)
    assert len(experiment.observe(saved(study.trials_dataframe(), "csv")).trials) == 19
    with pytest.raises(Conflict):
        client.import_table(study.trials_dataframe(), name)


@pytest.mark.parametrize(
    ("cells", "parameter"),
    [
        ("0.00012 0.003 0.071", {"type": "float", "low": 0.0001, "high": 0.08, "log": True}),
        ("0.01 0.52 0.987", {"type": "float", "low": 0.01, "high": 0.99}),
        ("1000.31 1000.77", {"type": "float", "low": 1000.31, "high": 1000.77}),
        ("20.0 60.0", {"type": "float", "low": 20, "high": 60}),
        ('"20,0" "60,0"', {"type": "float", "low": 20, "high": 60}),
        ("3 1 7", {"type": "int", "low": 1, "high": 7}),
        ("64 16 32", {"type": "ordinal", "values": [16, 32, 64]}),
        ("True False", {"type": "categorical", "values": [True, False]}),
        ("scale 0.5 007 None 2", {"type": "categorical", "values": ["scale", "007", None, 0.5, 2]}),
        ('"(64,)" "[8,8]" [{}]', {"type": "categorical", "values": [[64], [8, 8], "[{}]"]}),
    ],
)
def test_a_parameter_is_what_its_cells_suggest(cells, parameter):
    content = "param_p,mean_test_score\n" + "".join(f"{cell},1\n" for cell in cells.split())
    (found,) = proposed(content).definition["parameters"]
    assert found == {"name": "p"} | parameter
    assert json.dumps(found.get("values")) == json.dumps(parameter.get("values"))


def test_a_laboratorys_own_table_gives_its_settings_and_no_labels():
    rows = [f"{run},S-{run},2026-03-0{run},{20 * run},{'AB'[run % 2]},Ar,{run}0,9{run},ok" for run in range(1, 6)]
    table = "\n".join(["Run,Sample,Date,T,Base,Gas,Yield (%),ee,Notes", *rows])
    assert names(proposed(table)) == ["T", "Base"]
    assert proposed(table).definition["objectives"] == [{"name": "Yield (%)", "direction": "maximize"}]
    assert names(proposed(table, maximize=["ee"])) == ["T", "Base"]
    assert names(proposed(table, parameter=["Sample", "Gas"])) == ["Sample", "Gas"]
    assert 'In "Base", "b", "B" are different choices' in proposed(table.replace(",B,", ",b,", 1)).notices[-1]


@pytest.mark.parametrize(
    ("content", "hints", "cause"),
    [
        ("a,b\n1,2\n3,4\n", {}, "Say which column holds the result"),
        ("a,b\n1,2\n3,4\n", {"minimize": ["c"]}, 'no column "c". Choose among "a", "b"'),
        ("a,b\n1,2\n3,4\n", {"minimize": ["b"], "maximize": ["b"]}, "both minimised and maximised"),
        ("a,b\n1,2\n3,4\n", {"minimize": ["b"], "parameter": ["b"]}, "both a parameter and an objective"),
        ("a,loss\n1,2\n1,4\n", {}, "No column looks like a setting"),
        ("a,a,loss\n1,2,3\n2,3,4\n", {}, 'Several columns are named "a"'),
        ("number,value,params_a,state\n0,,1,FAIL\n", {}, "No finished trial"),
    ],
)
def test_a_table_that_gives_no_definition_says_why(content, hints, cause):
    with pytest.raises(Invalid, match=cause):
        proposed(content, **hints)


def test_published_mixtures_are_known_by_their_sum():
    definition = proposed(shared_file("real/p3ht.csv").read_bytes(), maximize=["conductivity"]).definition
    (rule,) = definition["parameter_constraints"]
    assert (len(rule["weights"]), rule["op"], rule["bound"]) == (5, "==", 100)
