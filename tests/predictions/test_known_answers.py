"""Published figures for public files, and small cases worked by hand, through HTTP."""

import numpy as np
import pytest
from pytest import approx

from tests.predictions.routes import npz
from tests.shared_data import shared_file


def content(name):
    return shared_file(name).read_bytes()


def test_cifar100(each_api):
    options = {"label": "true_label", "predicted": "pred_label", "confidence": "confidence"}
    upload = each_api.upload(content("cifar100_resnet110_top1.csv"), **options)
    scores = each_api.scores(upload, bins=15)
    assert (upload["kind"], scores["kind"], scores["rows"]) == ("top_class", "top_label", 10_000)
    assert [scores[name] for name in ("accuracy", "ece", "mce")] == approx([0.7148, 0.1848045, 0.3988171], abs=1e-7)
    assert [scores[name] for name in ("log_loss", "brier", "brier_sum", "classwise_ece")] == [None] * 4
    assert "overconfident" in scores["summary"]


def test_snacks(each_api):
    upload = each_api.upload(content("snacks_top1.csv"))
    measured = [each_api.scores(upload, bins=bins)["ece"] for bins in (10, 9, 15)]
    assert measured == approx([0.0244270, 0.0158728, 0.0279785], abs=1e-7)


@pytest.mark.parametrize("options", [{}, {"label": "obs", "probabilities": ["L", "M", "VF", "F"]}])
def test_hpc(each_api, options):
    upload = each_api.upload(content("hpc_cv.csv"), group="Resample", **options)
    scores = each_api.scores(upload)
    assert upload["classes"] == options.get("probabilities", ["VF", "F", "M", "L"])
    measured = [scores[name] for name in ("log_loss", "brier_sum", "brier")]
    assert measured == approx([0.80213675, 0.42167893, 0.10541973], abs=1e-8)
    assert len(scores["groups"]) == 10
    assert sum(group["rows"] * group["log_loss"] for group in scores["groups"].values()) == approx(3467 * 0.80213675)


@pytest.mark.parametrize(
    ("options", "kind"), [({}, "top_label"), ({"label": "truth", "probabilities": "Class1"}, "positive_class")]
)
def test_two_classes(each_api, options, kind):
    scores = each_api.scores(each_api.upload(content("two_class_example.csv"), **options))
    assert scores["kind"] == kind
    measured = [scores[name] for name in ("accuracy", "brier", "log_loss")]
    assert measured == approx([0.838, 0.10561859, 0.32830965], abs=1e-8)


def test_solubility(each_api):
    header, *rows = content("solubility_test.csv").splitlines(keepends=True)
    even, odd = (each_api.upload(header + b"".join(rows[start::2])) for start in (0, 1))
    predictor = each_api.conformal(even, alpha=0.1)
    assert (predictor["rows"], predictor["rank"], predictor["threshold"]) == (158, 144, approx(1.17943539, abs=1e-8))
    assert each_api.evaluate(predictor, odd)["coverage"] == approx(143 / 158)
    assert each_api.predict(predictor, {"mean": [1]})["intervals"] == [approx([-0.17943539, 2.17943539], abs=1e-8)]


def test_cifar10(each_api):
    probabilities, labels = (np.load(shared_file(f"cifar10_{part}.npy")) for part in ("probs", "labels"))
    whole, first, rest = (
        each_api.upload(npz(probabilities=probabilities[rows], labels=labels[rows]))
        for rows in (np.s_[:], np.s_[:5000], np.s_[5000:])
    )
    scores = each_api.scores(whole)
    assert [scores["accuracy"], scores["ece"]] == approx([0.9294, 0.03258846], abs=1e-8)
    predictor = each_api.conformal(first, alpha=0.1, score="lac")
    assert (predictor["rank"], predictor["threshold"]) == (4501, approx(0.28852832, abs=1e-8))
    evaluation = each_api.evaluate(predictor, rest)
    assert (evaluation["coverage"], evaluation["empty_sets"]) == (approx(0.907), 270)
    assert each_api.predict(predictor, npz(probabilities=probabilities[5000:]))["sets"].count([]) == 270


@pytest.mark.parametrize(
    ("rows", "kind", "ece"),
    [
        ("y,p\n0,0\n1,1\n0,0\n1,1\n", "positive_class", 0),
        ("y,p\n1,0.95\n0,1\n", "positive_class", 0.475),
        ("y,a,b\na,0.9,0.1\na,0.8,0.2\n", "top_label", 0.15),
    ],
)
def test_ece_by_hand(each_api, rows, kind, ece):
    scores = each_api.scores(each_api.upload(rows), bins=10)
    assert (scores["kind"], scores["ece"]) == (kind, approx(ece))


@pytest.mark.parametrize(
    ("rows", "alpha", "rank", "threshold"),
    [(19, 0.1, 18, 18), (9, 0.1, 9, 9), (8, 0.1, 9, None), (149, 0.18, 123, 123)],
)
def test_ranks(each_api, rows, alpha, rank, threshold):
    upload = each_api.upload({"labels": list(range(1, rows + 1)), "mean": [0] * rows})
    predictor = each_api.conformal(upload, alpha=alpha)
    assert (predictor["rank"], predictor["threshold"], predictor["bounded"]) == (rank, threshold, bool(threshold))
    assert [predictor["guarantee"][end] for end in ("lower", "upper")] == approx(
        [1 - alpha, min(1 - alpha + 1 / (rows + 1), 1)]
    )
    assert each_api.predict(predictor, {"mean": [0]})["intervals"] == [[threshold and -threshold, threshold]]
    if threshold is None:
        assert predictor["rows_needed"] == 9 and "at least 9 rows" in predictor["summary"]
