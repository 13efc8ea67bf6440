"""A laboratory's sheets: blanks, limits, replicates and the plan for the bench."""

import io

import openpyxl
import pytest
from scipy import stats

from nextpoint.errors import Invalid
from nextpoint.service.exchange.import_jobs import read_sheet
from nextpoint.service.exchange.outcomes import replicate_groups
from nextpoint.spec.definition import Definition
from nextpoint.spec.predictions.files import FileOptions
from tests.api.calls import Calls, X, checked
from tests.api.test_sheets import as_csv, download, rows_of, upload

GOALS = [{"name": name, "direction": "maximize", "low": 0, "high": 100} for name in ("yield", "purity")]


@pytest.fixture
def make(server):
    """Paused experiments, so that no model is fitted to their results."""

    def make(objectives=GOALS, running=(), on=server, **fields):
        calls = Calls(on, [X], objectives=objectives, **fields)
        if running:
            calls.post("/queue", points=[{"x": x} for x in running])
            calls.ask(count=len(running), wait=0)
        calls.patch(paused=True)
        return calls

    return make


def effects(reply):
    return [(row["effect"], row["trial"]) for row in reply["rows"]]


def results(calls):
    return [(trial["values"], trial["unmeasured"]) for trial in calls.trials()]


def read(content, objectives=GOALS[:1]):
    definition = Definition(name="any", parameters=[X], objectives=objectives)
    return read_sheet(content.encode() if isinstance(content, str) else content, definition, FileOptions(), "auto")


@pytest.mark.parametrize("ids", [("", "", ""), ("ID,", "1,", "2,"), ("ID,", "A-1,", "A-2,")])
def test_a_growing_sheet_fills_its_blanks(make, ids):
    lab = make()
    first, later = (
        "{}x,yield,purity\n{}0,61,PURITY\n{}1,,97\n".format(*ids).replace("PURITY", cell) for cell in ("", "98")
    )
    assert '"purity" is not measured yet in row 2 (trial 0)' in " ".join(upload(lab, first)["notices"])
    assert results(lab) == [({"yield": 61}, ["purity"]), ({"purity": 97}, ["yield"])]
    assert effects(upload(lab, later)) == [("told", 0), ("unchanged", 1)]
    for sheet in first, later:
        assert effects(upload(lab, sheet)) == [("unchanged", 0), ("unchanged", 1)]
    assert results(lab) == [({"yield": 61, "purity": 98}, []), ({"purity": 97}, ["yield"])]


def test_another_sheet_may_hold_only_the_later_outcome(make, each_server):
    lab = make(
        running=[-1, 1],
        on=each_server,
        objectives=GOALS[:1],
        outcome_constraints=[{"metric": "purity", "op": ">=", "bound": 95}],
    )
    upload(lab, "id,yield\n0,61\n1,70\n")
    upload(lab, "x,yield\n0,50\n0,51\n")
    assert effects(upload(lab, "id,purity\n0,>99\n")) == [("told", 0)]
    assert effects(upload(lab, "x,yield,purity\n0,,90\n0,50,96\n2,,80\n")) == [("told", 3), ("told", 2), ("added", 4)]
    assert [trial["feasible"] for trial in lab.trials()] == [True, None, True, False, False]
    conflict = upload(lab, "id,yield,purity\n1,71,97\n", 409)["detail"]
    assert "row 2: trial 1 has yield = 70.0, and the row has 71.0" in conflict
    assert lab.trials()[1]["unmeasured"] == ["purity"]


def test_a_later_outcome_under_an_id_that_is_two_trials_is_refused(make):
    lab = make(running=[-1, 1])
    upload(lab, "ID,x,yield,purity\n1,0,61,\n2,0.5,62,\n")
    later = "ID,purity\n1,98\n2,97\n"
    assert "1 is the id of trial 1, and your own id for trial 2" in upload(lab, later, 422)["detail"]
    assert effects(upload(lab, later, ids="own")) == [("told", 2), ("told", 3)]


