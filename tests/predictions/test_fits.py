"""Calibrators, conformal predictors and the bootstrap, through HTTP."""

import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import softmax
from sklearn import metrics

from tests.predictions.routes import arrays, npz
from tests.uncertainty.samples import classifier, regressor


def pets(rows=400, seed=0):
    """An overconfident model, with its columns in the order dog, cat."""
    data = classifier(rows, classes=2, temperature=2, seed=seed)
    return pd.DataFrame(data.values, columns=["dog", "cat"]).assign(y=np.array(["dog", "cat"])[data.labels])


def csv_reply(api, path, **request):
    reply = api.http.post(f"/v1/{path}", **request)
    assert reply.headers["content-type"].startswith("text/csv"), reply.text
    return pd.read_csv(io.BytesIO(reply.content))


def test_scores_agree_with_scikit_learn_and_lie_in_their_intervals(api):
    data = classifier(500, temperature=2)
    scores = api.scores(api.upload(arrays(data)), resamples=200, binning="equal_count", bins=10)
    assert scores["log_loss"] == approx(metrics.log_loss(data.labels, data.values))
    assert scores["brier_sum"] == approx(metrics.brier_score_loss(data.labels, data.values))
    assert [row["count"] for row in scores["bins"]] == [50] * 10
    assert all(each["lower"] < scores[name] < each["upper"] for name, each in scores["intervals"].items())
    assert scores["noise"]["upper"] < scores["ece"]


def test_columns_are_bound_by_name(each_api):
    frame = pets()
    upload = each_api.upload(frame.to_csv(index=False))
    assert each_api.scores(upload)["accuracy"] == approx(((frame.dog > 0.5) == (frame.y == "dog")).mean())
    calibrator, predictor = each_api.calibrator(upload, method="temperature"), each_api.conformal(upload)
    expected = softmax(np.log([0.99, 0.01]) / calibrator["parameters"]["temperature"])
    for rows in (
        "cat,dog\n0.01,0.99\n",
        "id,Dog,Cat,y\n7,0.99,0.01,\n",
        "cat_prob,dog_prob\n0.01,0.99\n",
        [{"cat": 0.01, "dog": 0.99}],
        {"classes": ["cat", "dog"], "probabilities": [[0.01, 0.99]]},
        {"probabilities": [[0.99, 0.01]]},
        {"logits": [[np.log(99), 0]]},
        npz(classes=["cat", "dog"], probabilities=[[0.01, 0.99]]),
    ):
        calibrated = each_api.apply(calibrator, rows)
        assert (calibrated["classes"], calibrated["probabilities"]) == (["dog", "cat"], [approx(expected)])
        assert each_api.predict(predictor, rows)["sets"] == [["dog"]]
    swapped = each_api.upload(frame[["y", "cat", "dog"]].to_csv(index=False))
    assert each_api.evaluate(predictor, swapped) == each_api.evaluate(predictor, upload)
    wrong = {"classes": ["cat", "fox"], "probabilities": [[0.5, 0.5]]}
    assert '"dog" missing and "fox" unknown' in each_api.apply(calibrator, wrong, 422)["detail"]


@pytest.mark.parametrize("method", ["temperature", "platt", "histogram", "isotonic", "label_smoothing", "auto"])
def test_every_method_repairs_a_model_with_a_class_that_never_came_true(api, method):
    data = classifier(1500, classes=3, temperature=3)
    frame = pd.DataFrame(0.999 * data.values, columns=list("abc")).assign(d=0.001, y=np.array(list("abc"))[data.labels])
    upload = api.upload(frame.to_csv(index=False))
    calibrator = api.calibrator(upload, method=method)
    assert calibrator["cross_validated"] and "cross-validation" in calibrator["summary"]
    assert calibrator["after"]["ece"] < calibrator["before"]["ece"] / 2
    assert api.get(f"calibrators/{calibrator['name']}") == calibrator
    calibrated = np.array(api.apply(calibrator, b"", predictions=upload["name"])["probabilities"])
    assert calibrated.shape == (1500, 4) and calibrated.sum(axis=1) == approx(1)
    assert api.conformal(upload, conditional="class")["thresholds"]["d"]["threshold"] is None


