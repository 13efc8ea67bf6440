import json

import httpx
import pytest

from nextpoint.spec import limits
from tests.api.calls import GRID, Calls, X, Y, checked

NAN, INFINITY = float("nan"), float("inf")
CHOICE = {"name": "c", "type": "categorical", "values": ["a", "b"]}


def refused(server, path, body, status=422):
    """Sends NaN as Python's json writes it, which httpx would refuse to."""
    return checked(server.http.post(path, content=body if isinstance(body, str) else json.dumps(body)), status)


@pytest.mark.parametrize(
    ("fields", "pointer", "words"),
    [
        ({"parameters": [X | {"low": NAN}]}, "/parameters/0/low", "finite"),
        ({"parameters": [X | {"high": INFINITY}]}, "/parameters/0/high", "finite"),
        ({"parameters": [X | {"high": "2"}]}, "/parameters/0/high", "number"),
        ({"parameters": [X | {"high": True}]}, "/parameters/0/high", "number"),
        ({"parameters": [X | {"low": 3}]}, "/parameters/0", "low (3) is above high (2)"),
        ({"parameters": [X | {"low": 0, "log": True}]}, "/parameters/0", "log needs low above 0"),
        ({"parameters": [X | {"step": 0}]}, "/parameters/0/step", "greater than 0"),
        ({"parameters": [X | {"lgo": True}]}, "/parameters/0/lgo", "not a known field"),
        ({"parameters": [X | {"type": "real"}]}, "/parameters/0", "'float', 'int'"),
        ({"parameters": [{"name": "x", "type": "int", "low": 1}]}, "/parameters/0/high", "missing"),
        ({"parameters": [GRID[0] | {"high": 2.5}]}, "/parameters/0/high", "integer"),
        ({"parameters": [X, X]}, "/parameters", "duplicate name 'x'"),
        ({"parameters": [X | {"name": "a\0"}]}, "/parameters/0/name", "NUL"),
        ({"parameters": []}, "/parameters", "at least 1"),
        ({"parameters": [X] * (limits.PARAMETERS + 1)}, "/parameters", "at most"),
        ({"parameters": [CHOICE | {"values": [1, 1.0]}]}, "/parameters/0", "duplicate"),
        ({"parameters": [CHOICE | {"values": [1, NAN]}]}, "/parameters/0/values/1", "finite"),
        ({"parameters": [CHOICE | {"values": [{"a": 1}]}]}, "/parameters/0/values/0", "a number, a string, a boolean"),
        ({"parameters": [CHOICE | {"values": list(range(limits.CHOICES + 1))}]}, "/parameters/0/values", "at most"),
        ({"parameters": [CHOICE, X | {"when": {"c": ["z"]}}]}, "/parameters/1/when/c", 'never "z"'),
        ({"parameters": [CHOICE | {"when": {"c": ["a"]}}]}, "/parameters", "circle"),
        ({"parameters": [X, Y | {"when": {"x": [1]}}]}, "/parameters/1/when/x", "continuous"),
        ({"objectives": [{"name": "a"}, {"name": "a"}]}, "/objectives", "duplicate"),
        ({"objectives": [{"direction": "down"}]}, "/objectives/0/direction", "minimize"),
        ({"max_trails": 5}, "/max_trails", "not a known field"),
        ({"max_trials": True}, "/max_trials", "integer"),
        ({"related": ["nobody-has-this-name"]}, "/related/0", "there is no experiment"),
        (
            {"parameter_constraints": [{"weights": {"z": 1}, "op": "<=", "bound": 1}]},
            "/parameter_constraints/0/weights/z",
            "no parameter 'z'",
        ),
        (
            {"parameter_constraints": [{"weights": {"x": 1}, "op": ">=", "bound": 3}]},
            "/parameter_constraints",
            "no point",
        ),
    ],
)
def test_a_bad_definition_is_named_and_not_stored(server, name, fields, pointer, words):
    problem = refused(server, "/v1/experiments", {"name": name, "parameters": [X]} | fields)
    assert problem["errors"][0]["pointer"] == pointer
    assert words.lower() in problem["detail"].lower()
    checked(server.http.get(f"/v1/experiments/{name}"), 404)


