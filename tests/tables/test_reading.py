import gzip
import io
import json
import pickle
import re
import uuid
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint.errors import Invalid, TooLarge
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.tables import read_table, to_csv, to_parquet

CLEAN = "label,p\ncrème,0.25\nthé,0.333\ncrème,0.875\n"
FRAME = pd.read_csv(io.StringIO(CLEAN))


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(sheets, formats=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cell, number_format in (formats or {}).items():
        sheet[cell].number_format = number_format
    return saved(book.save)


def strict(content):
    """The workbook as Excel's "Strict Open XML Spreadsheet" names its parts."""

    def write(file):
        with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file, "w") as copy:
            for name in source.namelist():
                pattern = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument|drawingml)/2006"
                part = re.sub(pattern, rb"purl.oclc.org/ooxml/\1", source.read(name))
                part = part.replace(b"<workbook ", b'<workbook conformance="strict" ')
                copy.writestr(name, part.replace(b"<workbookPr ", b'<workbookPr dateCompatibility="0" '))

    return saved(write)


def parquet(columns, **options):
    return saved(lambda file: pyarrow.parquet.write_table(pa.table(columns), file, **options))


def delta(columns, encoding="DELTA_BYTE_ARRAY"):
    return parquet(columns, use_dictionary=False, column_encoding={"label": encoding})


def numbers(text, name="x", percent="as_written", **options):
    table = read_table(text.encode() if isinstance(text, str) else text, FileOptions(**options))
    return table.numbers(table.column(name), percent).tolist()


