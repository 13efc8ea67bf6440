"""The search with relatives, in process."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from benchmarks.spending.study import Study
from nextpoint.engine import jobs
from nextpoint.engine.models.source import Sources, sources_for
from nextpoint.space import Space
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed, Relative
from tests.engine.driver import floats


def valley(x0, x1, **_):
    return (x0 - 0.8) ** 2 + 2 * (x1 - 0.25) ** 2 + 0.1 * np.sin(6 * x0)


def relative(name, function, parameters=None, count=40, metric="value", **settings):
    definition = Definition(name=name, parameters=parameters or floats(2), **settings)
    space = Space(definition)
    points = space.decode(space.sample(count, np.random.default_rng(0)))
    return Relative(definition, [Completed(point, {metric: float(function(**point))}) for point in points])


def run(relatives, trials, parameters=None, function=valley, **settings):
    study = Study(parameters or floats(2), relatives, seed=0, **settings)
    for _ in range(trials):
        (point,) = study.ask()
        study.tell(point, float(function(**point)), 1.0)
    return study


def regret(study):
    least = valley(np.linspace(0, 1, 100_001), 0.25).min()
    return min(trial.values["value"] for trial in study.history.completed) - least


def test_a_moved_relative_in_other_units_and_ranges_leads_to_the_optimum():
    wider = [each | {"low": -0.5, "high": 1.2} for each in floats(2)]
    score = {"objectives": [{"name": "score", "direction": "maximize"}], "metric": "score"}
    moved = relative("moved", lambda x0, x1: 7 - 1e4 * valley(x0 + 0.05, x1 - 0.04), wider, **score)
    helped = run([moved], 8)
    assert helped.model.related["moved"] > 0.9
    assert regret(helped) < min(1e-3, regret(run([], 8)) / 5)


def test_reversed_and_unrelated_relatives_are_told_apart_and_do_no_harm():
    relatives = [
        relative("reversed", lambda **point: -valley(**point)),
        relative("unrelated", lambda x0, x1: np.sin(15 * x0) * np.cos(13 * x1)),
        relative("empty", valley, count=2),
        relative("flat", lambda **_: 1),
    ]
    study = run(relatives, 15)
    assert study.model.related["reversed"] < -0.7
    assert abs(study.model.related["unrelated"]) < 0.4
    assert "empty" not in study.model.related
    assert regret(study) < 1e-3


def test_parameters_and_choices_that_only_one_side_has():
    def kinds(*values):
        return {"name": "kind", "type": "categorical", "values": list(values)}

    def function(x0, kind, old=0.5, new=0.5, batch=None):
        return (x0 - 0.8) ** 2 + (kind != "c") + (old - 0.5) ** 2 + (new - 0.5) ** 2 / 10

    x0, other = floats(2)
    batch = {"name": "batch", "type": "int", "low": 4, "high": 4}
    past = relative("past", function, [other | {"name": "old"}, kinds("d", "c", "b"), x0, batch])
    own = [x0, kinds("a", "b", "c"), other | {"name": "new", "when": {"kind": ["c"]}}, batch | {"low": 8, "high": 8}]
    study = run([past], 8, own, function, max_cost=100)
    first = study.history.completed[0].parameters
    assert (first["kind"], first["x0"]) == ("c", pytest.approx(0.8, abs=0.2))
    assert study.model.related["past"] > 0.5


def test_a_relative_with_a_fidelity_is_read_at_its_target():
    share = {"name": "s", "type": "ordinal", "values": [0.1, 1]}
    fidelity = {"parameter": "s", "target": 1}

    def function(x0, x1, s):
        return valley(x0, x1) if s == 1 else valley(1 - x0, 1 - x1) - 1

    past = relative("past", function, [*floats(2), share], 80, fidelity=fidelity)
    study = run([past], 7)
    assert valley(**study.history.completed[0].parameters) < 0.1
    assert study.model.related["past"] > 0.8


def test_a_relatives_slopes_are_those_of_its_mean():
    space = Space(Definition(name="own", parameters=floats(2)))
    pasts = [relative("past", valley), relative("wider", valley, floats(3), count=25)]
    sources, rows = Sources(sources_for(space, "value", pasts)), np.random.default_rng(3).uniform(0.1, 0.9, (5, 2))
    weights = np.tile([1.0, -2.0], (5, 1))
    slopes = [
        ((sources(rows + step)[0] - sources(rows - step)[0]) * weights).sum(axis=1) / 2e-5 for step in 1e-5 * np.eye(2)
    ]
    assert sources(rows)[1](weights) == pytest.approx(np.transpose(slopes), abs=1e-4)


def test_only_the_ranks_of_a_relatives_results_count():
    plain, bent = (run([relative("past", each)], 6) for each in (valley, lambda **point: np.exp(30 * valley(**point))))
    assert plain.history.completed == bent.history.completed


def test_among_many_the_few_that_rank_these_results_get_the_weight_and_a_reading_needs_no_others():
    def wave(index):
        a, b, c = np.random.default_rng(index).normal(0, 4, 3)
        return lambda x0, x1: np.sin(a * x0 + b * x1 + c)

    study = run(
        [relative(f"other-{index}", wave(index)) for index in range(40)] + [relative("like", valley)],
        12,
        related="auto",
    )
    weights = study.model.related_weights
    assert len(weights) == 16 and weights["like"] > 0.5 and sum(weights.values()) <= 1
    points = [{"x0": 0.3, "x1": 0.9}]
    kept = [each for each in study.relatives if each.definition.name in weights]
    assert jobs.predict(replace(study.snapshot, relatives=kept), points, 0.9) == jobs.predict(
        study.snapshot, points, 0.9
    )


def test_each_objective_and_constrained_metric_learns_from_its_namesake():
    def told(point):
        return {"a": valley(**point), "b": math.sin(5 * point["x0"]), "c": math.cos(7 * point["x1"])}

    rule = {"metric": "c", "op": "<=", "bound": 1}
    goals = {"objectives": [{"name": "a"}, {"name": "b"}], "outcome_constraints": [rule]}
    past = relative("past", valley, **goals)
    past = Relative(past.definition, [Completed(each.parameters, told(each.parameters)) for each in past.completed])
    points, errors = [trial.parameters for trial in relative("new", valley, count=66).completed[40:]], []
    for relatives in ([], [past]):
        study = Study(floats(2), relatives, seed=0, **goals)
        study.history.completed.extend(Completed(point, told(point)) for point in points[:6])
        found = zip(jobs.predict(study.snapshot, points[6:], 0.9), map(told, points[6:]), strict=True)
        errors.append(np.mean([[abs(ours[name].mean - true[name]) for name in "abc"] for ours, true in found], axis=0))
    assert (errors[1] < errors[0] / 2).all()


def first_points(past, count=4, **settings):
    return np.array([list(point.values()) for point in Study(floats(2), [past], seed=0, **settings).ask(count)])


def test_a_converged_relative_gives_one_start_and_not_four():
    past = Relative(Definition(name="past", parameters=floats(2)), run([], 25).history.completed)
    starts = first_points(past)
    assert valley(*starts[0]) - valley(0.8, 0.25) < 0.01
    assert pdist(starts).min() > 0.1


@pytest.mark.parametrize(("metric", "start"), [("temperature", 0), ("value", 1)])
def test_a_named_metric_is_read_in_this_experiments_direction_and_the_default_one_in_its_own(metric, start):
    past = relative("past", lambda x0, x1: x0, metric=metric, objectives=[{"name": metric, "direction": "maximize"}])
    assert first_points(past, 1, objectives=[{"name": metric}])[0, 0] == pytest.approx(start, abs=0.1)


def test_the_starts_are_the_relatives_best_that_meet_the_constraints_here():
    past = relative("past", lambda x0, x1: -x0)
    past.completed[:] = [replace(it, values=it.values | {"latency": it.parameters["x0"]}) for it in past.completed]
    starts = first_points(past, 2, outcome_constraints=[{"metric": "latency", "op": "<=", "bound": 0.4}])
    assert 0.3 < starts[0, 0] <= 0.4
    assert starts[1, 0] <= 0.4
