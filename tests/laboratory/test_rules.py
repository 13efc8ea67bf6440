"""Forbidden combinations and `at_most`: every way of making a point obeys them, and agrees with brute force."""

from itertools import product

import numpy as np
import pytest

from nextpoint.errors import Invalid
from nextpoint.space import Space, check_satisfiable, fill
from nextpoint.spec.definition import Definition
from tests.api.calls import Calls, checked
from tests.engine.driver import Study, floats

SOLVENT = {"name": "solvent", "type": "categorical", "values": ["water", "THF", "DMF"]}
BASE = {"name": "base", "type": "categorical", "values": ["NaH", "BuLi", "K2CO3"]}
FORBIDDEN = [{"solvent": ["water"], "base": ["NaH", "BuLi"]}]


def mixture(count, nonzero, total=1, **fields):
    parts = [each | fields for each in floats(count)]
    names = [each["name"] for each in parts]
    whole = [{"weights": dict.fromkeys(names, 1), "op": "==", "bound": total}] if total else []
    return {"parameters": parts, "parameter_constraints": whole, "at_most": [{"parameters": names, "nonzero": nonzero}]}


def random_rules(rng):
    names, amounts = "abcd", [[0, 1, 2], [2, 0, 1], [1, 2], [0, 3]]
    parameters = [{"name": name, "type": "ordinal", "values": amounts[rng.integers(4)]} for name in names[:2]]
    parameters += [{"name": "c", "type": "int", "low": 0, "high": 2}, SOLVENT]
    parameters += [{"name": "d", "type": "int", "low": int(rng.integers(2)), "high": 2, "when": {"solvent": ["THF"]}}]
    forbidden = [
        {"solvent": rng.choice(SOLVENT["values"], 2).tolist(), "cd"[rng.integers(2)]: [int(rng.integers(1, 3))]}
        for _ in range(rng.integers(4))
    ]
    at_most = [
        {"parameters": rng.permutation(list(names))[:3].tolist(), "nonzero": int(rng.integers(1, 3))}
        for _ in range(rng.integers(3))
    ]
    total = [{"weights": dict.fromkeys(names, 1), "op": "==", "bound": int(rng.integers(1, 9))}] * int(rng.integers(2))
    return Definition(
        name="r", parameters=parameters, forbidden=forbidden, at_most=at_most, parameter_constraints=total
    )


def brute_force(definition):
    def is_legal(point):
        banned = any(all(point.get(name) in each[name] for name in each) for each in definition.forbidden)
        many = any(
            sum(point.get(name, 0) > 0 for name in each.parameters) > each.nonzero for each in definition.at_most
        )
        total = sum(point.get(name, 0) for name in "abcd")
        return not (banned or many) and all(total == each.bound for each in definition.parameter_constraints)

    grid = product(*([(each.name, each.value_at(at)) for at in range(each.size)] for each in definition.parameters))
    return {str(point) for point in (definition.active(dict(each)) for each in grid) if is_legal(point)}


def test_random_small_spaces_agree_with_brute_force(monkeypatch):
    rng, empty = np.random.default_rng(0), 0
    for _ in range(40):
        space = Space(definition := random_rules(rng))
        legal, drawn = brute_force(definition), space.sample(8, rng)
        assert set(map(str, space.decode(space.grid))) == legal
        assert set(map(str, space.decode(np.vstack([drawn, space.neighbours(drawn, rng)])))) <= legal
        if len(legal) < 10:
            assert sorted(map(str, fill(definition, [], 10))) == sorted(legal)
        with monkeypatch.context() as patch:  # The solver alone must decide.
            patch.setattr(Space, "sample", lambda space, *_: np.empty((0, space.width)))
            try:
                check_satisfiable(definition)
                assert legal
            except Invalid:
                assert not legal
                empty += 1
    assert 3 <= empty <= 20


