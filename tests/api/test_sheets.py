"""Trials in and out as table files."""

import csv
import io
import json

import openpyxl
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint.service.exchange.export_jobs import write_trials
from nextpoint.service.exchange.import_jobs import read_sheet
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import identity
from nextpoint.spec.points import checked_point
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.spec.trials import Trial
from tests.api.calls import Calls, X, Y, checked
from tests.shared_data import shared_file

LAB = [
    {"name": "temperature", "type": "float", "low": 20, "high": 120},
    {"name": "solvent", "type": "categorical", "values": ["DMF", "Ethyl acetate", "Wässrig"]},
]
YIELD = [{"name": "yield", "direction": "maximize"}]


def upload(calls, content, status=200, **query):
    return checked(calls.http.post(f"{calls.path}/observations", content=content, params=query), status)


def download(calls, format="csv", **query):
    response = calls.http.get(f"{calls.path}/trials", params={"format": format, **query})
    assert response.status_code == 200, response.text
    return response.content


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def told(calls):
    names = ("state", "parameters", "values", "sem", "cost", "reason", "metadata")
    kept = calls.trials(state=["completed", "failed", "stopped"])
    # As JSON, so that 1 is not true.
    return [json.dumps({name: trial[name] for name in names}, sort_keys=True) for trial in kept]


AWKWARD = ["=SUM(A1)", "+1", "-x", "@a", "'quoted", "NA", "", " padded ", "1", 1, True, "true", 2.5, 'a,"b"\nc', "é"]
AWKWARD += ['"1"', '""', None, "null", "None", [], [64, 64], "[64, 64]", [None, "é", [True]], 2**53 + 1]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_the_export_imports_back_to_the_same_observations(each_server, format):
    parameters = [
        {"name": "id", "type": "float", "low": 1e-9, "high": 1, "log": True},
        {"name": "ID", "type": "int", "low": -5, "high": 2**53},
        {"name": "=choice", "type": "categorical", "values": AWKWARD},
        {"name": "loss", "type": "ordinal", "values": [0.5, 1, 16]},
        {"name": "state", "type": "float", "low": 0, "high": 1, "step": 0.1, "when": {"loss": [16]}},
    ]
    fields = {"objectives": [{"name": "cost"}], "outcome_constraints": [{"metric": "loss", "op": "<=", "bound": 9}]}
    source, copy = Calls(each_server, parameters, **fields), Calls(each_server, parameters, **fields)
    observations = []
    for index, choice in enumerate(AWKWARD):
        point = {"id": 1 / 7 ** (index % 9), "ID": 2**53 - index, "=choice": choice, "loss": [0.5, 1, 16][index % 3]}
        values = {"cost": -index / 3, "loss": 1.234} | ({"worker": 3, "sem.x": 2, "value": 1} if index % 2 else {})
        observations.append(
            {"parameters": point | ({"state": 0.3} if index % 3 == 2 else {}), "values": values, "cost": index}
            | ({"sem": {"cost": 0.1, "worker": 0}, "metadata": {"note": "=1+1", "n": [1]}} if index % 2 else {})
        )
    observations[0] |= {"state": "failed", "values": None, "reason": "-oom"}
    observations[2] |= {"state": "stopped"}
    source.post("/observations", observations=observations + observations[-1:])
    source.patch("/trials/4", state="discarded")
    source.one(wait=0)
    copy.one(wait=0)

    content = download(source, format)
    upload(copy, content)
    assert told(copy) == told(source)
    assert copy.counts()["running"] == 1, "a row of another experiment tells no trial of this one"
    assert upload(source, content)["trials"] == upload(copy, content)["trials"] == []


NAMES = st.sampled_from(
    ["Unnamed: 0", "__index_level_0__", "x", "X", " x", '" x"', " ", "e\u0301", "é", "1", "1.0", "'=a", "=a", "a\nb"]
) | st.sampled_from(["id", "ID", "value", "sem", "sem.x", "x_sem", "values.x", "trial.id", "source", "a;b", "a\tb"])
CHOICES = st.sampled_from([*AWKWARD, 0, False, 1e22, 10**30, "007", 7, "0,5", 0.5, "a\rb", "'=a", "NaN", "Total", [1]])


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(NAMES, min_size=2, max_size=3, unique=True),
    st.lists(NAMES, min_size=1, max_size=3, unique=True),
    st.lists(CHOICES, min_size=1, max_size=5, unique_by=identity),
)
def test_any_names_and_choices_come_back_whole(names, metrics, choices):
    parameters = [{"name": name, "type": "categorical", "values": choices} for name in names]
    definition = Definition(name="any", parameters=parameters, objectives=[{"name": metrics[0]}])
    results = {name: float(place) for place, name in enumerate(metrics)}
    sent = [{"parameters": dict.fromkeys(names, choice), "values": results, "sem": results} for choice in choices]
    blank = dict.fromkeys(Trial.model_fields) | {"state": "completed", "source": "manual"}
    trials = [Trial.model_construct(**blank | fields | {"id": place}) for place, fields in enumerate(sent)]
    for format in "csv", "parquet":
        sheet = read_sheet(write_trials(definition, trials, format), definition, FileOptions(), "auto")
        read = [
            {"parameters": checked_point(definition, row.point, ()), "values": row.told.values, "sem": row.told.sem}
            for row in sheet.rows
        ]
        assert json.dumps(read, sort_keys=True) == json.dumps(sent, sort_keys=True)
        assert [row.id for row in sheet.rows] == list(range(len(sent)))


