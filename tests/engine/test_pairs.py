"""Every allowed pair of features, and every method with all that it allows, does better than random search."""

import math

import moocore
import numpy as np
import pytest

from benchmarks.spending.study import Study
from nextpoint.engine.models import surrogates
from nextpoint.engine.quadrature import report
from nextpoint.space import Space
from nextpoint.spec.combinations import ENTROPY_SEARCHES
from nextpoint.spec.definition import Definition
from nextpoint.spec.methods import ACQUISITION_KINDS, BASELINES, MODEL_KINDS
from nextpoint.spec.work import Completed, Relative, Stopped
from tests.api.calls import X, Y
from tests.features import PAIRS, RELATIVE, combined, is_allowed

ROUNDS = (6, 4, 3, 3, 2, 2)
RANDOM_SEARCHES = 100
REFERENCE = [3.0, 3.0]


def told(point):
    """Least at (0.7, -1), which breaks both kinds of constraint. The front runs from there to (-0.5, -1)."""
    x, y, short = point["x"], point["y"], 1 - point.get("share", 1)
    branch = {None: 0, "plain": 0.3, "tilted": 0.3 * point.get("tilt", 0)}[point.get("kind")]
    value = math.log1p((x - 0.7) ** 2 + (y + 1) ** 2) * 2 + branch + short * (0.3 + 0.05 * x)
    return {"value": value, "size": -((x + 0.5) ** 2) - (y + 1) ** 2, "latency": x + 0.1 * y + 0.1}


def losses(definition, values):
    return [-each.sign * values[each.name] for each in definition.objectives]


def merit(definition, points):
    """The hypervolume of the feasible points, at their true values. With one objective, that is the best value."""
    true = [told(point | {"share": 1}) for point in points]
    feasible = [losses(definition, values) for values in true if definition.is_feasible(values)]
    return moocore.hypervolume(feasible, ref=REFERENCE[: len(definition.objectives)]) if feasible else 0.0


def random_points(definition, count):
    space = Space(definition)
    return space.decode(space.sample(count, np.random.default_rng(0)))


def searched(fields):
    past = Definition(name=RELATIVE, parameters=[X, Y])
    moved = [Completed(point, told(point | {"x": point["x"] + 0.1})) for point in random_points(past, 20)]
    relatives = [Relative(past, moved)] if fields.get("related") else []
    # With a fidelity, the last trial checks the leading point, which an entropy search may not have tried.
    study = Study(relatives=relatives, name="pair", seed=0, max_trials=sum(ROUNDS), **fields)
    definition, history = study.definition, study.history
    for count in ROUNDS:
        for point in study.ask(count):
            values = told(point)
            others = np.array([losses(definition, trial.values) for trial in history.completed])
            curve = [[step, *(values[each.name] + 1 / step for each in definition.objectives)] for step in (1, 2, 4)]
            if (
                definition.early_stopping
                and len(others) > 3
                and (losses(definition, values) > np.median(others, 0)).all()
            ):
                history.stopped.append(Stopped(point, values, step=1, curve=curve[:1]))
            else:
                cost = point.get("share", 1) * (3 + point["y"])
                history.completed.append(Completed(point, values, cost=cost, curve=curve))
    return study.snapshot


def assert_beats_random_search(fields):
    snapshot = searched(fields)
    definition, points = snapshot.definition, snapshot.history.points()
    random = random_points(definition, RANDOM_SEARCHES * len(points))
    theirs = [merit(definition, random[start::RANDOM_SEARCHES]) for start in range(RANDOM_SEARCHES)]
    assert merit(definition, points) > np.quantile(theirs, 0.9)


@pytest.fixture(autouse=True)
def fewer_steps(monkeypatch):
    monkeypatch.setattr(surrogates, "DRAWS", 2)


@pytest.mark.parametrize("pair", [each for each in PAIRS if "`integral`" not in each], ids=" with ".join)
def test_a_pair_beats_nine_random_searches_in_ten(pair):
    assert_beats_random_search(combined(*pair))


@pytest.mark.parametrize(
    "features",
    [
        ("several objectives", "outcome constraints", "conditional parameters"),
        ("`fidelity`", "`related`", "parameter constraints"),
        ("a model other than `gp`", "a chosen acquisition", "`max_cost`"),
    ],
    ids=str,
)
def test_the_forecasts_of_stopped_trials_go_with_the_others(features):
    assert_beats_random_search(combined("`auto` stopping", *features))


def test_a_constraint_that_names_a_conditional_parameter_beats_them_too():
    rule = {"weights": {"x": 1, "tilt": -1}, "op": "<=", "bound": 0.5}
    assert_beats_random_search(combined("conditional parameters") | {"parameter_constraints": [rule]})


@pytest.mark.parametrize(
    "features",
    [
        ("several objectives", "outcome constraints", "early stopping"),
        ("`fidelity`", "`related`"),
        ("parameter constraints", "a chosen acquisition", "a model other than `gp`"),
    ],
    ids=str,
)
def test_guesses_and_descriptors_beat_them_too(features):
    fields = combined("conditional parameters", *features)
    x, y, kind, *rest = fields["parameters"]
    known = [x | {"guess": 0}, y, kind | {"guess": "tilted", "descriptors": {"slope": [0, 1]}}]
    assert_beats_random_search(fields | {"parameters": known + rest})


def test_an_integral_with_a_budget_beats_monte_carlo():
    assert [each for each in PAIRS if "`integral`" in each and is_allowed(*each)] == [("`max_cost`", "`integral`")]
    snapshot = searched(combined("`max_cost`", "`integral`"))
    grid = np.linspace(-2, 2, 401)[1::2]
    values = np.array([told({"x": x, "y": y})["value"] for x in grid for y in grid])
    assert abs(report(snapshot).mean - values.mean()) < 0.1 * values.std() / math.sqrt(sum(ROUNDS))


@pytest.mark.parametrize("kind", [kind for kind in ACQUISITION_KINDS if kind not in ("auto", "lcb", *BASELINES)])
@pytest.mark.parametrize(
    "features", [("several objectives", "outcome constraints"), ("`fidelity`", "`related`")], ids=str
)
def test_each_acquisition_beats_them_too(kind, features):
    features = features[kind in ENTROPY_SEARCHES and "several objectives" in features :]
    assert_beats_random_search(combined(*features) | {"acquisition": {"kind": kind}})


@pytest.mark.parametrize("kind", [kind for kind in MODEL_KINDS if kind not in ("auto", "gp", "sparse_gp")])
@pytest.mark.parametrize(
    "features", [("several objectives", "outcome constraints"), ("`fidelity`", "`related`")], ids=str
)
def test_each_model_beats_them_too(kind, features):
    features = [each for each in features if (kind, each) != ("neural", "`related`")]
    assert_beats_random_search(combined(*features) | {"model": {"kind": kind}})