ROWS = [["label", "p"], *FRAME.to_numpy().tolist()]
FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'label,p\ncrème,"0,25"\nthé,"0,333"\ncrème,"0,875"\n',
    "tabs": CLEAN.replace(",", "\t"),
    "separator hint": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "code page": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("è", "e\u0300", 1),
    "title": "Results, final, really\n\n" + CLEAN,
    "padded title": "Results,\n,\n" + CLEAN,
    "export details": "Exported,today\nRows,3\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n  \n,\n"),
    "spaces and case": CLEAN.replace("label,p", " Label , P ").replace(",0", " , 0"),
    "percent signs": "label,p\ncrème,25%\nthé,33.3 %\ncrème,87.5%",
    "separator after each row": CLEAN.replace("\n", ",\n").replace("p,", "p"),
    "separator after the header": CLEAN.replace("p\n", "p,\n"),
    "pandas index": FRAME.to_csv(),
    "gzip": gzip.compress(CLEAN.encode()),
    "records": FRAME.to_json(orient="records"),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "pandas JSON": FRAME.to_json(),
    "columns": json.dumps(FRAME.to_dict("list"), indent=1),
    "Parquet": saved(FRAME.set_axis([7, 3, 5]).to_parquet),
    "categories in Parquet": saved(FRAME.astype({"label": "category"}).to_parquet),
    "shared prefixes in Parquet": delta(FRAME),
    "delta lengths in Parquet": delta(FRAME, "DELTA_LENGTH_BYTE_ARRAY"),
    "string views in Parquet": delta({"label": pa.array(list(FRAME.label), pa.string_view()), "p": FRAME.p}),
    "a space before quotes": 'label, "p"\n "crème", "0,25"\n\n"thé",  "0,333"\ncrème, "0,875"\n',
    "strict xlsx": strict(workbook({"Data": ROWS}, {"B2": "0%"})),
    "npz": saved(lambda file: np.savez(file, label=FRAME.label.to_numpy(str), p=FRAME.p.to_numpy(">f8"))),
    "xlsx": workbook({"Data": ROWS}),
    "xlsx with notes": workbook({"Notes": [["Read me"]], "Data": [["Title"], [], *([None, *r] for r in ROWS)]}),
    "xlsx percentages": workbook({"Data": ROWS}, {"B2": "0%", "B3": "0.0%"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form):
    content = FORMS[form]
    table = read_table(content.encode() if isinstance(content, str) else content)
    assert len(table.columns) == 2
    assert table.texts(table.column("label")) == ["crème", "thé", "crème"]
    assert table.numbers(table.column("p"), "fraction").tolist() == [0.25, 0.333, 0.875]


def test_a_yield_is_as_written_and_a_blank_is_missing():
    rows = [["id", "x"], [1, 0.85], [2, "85%"], [3, 85], [4, None], [5, 0.07], [6, "n/a"]]
    sheet = workbook({"Lab": rows}, {"B2": "0%", "B4": '0"%"', "B6": "0%"})
    np.testing.assert_array_equal(numbers(sheet), [85, 85, 85, np.nan, 7, np.nan])


def test_only_a_bare_percent_sign_in_the_section_that_applies_makes_a_percentage():
    cases = [
        *((0.25, form, 0.25) for form in ("0.00_%", r"0.00\%", "0.00*%", '0.00" %"', "0.00[$%-409]", '0.0";%"')),
        *((0.25, form, 25) for form in ("0%", "0.0%_)", "[Red]0%", r"0\\%", '"a;b"0%', "0%;@", "[<=1]0%;0.0")),
        *((2.5, form, 2.5) for form in ("[<=1]0%;0.0", "0.0;0%", "[<0]0%;[<1]0%;General", "[<1]0%")),
        (0.25, "[>1]0%;0.00", 0.25),
        (-0.25, "0%;-0.00", -0.25),
        (-0.25, "0.00;-0%;0", -25),
        (-0.25, "0%", -25),
        (0.005, '[<0.01]"<1%";0%', 0.5),
    ]
    formats = {f"A{row}": form for row, (_, form, _) in enumerate(cases, 2)}
    sheet = workbook({"Lab": [["x"], *([held] for held, _, _ in cases)]}, formats)
    assert [(held, form, read) for (held, form, _), read in zip(cases, numbers(sheet), strict=True)] == cases


@pytest.mark.parametrize("note", ["long " * 60_000, "two\nlines", "first line\nsecond, last", 'a, "b"'], ids=len)
@pytest.mark.parametrize("separator", [",", ", ", "\t"])
def test_a_quoted_cell_may_hold_anything(note, separator):
    cell = '"' + note.replace('"', '""') + '"'
    table = read_table(f"x{separator}note\n1{separator}{cell}\n2{separator}b\n".encode())
    assert table.texts(table.column("note")) == [note.strip(), "b"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding):
    table = read_table(("x,y\n" + "1,a\n" * 60_000 + "1,Größe\n").encode(encoding))
    assert table.texts(table.column("y"))[-1] == "Größe"


def test_parquet_extension_columns_give_the_values_that_they_hold():
    key = uuid.UUID(int=7)
    columns = {
        "key": pa.array([key.bytes] * 2, pa.uuid()),
        "flag": pa.array([1, 0], pa.int8()).cast(pa.bool8()),
        "inner": pa.StructArray.from_arrays([pa.array(["{}", "2"], pa.json_())], ["json"]),
        "p": pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2)),
    }
    table = read_table(parquet(columns, row_group_size=1))
    assert table.names == ["key", "flag", "inner.json", "p"]
    assert [table.texts(column) for column in table.columns[:3]] == [[str(key)] * 2, ["true", "false"], ["{}", "2"]]
    assert table.matrix(table.column("p")).tolist() == [[1, 0], [0, 1]]