def test_an_exported_traceback_does_not_change_the_separator(server):
    source, copy = Calls(server), Calls(server)
    source.post(
        "/observations",
        observations=[{"parameters": {"x": 0, "y": 0}, "state": "failed", "reason": "a | b\n" * 9 + "c"}],
    )
    upload(copy, download(source))
    assert told(copy) == told(source)


def test_null_and_lists_are_read_as_other_programs_write_them(server):
    parameters = [
        {"name": "depth", "type": "categorical", "values": [None, 3]},
        {"name": "layers", "type": "categorical", "values": [[64], [64, 64], [], None]},
    ]
    points = [
        {"depth": depth, "layers": layers} for depth, layers in zip([None, 3] * 2, parameters[1]["values"], strict=True)
    ]
    frame, book = pandas.DataFrame(points).assign(value=1), io.BytesIO()
    frame.to_excel(book)
    typed = 'depth,layers,value\nNone,"(64,)",1\n3,"[64,64]",1\nNULL,(),1\n3,,1\n'
    texts = typed, frame.to_csv(), frame.to_json(orient="records"), frame.to_json(orient="records", lines=True)
    calls = Calls(server, parameters)
    calls.patch(paused=True)
    for content in *texts, frame.to_parquet(), book.getvalue():
        assert [trial["parameters"] for trial in upload(calls, content, repeats="keep")["trials"]] == points
    moved = server.http.post(f"/v1/experiments:import?name={calls.name}-2", json=calls.get("/export"))
    assert checked(moved, 201)["parameters"] == calls.created["parameters"]
    assert [trial["parameters"] for trial in calls.get("-2/trials")["trials"]] == points * 6


def test_users_text_stays_text_in_a_spreadsheet(server):
    calls = Calls(server, [{"name": "=x", "type": "categorical", "values": ["=cmd|' /C calc'!A0", "@SUM(1)"]}])
    for trial in calls.ask(count=2, worker="+worker", wait=0)["trials"]:
        calls.tell(trial, -1.5, reason="-2+3")
    content = download(calls)
    cells = [cell for row in csv.reader(io.StringIO(content.decode())) for cell in row]
    assert {cell for cell in cells if cell[:1] in tuple("=+-@")} == {"-1.5"}


def test_a_file_holds_every_trial_and_opens_in_pandas(server):
    calls = Calls(server)
    calls.observe([{"x": index / 100, "y": 0} for index in range(120)])
    frame = pandas.read_parquet(io.BytesIO(download(calls, "parquet")))
    assert frame["x"].tolist() == [index / 100 for index in range(120)]
    assert frame["id"].dtype == "int64" and str(frame["created_at"].dt.tz) == "UTC"
    assert len(pandas.read_csv(io.BytesIO(download(calls)))) == 120
    assert len(rows_of(download(calls, limit=7))) == 7
    assert rows_of(download(calls, state="running")) == []