def test_one_column_models_get_one_column_back(api):
    frame = pets().assign(top=lambda f: np.where(f.dog > 0.5, "dog", "cat"), sure=lambda f: np.maximum(f.dog, f.cat))
    binary = api.calibrator(api.upload(frame.to_csv(), label="y", probabilities="dog"), method="platt")
    top = api.upload(frame.to_csv(), label="y", predicted="top", confidence="sure")
    assert 0.8 < api.apply(binary, {"probabilities": [0.99]})["probabilities"][0] < 0.96
    assert api.apply(binary, "dog\n0.99\n") == api.apply(binary, {"probabilities": [0.99]})
    assert 0.8 < api.apply(api.calibrator(top, method="platt"), {"confidence": [0.99]})["confidence"][0] < 0.96
    assert "every class" in api.conformal(top, 422)["detail"]


def test_evaluation_tells_when_the_data_has_shifted(api):
    fitted, alike, shifted = (
        api.upload(arrays(classifier(2000, temperature=temperature, seed=seed)))
        for seed, temperature in enumerate([2, 2, 5])
    )
    for fit in api.calibrator(fitted, method="temperature"), api.conformal(fitted):
        assert [api.evaluate(fit, upload)["holds"] for upload in (alike, shifted)] == [True, False]
        assert "flatters" in api.evaluate(fit, fitted)["notices"][0]


def test_a_fit_swaps_atomically_and_outlives_its_upload(each_api, name):
    upload, row = each_api.upload(pets().to_csv()), {"probabilities": [[0.9, 0.1]]}
    calibrator = each_api.calibrator(upload, name=name, method="temperature")
    first = each_api.apply(calibrator, row)
    each_api.calibrator(upload, 422, name, method="variance_scaling")
    each_api.calibrator({"name": "absent"}, 404, name)
    each_api.upload(pets(seed=1).to_csv(), 200, upload["name"])
    assert each_api.apply(calibrator, row) == first
    again = each_api.calibrator(upload, 200, name, method="temperature")
    assert (again["uid"], again["version"], again["predictions"]["version"]) == (calibrator["uid"], 2, 2)
    each_api.http.delete(f"/v1/predictions/{upload['name']}")
    second = each_api.apply(calibrator, row)
    assert second["version"] == 2 and second["probabilities"] != first["probabilities"]


def test_a_calibrator_comes_first_without_seeing_the_conformal_rows(each_api):
    one, other = pets(), pets(seed=1)
    upload = each_api.upload(one.to_csv())
    calibrator = each_api.calibrator(upload, method="temperature")
    same_rows = each_api.upload(one[::-1][["cat", "y", "dog"]].to_parquet())
    assert "same rows" in each_api.conformal(same_rows, 422, calibrator=calibrator["name"])["detail"]
    assert each_api.conformal(upload, calibrator={"method": "platt", "share": 0.25})["rows"] == 300

    predictor = each_api.conformal(each_api.upload(other.to_csv()), calibrator=calibrator["name"])
    calibrated = softmax(np.log(other[["dog", "cat"]].values) / calibrator["parameters"]["temperature"], axis=1)
    scores = 1 - np.where(other.y == "dog", *calibrated.T)
    assert predictor["threshold"] == approx(np.sort(scores)[predictor["rank"] - 1])
    assert each_api.http.delete(f"/v1/calibrators/{calibrator['name']}").status_code == 204
    answer = each_api.predict(predictor, other.to_csv(), p_values=True)
    assert sum(label in names for label, names in zip(other.y, answer["sets"], strict=True)) == predictor["rank"]
    assert (np.array(answer["p_values"]) > 0.1).sum(axis=1).tolist() == list(map(len, answer["sets"]))