def test_filling_a_blank_undoes_no_correction(make):
    lab = make()
    upload(lab, "x,yield,purity\n0,16,\n1,50,9\n")
    lab.patch("/trials/0", values={"yield": 61})
    lab.patch("/trials/1", values={"purity": None})
    assert effects(upload(lab, "x,yield,purity\n0,16,98\n1,50,9\n")) == [("told", 0), ("unchanged", 1)]
    assert results(lab) == [({"yield": 61, "purity": 98}, []), ({"yield": 50}, ["purity"])]


@pytest.mark.parametrize("header", ["x,yield,assay", "id,yield,Purity (%)"])
def test_an_outcome_under_another_name_is_not_taken_for_unmeasured(header):
    with pytest.raises(Invalid, match=r'no column for "purity".*add an empty column'):
        read(f"{header}\n0,61,98\n", GOALS)


@pytest.mark.parametrize(
    ("cell", "value", "side"),
    [
        ("<5", 5, "below"),
        ("> 99.5", 99.5, "above"),
        ("<=0,5", 0.5, "below"),
        ("≥95%", 95, "above"),
        ("<.1", 0.1, "below"),
    ],
)
def test_a_reading_past_a_limit_is_censored(cell, value, side):
    rows = read(f"x;yield\n0;{cell}\n1;7\n").rows
    assert [(row.told.values, row.told.censored) for row in rows] == [
        ({"yield": value}, {"yield": side}),
        ({"yield": 7}, None),
    ]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_limits_and_blanks_come_back_from_the_export(make, format):
    lab, copy = make(), make()
    sheet = "x,yield,purity,water\n0,<5,>99.5,<0.1\n0,5,,0.3\n"
    upload(lab, sheet)
    assert [(row["yield"], row["purity"]) for row in rows_of(download(lab))] == [("<5", ">99.5"), ("5", "")]
    upload(copy, download(lab, format))
    assert results(copy) == results(lab)
    assert [trial["censored"] for trial in copy.trials()] == [
        {"yield": "below", "purity": "above", "water": "below"},
        None,
    ]
    assert upload(lab, download(lab, format))["trials"] == upload(lab, sheet)["trials"] == []
    assert 'trial 0 has yield = "<5", and the row has 5.0' in upload(lab, "id,yield\n0,5\n", 409)["detail"]
    assert effects(upload(lab, "x,yield,purity\n0,5,>99.5\n0,<5,>99.5\n")) == [("told", 1), ("unchanged", 0)]


def test_replicates_give_a_mean_and_its_error():
    sheet = read("x,Yield 1,Yield 2,Yield 3\n0,61,64,59\n1,,70,\n2,<5,8,\n-1,,,\n-2,<5,>9,\n0,50,850,50\n0,5,oops,5\n")
    full, single, limited, planned = (row.told for row in sheet.rows)
    assert (full.values["yield"], full.sem["yield"]) == pytest.approx((184 / 3, stats.sem([61, 64, 59])))
    assert (single.values["yield"], single.sem) == (70, None)
    assert (limited.values["yield"], limited.censored["yield"], limited.sem) == (6.5, "below", None)
    assert planned.state == "abandoned"
    assert sorted(fault.pointer for fault in sheet.faults) == ["/rows/6/yield", "/rows/7/Yield 2", "/rows/8/Yield 2"]


def test_which_columns_are_replicates():
    for pattern in "yield {}", "yield_{}", "yield{}", "yield ({})", "yield #{}", "yield rep {}", "yield_r{}":
        names = [pattern.format(number) for number in (1, 2, 3)]
        assert replicate_groups(names) == {"yield": names}
    assert replicate_groups(["yield 24", "yield 48", "ee 1"]) == {}
    (row,) = read("x,yield,yield 1,yield 2\n0,9,1,2\n").rows
    assert (row.told.values["yield"], row.told.sem) == (9, None)


@pytest.mark.parametrize("start", ["x", "id"])
def test_a_later_replicate_moves_the_mean_of_the_same_trial(make, start):
    lab = make(GOALS[:1], running=[1] * (start == "id"))
    first, later = (f"{start},yield 1,yield 2,yield 3\n0,60,64,{cell}\n" for cell in ("", "71"))
    upload(lab, first)
    assert effects(upload(lab, later)) == [("told", 0)]
    assert effects(upload(lab, first)) == effects(upload(lab, later)) == [("unchanged", 0)]
    (trial,) = lab.trials()
    assert (trial["values"]["yield"], trial["sem"]["yield"]) == pytest.approx((65, stats.sem([60, 64, 71])))
    assert [each["values"]["yield"] for each in trial["corrections"]] == [62]


