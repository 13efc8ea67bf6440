"""Which trial a row of a table is taken for."""

import json

import pytest

from tests.api.calls import Calls
from tests.api.test_sheets import as_csv, download, rows_of, upload

OWN = "ID,x,y,value\n1,0.11,0.5,10\n2,0.22,0.5,20\n3,0.33,0.5,30\n"
PLAIN = "x,y,value\n0.11,0.5,10\n0.22,0.5,20\n0.33,0.5,30\n"


def running(calls, *xs):
    """Trials at known points, with no model to wait for."""
    calls.post("/queue", points=[{"x": x, "y": 0.123456789} for x in xs])
    return calls.ask(count=len(xs), wait=0)["trials"]


def effects(reply):
    return [(row["effect"], row["trial"], row["matched_by"]) for row in reply["rows"]]


def added(reply):
    return [row["row"] for row in reply["rows"] if row["effect"] == "added"]


@pytest.fixture
def lab(server):
    calls = Calls(server)
    yield calls
    server.http.delete(calls.path)


def test_a_sheets_own_ids_overwrite_no_trial(each_server):
    lab = Calls(each_server)
    asked = running(lab, -1, -0.5, 1)
    reply = upload(lab, OWN)
    assert effects(reply) == [("added", 3, None), ("added", 4, None), ("added", 5, None)]
    assert [trial["metadata"] for trial in reply["trials"]] == [{"ID": "1"}, {"ID": "2"}, {"ID": "3"}]
    assert "other settings: row 2 (trial 1), row 3 (trial 2)" in " ".join(reply["notices"])
    assert effects(upload(lab, OWN)) == [("unchanged", trial, "own_id") for trial in (3, 4, 5)]
    # Row 4 has the id and the settings of trial 4, and is a replicate all the same.
    assert added(upload(lab, OWN + "4,0.22,0.5,20\n5,0.33,0.5,31\n")) == [5, 6]
    assert lab.trials(state="running") == asked


def test_own_ids_without_settings_overwrite_no_trial(lab):
    asked = running(lab, -1, -0.5, 1)
    upload(lab, OWN)
    later = upload(lab, "ID,value,purity\n1,10,98\n2,20,99\n")
    assert effects(later) == [("unchanged", 3, "own_id"), ("unchanged", 4, "own_id")]
    assert lab.trials()[4]["values"] == {"value": 20, "purity": 99}
    assert "row 3" in upload(lab, "ID,value\n1,10\n2,21\n", 422)["detail"]
    assert lab.trials(state="running") == asked


def test_a_row_whose_settings_were_edited_names_its_earlier_trial(lab):
    upload(lab, OWN)
    reply = upload(lab, OWN.replace("0.22", "0.25"))
    assert added(reply) == [3] and "an earlier trial has: row 3 (trial 1)" in " ".join(reply["notices"])


def test_settings_under_their_initials_overwrite_no_trial(server):
    lab = Calls(server, parameters=[{"name": "temperature", "type": "float", "low": 0, "high": 100}])
    asked = lab.ask(count=2, wait=0)["trials"]
    assert 'looks like the parameter "temperature"' in upload(lab, "ID,T (C),value\n1,20,5\n", 422)["detail"]
    assert lab.trials() == asked
    assert effects(upload(lab, "ID,T (C),value\n1,20,5\n", ids="trials")) == [("told", 1, "id")]
    server.http.delete(lab.path)


def test_a_row_tells_the_trial_that_it_clearly_is(lab):
    running(lab, *(step / 7 for step in range(1, 8)))
    reply = upload(lab, "id,x,y,value\n0,0.14,0.12,1\n1,,,2\n2,0.428571,0.123457,3\n")
    assert effects(reply) == [("told", 0, "id_and_settings"), ("told", 1, "id"), ("told", 2, "id_and_settings")]
    assert [trial["parameters"]["x"] for trial in reply["trials"]] == [0.14, 2 / 7, 3 / 7]
    assert [trial["metadata"] for trial in reply["trials"]] == [{}] * 3
    exported = rows_of(download(lab, state="running"))[0] | {"x": "-1", "value": "4"}
    assert effects(upload(lab, as_csv([exported]))) == [("told", 3, "export")]
    assert effects(upload(lab, "id,x,y,value\n4,-2,0,5\n", ids="trials")) == [("told", 4, "id")]
    assert [trial["parameters"]["x"] for trial in lab.trials()[3:5]] == [-1, -2]


