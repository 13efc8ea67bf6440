"""Every pair of features is refused as docs/combinations.md says, or works through HTTP with several workers."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nextpoint.spec.combinations import REFUSED
from tests.api.calls import Calls, X, bowl, checked
from tests.features import FEATURES, PAIRS, RELATIVE, combined, is_allowed

PAST = [(-2, 2), (-1.5, -2), (-1, 0), (0, -0.5), (0, 1.5), (0.5, 0.5), (1, 0.2), (2, 2), (-0.5, -1.2), (1.5, 1)]
OPTIMISING = [name for name in FEATURES if name != "`integral`"]
METHODS = {"a chosen acquisition", "a model other than `gp`", "`slice`"}
# The first holds every pair. tests/engine/test_pairs.py runs each pair alone.
SETS = [
    OPTIMISING,
    [name for name in OPTIMISING if name not in METHODS],
    [name for name in OPTIMISING if name not in {"several objectives", "`slice`", "`related`"}],
    [name for name in OPTIMISING if name not in {*METHODS, "`fidelity`", "`related`", "outcome constraints"}],
    ["`integral`", "`max_cost`"],
]


def result(point):
    value = bowl(point) + point.get("tilt", 0) + 1 - point.get("share", 1)
    return {"values": {"value": value, "size": point["y"], "latency": point["x"]}, "cost": point.get("share", 1)}


@pytest.fixture(scope="module", autouse=True)
def relative(server):
    Calls(server, name=RELATIVE).observe([{"x": y, "y": x} for x, y in PAST])


def test_the_manual_shows_the_table_of_refusals():
    page = (Path(__file__).parents[1] / "docs/combinations.md").read_text()
    rows = re.findall(r"^\| (.+) \| (.+) \| (.+) \|$", page.partition("## Refused")[2], re.MULTILINE)[1:]
    assert rows == [(", ".join(names), other, reason) for names, other, reason in REFUSED]


@pytest.mark.parametrize("pair", [(name, other) for names, other, _ in REFUSED for name in names], ids=" with ".join)
def test_refused(server, name, pair):
    fields = combined(*pair)
    problem = checked(server.http.post("/v1/experiments", json=fields | {"name": name}), 422)
    assert f"{pair[0]} cannot go with {pair[1]}" in str([error["detail"] for error in problem["errors"]])
    assert {error["pointer"].split("/")[1] for error in problem["errors"]} <= fields.keys()
    checked(server.http.get(f"/v1/experiments/{name}"), 404)


def test_every_allowed_pair_is_in_a_set_that_runs():
    assert [pair for pair in PAIRS if is_allowed(*pair) != any(set(pair) <= set(each) for each in SETS)] == []


@pytest.mark.parametrize(
    "features", SETS, ids=lambda each: "without " + ", ".join(name for name in FEATURES if name not in each)[:50]
)
def test_works(server, features):
    fields = combined(*features)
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