@pytest.mark.parametrize(
    ("body", "pointer", "words"),
    [
        ({"value": NAN}, "/value", '"failed"'),
        ({"values": {"value": -INFINITY}}, "/values/value", '"failed"'),
        ('{"value": 1e999}', "/value", '"failed"'),
        ({"value": True}, "/value", "number"),
        ({"value": "nan"}, "/value", "number"),
        ({"value": 10**400}, "/value", "number"),
        ({"values": {"loss": 1}}, "/values/value", "needs a value for 'value', but got loss"),
        ({}, "/values/value", "needs a value"),
        ({"value": 1, "values": {"value": 1}}, "", "not both"),
        ({"value": 1, "sem": {"value": -1}}, "/sem/value", "greater than or equal to 0"),
        ({"value": 1, "sem": {"loss": 1}}, "/sem/loss", "no value"),
        ({"value": 1, "cost": NAN}, "/cost", "finite"),
        ({"value": 1, "metadata": {"a": [NAN]}}, "/metadata", "NaN"),
        ({"value": 1, "state": "failed"}, "/values", "has no result"),
        ({"zero": True}, "/zero", "log_values"),
        ({"value": 1, "parameters": {"x": 9}}, "/parameters/x", "?outside=keep"),
        ('{"value": ', "", "not valid JSON"),
        ('{"reason": "\\ud800"}', "", "not valid JSON"),
        ("", "", "needs a JSON body"),
        ("[" * 100_000, "", "nests"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_tell_leaves_the_trial_running(server, body, pointer, words):
    experiment = Calls(server)
    trial = experiment.one(wait=0)
    problem = refused(server, f"{experiment.path}/trials/{trial['id']}/tell", body)
    assert problem["errors"][0]["pointer"] == pointer
    assert words in problem["detail"]
    assert experiment.counts() == {"running": 1}


@pytest.mark.parametrize(
    ("point", "words"),
    [
        ({"x": 2.1, "y": 0}, "2.1 is outside the space, which has -2.0 to 2.0"),
        ({"x": True, "y": 0}, "must be a number, not true"),
        ({"x": NAN, "y": 0}, "finite"),
        ({"y": 0}, "x: is missing"),
        ({"x": 0, "y": 0, "z": 0}, "is not a parameter"),
    ],
)
def test_one_bad_observation_stores_none(server, point, words):
    experiment = Calls(server)
    body = {"observations": [{"parameters": each, "value": 1} for each in ({"x": 0, "y": 0}, point)]}
    problem = refused(server, f"{experiment.path}/observations", body)
    assert problem["errors"][0]["pointer"].startswith("/observations/1/parameters/")
    assert words in problem["detail"]
    assert experiment.counts() == {}


@pytest.mark.parametrize(
    "body", [{"count": 0}, {"count": limits.ASK_COUNT + 1}, {"wait": -1}, {"resume": True}, {"fixed": {"x": 7}}]
)
def test_a_bad_ask_starts_nothing(server, body):
    experiment = Calls(server)
    experiment.post("/ask", 422, **body)
    assert experiment.counts() == {}


@pytest.mark.parametrize("query", [{"limit": 1001}, {"cursor": "x"}, {"cursor": "9" * 30}, {"stat": "running"}])
def test_a_bad_query_is_named(each_server, query):
    assert Calls(each_server).get("/trials", 422, **query)["errors"][0]["pointer"] == f"/{next(iter(query))}"


@pytest.mark.parametrize("declared", [True, False])
def test_an_oversized_body_is_refused(server, declared):
    chunks = [b" " * 2**20] * (limits.JSON_BYTES // 2**20 + 1)
    with httpx.Client(base_url=server.url) as http:
        checked(http.post("/v1/experiments", content=b"".join(chunks) if declared else iter(chunks)), 413)


def test_unknown_routes_and_methods_are_problems_too(server):
    assert "/docs" in checked(server.http.get("/v1/experiment"), 404)["detail"]
    checked(server.http.put("/v1/experiments"), 405)


@pytest.mark.parametrize(
    "parameter",
    [
        {"type": "float", "low": 0, "high": 1, "prior": {"mean": 0.5}},
        {"type": "float", "prior": {"mean": 0.5}},
        {"type": "float", "low": 1, "high": 9, "prior": "log-uniform"},
        {"type": "float", "prior": {"kind": "beta"}},
        {"type": "categorical", "values": [1, 2], "prior": [0.9, 0.1]},
    ],
)
def test_every_error_about_a_prior_gives_both_ways_out(server, parameter):
    definition = {"name": "refused", "parameters": [parameter | {"name": "a"}]}
    detail = checked(server.http.post("/v1/experiments", json=definition), 422)["detail"]
    assert "To optimise 'a', remove `prior`" in detail and "To integrate, set `integral`" in detail
