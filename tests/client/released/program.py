"""A program written against release 0.1.0, which calls nearly all of its client. Never change it to suit a later one.

It takes the server's URL and a name, and prints where the client came from.
"""

import dataclasses
import math
import sys

import optuna

import nextpoint
from nextpoint import errors
from nextpoint.client.predictions.replies import Scores
from nextpoint.client.replies import Reply

X, Y = ({"name": name, "type": "float", "low": -2, "high": 2} for name in "xy")


def whole(reply):
    """The client reads a field that was not sent as None, which would hide its loss."""
    if isinstance(reply, Scores):  # It has either those of classification or those of regression.
        assert reply.raw.keys() >= {"accuracy", "log_loss", "brier", "ece", "bins"}
    elif isinstance(reply, Reply):
        for field in dataclasses.fields(reply):
            if field.name != "raw" and not field.name.startswith("_"):
                assert field.name in reply.raw, (type(reply), field.name)
                whole(getattr(reply, field.name))
    elif isinstance(reply, list | dict):
        for each in reply.values() if isinstance(reply, dict) else reply:
            whole(each)
    return reply


def refused(kind, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except kind as error:
        return error
    raise AssertionError(f"{call} was not refused")


def bowl(x, y):
    return (x - 0.5) ** 2 + (y + 1) ** 2


def tune(client, name):
    experiment = client.create_experiment(name, [X, Y], seed=0, max_trials=30)
    grid = [{"x": x, "y": y} for x in (-1.5, 0, 1.5) for y in (-1.5, -0.5, 0.5, 1.5)]
    assert len(whole(experiment.observe([{"parameters": each, "value": bowl(**each)} for each in grid])).trials) == 12
    best = whole(experiment.optimize(bowl, 2, progress=False, wait=100))
    assert best.observed.values["value"] == min(trial.values["value"] for trial in whole(experiment.history()))
    assert best.recommended.parameters.keys() == {"x", "y"}
    assert [trial.source for trial in experiment.history()[12:]] == ["model", "model"]

    (near,), (far,) = (each.values() for each in whole(experiment.predict([grid[5], grid[3]], wait=100)).predictions)
    assert near.lower < near.mean < near.upper < far.mean
    assert whole(experiment.model()).observations_seen == 14
    assert math.isclose(sum(whole(experiment.importance()).importance["value"].values()), 1, abs_tol=1e-3)
    assert len(whole(experiment.optimum(16)).samples) == 16
    assert len(whole(experiment.acquisition(grid)).values) == 12
    return experiment


def manage(client, experiment):
    first, second = whole(experiment.enqueue([{"x": 1, "y": 1}, {"x": 0.25, "y": 1}]))
    experiment.dequeue(first.id)
    assert whole(experiment.queue()) == [second]
    told, failed, abandoned = whole(experiment.ask(3, wait=0, worker="w", lease_seconds=60, metadata={"a": 1})).trials
    assert told.parameters == second.parameters
    assert told.report(1, 5.0) is False and whole(told.heartbeat()).state == "running"
    assert whole(experiment.curves())[0].reports[0].values == {"value": 5}
    assert whole(told.tell(4.0, sem=0.1, cost=2)).sem == {"value": 0.1}
    refused(errors.Conflict, told.tell, 5.0)
    assert whole(told.correct(3.0)).corrections[0].values == {"value": 4}
    assert [failed.fail("why").state, abandoned.abandon().state] == ["failed", "abandoned"]
    assert experiment.trial(told.id).discard().state == "discarded"

    assert whole(experiment.pause()).paused and experiment.ask(wait=0).retry_after
    assert not experiment.resume().paused and experiment.edit(max_trials=1).done == "budget"
    assert experiment.ask(wait=0).done == "budget"
    assert refused(errors.Invalid, experiment.edit, max_trials="many").faults[0].pointer == "/max_trials"
    assert experiment.name in [status.name for status in whole(client.experiments())]

    copy = client.import_experiment(experiment.export(), f"{experiment.name}-copy")
    assert copy.status().counts == experiment.status().counts
    sheet = client.create_experiment(f"{experiment.name}-sheet", [X, Y])
    assert len(whole(sheet.observe(experiment.table(state="completed"))).trials) == 14
    for each in experiment, copy, sheet:
        each.delete()
        refused(errors.NotFound, each.status)


def integrate(client, name):
    experiment = client.create_experiment(name, [X], integral={})
    experiment.observe([{"parameters": {"x": x / 2}, "value": math.exp(-x * x / 4)} for x in range(-4, 5)])
    assert whole(experiment.integral(wait=100)).observations_seen == 9


def check_predictions(client, name):
    rows = {"classes": ["a", "b"], "labels": list("aaab" * 20), "probabilities": [[0.9, 0.1]] * 80}
    new = {"probabilities": [[0.9, 0.1]]}
    for each in name, f"{name}-later":
        assert whole(client.predictions.upload(each, rows)).rows == 80
    scores = whole(client.predictions.calibration(name))
    assert math.isclose(scores.ece, 0.15) and scores.accuracy == 0.75 and whole(scores.bins)

    whole(client.calibrators.fit(name, name, method="temperature"))
    assert math.isclose(whole(client.calibrators.apply(name, new)).probabilities[0][0], 0.75, abs_tol=0.02)
    assert whole(client.calibrators.evaluate(name, f"{name}-later")).holds
    whole(client.conformal.fit(name, name, alpha=0.5, score="lac"))
    assert whole(client.conformal.predict(name, new)).sets == [["a"]]
    assert whole(client.conformal.evaluate(name, f"{name}-later")).coverage == 0.75
    assert client.calibrators.apply_csv(name, new).count(b"\n") == client.conformal.predict_csv(name, new).count(b"\n")
    assert whole(client.bootstrap([1, 2, 3, 4, 10])).estimate == 4
    for collection in client.conformal, client.calibrators, client.predictions:
        assert whole(collection.get(name)).name in [each.name for each in whole(collection.list())]
        collection.delete(name)


def sample(client, url, name):
    def objective(trial):
        return trial.suggest_float("x", 0, 1) + (trial.suggest_categorical("depth", [None, 3]) or 0)

    study = optuna.create_study(sampler=nextpoint.NextpointSampler(url, name, wait=0))
    study.optimize(objective, n_trials=3)
    for experiment in client.experiment(name), nextpoint.import_study(study, client, f"{name}-imported"):
        assert [trial.values["value"] for trial in experiment.history()] == [trial.value for trial in study.trials]


def main(url, name):
    with nextpoint.Client(url) as client:
        manage(client, tune(client, name))
        integrate(client, f"{name}-integral")
        check_predictions(client, name)
        sample(client, url, f"{name}-study")
    print(sys.modules[nextpoint.Client.__module__].__file__)


if __name__ == "__main__":
    main(*sys.argv[1:])
