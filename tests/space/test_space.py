import itertools
import math
import subprocess
import sys

import numpy as np
import pytest

from nextpoint.errors import Invalid
from nextpoint.space import Space, check_satisfiable, fill
from nextpoint.space.exact import every_point, solved_point
from nextpoint.spec.definition import Definition
from nextpoint.spec.points import checked_point, point_key

MIXED = [
    {"name": "lr", "type": "float", "low": 1e-4, "high": 0.2, "log": True},
    {"name": "dropout", "type": "float", "low": 0.1, "high": 0.55, "step": 0.1},
    {"name": "width", "type": "int", "low": 1, "high": 1000, "log": True},
    {"name": "layers", "type": "int", "low": 2, "high": 9, "step": 3},
    {"name": "batch", "type": "ordinal", "values": [16, 32, 128]},
    {"name": "optimizer", "type": "categorical", "values": ["adam", "sgd", True, 1]},
    {"name": "nesterov", "type": "categorical", "values": [True, False], "when": {"optimizer": ["sgd"]}},
    {"name": "momentum", "type": "float", "low": 0, "high": 1, "when": {"nesterov": [True]}},
    {"name": "constant", "type": "float", "low": 3, "high": 3},
]


def define(parameters, *rules, **rest):
    rules = [{"weights": weights, "op": op, "bound": bound} for weights, op, bound in rules]
    return Definition(name="e", parameters=parameters, parameter_constraints=rules, seed=1, **rest)


def several(names, kind, low, high, **rest):
    return [{"name": name, "type": kind, "low": low, "high": high, **rest} for name in names]


def ones(names):
    return dict.fromkeys(names, 1)


def optional(names, kind, low, high):
    """Each parameter has a switch of its own."""
    switches = [{"name": f"use_{name}", "type": "categorical", "values": [False, True]} for name in names]
    return switches + [several(name, kind, low, high, when={f"use_{name}": [True]})[0] for name in names]


LAYERS = [
    *several("n", "int", 1, 3),
    *several("a", "int", 2, 9),
    *several("b", "int", 2, 9, when={"n": [2, 3]}),
    *several("c", "int", 2, 9, when={"n": [3]}),
]
CONSTRAINED = {
    "optional parts": define(
        [*several("a", "float", 0, 1), *optional("bcd", "float", 0.1, 0.3)], (ones("abcd"), "==", 1)
    ),
    "one branch": define(MIXED, ({"momentum": 1, "lr": 10}, "<=", 0.3), ({"momentum": 1}, ">=", 0.29)),
    "a switch in the sum": define(LAYERS, (ones("nabc"), "<=", 13)),
    "none": define(MIXED),
    "integers": define(several("abc", "int", 1, 10), (ones("abc"), "<=", 10)),
    "weights": define(several("abcdefghij", "float", 0, 1), (ones("abcdefghij"), "<=", 1)),
    "fractions": define(several("abcde", "float", 0, 1), (ones("abcde"), "==", 1)),
    "stepped": define(several("abcde", "float", 0, 1, step=0.05), (ones("abcde"), "==", 1)),
    "coins": define(several("abc", "int", 0, 500), ({"a": 7, "b": 11, "c": 13}, "==", 1000)),
    "log": define(several("abc", "float", 1e-6, 1, log=True), (ones("abc"), "==", 1), ({"a": 1, "b": -1}, ">=", 0)),
    "mixed": define(MIXED, ({"batch": 1, "width": 1, "lr": 100}, "<=", 60), ({"layers": 1, "dropout": 10}, ">=", 8)),
    "sliver": define(several("ab", "float", 0, 1e6), (ones("ab"), "<=", 1), ({"a": 1, "b": -1}, ">=", 0.5)),
}


@pytest.mark.parametrize("definition", CONSTRAINED.values(), ids=CONSTRAINED)
def test_filled_points_are_new_and_can_be_told_back(definition):
    check_satisfiable(definition)
    points = fill(definition, [], 40)
    assert len(set(map(point_key, points))) == 40
    assert [checked_point(definition, point, ()) for point in points] == points
    assert points[10:15] == fill(definition, points[:10], 5)


@pytest.mark.parametrize("definition", CONSTRAINED.values(), ids=CONSTRAINED)
def test_legal_rows_survive_a_round_trip(definition):
    space, rng = Space(definition), np.random.default_rng(0)
    sampled = space.sample(200, rng)
    rows = np.vstack([sampled, space.legal(rng.normal(0.5, 1, (200, space.width))), space.neighbours(sampled[:3], rng)])
    points = [checked_point(definition, point, ()) for point in space.decode(rows)]
    assert len(points) > 5
    np.testing.assert_allclose(space.encode(points), rows, atol=1e-12)
    assert space.contains(space.encode(points)).all()


def test_ends_and_steps_decode_exactly():
    space = Space(define(MIXED))
    low, high = space.decode(np.array([[0.0] * space.width, [1.0] * space.width]))
    assert (low["lr"], high["lr"], high["dropout"], high["layers"]) == (1e-4, 0.2, 0.5, 8)
    points = space.decode(space.sample(100, np.random.default_rng(0)))
    assert {point["dropout"] for point in points} == {0.1, 0.2, 0.3, 0.4, 0.5}


def test_points_outside_the_space_keep_their_place():
    definition = define(MIXED)
    space, (inside,) = Space(definition), fill(definition, [], 1, {"optimizer": "adam"})
    changes = [{"lr": 400.0}, {"lr": -1.0}, {"batch": 24}, {"batch": 256}, {"optimizer": "lion"}, {"constant": 4}]
    rows = space.encode([inside | change for change in changes])
    assert rows[0, 0] == pytest.approx(2)
    assert rows[2, 4] == 0.25
    assert np.isfinite(rows).all()
    assert not space.contains(rows).any()


