"""What the upload route takes, refuses and stores."""

import gzip
import io
import json
import pickle
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sqlalchemy import func, select

from nextpoint.spec.predictions import limits
from nextpoint.store.database import Database
from nextpoint.store.predictions import BlobRow
from tests.predictions.routes import arrays, fresh, npz
from tests.servers import wait_until
from tests.uncertainty.samples import classifier

CLEAN = "label,café,thé\ncafé,0.9,0.1\nthé,0.25,0.75\nthé,0.6,0.4\n"
FRAME = pd.read_csv(io.StringIO(CLEAN))
ARRAYS = {"classes": ["café", "thé"], "labels": list(FRAME.label), "probabilities": FRAME.values[:, 1:].tolist()}


def workbook(frame):
    frame.to_excel(file := io.BytesIO(), startrow=2)
    return file.getvalue()


FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows code page": CLEAN.encode("cp1252"),
    "title and empty rows": "Validation run\n\n" + CLEAN.replace("0.1\n", "0.1\n\n,,\n"),
    "pandas index": FRAME.to_csv(),
    "spaces and capitals": CLEAN.replace("label,café,thé", " Label , CAFÉ,Thé "),
    "percent signs": "label,café,thé\ncafé,90%,10%\nthé,25 %,75 %\nthé,60%,40%\n",
    "prefix": CLEAN.replace("café,thé", "prob_café,prob_thé"),
    "suffix": CLEAN.replace("café,thé", "café_prob,thé_prob"),
    "brackets": CLEAN.replace("café,thé", "P(café),P(thé)"),
    "tidymodels": FRAME.add_prefix(".pred_")
    .assign(**{".pred_class": "thé"})
    .rename(columns={".pred_label": "obs"})
    .to_csv(),
    "gzip": gzip.compress(CLEAN.encode()),
    "xlsx": workbook(FRAME),
    "Parquet": FRAME.to_parquet(),
    "records": FRAME.to_json(orient="records"),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "arrays": ARRAYS,
    "logits": {**ARRAYS, "probabilities": None, "logits": (np.log(ARRAYS["probabilities"]) + 3).tolist()},
    "npz": npz(**ARRAYS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(api, form):
    upload = api.upload(FORMS[form])
    assert (upload["kind"], upload["classes"], upload["rows"]) == ("multiclass", ["café", "thé"], 3)
    assert api.scores(upload)["log_loss"] == approx(-np.log([0.9, 0.75, 0.4]).mean())


@pytest.mark.parametrize(
    ("rows", "options", "classes"),
    [
        ("y,0,1\n1.0,0.2,0.8\n0.0,0.6,0.4\n", {}, ["0", "1"]),
        ("y,p\n1.0,0.8\n0.0,0.4\n", {}, ["0", "1"]),
        ("y,p\nTRUE,0.8\nFALSE,0.4\n", {}, ["FALSE", "TRUE"]),
        ("y,score\nspam,0.8\nham,0.4\n", {"positive": "spam"}, ["ham", "spam"]),
        ("y,p\n0,0.8\n1,0.4\n", {"positive": "0"}, ["1", "0"]),
        (f"y,z\n1,{np.log(4)}\n0,{np.log(2 / 3)}\n", {"logits": "z"}, ["0", "1"]),
    ],
)
def test_labels_find_their_class(api, rows, options, classes):
    upload = api.upload(rows, **options)
    assert upload["classes"] == classes
    assert api.scores(upload)["log_loss"] == approx(-np.log([0.8, 0.6]).mean())


@pytest.mark.parametrize(
    ("row", "column", "words"),
    [
        ("a,-0.1,1.1", "a", "negative"),
        ("a,0.5,0.3", "a", "add up to 0.8"),
        ("c,0.5,0.5", "y", "not a class"),
        ("a,0.5,NaN", "b", "missing=drop"),
        (",0.5,0.5", "y", "missing=drop"),
        ("a,0.5,inf", "b", "finite"),
        ("a,half,0.5", "a", "not a number"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"label": "y", "probabilities": ["a", "b"]}], ids=["inferred", "named"])
def test_a_bad_row_is_named_and_nothing_is_stored(api, name, row, column, words, options):
    problem = api.upload(f"y,a,b\na,0.9,0.1\n{row}\nb,0.2,0.8\n", 422, name, **options)
    assert f'row 3, column "{column}"' in problem["detail"] and words in problem["detail"]
    assert problem["errors"][0]["pointer"] == f"/rows/3/{column}"
    api.get(f"predictions/{name}", 404)


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        ("", {}, "empty"),
        ("y,a,b\n", {}, "no rows"),
        ("y,a,b\n,0.5,0.5\n", {}, '"y" has no values'),
        (pickle.dumps(ARRAYS), {}, "pickle"),
        (CLEAN, {"label": "truth"}, 'no column "truth"'),
        (CLEAN, {"lable": "label"}, "not a query parameter"),
        ("y,p\nspam,0.8\nham,0.4\n", {}, "positive="),
        ("y,first,second\n1,0.8,0.7\n0,0.4,0.1\n", {}, "probabilities="),
        ("y,mean,std\n1.5,1,0\n", {}, "not above 0"),
        ({**ARRAYS, "clases": ["a", "b", "c"]}, {}, '"clases"'),
        ({**ARRAYS, "classes": ["a", "b", "c"]}, {}, "3 classes"),
        ({**ARRAYS, "labels": ["café"]}, {}, "one per row"),
        (json.dumps({"labels": [1], "probabilities": [float("nan")]}), {}, "row 1"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(api, rows, options, words):
    assert words in api.upload(rows, 422, **options)["detail"]


def test_a_column_that_was_passed_over_is_named(api):
    assert api.upload("y,mean,std,spread\n1.5,1,,2\n")["notices"] == ['Columns that were not used: "std", "spread".']


def test_groups_that_look_alike_are_joined_or_pointed_out(api):
    rows = {
        "labels": [1] * 4,
        "mean": [1] * 4,
        "groups": ["New York", "New York", "New\N{NO-BREAK SPACE}York", "NEW YORK."],
    }
    upload = api.upload(rows)
    assert (upload["groups"], api.scores(upload)["groups"]["New York"]["rows"]) == (["NEW YORK.", "New York"], 3)
    assert "different groups" in upload["notices"][0]


def test_a_probability_beside_a_predicted_class(api):
    assert api.upload("y,pred,prob\n1,1,0.9\n0,0,0.2\n")["kind"] == "binary"
    assert api.upload("y,pred,prob\na,a,0.9\nb,c,0.4\nc,b,0.5\n")["kind"] == "top_class"
    assert "probabilities=" in api.upload("y,pred,confidence\n1,1,0.9\n0,0,0.2\n")["notices"][0]
    assert "confidence=" in api.upload("y,pred,prob\n1,1,0.9\n0,0,0.8\n", 422)["detail"]


def test_incomplete_rows_are_dropped_on_request(api):
    upload = api.upload(CLEAN + "thé,,\n,0.5,0.5\n", missing="drop")
    assert (upload["rows"], upload["dropped"]) == (3, 2)
    assert api.scores(upload) == api.scores(api.upload(CLEAN))


def test_rounded_rows_are_renormalised_and_exact_ones_are_left(api):
    rounded, exact = api.upload("y,a,b,c\na,0.33,0.33,0.33\n"), api.upload("y,a,b,c\na,0.5000009,0.25,0.25\n")
    assert "renormalised" in rounded["notices"][0] and exact["notices"] == []
    assert api.scores(rounded)["log_loss"] == approx(np.log(3), abs=1e-12)
    assert api.scores(exact)["log_loss"] == approx(-np.log(0.5000009), abs=1e-12)


def test_a_preview_stores_nothing(api, name):
    assert api.post(f"predictions/{name}/preview", CLEAN)["reading"]["classes"] == ["café", "thé"]
    unclear = api.post(f"predictions/{name}/preview", "u,v\n1,0.5\n")
    assert "label=" in unclear["problem"] and [column["name"] for column in unclear["columns"]] == ["u", "v"]
    api.get(f"predictions/{name}", 404)


def test_an_upload_is_replaced_whole_or_not_at_all(each_api, name):
    first = each_api.upload(CLEAN, name=name)
    each_api.upload(CLEAN + "tea,0.5,0.5\n", 422, name)
    assert each_api.get(f"predictions/{name}") == first
    second = each_api.upload(CLEAN + "thé,0.5,0.5\n", 200, name)
    assert (second["uid"], second["version"], each_api.scores(second)["rows"]) == (first["uid"], 2, 4)
    assert second in each_api.get("predictions", limit=1000)["predictions"]
    assert each_api.http.delete(f"/v1/predictions/{name}").status_code == 204
    each_api.scores(second, 404)
    assert each_api.upload(CLEAN, name=name)["uid"] != first["uid"]


def test_uploads_that_race_leave_one_whole_and_no_orphans(each_api, each_server, name):
    # Each takes several chunks.
    data = [classifier(60_000 + extra, classes=10, seed=extra) for extra in range(4)]

    def send(each):
        content = npz(labels=each.labels, probabilities=each.values)
        return each_api.http.put(f"/v1/predictions/{name}", content=content).json()

    with ThreadPoolExecutor(4) as threads:
        versions = [reply["version"] for reply in threads.map(send, data)]
    assert sorted(versions) == [1, 2, 3, 4]
    last = data[versions.index(4)]
    assert each_api.scores({"name": name})["log_loss"] == approx(-np.log(last.at_truth(last.values)).mean())

    with closing(Database(each_server.database)) as database:

        def swept():
            with database.read() as tx:
                return not tx.scalar(select(func.count()).where(BlobRow.expires_at.is_not(None)))

        wait_until(swept)


def test_too_many_bytes_are_refused_before_any_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        head = f"PUT /v1/predictions/{fresh()} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {limits.FILE_BYTES + 1}"
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_limits_of_rows_classes_and_resamples(api):
    many_rows = pd.DataFrame({"y": np.zeros(limits.ROWS + 1, bool)}).to_parquet()
    assert "10,000,000 rows" in api.upload(many_rows, 413)["detail"]
    many_classes = npz(labels=[0], logits=np.zeros((1, limits.CLASSES + 1)))
    assert "10,000 classes" in api.upload(many_classes, 413)["detail"]
    upload = api.upload(arrays(classifier(20_000, classes=2)))
    assert "at most 50,000 resamples" in api.scores(upload, 422, resamples=50_001)["detail"]
    api.scores(upload, 422, resamples=limits.RESAMPLES + 1)
