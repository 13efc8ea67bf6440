"""Ids, row numbers, columns that are not used, stated levels, several labels in a row, and appending."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.api.calls import checked
from tests.predictions.routes import arrays, npz
from tests.uncertainty.samples import classifier, regressor

PETS = "id,y,cat,dog\n007,cat,0.9,0.1\nb,,0.5,0.5\n\n=1+1,dog,0.2,0.8\n,dog,0.6,0.4\n"


def download(api, fit, content=b"", **query):
    path = f"conformal/{fit['name']}/predict" if "alpha" in fit else f"calibrators/{fit['name']}/apply"
    reply = api.http.post(f"/v1/{path}", content=content, params={"format": "csv", **query})
    return pd.read_csv(io.BytesIO(reply.content), dtype=str, keep_default_na=False)


def test_a_download_keeps_the_files_row_numbers_and_ids(api):
    upload = api.upload(PETS, missing="drop")
    for fit in api.conformal(upload), api.calibrator(upload, method="temperature"):
        table = download(api, fit, predictions=upload["name"])
        assert table[["row", "id"]].values.tolist() == [["2", "007"], ["5", "'=1+1"], ["6", ""]]
        assert download(api, fit, PETS)["row"].tolist() == ["2", "3", "5", "6"]
    assert api.apply(fit, b"", predictions=upload["name"])["ids"] == ["007", "=1+1", None]


def test_a_column_that_is_not_used_is_never_taken_for_anything(api):
    assert "label=" in api.upload("serial,mean\n1,0.5\n2,0.7\n", 422, ignore="serial")["detail"]
    for name in "id", "Customer ID", "orderId":
        assert "label=" in api.upload(f"{name},mean\n1,0.5\n2,0.7\n", 422)["detail"]
    rows = "y,p_a,p_b,p_old,group,id\na,0.9,0.1,7,x,1\nb,0.2,0.8,7,x,2\n"
    upload = api.upload(rows, ignore=["p_old", "group", "id"])
    assert (upload["classes"], upload["groups"], upload["notices"]) == (["a", "b"], None, [])
    assert api.predict(api.conformal(upload), rows)["ids"] is None
    assert "/ignore" in api.upload(rows, 422, ignore="y", label="y")["detail"]
    assert 'no column "z"' in api.upload(rows, 422, ignore="z")["detail"]


def test_id_may_also_name_a_class_or_the_labels(api):
    assert api.upload("y,en,id\nen,0.9,0.1\nid,0.2,0.8\n")["classes"] == ["en", "id"]
    assert api.upload("id,ann,bo\nann,0.9,0.1\nbo,0.2,0.8\n")["columns"]["label"] == "id"


def test_bounds_are_judged_at_their_stated_level(api):
    rows = {"labels": [0] * 100 + [9] * 100, "lower": [-1] * 200, "upper": [1] * 200}
    upload = api.upload(rows, level=0.5)
    scores = api.scores(api.post(f"predictions/{upload['name']}/rows", rows))
    assert (upload["level"], scores["level"], scores["calibration_error"]) == (0.5, 0.5, 0)
    assert api.scores(upload, level=0.9) == api.scores(api.upload({key: 2 * each for key, each in rows.items()}))
    assert "/level" in api.upload(PETS, 422, missing="drop", level=0.5)["detail"]


def test_appending_gives_what_one_upload_of_all_the_rows_would(each_api):
    api, data = each_api, classifier(40, classes=2)
    frame = pd.DataFrame(data.values, columns=["a", "b"]).assign(truth=np.array(["a", "b"])[data.labels])
    frame = frame.assign(site=["west"] * 25 + ["east"] * 15, key=range(40))
    upload = api.upload(frame[:10].to_csv(), group="site", id="key")
    path = f"predictions/{upload['name']}/rows"
    assert '"groups"' in api.post(path, frame[10:].drop(columns="site").to_csv(), 422)["detail"]
    assert "row 2" in api.post(path, frame[10:].assign(truth="c").to_csv(), 422)["detail"]
    pieces = [frame[start : start + 15].iloc[:, ::-1].to_parquet() for start in (5, 15, 25)]
    with ThreadPoolExecutor(3) as threads:
        assert sorted(reply["version"] for reply in threads.map(lambda piece: api.post(path, piece), pieces)) == [
            2,
            3,
            4,
        ]
    scores, whole = api.scores(upload), api.scores(api.upload(frame.to_csv(), group="site"))
    assert (scores["rows"], scores["log_loss"]) == (40, approx(whole["log_loss"]))
    assert scores["groups"]["east"]["brier"] == approx(whole["groups"]["east"]["brier"])

    request = {"json": {"logits": [[0, 0]], "labels": ["a"], "groups": ["east"]}, "headers": {"Idempotency-Key": "k"}}
    for _ in range(2):
        checked(api.http.post(f"/v1/{path}", **request))
    assert api.scores(upload)["log_loss"] == approx((40 * whole["log_loss"] + np.log(2)) / 41)
    api.upload(PETS, 409, upload["name"], replace=False)


TAGS = {"classes": ["a", "b"], "probabilities": [[0.9, 0.8], [0.3, 0.6], [0.1, 0.2]]}


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (TAGS | {"labels": [["b", "a"], ["b"], []]}, {}),
        (TAGS | {"labels": [[True, True], [False, True], [False, False]]}, {}),
        (npz(**TAGS, labels=[[1, 1], [0, 1], [0, 0]]), {}),
        ("y,a,b\na | b,0.9,0.8\nB,0.3,0.6\n,0.1,0.2\n", {"multilabel": True}),
        ("""y,p_a,p_b\n"['a', 'b']",0.9,0.8\n['b'],0.3,0.6\n[],0.1,0.2\n""", {"multilabel": True}),
    ],
)
def test_every_form_of_several_labels_gives_one_result(api, rows, options):
    upload = api.upload(rows, **options)
    assert (upload["kind"], upload["classes"]) == ("multilabel", ["a", "b"])
    assert api.scores(upload)["log_loss"] == approx(-np.log([0.9, 0.8, 0.7, 0.6, 0.9, 0.8]).mean())
    assert api.scores(upload)["summary"].endswith(
        "6 rows. Each class in each row is a yes or no, and counts as a row here."
    )


def test_a_label_among_several_that_is_no_class_is_named(api):
    assert 'row 2, column "labels": "c"' in api.upload(TAGS | {"labels": [["a"], ["b", "c"], []]}, 422)["detail"]
    assert "multilabel=true" in api.upload("y,a,b\na|b,0.5,0.5\nb,0.4,0.6\na,1,0\n", 422, label="y")["detail"]


@pytest.mark.parametrize(
    "rows",
    [
        arrays(regressor(30)) | {"weights": [1] * 30},
        {"labels": [1.5, 2.5], "mean": [1, 2], "groups": ["a", "b"]},
        "y,pred,confidence\na,a,0.9\nb,c,0.4\nc,b,0.5\n",
        TAGS | {"labels": [["a"], ["b"], []]},
    ],
    ids=["weighted", "mean alone", "top class", "multilabel"],
)
def test_an_upload_offers_exactly_the_choices_that_work(api, name, rows):
    upload = api.upload(rows)
    offered = upload["suits"]

    def works(collection, **settings):
        return api.http.put(f"/v1/{collection}/{name}", json={"predictions": upload["name"], **settings}).is_success

    methods = ["temperature", "platt", "isotonic", "histogram", "label_smoothing", "variance_scaling"]
    scores = ["lac", "aps", "raps", "absolute", "normalized", "cqr"]
    assert offered == {
        "calibrators": [method for method in methods if works("calibrators", method=method)],
        "scores": [score for score in scores if works("conformal", score=score)],
        "conditional": [each for each in ("class", "group") if works("conformal", conditional=each)],
        **{flag: works("conformal", **{flag: True}) for flag in ("adapt", "abstain")},
    }
