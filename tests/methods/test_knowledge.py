"""What a user knows beforehand: guesses and descriptors. And the baselines, which know nothing."""

import itertools

import numpy as np
import pytest
import torch
from scipy.stats import kstest

from benchmarks.race.methods.ablations import with_weights
from nextpoint.engine import jobs
from nextpoint.engine.acquisition.guesses import LogGuessPrior
from nextpoint.space import Space
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Demand
from tests.api.calls import Calls, X, Y, checked
from tests.engine.driver import Study, floats

DEPTH = {"name": "depth", "type": "categorical", "values": [3, None, 8]}
BRANCH = [
    {"name": "kind", "type": "categorical", "values": ["a", "b"], "guess": "b", "confidence": "low"},
    {"name": "rate", "type": "float", "low": 1e-4, "high": 1, "log": True, "guess": 1e-3, "when": {"kind": ["b"]}},
]


def molecules(count, seed=0):
    """A parameter whose third descriptor is constant and whose first two values are alike, and its loss."""
    numbers = np.random.default_rng(seed).normal(size=(count, 2))
    numbers[1] = numbers[0]
    names = [f"m{index}" for index in range(count)]
    descriptors = {"size": (300 + 50 * numbers[:, 0]).tolist(), "gap": numbers[:, 1].tolist(), "charge": [0] * count}
    losses = dict(zip(names, ((numbers - [0.8, -0.5]) ** 2).sum(axis=1), strict=True))
    return {"name": "molecule", "type": "categorical", "values": names, "descriptors": descriptors}, losses


def test_the_first_trial_is_at_the_guesses_and_the_definition_keeps_them(server):
    parameters = [X | {"guess": 0.3, "confidence": "high"}, Y | {"guess": None}, DEPTH | {"guess": None}, *BRANCH]
    calls = Calls(server, parameters)
    assert calls.one()["parameters"] == {"x": 0.3, "y": 0, "depth": None, "kind": "b", "rate": 1e-3}
    shown = calls.get()["parameters"]
    assert [each.get("guess", "none") for each in shown] == [0.3, "none", None, "b", 1e-3]
    checked(server.http.post("/v1/experiments", json=calls.definition), 200)


@pytest.mark.parametrize(
    ("parameter", "fields", "cause"),
    [
        (X | {"guess": 3}, {}, "the guess 3.0 is no value of 'x': it takes -2.0 to 2.0"),
        (X | {"guess": "low"}, {}, "is no value of 'x'"),
        (X | {"confidence": "high"}, {}, "confidence needs a guess"),
        (DEPTH | {"guess": 4}, {}, "it takes 3, null, 8"),
        (DEPTH | {"descriptors": {"homo": [1, 2]}}, {}, "has 2 numbers for 3 values"),
        (X | {"guess": 1}, {"integral": {}}, "an integral has none"),
        (X | {"guess": 1}, {"fidelity": {"parameter": "x", "target": 2}}, "no best value to guess"),
    ],
)
def test_a_guess_or_descriptor_that_makes_no_sense_is_refused(server, name, parameter, fields, cause):
    definition = {"name": name, "parameters": [parameter, Y]} | fields
    assert cause in checked(server.http.post("/v1/experiments", json=definition), 422)["detail"]


def test_guesses_that_break_a_constraint_are_moved_inside():
    rule = {"weights": {"x": 1, "y": 1}, "op": "<=", "bound": 1}
    (first,) = Study([X | {"guess": 1}, Y | {"guess": 1}], parameter_constraints=[rule]).ask()
    assert first == pytest.approx({"x": 0.5, "y": 0.5})


@pytest.mark.parametrize("earlier", [[], [{"x0": 1.0, "x1": 0.0, "x2": 0.0}]])
def test_a_guessed_part_of_a_mixture_is_tried_once_even_after_other_points(earlier):
    first, *others = floats(3)
    rule = {"weights": {"x0": 1, "x1": 1, "x2": 1}, "op": "==", "bound": 1}
    study = Study([first | {"guess": 0.3}, *others], parameter_constraints=[rule])
    study.history.pending.extend(earlier)
    assert [point["x0"] == 0.3 for point in study.ask(3)] == [True, False, False]


