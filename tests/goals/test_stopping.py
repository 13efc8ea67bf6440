"""The stopping rules through HTTP, against Optuna's pruners and worked examples."""

import numpy as np
import optuna
import pytest

from tests.api.calls import Calls, X


def train(experiment, curve, *, first_step=1, stride=1, **metrics):
    """Reports the curve, and tells its end. Returns the step at which the trial was stopped, if it was."""
    trial = experiment.one(wait=0)
    for index, value in enumerate(curve):
        step = first_step + stride * index
        if experiment.post(f"/trials/{trial['id']}/report", step=step, value=value)["stop"]:
            return step
    experiment.tell(trial, values={"value": curve[-1]} | metrics)
    return None


def train_in_optuna(study, curve):
    trial = study.ask()
    for step, value in enumerate(curve, 1):
        trial.report(value, step)
        if trial.should_prune():
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return step
    study.tell(trial, curve[-1])
    return None


@pytest.mark.parametrize(
    ("kind", "direction", "pruner"),
    [
        ("median", "maximize", optuna.pruners.MedianPruner()),
        ("successive_halving", "minimize", optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3)),
    ],
)
def test_the_same_trials_stop_at_the_same_steps_as_in_optuna(each_server, kind, direction, pruner):
    rng = np.random.default_rng(3)
    curves = (rng.random((16, 1)) + 0.5 * rng.standard_normal((16, 4))).tolist()
    experiment = Calls(each_server, objectives=[{"direction": direction}], early_stopping={"kind": kind})
    study = optuna.create_study(direction=direction, pruner=pruner, sampler=optuna.samplers.RandomSampler())
    stops = [train(experiment, curve) for curve in curves]
    assert stops == [train_in_optuna(study, curve) for curve in curves]
    assert len(set(stops)) >= 3


@pytest.mark.parametrize("rule", [{"kind": "median", "min_trials": 1}, {"kind": "successive_halving"}])
def test_trials_need_not_report_at_the_same_steps(server, rule):
    experiment = Calls(server, early_stopping=rule)
    assert train(experiment, [5, 4, 3], first_step=100, stride=100) is None
    assert train(experiment, [6, 6, 6], first_step=110, stride=110) == 110


def test_nothing_stops_outside_the_window_of_steps(server):
    experiment = Calls(server, early_stopping={"kind": "median", "min_trials": 1, "min_step": 2, "max_step": 3})
    assert [train(experiment, curve) for curve in ([3, 2, 1], [9, 9, 9], [9, 2, 2])] == [None, 2, None]


@pytest.mark.parametrize("rule", [{"kind": "median", "min_trials": 1}, {"kind": "successive_halving"}])
def test_infeasible_and_discarded_trials_set_no_pace(server, rule):
    experiment = Calls(server, early_stopping=rule, outcome_constraints=[{"metric": "size", "op": "<=", "bound": 1}])
    assert train(experiment, [0], size=9) is None
    assert train(experiment, [5], size=1) is None
    assert train(experiment, [1], size=1) is None
    experiment.patch("/trials/2", state="discarded")
    assert train(experiment, [4], size=1) is None
    assert train(experiment, [6], size=1) == 1


def test_a_stopped_trial_keeps_its_curve_and_is_never_the_best(server):
    experiment = Calls(server, early_stopping={"kind": "successive_halving"})
    train(experiment, [2, 1])
    assert train(experiment, [3, 0]) == 1
    assert experiment.post("/trials/1/report", step=2, value=0) == {"stop": True}
    told = experiment.tell({"id": 1}, -100)
    assert (told["state"], told["last_report"]) == ("stopped", {"step": 1, "values": {"value": 3}})
    assert "not among the best 1 of the 2" in told["reason"]
    best = experiment.get("/best", wait=100)
    assert (best["observed"]["id"], best["observations_seen"]) == (0, 1)
    assert [len(curve["reports"]) for curve in experiment.get("/curves")["curves"]] == [2, 1]


def test_a_report_needs_the_objective_only_under_a_rule(server):
    experiment = Calls(server)
    route = f"/trials/{experiment.one(wait=0)['id']}/report"
    assert experiment.post(route, step=1, values={"memory": 3}) == {"stop": False}
    experiment.patch(early_stopping={"kind": "median"})
    assert "early stopping goes by it" in experiment.post(route, 422, step=2, values={"memory": 3})["detail"]


@pytest.mark.parametrize("rule", [{"kind": "median", "min_trials": 2}, {"kind": "successive_halving"}])
def test_with_several_objectives_only_a_dominated_trial_stops(each_server, rule):
    objectives = [{"name": "accuracy", "direction": "maximize"}, {"name": 'latency "p.99"'}]
    experiment = Calls(each_server, objectives=objectives, early_stopping=rule)

    def stops(accuracy, latency):
        trial, values = experiment.one(wait=0), {"accuracy": accuracy, 'latency "p.99"': latency}
        if not (stop := experiment.post(f"/trials/{trial['id']}/report", step=1, values=values)["stop"]):
            experiment.tell(trial, values=values)
        return stop

    # The third is the least accurate, and the fourth the slowest.
    assert not any([stops(0.9, 30), stops(0.8, 20), stops(0.5, 5), stops(0.95, 99)])
    assert stops(0.7, 25)
    route = f"/trials/{experiment.one(wait=0)['id']}/report"
    assert "early stopping goes by it" in experiment.post(route, 422, step=1, values={"accuracy": 1})["detail"]


@pytest.mark.parametrize("rule", [{"kind": "median", "min_trials": 1}, {"kind": "successive_halving"}])
def test_a_trial_is_compared_with_those_at_its_own_fidelity(server, rule):
    share = {"name": "share", "type": "ordinal", "values": [0.1, 1]}
    experiment = Calls(server, [X, share], fidelity={"parameter": "share", "target": 1}, early_stopping=rule)

    def stops(share, value):
        trial = experiment.one(wait=0, fixed={"share": share})
        if not (stop := experiment.post(f"/trials/{trial['id']}/report", step=1, value=value)["stop"]):
            experiment.tell(trial, value)
        return stop

    assert [stops(1, 1), stops(0.1, 5), stops(0.1, 6), stops(1, 2)] == [False, False, True, True]
