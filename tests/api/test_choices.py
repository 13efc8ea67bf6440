"""null and lists as choices. null is a value, and never stands for a parameter that is switched off."""

import pytest

from nextpoint.space import Space
from nextpoint.spec.definition import Definition
from nextpoint.spec.points import point_key
from tests.api.calls import Calls, X, checked
from tests.dashboard.specifications import rows_with

DEPTH = {"name": "depth", "type": "ordinal", "values": [3, 10, None]}
LAYERS = {"name": "layers", "type": "categorical", "values": [None, [64], [64, 64]], "when": {"depth": [None, 10]}}
POINTS = [{"depth": 3}] + [{"depth": depth, "layers": layers} for depth in (10, None) for layers in LAYERS["values"]]


def loss(point):
    return DEPTH["values"][::-1].index(point["depth"]) + (point.get("layers", 0) is not None) + point["x"] ** 2


@pytest.fixture(scope="module")
def told(server):
    calls = Calls(server, [DEPTH, LAYERS, X])
    calls.observe([point | {"x": x} for point in POINTS for x in (-1.0, 0.1)], loss)
    return calls


def test_null_is_encoded_apart_from_a_parameter_that_is_off():
    space = Space(Definition(name="e", parameters=[DEPTH, LAYERS]))
    rows = space.encode(POINTS)
    assert rows[[0, 4]].tolist() == [[0, 0, 0, 0], [1, 1, 0, 0]]
    assert space.decode(rows) == POINTS


def test_in_a_list_1_is_1_0_but_not_true():
    assert point_key({"a": [1, [2]]}) == point_key({"a": [1.0, [2.0]]}) != point_key({"a": [True, [2]]})


def test_each_choice_is_asked_for_once(each_server):
    calls = Calls(each_server, [DEPTH, LAYERS])
    held = calls.one(wait=0, fixed={"depth": None, "layers": [64.0, 64]})
    reply = calls.ask(wait=0, count=7)
    assert sorted(repr(each["parameters"]) for each in [held, *reply["trials"]]) == sorted(map(repr, POINTS))
    assert reply["done"] == "exhausted"
    checked(each_server.http.post("/v1/experiments", json=calls.definition))


def test_the_model_learns_that_null_is_best(told):
    recommended = told.get("/best", wait=100)["recommended"]["parameters"]
    assert (recommended["depth"], recommended["layers"]) == (None, None)


def test_charts_place_null(told):
    lines = {row["trial"]: row["share"][:2] for row in rows_with(told.get("/charts/parallel.json"), "share", "trial")}
    assert (lines[0], lines[8]) == ([pytest.approx(1 / 6), None], pytest.approx([5 / 6, 1 / 6]))
    assert [row["x"] for row in rows_with(told.get("/charts/slices.json", x="layers"), "worth")] == [0, 1, 2]
    assert any("[64, 64]" in row["tip"] for row in rows_with(told.get("/charts/contour.json", x="layers"), "tip"))
    bars = rows_with(told.get("/charts/optimum.json", x="layers"), "share")
    assert max((row["share"], row["tip"]) for row in bars if row["tip"].startswith("layers"))[1].split()[1] == "null"


@pytest.mark.parametrize(
    "query, ids",
    [
        ({"filter": "layers = null, x > 0"}, [3, 9]),
        ({"filter": "layers = [64,64], depth = null"}, [12, 13]),
        ({"filter": "x > 0", "sort": "layers"}, [5, 11, 7, 13, 3, 9, 1]),
    ],
)
def test_the_table_filters_and_sorts_them(told, query, ids):
    page = checked(told.http.get(f"/dashboard/experiments/{told.name}/trials", params=query | {"order": "ascending"}))
    assert [row["id"] for row in page["rows"]] == ids


@pytest.mark.parametrize(
    "values, complaint",
    [
        ([[1], [1.0]], "duplicate"),
        ([[{"a": 1}]], "null or a list of those"),
        ([[[[[[1]]]]]], "nest at most 4 deep"),
        ([[0] * 2000], "at most 4000 characters"),
        ([["\0"]], "NUL"),
    ],
)
def test_a_bad_list_is_refused(server, values, complaint):
    definition = {"name": "refused", "parameters": [{"name": "a", "type": "categorical", "values": values}]}
    assert complaint in checked(server.http.post("/v1/experiments", json=definition), 422)["detail"]


@pytest.mark.parametrize("value", [None, [1]])
def test_a_number_is_neither(told, value):
    point = {"depth": 3, "x": value}
    assert "/x: must be a number" in told.post("/queue?outside=keep", 422, points=[point])["detail"]