def test_a_definition_is_proposed_for_replicates_and_limits(server, name):
    content = "T,yield 1,yield 2\n20,<5,<5\n40,60,64\n70,PENDING,\n"
    reply = checked(server.http.post(f"/v1/experiments:import-table?name={name}", content=content), 201)
    assert [(each["name"], each["high"]) for each in reply["experiment"]["parameters"]] == [("T", 70)]
    assert reply["experiment"]["best_values"]["yield"] == 62


def test_the_plan_goes_to_the_bench_and_back(make):
    lab = make(running=[-1, 0, 1, 2])
    plan = rows_of(download(lab, state="running", columns="plan"))
    assert list(plan[0]) == ["id", "x", "yield", "purity", "state", "asked_at"]
    assert "created_at" in rows_of(download(lab, state="running"))[0]
    plan[0] |= {"yield": "61", "purity": "98"}
    plan[1] |= {"x": "0.5", "yield": "70"}
    plan[2] |= {"state": "failed"}
    assert effects(upload(lab, as_csv(plan))) == [("told", 0), ("told", 1), ("told", 2), ("unchanged", 3)]
    assert [(trial["parameters"]["x"], trial["state"], trial["metadata"]) for trial in lab.trials()] == [
        (-1, "completed", {}),
        (0.5, "completed", {}),
        (1, "failed", {}),
        (2, "running", {}),
    ]
    other = make(running=[1.5, 1.6])
    assert effects(upload(other, as_csv(plan[:2]))) == [("added", 2), ("added", 3)]


def test_rows_that_are_yet_to_run_are_skipped_and_never_called_failed(make):
    """As EDBO+ writes its rounds."""
    lab = make([*GOALS[:1], {"name": "cost"}])
    first = upload(lab, "x,yield,cost,priority\n0,61,3,1\n1,PENDING,PENDING,0\n2,,,0\n")
    assert effects(first) == [("added", 0), ("skipped", None), ("skipped", None)]
    assert "planned or untried: row 3, row 4" in " ".join(first["notices"]) and "fail" not in " ".join(first["notices"])
    second = upload(lab, "x,yield,cost,priority\n1,70,PENDING,1\n2,PENDING,PENDING,0\n0,61,3,-1\n")
    assert effects(second) == [("added", 1), ("skipped", None), ("unchanged", 0)]


def test_an_impossible_result_is_refused_and_a_surprising_one_is_named_by_its_row(server):
    lab = Calls(server, [X], objectives=GOALS[:1])
    lab.observe([{"x": step / 4} for step in range(-8, 9)], lambda point: 80 - (point["x"] - 0.4) ** 2)
    one, two = (trial["id"] for trial in lab.ask(count=2)["trials"])
    sheet = f"Week 3\n\nid,yield\n{one},80\n\n{two},YIELD\n"
    assert 'row 6, column "yield": 850 is not possible' in upload(lab, sheet.replace("YIELD", "850"), 422)["detail"]
    notices = upload(lab, sheet.replace("YIELD", "8"))["notices"]
    assert any(notice.startswith(f"Check row 6 (trial {two}): yield = 8 is far from") for notice in notices)


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for number, cells in rows.items():
        for place, cell in enumerate(cells, 3):
            book.active.cell(number, place, cell)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ("x,yield\n0,1\n1,oops\n", 3),
        ("\r\nTitle\r\n\r\nx,yield\r\n,\r\n\r\n0,1\r\n1,oops\r\n", 8),
        ('x,yield,"two\nlines"\n0,1,"a\nb\nc"\n1,oops,\n', 3),
        ("sep=;\r\nx;yield\r\n0;1\r\n1;oops\r\n", 3),
        pytest.param(workbook({4: ["x", "yield"], 5: [0, 1], 9: [1, "oops"]}), 9, id="xlsx"),
    ],
)
def test_a_row_has_the_number_that_the_spreadsheet_shows(content, row):
    assert [fault.pointer for fault in read(content).faults] == [f"/rows/{row}/yield"]
