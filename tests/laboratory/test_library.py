"""A categorical with thousands of values: its upload, its storage and its search."""

from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import text

from nextpoint.engine.optim.screening import screened
from nextpoint.store import experiments, libraries
from nextpoint.store.database import Database
from tests.api.calls import Calls, X, checked
from tests.engine.driver import Study

TABLE = np.random.default_rng(0).random((3_000, 3)).round(4)
LOSSES = ((TABLE - 0.3) ** 2).sum(axis=1)
LIBRARY = {
    "name": "molecule",
    "type": "categorical",
    "values": [f"m{index}" for index in range(len(TABLE))],
    "descriptors": dict(zip("abc", TABLE.T.tolist(), strict=True)),
}
PLACEHOLDER = {"name": "molecule", "type": "categorical", "values": ["m0"]}


def loss(point):
    return LOSSES[int(point["molecule"][1:])] + (point.get("x", 1) - 1) ** 2 / 20


def upload(calls, content, status=200, parameter="molecule"):
    return checked(calls.http.put(f"{calls.path}/parameters/{parameter}/candidates", content=content), status)


@pytest.mark.parametrize("others", [[], [X]])
def test_the_best_allowed_candidate_is_found_in_forty_trials(others):
    first, second = (LIBRARY["values"][index] for index in np.argsort(LOSSES)[:2])
    study = Study([LIBRARY, *others], forbidden=[{"molecule": [first]}])
    tried = []
    while second not in tried:
        assert len(tried) < 40
        for point in study.ask(8):
            study.tell(point, loss(point))
            tried.append(point["molecule"])


def test_a_table_becomes_a_library_that_is_stored_once_beside_the_experiment(each_server):
    calls = Calls(each_server, [PLACEHOLDER, X])
    rows = [f"{index},C{'C' * (index % 5)},m{index},{a},{b},{c}," for index, (a, b, c) in enumerate(TABLE.tolist())]
    reply = upload(calls, "\n".join(["ID,smiles,Molecule,a,b,c,value", *rows]))
    assert (reply["count"], reply["descriptors"]) == (3_000, ["a", "b", "c"]) and "smiles" in str(reply["notices"])
    shown = calls.get()["parameters"]
    assert shown[0]["values"] == LIBRARY["values"] and "descriptors" not in shown[0]
    calls.patch(parameters=[shown[0], X | {"high": 3}], tags=["screen"])
    calls.patch(tags=["library"])
    for trial in calls.ask(count=6, wait=0)["trials"]:
        calls.tell(trial, loss(trial["parameters"]))
    assert calls.one()["source"] == "model"

    whole = calls.definition | {"parameters": [LIBRARY, X]}
    checked(calls.http.post("/v1/experiments", json=whole))
    other = LIBRARY | {"descriptors": {"a": LOSSES.tolist()}}
    checked(calls.http.post("/v1/experiments", json=whole | {"parameters": [other, X]}), 409)
    checked(calls.http.post(f"/v1/experiments:import?name={calls.name}-2", json=calls.get("/export")), 201)

    libraries._kept.clear()  # As another replica would find it.
    with closing(Database(each_server.database)) as database, database.read() as tx:
        for name in (calls.name, f"{calls.name}-2"):
            row = experiments.get(tx, name)
            assert len(row.definition_json) < 2_000
            assert row.definition.parameters[0].model_dump(exclude_none=True) == LIBRARY
            assert tx.scalar(text(f"SELECT count(*) FROM libraries WHERE experiment_id = {row.id}")) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("molecule,a\nm1,1\nm2,2\nm1,3\n", 'row 4, column "molecule": "m1" is there twice'),
        ("molecule,a\nm1,1\n,2\n", "row 3"),
        ("molecule,a\nm1,1\nm2,\nm3,2\n", "Fill in every descriptor"),
        ("molecule\n" + "\n".join(LIBRARY["values"]), "at most 1,000 values without `descriptors`"),
    ],
    ids=["twice", "no name", "blank", "no descriptors"],
)
def test_a_faulty_table_changes_nothing(server, content, cause):
    calls = Calls(server, [PLACEHOLDER, X])
    assert cause in upload(calls, content, 422)["detail"]
    upload(calls, content, 422, parameter="x")
    upload(calls, content, 404, parameter="z")
    assert calls.get()["parameters"][0]["values"] == ["m0"]


def test_screening_an_eighth_of_a_table_finds_its_best_rows():
    rng, scored = np.random.default_rng(0), []
    table = rng.random((100_000, 20))

    def worth(rows):
        return -((rows[:, :5] - 0.8) ** 2).sum(axis=1) + 0.1 * np.sin(9 * rows[:, 5] * rows[:, 6])

    def score(rows):
        scored.append(len(rows))
        return rows, worth(rows)

    assert worth(screened(table, score, table[0], rng)[:8]).tolist() == np.sort(worth(table))[:-9:-1].tolist()
    assert sum(scored) <= len(table) / 8