@pytest.mark.parametrize("fields", [mixture(8, 2), mixture(8, 2, step=0.1), mixture(8, 2, total=None)])
def test_the_search_finds_the_best_two_of_eight_ingredients(fields):
    ideal = np.array([0, 0, 0.6, 0, 0, 0.3, 0.1, 0])
    study = Study(**fields)
    for _ in range(5):
        for point in study.ask(6):
            assert sum(value > 0 for value in point.values()) <= 2
            study.tell(point, float(((np.array(list(point.values())) - ideal) ** 2).sum()))
    assert study.values.min() < 0.025


@pytest.mark.parametrize("rules", [{}, {"at_most": []}])
def test_a_mixture_holds_no_traces_unless_it_needs_them(rules):
    space = Space(Definition(name="m", **mixture(4, 3) | rules))
    (row,) = space.legal(np.array([[0.6, 0.4 - 1e-8, 3e-9, 0]]))
    assert row[2:].tolist() == [0, 0] and row.sum() == pytest.approx(1, abs=1e-12)
    assert fill(space.definition, [], 1, {"x0": 1.0}) == [{"x0": 1, "x1": 0, "x2": 0, "x3": 0}]
    assert len(space.holding({"x0": 1 - 1e-7}).legal(row[None])) == 1


def test_a_rule_added_later_reaches_the_queue(server):
    calls = Calls(server, [SOLVENT, BASE])
    queue = calls.post("/queue", points=[{"solvent": "water", "base": "BuLi"}, {"base": "NaH"}])["queue"]
    filled = queue[1]["parameters"]["solvent"]
    calls.patch(forbidden=[{"solvent": ["water"], "base": ["BuLi"]}, {"solvent": [filled], "base": ["NaH"]}])
    (left,) = calls.get("/queue")["queue"]
    assert left["given"] == {"base": "NaH"} and left["parameters"]["solvent"] != filled


def test_suggestions_and_fallbacks_use_up_exactly_the_allowed_combinations(server):
    calls = Calls(server, [SOLVENT, BASE], forbidden=FORBIDDEN)
    bad = {"solvent": "water", "base": "NaH"}
    assert "forbidden" in calls.post("/queue", 422, points=[bad])["detail"]
    assert "forbidden" in calls.post("/ask", 422, fixed=bad)["detail"]
    points = [each["parameters"] for each in calls.ask(count=3)["trials"] + calls.ask(count=9, wait=0)["trials"]]
    assert len({str(each) for each in points}) == len(points) == 7
    assert [each["base"] for each in points if each["solvent"] == "water"] == ["K2CO3"]
    assert calls.get()["done"] == "exhausted"
    calls.patch(forbidden=[])
    assert len(calls.ask(count=9, wait=0)["trials"]) == 2


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"forbidden": [{"solvent": ["water"]}, {"solvent": ["THF", "DMF"]}]}, "/forbidden"),
        ({"forbidden": [{"solvent": ["Water"]}]}, "/forbidden/0/solvent"),
        ({"parameters": floats(1), "forbidden": [{"x0": [0]}]}, "/forbidden/0/x0"),
        ({"at_most": [{"parameters": ["solvent"], "nonzero": 1}]}, "/at_most/0/parameters/0"),
        (mixture(30, 3, high=0.3), "/at_most"),
        (mixture(3, 2, total=None, low=0.1), "/at_most"),
        (mixture(3, 2, low=-1), "/at_most/0/parameters/0"),
        ({"forbidden": FORBIDDEN, "start": [{"solvent": "water", "base": "BuLi"}]}, "/start/0"),
        ({"forbidden": [{"solvent": ["water"]}], "start": [{"solvent": "water"}]}, "/start/0"),
    ],
)
def test_a_space_with_no_legal_point_or_a_mistaken_rule_is_refused(server, name, fields, pointer):
    reply = server.http.post("/v1/experiments", json={"name": name, "parameters": [SOLVENT, BASE]} | fields)
    assert checked(reply, 422)["errors"][0]["pointer"] == pointer
    checked(server.http.get(f"/v1/experiments/{name}"), 404)
