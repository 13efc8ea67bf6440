"""A conformal predictor in use: late labels, the alarm, adaptation, versions, and any alpha."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from pytest import approx
from scipy.stats import norm
from sqlalchemy import func, select, update

from nextpoint.service.predictions.catalogue import CALIBRATORS, Draft
from nextpoint.spec.predictions import limits
from nextpoint.store import monitoring
from nextpoint.store.database import Database
from nextpoint.store.predictions import AnswerRow
from nextpoint_client import load_fit
from tests.access.rights import bearer, new_token
from tests.api.calls import checked
from tests.dashboard.specifications import assert_valid
from tests.predictions.routes import Routes, arrays
from tests.servers import Server
from tests.store.releases import load
from tests.uncertainty.samples import classifier

# The k-th smallest score is k.
RULER = {"labels": list(range(1, 100)), "mean": [0] * 99}


def errors(rows, scale=1.0, seed=0):
    return {"labels": np.random.default_rng(seed).normal(0, scale, rows).tolist(), "mean": [0] * rows}


def observe(api, fit, rows, status=200, **query):
    return api.post(f"conformal/{fit['name']}/observe", rows, status, **query)


def coverage(api, fit, **query):
    return api.get(f"conformal/{fit['name']}/coverage", **query)


def reach(api, fit, **query):
    return api.predict(fit, {"mean": [0]}, **query)["intervals"][0][1]


def gauges(text, predictor):
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {
        (sample.name.removeprefix("nextpoint_conformal_"), sample.labels["name"]): sample.value
        for sample in samples
        if sample.labels.get("predictor") == predictor
    }


def test_any_alpha_comes_from_one_fit(api):
    fit = api.conformal(api.upload(RULER))
    assert [reach(api, fit, alpha=alpha) for alpha in (0.1, 0.05, 0.5, 0.001)] == [90, 95, 50, None]
    assert "weights were not used" in api.predict(fit, {"mean": [0], "weights": [2]})["notices"][0]
    assert "/alpha" in api.predict(fit, {"mean": [0]}, 422, alpha=1)["detail"]
    upload, new = api.upload(arrays(classifier(300))), {"probabilities": classifier(50, seed=1).values.tolist()}
    usual, strict = (api.conformal(upload, score="raps", conditional="class", alpha=alpha) for alpha in (0.1, 0.03))
    assert api.predict(usual, new, alpha=0.03) == api.predict(strict, new) != api.predict(usual, new)


def test_late_labels_are_judged_by_the_answer_that_was_given_and_count_once(each_api):
    api = each_api
    fit = api.conformal(api.upload(RULER), remember=True)
    assert coverage(api, fit).items() >= {"rows": 0, "coverage": None, "alarm": False, "history": []}.items()
    assert api.predict(fit, {"mean": [0, 100], "ids": [7, 8], "groups": ["east", "west"]})["ids"] == [7, 8]
    assert api.predict(fit, "order,mean\n009,0\n", id="order", alpha=0.5)["ids"] == ["009"]
    assert "not remembered" in api.predict(fit, {"mean": [0]})["notices"][0]

    assert "row 2" in observe(api, fit, {"ids": [7, 8], "labels": [1, "x"]}, 422)["detail"]
    first = observe(api, fit, {"ids": ["7", "7", "009", "9"], "labels": [90, 1000, 60, 0]})
    assert (first["observed"], first["repeated"], first["unknown"], first["coverage"]) == (2, 1, ["9"], 0.5)
    api.predict(fit, {"mean": [0], "ids": [7]})
    # The remembered answer goes before the outputs that come with the label.
    again = observe(api, fit, "id,y,mean\n7.0,0,0\n8,0,0\n10,0,0\n")
    assert (again["observed"], again["repeated"], again["rows"]) == (2, 1, 4)
    assert observe(api, fit, "id,y\n10,0\n8,0\n")["repeated"] == 2

    found = coverage(api, fit)
    assert (found["coverage"], found["target"], found["mean_size"]) == (0.5, approx(0.8), (3 * 180 + 100) / 4)
    assert {name: each["coverage"] for name, each in found["by_group"].items()} == {"east": 1, "west": 0}


def test_labels_alone_need_a_memory_and_whole_rows_do_not(api):
    fit = api.conformal(api.upload(RULER))
    assert "`remember`" in observe(api, fit, {"ids": [1], "labels": [1]}, 422)["detail"]
    assert "label=" in observe(api, fit, {"mean": [1]}, 422)["detail"]
    assert [observe(api, fit, {"ids": [1], "labels": [1], "mean": [1]})["rows"] for _ in range(2)] == [1, 1]
    request = {"json": {"labels": [1, None], "mean": [1, 1]}, "headers": {"Idempotency-Key": "k"}}
    for _ in range(2):
        reply = checked(api.http.post(f"/v1/conformal/{fit['name']}/observe?missing=drop", **request))
    assert (reply["dropped"], coverage(api, fit)["rows"]) == (1, 2)


def test_answers_are_remembered_for_the_stated_rows_and_time(each_api, each_server):
    api = each_api
    fit = api.conformal(api.upload(RULER), remember={"rows": 3, "seconds": 600})
    api.predict(fit, pd.DataFrame({"id": range(5), "mean": 0}).to_parquet())
    assert observe(api, fit, {"ids": [0, 1, 2], "labels": [0] * 3})["unknown"] == [0, 1]
    with closing(Database(each_server.database)) as database:
        with database.write() as tx:
            soon = AnswerRow.expires_at <= tx.now + 600
            assert tx.execute(update(AnswerRow).where(soon).values(expires_at=tx.now)).rowcount == 3
        assert observe(api, fit, {"ids": [3], "labels": [0]})["unknown"] == [3]
        with database.write() as tx:
            monitoring.forget_expired(tx)
            assert not tx.scalar(select(func.count()).where(soon))


def test_a_read_token_leaves_nothing_behind_and_sees_only_its_own_gauges(api, server, name):
    fit = api.conformal(api.upload(RULER), name=name, remember=True)
    reader = bearer(new_token(server, name, "read", None, ["other"]))
    own = bearer(new_token(server, f"{name}-own", "read", None, [name]))
    answer = checked(api.http.post(f"/v1/conformal/{name}/predict", json={"mean": [0], "ids": [1]}, headers=own))
    assert "runner" in answer["notices"][0] and observe(api, fit, {"ids": [1], "labels": [0]})["unknown"] == [1]
    observe(api, fit, RULER)
    seen = [name in api.http.get("/metrics", headers=headers).text for headers in (own, reader, bearer("revoked"))]
    assert seen == [True, False, False]


def test_a_fall_in_one_group_raises_the_alarm_everywhere_until_the_next_fit(api, name):
    def rows(scale_of_west, seed):
        east, west = errors(600, seed=seed), errors(600, scale_of_west, seed + 1)
        return {key: east[key] + west[key] for key in east} | {"groups": ["east"] * 600 + ["west"] * 600}

    fit = api.conformal(upload := api.upload(rows(1, 0)), name=name, conditional="group")
    api.get(f"conformal/{name}/coverage.json", 409)
    assert not observe(api, fit, rows(1, 2))["alarm"]
    assert observe(api, fit, rows(2, 4))["alarm"]
    found = coverage(api, fit)
    assert 1800 < found["alarm_at"] < 1950 and "in the group 'west'" in found["summary"]
    assert [each["alarm"] for each in found["by_group"].values()] == [False, True]
    assert [each["through"] for each in found["history"]] == list(range(100, 2401, 100))
    assert found["recent"]["coverage"] == approx(0.59, abs=0.06)

    shown = gauges(api.http.get("/metrics").text, name)
    assert [shown["alarm", group] for group in ("", "east", "west")] == [1, 0, 1]
    assert (shown["coverage", ""], shown["observed_rows", "west"]) == (found["coverage"], 1200)
    assert_valid(api.get(f"conformal/{name}/coverage.json"))

    api.conformal(upload, 200, name)
    assert (coverage(api, fit)["alarm"], coverage(api, fit, version=1)) == (False, found)


def test_versions_can_be_pinned_and_rolled_back(each_api, name):
    api, upload = each_api, each_api.upload(RULER)
    first = api.conformal(upload, name=name, remember=True)
    api.predict(first, {"mean": [0], "ids": ["a"]})
    assert (
        "exists"
        in checked(api.http.put(f"/v1/conformal/{name}?replace=false", json={"predictions": "x"}), 409)["detail"]
    )
    api.conformal(upload, 200, name, alpha=0.5, remember=True)
    assert (reach(api, first), reach(api, first, version=1)) == (50, 90)
    assert api.get(f"conformal/{name}", version=1) == first
    assert "version 1" in observe(api, first, {"ids": ["a"], "labels": [70]})["notices"][0]

    assert api.post(f"conformal/{name}/rollback", {"version": 1})["version"] == 1
    assert (reach(api, first), reach(api, first, version=2), coverage(api, first)["coverage"]) == (90, 50, 1)
    assert "no version 9" in api.post(f"conformal/{name}/rollback", {"version": 9}, 404)["detail"]
    assert api.conformal(upload, 200, name, alpha=0.2)["version"] == 3
    listed = api.get(f"conformal/{name}/versions")
    assert (listed["current"], [each["alpha"] for each in listed["versions"]]) == (3, [0.2, 0.5, 0.1])

    assert api.http.delete(f"/v1/conformal/{name}").status_code == 204
    api.predict(first, {"mean": [0]}, 404)
    assert api.conformal(upload, name=name, alpha=0.3)["version"] == 1
    assert (reach(api, first), coverage(api, first)["rows"]) == (70, 0)


def test_a_label_counts_once_for_each_version_that_answered(each_api, name):
    api, upload = each_api, each_api.upload(RULER)
    fit = api.conformal(upload, name=name, remember=True)
    api.conformal(upload, 200, name, alpha=0.5, remember=True)
    api.predict(fit, {"mean": [0], "ids": ["b"]})
    for counts in (1, 0), (0, 1):
        for version in 2, 1:
            api.predict(fit, {"mean": [0], "ids": ["a"]}, version=version)
        reply = observe(api, fit, {"ids": ["a"], "labels": [70]})
        assert (reply["observed"], reply["repeated"]) == counts
    api.conformal(upload, 200, name)
    assert observe(api, fit, {"ids": ["b"], "labels": [70]})["observed"] == 1
    assert observe(api, fit, {"mean": [0], "labels": [70]}, version=1)["version"] == 1
    found = [coverage(api, fit, version=version) for version in (1, 2, 3)]
    assert [(each["rows"], each["coverage"]) for each in found] == [(2, 1), (2, 0), (0, None)]


def test_a_file_sorted_by_class_is_no_drift(api):
    rows = {"labels": [0] * 900 + [1] * 100, "probabilities": np.linspace(0.01, 0.4, 1000).tolist()}
    assert not observe(api, api.conformal(api.upload(rows)), rows)["alarm"]


def test_appending_does_not_hide_a_calibrators_own_rows(api):
    upload = api.upload(arrays(classifier(60)))
    calibrator = api.calibrator(upload, method="label_smoothing")
    api.post(f"predictions/{upload['name']}/rows", arrays(classifier(5, seed=1)))
    assert "same rows" in api.conformal(upload, 422, calibrator=calibrator["name"])["detail"]


def test_old_versions_give_way_except_the_one_that_was_in_use(api, server, name, monkeypatch):
    upload, row = api.upload(arrays(classifier(60))), {"probabilities": [[0.7, 0.1, 0.1, 0.1]]}
    for status, smoothing in zip((201, 200, 200), (0, 0.2, 0.4), strict=True):
        fit = api.calibrator(upload, status, name, method="label_smoothing", smoothing=smoothing)
    api.post(f"calibrators/{name}/rollback", {"version": 1})
    assert [api.apply(fit, row, **pin)["probabilities"][0][0] for pin in ({}, {"version": 3})] == approx([0.7, 0.52])
    monkeypatch.setattr(limits, "VERSIONS", 2)
    with closing(Database(server.database)) as database, database.write() as tx:
        stored = CALIBRATORS.row(tx, name)
        CALIBRATORS.publish(tx, name, Draft(stored.summary | stored.details, stored.state_json), None)
    assert [each["version"] for each in api.get(f"calibrators/{name}/versions")["versions"]] == [4, 3, 1]


def test_an_adapted_threshold_is_the_same_on_every_replica(each_api, each_server, tmp_path):
    api, shifted = each_api, errors(1600, 3, seed=1) | {"ids": list(range(1600))}
    upload = api.upload(errors(500))
    fit, twin = api.conformal(upload, adapt=True), api.conformal(upload, adapt=True)
    with Server(each_server.database, tmp_path) as replica:
        other = Routes(replica)
        assert reach(other, fit) == reach(api, fit) == fit["threshold"]
        for start, taker in zip(range(0, 1600, 400), [api, other] * 2, strict=True):
            observe(taker, fit, {key: values[start : start + 400] for key, values in shifted.items()})
            assert reach(other, fit) == reach(api, fit)
        with ThreadPoolExecutor(4) as threads:
            replies = threads.map(lambda taker: observe(taker, twin, shifted), [api, other] * 2)
            assert sorted(reply["observed"] for reply in replies) == [0, 0, 0, 1600]
        assert reach(other, twin) == reach(api, fit)
        # It covers about 90%, and more while it repays the misses that the shift has cost.
        assert 0.89 < 2 * norm.cdf(reach(api, fit) / 3) - 1 < 0.95
        assert reach(other, fit, alpha=0.5) == approx(3 * 0.674, rel=0.25)
    found = coverage(api, fit)
    assert found["alarm"] and found["recent"]["coverage"] > 0.87 and "adapting" in found["summary"]
    offline = load_fit(api.get(f"conformal/{fit['name']}/export"))
    assert offline.predict({"mean": [0]}, alpha=0.5).raw == api.predict(fit, {"mean": [0]}, alpha=0.5)


def test_the_releases_fits_take_the_new_features(database_url, tmp_path):
    load("0002", database_url, tmp_path)
    with Server(database_url, tmp_path) as server:
        api, fit, rows = Routes(server), {"name": "aps"}, {"probabilities": [[0.5, 0.3, 0.2]], "ids": [1]}
        offline = load_fit(api.get("conformal/aps/export"))
        strict = api.predict(fit, rows, alpha=0.02)
        assert offline.predict(rows, alpha=0.02).raw == strict and len(strict["sets"][0]) == 3
        assert observe(api, fit, rows | {"labels": ["a"]})["rows"] == 1
        more = api.post("predictions/classes/rows", rows | {"labels": ["a"]})
        assert (more["rows"], more["version"]) == (61, 2)
        assert api.conformal(more, 200, "aps", alpha=0.02, score="aps")["version"] == 2
        assert api.post("conformal/aps/rollback", {"version": 1})["alpha"] == 0.2
        table = api.http.post("/v1/calibrators/platt/apply?predictions=classes&format=csv").content
        assert pd.read_csv(io.BytesIO(table))["id"].fillna(0).tolist() == [0] * 60 + [1]


@pytest.mark.parametrize(
    ("rows", "settings", "words"),
    [
        (RULER, {"abstain": True}, "/abstain"),
        (RULER | {"weights": [1] * 99}, {"adapt": True}, "/adapt"),
        (arrays(classifier(20)), {"abstain": True, "adapt": True}, "/adapt"),
        (arrays(classifier(20)), {"abstain": True, "score": "aps"}, "/score"),
        ({"labels": [[0], [0, 1]], "probabilities": [[0.9, 0.2]] * 2}, {"conditional": "class"}, "/conditional"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(api, rows, settings, words):
    assert words in api.conformal(api.upload(rows), 422, **settings)["detail"]