def test_a_column_that_nobody_has_filled_in_is_kept():
    assert np.isnan(numbers("Week 1\nid,heat,x\n1,20,\n2,30,\n")).all()


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("x;y\n1,234;0,5\n", {}, [1.234]),
        ("x;y\n1.234;0.5\n", {}, [1.234]),
        ("x;y\n1.234,5;1\n1.234.567;1\n1 234,5;1\n", {}, [1234.5, 1234567, 1234.5]),
        ('x,y\n"1,234.5",1\n\N{MINUS SIGN}2,1\n\uff11\uff12,1\n+.5,1\n', {}, [1234.5, -2, 12, 0.5]),
        ("x;y\n1,234;1\n", {"decimal": "point"}, [1234]),
        ("x;y\n1,234;1\n1.234;1\n", {"decimal": "comma"}, [1.234, 1234]),
        ("x\n0,5\n1,25\n", {}, [0.5, 1.25]),
    ],
)
def test_decimal_marks(text, options, values):
    assert numbers(text, **options) == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n1,234;1\n", r'row 2, column "x": "1,234" may have .* decimal=comma'),
        ("x;y\n1.234;0,5\n", r'row 2, column "x": "1.234" may have'),
        ("Title\n\nx,y\n1,1\n\n \nabout 3,1\n", r'row 7, column "x": "about 3" is not a number'),
        ('x,y\n1,"two\nlines"\n#DIV/0!,1\n', r'row 3, column "x"'),
        ("x,y\n1,1\ninf,1\n", r"row 3, .* not a finite number"),
        ("x,y\n1,1\n1,1\n0,5,1\n", r"Row 4 .* has 3 cells where the header has 2"),
        ("x,y,z\n1,1,1\n\n1,1\n", r"Row 4 .* has 2 cells"),
        ('x,y\n1,"a\n2,b\n3,c\n', "Row 2 opens a quote"),
        ('x,y,z\n1,"a,b\n2,b,c\n3,c,d\n', "Row 2 opens a quote that is never closed"),
        ('x, y\r1, "a\r2, b\r', "Row 2 opens a quote that is never closed"),
        ('x\ty\n1\ta\n2\t"\n3\tb\n4\t"\n', "Row 3 opens a quote that runs on to row 5"),
        ('x\ty\tz\n1\t"wet\t1\n2\tb\t2\n3\t"dry" run\t3\n4\tc\t4\n', "Row 2 .* runs on to row 4"),
        ('y;x\r\n"a;1\r\n5";2\r\nb;3\r\n', "Row 2 .* runs on to row 3"),
        ('x\t"y\n1\t5"\n2\tb\n', "Row 1 .* runs on to row 2"),
        ("id,x\na,1\nb,2\nTotal,3\n", "Row 4 .* totals"),
        ("0.5,1\n0.25,0\n", "Add a header"),
        ("x,x\n1,2\n", '2 columns are named "x"'),
        ("a,b\n1,2\n", 'no column "x". Its columns are "a", "b"'),
        ("x,y\n", "no rows"),
        ("", "empty"),
        ('{"x": [1, true]}', 'row 2, column "x": "true" is not a number'),
        ('{"x": [1, 2], "y": [1]}', '"x" has 2 entries and "y" has 1'),
        ('{"x": [1, 2,]}', "trailing comma"),
        ('{"x": 1}\n\n{"x": "a"}\n', "row 3"),
        (workbook({"A": [["Title"], ["x", "y"], [1, 1], ["?", 1]]}), 'row 4, column "x"'),
        (workbook({"A": ROWS, "B": ROWS}), "Choose one with sheet="),
        (workbook({"A": ROWS})[:-50], "damaged"),
        (saved(FRAME.to_parquet)[:-50], "damaged"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (saved(lambda file: np.save(file, [1.0])), "numpy.savez"),
    ],
    ids=lambda value: value if isinstance(value, str) else "file",
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, message):
    with pytest.raises(Invalid, match=message):
        numbers(content)


def test_options_and_expected_names_settle_the_sheet_and_the_encoding():
    book = workbook({"Old": [["a", "b"], [1, 2]], "New": [["x", "y"], [3, 4]]})
    assert numbers(book, "a", sheet="old") == [1]
    assert read_table(book, expected=["x"]).names == ["x", "y"]
    assert read_table("ねこ,x\n1,2\n".encode("cp932"), FileOptions(encoding="cp932")).names == ["ねこ", "x"]
    assert "Windows-1252" in read_table("Größe,Käse\n1,2\n".encode("cp1252")).notices[0]