@pytest.mark.parametrize("score", ["lac", "aps", "raps", "absolute", "normalized", "cqr"])
def test_coverage_of_new_rows(api, score):
    simulate = classifier if score in ("lac", "aps", "raps") else regressor
    held, new = (api.upload(arrays(simulate(4000, seed=seed))) for seed in (0, 1))
    evaluation = api.evaluate(api.conformal(held, score=score, alpha=0.2), new)
    # Three standard errors of both samples.
    assert evaluation["coverage"] == approx(0.8, abs=3 * (2 * 0.16 / 4000) ** 0.5)
    for parts in filter(None, (evaluation["by_class"], evaluation["by_size"])):
        assert sum(part["rows"] * part["coverage"] for part in parts.values()) == approx(4000 * evaluation["coverage"])


def test_a_certain_row_gets_its_class_alone(api):
    predictor = api.conformal(api.upload(arrays(classifier(500, 3))), score="aps", keep_top_class=True)
    assert api.predict(predictor, {"probabilities": [[0, 1, 0]] * 50})["sets"] == [["1"]] * 50


def test_groups_get_thresholds_of_their_own(api):
    rows = {"labels": [*range(1, 20), *range(10, 200, 10)], "mean": [0] * 38, "groups": ["near"] * 19 + ["far"] * 19}
    predictor = api.conformal(upload := api.upload(rows), conditional="group")
    answer = api.predict(predictor, {"mean": [0, 0, 0], "groups": ["far", "near", "new"]})
    assert answer["intervals"] == [[-180, 180], [-18, 18], [None, None]] and '"new"' in answer["notices"][0]
    assert api.evaluate(predictor, upload)["by_group"]["far"]["coverage"] == approx(18 / 19)
    assert "group=" in api.predict(predictor, {"mean": [0]}, 422)["detail"]


def test_crossed_quantiles_are_counted(api):
    rows = {"labels": [0.5] * 20, "lower": [9] + [-9] * 19, "upper": [-9] + [9] * 19}
    predictor = api.conformal(api.upload(rows))
    answer = api.predict(predictor, {"lower": [20, 0], "upper": [-20, 2]})
    assert (predictor["score"], predictor["crossed"], answer["crossed"]) == ("cqr", 1, 1)
    assert answer["intervals"] == [[-11.5, 11.5], [1, 1]]


def test_variance_scaling(api):
    calibrator = api.calibrator(api.upload(arrays(regressor(2000, scale=2))))
    assert (calibrator["method"], calibrator["parameters"]["scale"]) == ("variance_scaling", approx(2, abs=0.1))
    answer = api.apply(calibrator, {"mean": [1], "std": [3]})
    assert (answer["mean"], answer["std"]) == ([1], [3 * calibrator["parameters"]["scale"]])


def test_a_long_file_comes_back_row_for_row_as_json_or_csv(api):
    upload, new = api.upload(pets().to_csv()), pets(70_000, seed=1)
    calibrator, predictor = api.calibrator(upload, method="temperature"), api.conformal(upload)
    request = {"content": new.to_parquet(), "params": {"format": "csv"}}
    expected = softmax(np.log(new[["dog", "cat"]].values) / calibrator["parameters"]["temperature"], axis=1)
    np.testing.assert_allclose(api.apply(calibrator, new.to_parquet())["probabilities"], expected)
    table = csv_reply(api, f"calibrators/{calibrator['name']}/apply", **request)
    np.testing.assert_allclose(table[["p_dog", "p_cat"]], expected)
    table = csv_reply(api, f"conformal/{predictor['name']}/predict", **request)
    assert (table["set"].str.contains("cat") == (1 - new.cat <= predictor["threshold"])).all()