def test_the_guesses_prior_peaks_at_them_and_has_the_right_gradient():
    space = Space(Definition(name="a", parameters=[X | {"guess": 1}, Y, *BRANCH]))
    prior = LogGuessPrior(space, 2.0)
    points = [{"x": x, "y": y, "kind": "b", "rate": 1e-3} for x, y in [(1, -2), (1, 2), (0, 0)]]
    assert prior(torch.tensor(space.encode(points))[:, None]).tolist() == pytest.approx([0, 0, -2 * np.log(2)])
    rows = torch.tensor(space.sample(6, np.random.default_rng(0)))[:, None]
    assert torch.autograd.gradcheck(prior, rows.requires_grad_())


def test_a_good_guess_pulls_later_trials_too_and_a_bad_one_is_overcome():
    def run(guess, trials):
        study = Study([each | {"guess": guess, "confidence": "high"} for each in floats(6)])
        return study.run(lambda point: sum(abs(value - 0.2) for value in point.values()), trials).values

    pulled = run(0.3, 12)[5:]
    with with_weights([]):
        assert np.median(pulled) < 0.8 * np.median(run(0.3, 12)[5:])
    assert run(0.9, 40).min() < 0.5


@pytest.mark.parametrize("count", [40, 400])
def test_each_described_choice_has_its_own_row_even_when_two_are_alike(count):
    parameter, _ = molecules(count)
    space = Space(Definition(name="a", parameters=[parameter, X]))
    points = [{"molecule": name, "x": 1.0} for name in parameter["values"]]
    rows = space.encode(points)
    assert space.decode(rows) == points
    assert len(set(space.keys(rows))) == count
    assert space.contains(rows).all()
    assert not space.contains(space.encode([{"molecule": "unlisted", "x": 1.0}])).any()
    assert space.decode(0.99 * rows[7:8] + 0.01 * rows[8:9])[0]["molecule"] == "m7"


@pytest.mark.parametrize("count", [100, 400])
def test_descriptors_find_the_best_choice_long_before_all_are_tried(count):
    parameter, losses = molecules(count)
    for seed in (0, 1):
        assert Study([parameter], seed).run(lambda point: losses[point["molecule"]], 18).values.min() == min(
            losses.values()
        )


def test_a_grid_of_discrete_parameters_tries_each_legal_point_once(server):
    parameters = [{"name": "n", "type": "int", "low": 1, "high": 7}, DEPTH]
    rule = {"weights": {"n": 1}, "op": "<=", "bound": 6}
    calls = Calls(server, parameters, acquisition={"kind": "grid"}, parameter_constraints=[rule])
    points = [trial["parameters"] for count in (4, 20) for trial in calls.ask(count=count)["trials"]]
    assert sorted(map(str, points)) == sorted(
        str({"n": n, "depth": depth}) for n, depth in itertools.product(range(1, 7), DEPTH["values"])
    )
    assert calls.ask()["done"] == "exhausted"
    assert calls.get("/model")["acquisition"] == "grid"


def test_a_grid_of_floats_goes_from_coarse_to_fine():
    study = Study([X, Y], acquisition={"kind": "grid"})
    for count, values in [(9, [-2, 0, 2]), (16, [-2, -1, 0, 1, 2])]:
        study.ask(count)
        assert {tuple(point.values()) for point in study.history.pending} == set(itertools.product(values, values))


def test_a_shared_value_lies_on_the_grid():
    (made,) = jobs.suggest(Study([X, Y], acquisition={"kind": "grid"}).snapshot, [Demand(3, shared=("y",))]).suggestions
    assert sorted(each.parameters["x"] for each in made) == [-2, 0, 2]
    assert {each.parameters["y"] for each in made} in ({-2}, {0}, {2})


def test_random_search_stays_uniform_whatever_the_results_and_they_can_be_read(server):
    study = Study(floats(2), acquisition={"kind": "random"}).run(lambda point: point["x0"], 150)
    assert kstest(study.values, "uniform").pvalue > 0.01
    calls = Calls(server, acquisition={"kind": "random"})
    calls.run(8)
    assert calls.get("/best")["recommended"]
    assert calls.get("/model")["method"]["design"]["kind"] == "random"
