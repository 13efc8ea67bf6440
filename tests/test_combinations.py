"""Each pair of features does what docs/combinations.md says of it."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.api.calls import Calls, X, Y, bowl, checked

SHARE = {"name": "share", "type": "float", "low": 0.1, "high": 1}
BRANCH = [
    {"name": "kind", "type": "categorical", "values": ["plain", "tilted"]},
    {"name": "tilt", "type": "float", "low": 0, "high": 1, "when": {"kind": ["tilted"]}},
]
RELATIVE = "combinations-relative"
FEATURES = {
    "several objectives": {"objectives": [{"name": "value"}, {"name": "size", "direction": "maximize"}]},
    "outcome constraints": {"outcome_constraints": [{"metric": "latency", "op": "<=", "bound": 0.5}]},
    "conditional parameters": {"parameters": BRANCH},
    "parameter constraints": {"parameter_constraints": [{"weights": {"x": 1, "y": -1}, "op": "<=", "bound": 1}]},
    "early stopping": {"early_stopping": {"kind": "successive_halving"}},
    "evaluation_price": {"evaluation_price": 0.01},
    "max_cost": {"max_cost": 1000},
    "fidelity": {"parameters": [SHARE], "fidelity": {"parameter": "share", "target": 1}},
    "related": {"related": [RELATIVE]},
    "another acquisition": {"acquisition": {"kind": "lcb"}},
    "another model": {"model": {"kind": "sparse_gp"}},
    "slice": {"model": {"hyperparameters": "slice"}},
    "integral": {"integral": {}},
}
PAST = [(-2, 2), (-1.5, -2), (-1, 0), (0, -0.5), (0, 1.5), (0.5, 0.5), (1, 0.2), (2, 2), (-0.5, -1.2), (1.5, 1)]


def pairs(verdict):
    page = (Path(__file__).parents[1] / "docs/combinations.md").read_text()
    rows = {name: cells.split() for name, cells in re.findall(r"^\| \d+\. `?(.+?)`? \|(.*)", page, re.MULTILINE)}
    assert list(rows) == list(FEATURES)
    verdicts = {name: [cell for cell in cells if cell != "|"] for name, cells in rows.items()}
    return [
        (first, second)
        for place, second in enumerate(rows)
        for first, cell in zip(list(rows)[:place], verdicts[second], strict=True)
        if cell == verdict
    ]


def combined(*features):
    fields = {"parameters": [X, Y]}
    for feature in features:
        for name, value in FEATURES[feature].items():
            held = fields.get(name)
            fields[name] = value if held is None else held + value if isinstance(held, list) else held | value
    return fields


def result(point):
    value = bowl(point) + point.get("tilt", 0) + 1 - point.get("share", 1)
    return {"values": {"value": value, "size": point["y"], "latency": point["x"]}, "cost": point.get("share", 1)}


@pytest.fixture(scope="module", autouse=True)
def relative(server):
    Calls(server, name=RELATIVE).observe([{"x": y, "y": x} for x, y in PAST])


@pytest.mark.parametrize(("first", "second"), pairs("no"))
def test_refused(server, name, first, second):
    fields = combined(first, second)
    problem = checked(server.http.post("/v1/experiments", json=fields | {"name": name}), 422)
    assert {error["pointer"].split("/")[1] for error in problem["errors"]} <= fields.keys()
    checked(server.http.get(f"/v1/experiments/{name}"), 404)


@pytest.mark.parametrize(("first", "second"), pairs("yes"))
def test_works(server, first, second):
    fields = combined(first, second)
    calls, names = Calls(server, **fields), {each["name"] for each in fields["parameters"]}
    past = []
    for index, (x, y) in enumerate(PAST):
        point = {"x": x, "y": y, "share": (0.2, 1)[index % 2], "kind": "plain"}
        point |= {"kind": "tilted", "tilt": index / 10} if index % 3 == 0 else {}
        past.append({name: value for name, value in point.items() if name in names})
    calls.post("/observations", observations=[{"parameters": each} | result(each) for each in past[1:]])
    calls.patch(parameters=[X | {"high": 3}, *fields["parameters"][1:]])
    calls.patch("/trials/0", values={"value": 1.5})
    calls.post("/queue", points=past[:1])
    calls.tell(calls.one(), state="failed")

    def work(fixed):
        trial = calls.one(fixed=fixed, lease_seconds=600)
        told = result(trial["parameters"])
        calls.post(f"/trials/{trial['id']}/report", step=1, values=told["values"])
        return calls.tell(trial, **told)

    with ThreadPoolExecutor(3) as workers:
        trials = list(workers.map(work, [{}, {}, {"y": 0.25}]))
    points = [trial["parameters"] for trial in trials]
    assert [trial["fallback_reason"] for trial in trials] == [None] * 3
    assert {trial["source"] for trial in trials} == {"model"}
    assert len({str(point) for point in points}) == 3 and points[2]["y"] == 0.25
    # Importing checks each point against the space, its conditions and its constraints.
    checked(
        server.http.post("/v1/experiments:import", params={"name": f"{calls.name}-2"}, json=calls.get("/export")), 201
    )
    copy = f"/v1/experiments/{calls.name}-2"
    observations = [{"parameters": point} | result(point) for point in points]
    checked(server.http.post(f"{copy}/observations", json={"observations": observations}))
    checked(server.http.delete(copy), 204)

    if "integral" in fields:
        assert calls.get("/integral", wait=100)["mean"] > 0
    else:
        best = calls.get("/best", wait=100)
        assert best["recommended"] and not best["stale"]
        assert best["observed"]["parameters"].get("share", 1) == 1
        assert "outcome_constraints" not in fields or best["observed"]["values"]["latency"] <= 0.5
    checked(server.http.delete(calls.path), 204)