BY_CLASS = [
    *("[[0.3, 0.7], [1, 0], [0.5000009, 0.5]]", "[[0.333, 0.666]]", "[[0.3, 0.3]]", "[[-0.1, 1.1]]", "[[true, false]]"),
    *("[[NaN, 1]]", "[[0.5, 0.5], [1]]", "[[0.5, 0.25, 0.25]]", "[[1e60, 0]]", "[[]]"),
    *("[0.3, 0.7]", "[-1e-20]", "[1.5]", "[null]", "[]"),
]
CLASSIFIED = [
    f'{classes}"{key}": {values}'
    for classes in ("", '"classes": ["dog", "cat"], ')
    for key in ("probabilities", "logits")
    for values in BY_CLASS
]
REGRESSED = [
    *(f'"mean": [1, -2.5], "std": {std}' for std in ("[1, 2]", "[1]", "[1, 0]", "[1, NaN]", "[[1], [2]]")),
    *(
        '"mean": [1]',
        '"std": [1]',
        '"lower": [1], "upper": [2]',
        '"lower": [2], "upper": [1]',
        '"mean": [1], "sdt": [1]',
    ),
]


@pytest.mark.parametrize(
    ("rows", "options", "score", "bodies"),
    [
        (pets(50).to_csv(), {}, "aps", CLASSIFIED),
        (pets(50).to_csv(), {"probabilities": "cat"}, "lac", CLASSIFIED),
        (arrays(regressor(50)), {}, "normalized", REGRESSED),
        (arrays(regressor(50)), {}, "cqr", REGRESSED),
    ],
    ids=["multiclass", "binary", "std", "bounds"],
)
def test_the_short_cut_for_plain_rows_changes_no_answer(api, rows, options, score, bodies):
    path = f"/v1/conformal/{api.conformal(api.upload(rows, **options), score=score)['name']}/predict"
    statuses = set()
    for body in bodies:
        # Any option about the file sends it to the general reader.
        short, general = (api.http.post(path + query, content=f"{{{body}}}") for query in ("", "?encoding=utf-8"))
        assert short.json() == general.json(), body
        statuses.add(short.status_code)
    assert statuses == {200, 422}


def test_rows_come_from_the_body_or_an_upload(api):
    calibrator = api.calibrator(upload := api.upload(pets().to_csv()))
    api.apply(calibrator, b"", 422)
    assert "/format" in api.apply(calibrator, "dog,cat\n1,0\n", 422, format="xml")["detail"]
    assert api.apply(calibrator, "dog,cat,fox\n1,0,1\n", probabilities=["dog", "cat"])["classes"] == ["dog", "cat"]
    api.apply(calibrator, "dog,cat\n1,0\n", 422, predictions=upload["name"])
    assert "/group" in api.apply(calibrator, b"", 422, predictions=upload["name"], group="y")["detail"]


def test_bootstrap(api):
    data = np.random.default_rng(0).exponential(size=80)
    result = api.post("bootstrap", {"data": data.tolist(), "interval": "bca", "resamples": 20_000})
    peer = stats.bootstrap([data], np.mean, n_resamples=20_000, rng=0)
    assert [result["lower"], result["upper"]] == approx(list(peer.confidence_interval), abs=0.015)
    assert [result["credible"][end] for end in ("lower", "upper")] == approx(
        list(stats.ttest_1samp(data, 0).confidence_interval())
    )
    assert sum(result["histogram"]["counts"]) == 20_000
    assert "/data/1" in api.post("bootstrap", b'{"data": [1, NaN]}', 422)["detail"]
    assert "resamples" in api.post("bootstrap", {"data": [0, 1] * 10_000, "resamples": 100_000}, 422)["detail"]


def test_two_models_are_compared(each_api):
    uploads = [each_api.upload(arrays(classifier(500, temperature=temperature))) for temperature in (3, 1)]
    request = {"statistic": "difference", "score": "log_loss", "predictions": [each["name"] for each in uploads]}
    result = each_api.post("bootstrap", request)
    worse, better = (each_api.scores(upload)["log_loss"] for upload in uploads)
    assert 0 < result["lower"] < result["estimate"] == approx(worse - better)