def test_a_row_in_doubt_tells_no_trial(lab):
    running(lab, 0.6)
    copied = rows_of(download(lab))[0] | {"id": "1", "x": "-1", "value": "1"}
    running(lab, 0.7)
    for content, options in (
        (as_csv([copied]), {}),
        ("id,x,y,value\n0,1,0,2\n", {}),
        (f"id,x,y,value,experiment\n0,-1,0,3,{lab.name}\n", {}),
        ("id,x,y,value\n0,0.6,0.123456789,4\n", {"ids": "own"}),
    ):
        assert added(reply := upload(lab, content, **options)) == [2]
    assert "beside a running trial with the same settings" in reply["notices"][-1]
    assert "row 3" in upload(lab, "id,x,y,value\n0,-1,0,5\n1,,,6\n", 422)["detail"]
    assert 'looks like the parameter "x"' in upload(lab, "id,x (mm),y (mm),value\n0,-1,0,5\n", 422)["detail"]
    assert lab.counts() == {"running": 2, "completed": 4}


def test_own_ids_and_columns_of_any_kind_are_kept(lab):
    sheet = "Id,x,y,value,Source,Experiment\nA-17,0,0,1,Aldrich,E4\n007,0,0,1,,\n"
    kept = [{"Id": "A-17", "Source": "Aldrich", "Experiment": "E4"}, {"Id": "007"}]
    assert [trial["metadata"] for trial in upload(lab, sheet)["trials"]] == kept
    assert added(upload(lab, sheet.replace("007", "7"))) == []


@pytest.mark.parametrize("first", [0, 1])
def test_a_numbered_sheet_of_replicates_grows(lab, first):
    lines = ["ID,x,y,value", *(f"{first + place},0,0,{value}" for place, value in enumerate([5, 6, 5, 7, 5]))]
    assert added(upload(lab, "\n".join(lines[:4]))) == [2, 3, 4]
    assert added(upload(lab, "\n".join(lines))) == [5, 6]
    assert added(upload(lab, "\n".join([lines[0], *reversed(lines[1:])]))) == []
    changed = "\n".join(lines).replace("0,0,6", "0,0,9")
    assert "row 3: trial 1 has value = 6.0, and the row has 9.0" in upload(lab, changed, 409)["detail"]
    assert len(added(upload(lab, changed, ids="own", repeats="keep"))) == 5


def test_a_plain_sheet_adds_only_its_new_rows(lab):
    assert added(upload(lab, PLAIN)) == [2, 3, 4]
    again = upload(lab, PLAIN)
    assert effects(again) == [("unchanged", trial, "content") for trial in range(3)]
    assert "repeats=keep" in again["notices"][0]
    assert added(upload(lab, PLAIN + "0.11,0.5,10\n0.11,0.5,11\n")) == [5, 6]
    assert added(upload(lab, PLAIN, repeats="keep")) == [2, 3, 4]
    assert lab.counts() == {"completed": 8}


def test_a_sheet_is_known_again_after_a_spreadsheet_has_saved_it(lab):
    rows = [{"x": step / 77, "y": -1 / 3, "value": 1e-7 / step, "day": "2026-03-04"} for step in range(1, 41)]
    upload(lab, as_csv(rows))
    for digits in 6, 7, 9:
        saved = [{name: f"{row[name]:.{digits}g}" for name in ("x", "y", "value")} for row in rows]
        assert added(upload(lab, as_csv([row | {"day": "04/03/26", "purity": 99} for row in saved]))) == []
    trial = lab.trials()[0]
    assert (trial["values"], trial["metadata"]) == ({"value": 1e-7, "purity": 99}, {"day": "2026-03-04"})


def test_a_replicate_is_told_apart_by_its_other_cells(lab):
    upload(lab, "sample,x,y,value\nS1,0,0,1\n")
    (trial,) = upload(lab, "sample,x,y,value\nS2,0,0,1\nS1,0,0,1\n")["trials"]
    assert trial["metadata"] == {"sample": "S2"}
    upload(lab, "run,x,y,value\n1,1,1,1\n")
    assert added(upload(lab, "run,x,y,value\n2,1,1,1\n")) == [2]


@pytest.mark.parametrize("sheet", [OWN, PLAIN])
def test_sending_a_sheet_again_undoes_no_correction(lab, sheet):
    upload(lab, sheet)
    lab.patch("/trials/0", value=1)
    lab.patch("/trials/1", state="discarded")
    before = lab.trials()
    assert added(upload(lab, sheet)) == added(upload(lab, sheet.replace(",10", ",1"))) == []
    assert lab.trials() == before


def test_json_adds_its_results_each_time(lab):
    records = json.dumps([{"x": 0, "y": 0, "value": 1}])
    for _ in range(2):
        lab.observe([{"x": 0, "y": 0}], lambda _: 1)
        upload(lab, records)
    assert added(upload(lab, records, repeats="skip")) == []
    assert lab.counts() == {"completed": 4}