def test_the_simplex_is_sampled_evenly():
    rows = Space(CONSTRAINED["fractions"]).sample(4000, np.random.default_rng(0))
    # Each fraction of a uniform point on the simplex is Beta(1, 4).
    np.testing.assert_allclose((rows > 0.3).mean(axis=0), 0.7**4, atol=0.04)


@pytest.mark.parametrize(
    ("definition", "size"),
    [
        (define(several("ab", "int", 1, 3)), 9),
        (CONSTRAINED["integers"], sum(sum(each) <= 10 for each in itertools.product(range(1, 11), repeat=3))),
        (define(MIXED[4:7]), 15),
        (define(several("ab", "int", 0, 10**9), (ones("ab"), "<=", 2)), 6),
        (define(several("ab", "int", 0, 10**4), ({"a": 1009, "b": 1013}, "==", 1009 * 700 + 1013 * 3)), 1),
        (define(several("ab", "float", 0, 1), (ones("ab"), "==", 2)), 1),
        (define(several("a", "int", 1, 300, log=True)), 300),
    ],
)
def test_fill_is_short_only_when_the_space_is_exhausted(definition, size):
    check_satisfiable(definition)
    points = fill(definition, [], size + 5)
    assert len(points) == len(set(map(point_key, points))) == size
    assert fill(definition, points, 1) == []


def test_repeats_come_after_the_new_points():
    points = fill(define(several("ab", "int", 1, 3), allow_repeats=True), [], 30)
    assert (len(points), len(set(map(point_key, points[:9])))) == (30, 9)


def test_fixed_values_hold_where_they_are_active():
    points = fill(CONSTRAINED["mixed"], [], 40, {"lr": 0.0123, "nesterov": False})
    assert {point["lr"] for point in points} == {0.0123}
    assert {(point["optimizer"] == "sgd", point.get("nesterov")) for point in points} == {(True, False), (False, None)}


@pytest.mark.parametrize(
    ("definition", "fixed"),
    [
        (define(several("ab", "float", 0, 1), (ones("ab"), ">=", 2.001)), {}),
        (define(several("ab", "int", 0, 10**6), ({"a": 2, "b": 2}, "==", 1001)), {}),
        (define(several("a", "float", 0, 1, step=0.25), (ones("a"), ">=", 0.3), (ones("a"), "<=", 0.4)), {}),
        (define(MIXED, ({"batch": 1}, "==", 64)), {}),
        (CONSTRAINED["integers"], {"a": 9}),
        (CONSTRAINED["integers"], {"a": 4, "b": 4, "c": 4}),
    ],
)
def test_constraints_that_no_point_meets_are_refused(definition, fixed):
    with pytest.raises(Invalid, match="no point"):
        check_satisfiable(definition, fixed)


def test_the_server_can_import_it_cheaply():
    code = "import sys, nextpoint.space; assert not {'torch', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "rule, allows",
    [
        ((ones("abc"), "<=", 8), lambda n, a, b=0, c=0: a + b + c <= 8),
        ((ones("nabc"), "==", 10), lambda n, a, b=0, c=0: n + a + b + c == 10),
        (({"c": 1, "b": -1}, ">=", 6), lambda n, a, b=0, c=0: n == 1 or c - b >= 6),
    ],
)
def test_an_inactive_parameter_counts_as_zero_in_a_constraint(rule, allows):
    units = [
        dict(zip("abc", each, strict=False), n=n)
        for n in (1, 2, 3)
        for each in itertools.product(range(2, 10), repeat=n)
    ]
    expected = sorted(point_key(point) for point in units if allows(**point))
    space = Space(define(LAYERS, rule))
    assert sorted(map(point_key, space.decode(space.grid))) == expected
    assert sorted(map(point_key, every_point(space, np.random.default_rng(0)))) == expected
    assert sorted(map(point_key, fill(space.definition, [], 1000))) == expected


def test_every_branch_of_a_mixture_is_sampled_and_stays_on_it():
    space = Space(CONSTRAINED["optional parts"])
    points = space.decode(space.sample(200, np.random.default_rng(0)))
    assert [sum(point.get(name, 0) for name in "abcd") for point in points] == pytest.approx([1] * 200)
    assert len({tuple(point) for point in points}) == 8
    assert len({point["b"] for point in points if "b" in point}) > 80


def test_the_one_branch_that_meets_a_constraint_is_found():
    parameters = [*several("z", "int", 0, 0), *optional("abcdef", "int", 100, 101)]
    assert (
        solved_point(Space(define(parameters, (ones("zabcdef"), "==", 606)))).items()
        >= dict.fromkeys("abcdef", 101).items()
    )
    with pytest.raises(Invalid, match="no point"):
        check_satisfiable(define(parameters, (ones("zabcdef"), "==", 599)))


@pytest.mark.parametrize("log", [False, True])
def test_a_range_of_ten_floats_gives_each_once(log):
    definition = define(several("a", "float", 1000, 1000.000000000001, log=log))
    assert sorted(point["a"] for point in fill(definition, [], 20)) == [1000 + k * math.ulp(1000) for k in range(10)]
    space = Space(definition)
    assert len(set(space.keys(space.legal(np.linspace(0, 1, 100)[:, None])))) == 10


@pytest.mark.filterwarnings("error")
def test_a_constraint_on_a_constant_rules_out_its_branch():
    space = Space(define(optional("a", "int", 5, 5), (ones("a"), "<=", 0)))
    assert space.decode(space.grid) == [{"use_a": False}]