def test_a_pickle_is_never_loaded(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "loaded").touch, ()

    for content in pickle.dumps(Marker()), saved(lambda file: np.savez(file, x=np.array([Marker()]))):
        with pytest.raises(Invalid, match="never loaded"):
            read_table(content)
    assert not (tmp_path / "loaded").exists()


def test_lists_in_rows_are_a_matrix():
    matrix = [[0.25, 0.75], [0.5, 0.5]]
    for content in (
        json.dumps({"p": matrix, "classes": ["a", 1.0]}).encode(),
        saved(lambda file: np.savez(file, p=matrix, classes=["a", "1"])),
        saved(pd.DataFrame({"p": matrix}).to_parquet),
    ):
        table = read_table(content, aside=["classes"])
        assert table.matrix(table.column("p")).tolist() == matrix
        assert table.aside == ({} if table.format == "parquet" else {"classes": ["a", "1"]})
    table = read_table(b'{"p": [[1, 2], [3]]}')
    with pytest.raises(Invalid, match=r"row 2.* 2 values"):
        table.matrix(table.column("p"))


@pytest.mark.parametrize("form", ["clean", "gzip", "records", "columns", "Parquet", "npz", "xlsx"])
def test_too_many_rows_are_refused(form, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 2)
    content = FORMS[form]
    with pytest.raises(TooLarge, match="more than 2 rows"):
        read_table(content.encode() if isinstance(content, str) else content)


def test_size_is_limited_once_decompressed(monkeypatch):
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 2**20)
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 2**20)

    def padded_workbook(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("xl/workbook.xml", " " * 2**21)

    for content in (
        gzip.compress(b"x\n" + b"1\n" * 2**20),
        saved(lambda file: np.savez_compressed(file, x=np.zeros(2**18))),
        saved(pd.DataFrame({"x": [f"{row:01000}" for row in range(2000)]}).to_parquet),
        delta({"label": [f"{row:01000}" for row in range(2000)]}),
        saved(padded_workbook),
    ):
        assert len(content) < 2**20
        with pytest.raises(TooLarge, match="Once decompressed"):
            read_table(content)


@pytest.mark.parametrize("write", [to_csv, to_parquet])
def test_what_is_written_reads_back(write):
    texts = ["=1+1", "'=quoted", "-1", "@home", 'a,"b"\nc', "é", None, "1.0"]
    values = [0.1, -2.5e-300, 1e22, 3.0, None, 1.234, -1.0, 1 / 3]
    table = read_table(write({"=name": texts, "x": values}))
    assert table.texts(table.column("=name")) == texts
    np.testing.assert_array_equal(table.numbers(table.column("x")), np.array(values, float))


def test_text_stays_text_in_a_spreadsheet():
    assert to_csv({"+a": ["=cmd()", "-1", -1.5]}).split() == [b"'+a", b"'=cmd()", b"-1", b"-1.5"]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.binary(max_size=40) | st.text('x1,;."\n\r\t {}[]:%\0é', max_size=30).map(str.encode))
def test_any_bytes_are_read_or_refused(content):
    try:
        table = read_table(content)
        assert all(len(table.numbers(column)) == len(table) for column in table.columns)
    except Invalid as error:
        assert error.detail


def test_parquet_of_several_row_groups_and_nested_columns():
    source = pa.table({"p": [{"cat": 0.25, "dog": 0.75}] * 4, "y": list("abca"), "z": [[1.0, 2.0]] * 4})
    pyarrow.parquet.write_table(source, file := io.BytesIO(), row_group_size=3)
    table = read_table(file.getvalue())
    assert table.names == ["p.cat", "p.dog", "y", "z"]
    assert table.numbers(table.column("p.dog")).tolist() == [0.75] * 4
    assert table.texts(table.column("y")) == list("abca")
    assert table.matrix(table.column("z")).tolist() == [[1, 2]] * 4