def test_a_laboratory_sends_the_same_growing_sheet_every_week(each_server):
    lab = Calls(each_server, LAB, objectives=YIELD)
    asked = lab.ask(count=3, wait=0)["trials"]
    sheet = rows_of(download(lab, state="running"))
    for row in sheet:  # As a spreadsheet saves it.
        row["temperature"] = f"{float(row['temperature']):.9g}"
    sheet[0]["yield"], sheet[1]["yield"] = "85%", "12,5"
    sheet[1] |= {"temperature": "60", "notes": "thermostat stuck"}
    sheet.append({"temperature": "25", "solvent": "ethyl acetate", "yield": "3"})
    first = upload(lab, as_csv(sheet))["trials"]
    assert [trial["values"] for trial in first] == [{"yield": 85}, {"yield": 12.5}, {"yield": 3}]
    assert (first[0]["parameters"], first[0]["suggested_parameters"]) == (asked[0]["parameters"], None)
    assert (first[1]["parameters"]["temperature"], first[1]["suggested_parameters"]) == (60, asked[1]["parameters"])
    assert first[1]["metadata"] == {"notes": "thermostat stuck"}
    assert lab.counts() == {"completed": 3, "running": 1}

    lab.ask(count=2, wait=0)
    sheet += rows_of(download(lab, state="running"))[1:]
    sheet[2]["state"], sheet[4]["yield"] = "Failed", "40"
    sheet.append(sheet[3])  # A replicate.
    assert [trial["id"] for trial in upload(lab, as_csv(sheet))["trials"]] == [2, 4, 6]
    assert upload(lab, as_csv(sheet))["trials"] == []
    assert lab.counts() == {"completed": 5, "failed": 1, "running": 1}

    sheet[0]["yield"], sheet[5]["yield"] = "58", "7"
    assert "row 2: trial 0 has yield = 85.0, and the row has 58.0" in upload(lab, as_csv(sheet), 409)["detail"]
    assert lab.counts()["running"] == 1
    assert upload(lab, b"id,state,yield\n5,abandoned,\n")["trials"][0]["state"] == "abandoned"


def test_a_yield_of_85_percent_is_85_in_a_formatted_cell(server):
    lab = Calls(server, LAB, objectives=YIELD)
    lab.ask(count=3, wait=0)
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["Week 3"], [], ["ID", "Yield "], [0, 0.85], [1, "85%"], [2, None]):
        book.active.append(row)
    book.active["B4"].number_format = "0%"
    book.save(file)
    upload(lab, file.getvalue())
    assert [trial["values"] for trial in lab.trials()] == [{"yield": 85}, {"yield": 85}, None]


@pytest.mark.parametrize(
    "content",
    [
        b"x,y,value\n0.5,-1,0.25\n",
        "Results\r\n\r\nX; Y ;Value\r\n0,5;-1;0,25\r\n".encode("utf-16"),
        b",x,y,value\n0,0.5,-1.0,2.5e-1\n",
        b'[{"x": 0.5, "y": -1, "value": 0.25}]',
        b'{"x": [0.5], "y": [-1], "value": [0.25]}',
        b'{"parameters": {"x": 0.5, "y": -1}, "value": 0.25}\n{"parameters": {"x": 0, "y": 0}, "state": "running"}',
    ],
)
def test_files_as_people_save_them(server, content):
    (trial,) = upload(Calls(server), content)["trials"]
    assert (trial["parameters"], trial["values"]) == ({"x": 0.5, "y": -1}, {"value": 0.25})


def test_every_bad_row_is_named_and_nothing_is_stored(each_server):
    calls = Calls(each_server, [X, Y])
    content = b"x,y,value,sem\n0,0,1,\n9,0,1,\n0,0,oops,\n0,1,nan,\n0,,1,\n1,1,1,-1\n"
    problem = upload(calls, content, 422)
    pointers = ["/rows/3/x", "/rows/4/value", "/rows/5/value", "/rows/6/y", "/rows/7/sem"]
    assert [error["pointer"] for error in problem["errors"]] == pointers
    assert "row 3" in problem["detail"] and "outside=keep" in problem["detail"]
    assert calls.trials() == []
    assert len(upload(calls, b"x,y,value\n9,0,1\n", outside="keep")["trials"]) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"x,y,valeu\n0,0,1\n", 'no column for "value"'),
        (b"x,y,x,value\n0,0,1,1\n", 'columns are named "x"'),
        (b"x,y,value\n0,0,inf\n", "row 2"),
        (b"x,y,value\n0,0,nan\n", "row 2"),
        (b"x,y,value,state\n0,0,1,done\n", "is not one of"),
        (b"id,value\n1.5,1\n", "cannot be taken for a trial's id"),
        (b"id,value\n77,1\n", "is missing"),
        (b'{"observations": [', "not valid JSON"),
        (b'{"observation": []}', "/observation"),
        (b"", "empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(server, content, cause):
    assert cause in upload(Calls(server), content, 422)["detail"]


def test_a_published_reaction_screen_imports_whole(server):
    path = shared_file("direct_arylation.csv")
    frame = pandas.read_csv(path)
    names = [name for name in frame if name != "yield" and frame[name].nunique() < 20]
    parameters = [{"name": name, "type": "categorical", "values": frame[name].unique().tolist()} for name in names]
    calls = Calls(server, parameters, objectives=YIELD)
    assert len(upload(calls, path.read_bytes())["trials"]) == 1728
    assert calls.get()["best_values"]["yield"] == 100
    checked(server.http.delete(calls.path), 204)
