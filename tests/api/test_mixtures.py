"""Points as laboratories record them, against the space and its linear constraints."""

import pytest

from nextpoint.spec.definition import Definition
from nextpoint.spec.points import is_inside
from tests.api.calls import Calls, checked
from tests.shared_data import shared_file


def mixture(names, total, op="==", kind="float"):
    return {
        "parameters": [{"name": name, "type": kind, "low": 0, "high": total} for name in names],
        "parameter_constraints": [{"weights": dict.fromkeys(names, 1), "op": op, "bound": total}],
    }


@pytest.mark.parametrize(
    ("parts", "op", "total", "allowed"),
    [
        ([0.333] * 3, "==", 1, True),
        ([0.33] * 3, "==", 1, True),
        ([0.13, 0.88], "==", 1, True),
        ([33, 33, 33], "==", 100, True),
        ([88.25, 0.83, 8.23, 1.57, 1.21], "==", 100, True),
        ([0.167] * 6, "<=", 1, True),
        ([0.333] * 3, ">=", 1, True),
        ([0.3] * 3, "==", 1, False),
        ([0.331] * 3, "==", 1, False),
        ([0.98] + [0] * 9, "==", 1, False),
        ([50.12, 49.51], "==", 100, False),
        ([0.5, 0.51], "<=", 1, False),
        ([0.5001, 0.5001], "<=", 1, False),
    ],
)
def test_a_sum_may_be_off_by_what_its_digits_explain(parts, op, total, allowed):
    point = {f"p{place}": part for place, part in enumerate(parts)}
    assert is_inside(Definition(name="mix", **mixture(point, total, op)), point) is allowed


def test_whole_numbers_are_exact():
    assert not is_inside(Definition(name="mix", **mixture("abc", 100, kind="int")), dict.fromkeys("abc", 33))


def test_thirds_are_stored_as_written_by_every_route(server):
    calls, thirds = Calls(server, **mixture("abc", 1)), dict.fromkeys("abc", 0.333)
    calls.tell(calls.one(wait=0), 1, parameters=thirds)
    calls.observe([thirds], lambda _: 2)
    checked(server.http.post(f"{calls.path}/observations", content=b"a,b,c,value\n0.333,0.333,0.333,3\n"))
    assert [trial["parameters"] for trial in calls.trials()] == [thirds] * 3


def test_published_mixtures_import_whole(server):
    content = shared_file("real/p3ht.csv").read_bytes()
    *parts, objective = content.decode().splitlines()[0].split(",")
    calls = Calls(server, **mixture(parts, 100), objectives=[{"name": objective, "direction": "maximize"}])
    assert len(checked(server.http.post(f"{calls.path}/observations", content=content))["trials"]) == 178
    assert calls.get()["best_values"] == {objective: 838.31}
    checked(server.http.delete(calls.path), 204)


@pytest.mark.parametrize(
    ("point", "keepable"), [({"x": 9}, True), ({"x": 0}, False), ({"x": "outside the space"}, False)]
)
def test_keeping_a_point_is_advised_only_where_it_helps(server, point, keepable):
    calls = Calls(server, [{"name": "x", "type": "float", "low": 1, "high": 2, "log": True}])
    for body in {"json": {"observations": [{"parameters": point, "value": 1}]}}, {"json": [point | {"value": 1}]}:
        refused = checked(server.http.post(f"{calls.path}/observations", **body), 422)
        assert ("outside=keep" in refused["detail"]) is keepable
        assert server.http.post(f"{calls.path}/observations?outside=keep", **body).is_success is keepable
