from dataclasses import replace

import numpy as np
import pytest
from mapie.metrics.calibration import expected_calibration_error
from mapie.metrics.regression import regression_mwi_score
from pytest import approx
from scipy import integrate, stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from nextpoint.spec.predictions.scores import ReportOptions
from nextpoint.uncertainty.fingerprint import fingerprint
from nextpoint.uncertainty.report import report
from nextpoint_client.offline.calibration import equal_width_bin, equal_width_edges
from nextpoint_client.offline.data import Regression
from tests.uncertainty.samples import binary, classifier, multiclass, regressor


def scores(data, **options):
    return report(data, ReportOptions(**options))


@pytest.mark.parametrize(
    ("data", "kind", "ece"),
    [
        (binary([0, 1, 0, 1], [0, 1, 0, 1]), "positive_class", 0),
        (binary([0.95, 1], [1, 0]), "positive_class", 0.475),
        (multiclass([[0.9, 0.1], [0.8, 0.2]], [0, 0]), "top_label", 0.15),
    ],
)
def test_ece_by_hand(data, kind, ece):
    found = scores(data, bins=10)
    assert (found.kind, found.ece) == (kind, approx(ece))


def test_a_confidence_on_an_edge_belongs_to_the_bin_below():
    found = scores(binary(np.arange(101) / 100, [0] * 101), bins=100)
    assert [row.count for row in found.bins] == [2] + [1] * 99


@pytest.mark.parametrize("bins", [1, 3, 15, 49, 1000])
def test_bins_by_arithmetic_are_those_by_search(bins):
    edges = equal_width_edges(bins)
    values = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, 2)])
    assert equal_width_bin(values, bins).tolist() == np.searchsorted(edges[1:-1], values).tolist()


def test_agreement_with_scikit_learn_and_mapie():
    data = classifier(2000, temperature=2)
    p, y, found = data.values, data.labels, scores(data)
    assert found.accuracy == metrics.accuracy_score(y, p.argmax(axis=1))
    assert found.log_loss == approx(metrics.log_loss(y, p))
    assert found.brier_sum == approx(metrics.brier_score_loss(y, p)) == 4 * found.brier
    # MAPIE uses one bin fewer than asked.
    assert found.ece == approx(expected_calibration_error((p.argmax(axis=1) == y) * 1, p.max(axis=1), num_bins=16))
    by_class = [expected_calibration_error((y == k) * 1, p[:, k], num_bins=16) for k in range(4)]
    assert found.classwise_ece == approx(np.mean(by_class))


@pytest.mark.parametrize(("binning", "strategy"), [("equal_width", "uniform"), ("equal_count", "quantile")])
def test_the_reliability_table_is_scikit_learns(binning, strategy):
    data = replace(classifier(1000, 2, temperature=2), kind="binary")
    accuracy, confidence = calibration_curve(data.labels, data.values[:, 1], n_bins=10, strategy=strategy)
    found = scores(data, bins=10, binning=binning)
    assert [row.accuracy for row in found.bins] == approx(accuracy)
    assert [row.confidence for row in found.bins] == approx(confidence)
    assert found.mce == approx(np.abs(accuracy - confidence).max())
    row = found.bins[3]
    assert (row.lower, row.upper) == approx(stats.binomtest(round(row.accuracy * row.count), row.count).proportion_ci())


def test_equal_confidences_share_a_bin():
    found = scores(binary([0.3] * 10, [0] * 7 + [1] * 3), bins=5, binning="equal_count")
    assert (len(found.bins), found.ece) == (1, approx(0))


def test_noise_is_what_calibrated_models_show():
    found = [scores(classifier(300, seed=seed)) for seed in range(100)]
    assert np.mean([each.noise.expected for each in found]) == approx(np.mean([each.ece for each in found]), rel=0.07)
    assert sum("no more miscalibration" not in each.summary for each in found) <= 11


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (classifier(3000, temperature=2), "is overconfident"),
        (classifier(3000, temperature=0.5), "is underconfident"),
        (replace(classifier(3000, 2, temperature=2), kind="binary"), "is overconfident"),
        (binary([0.4, 0.6] * 500, [0] * 1000), "overestimates the positive class"),
        (regressor(1000, scale=1.5), "is overconfident"),
        (regressor(1000, scale=0.6), "is underconfident"),
        (regressor(1000), "no more miscalibration"),
        (Regression(labels=np.ones(3), mean=np.zeros(3)), "no uncertainty"),
    ],
)
def test_the_summary_names_the_fault(data, words):
    assert words in scores(data).summary


def test_bootstrap_intervals_agree_with_scipy():
    data = classifier(1000, temperature=2)
    found = scores(data, resamples=1000)
    losses = -np.log(data.at_truth(data.values))
    expected = stats.bootstrap((losses,), np.mean, method="percentile", n_resamples=2000, rng=0).confidence_interval
    assert (found.intervals["log_loss"].lower, found.intervals["log_loss"].upper) == approx(expected, rel=0.015)
    assert set(found.intervals) == {"accuracy", "log_loss", "brier", "brier_sum", "ece", "mce", "classwise_ece"}
    assert all(ends.lower < getattr(found, name) < ends.upper for name, ends in found.intervals.items())


def test_regression_scores_equal_their_definitions():
    data = regressor(20, scale=1.5)
    found, forecast = scores(data), stats.norm(data.mean, data.std)
    assert found.log_score == approx(-forecast.logpdf(data.labels).mean())
    steps = np.linspace(0, 30, 3001)[:, None]
    area = integrate.simpson(
        forecast.cdf(data.labels - steps) ** 2 + forecast.sf(data.labels + steps) ** 2, dx=0.01, axis=0
    )
    assert found.crps == approx(area.mean())
    bounds = np.column_stack([data.lower, data.upper])[:, :, None]
    assert found.interval_score == approx(regression_mwi_score(data.labels, bounds, confidence_level=0.9))
    assert found.sharpness == approx(np.sqrt(np.mean(data.std**2)))
    for level in found.levels:
        lower, upper = forecast.interval(level.nominal)
        assert level.coverage == np.mean((lower <= data.labels) & (data.labels <= upper))
        assert level.mean_width == approx(np.mean(upper - lower))


def test_bounds_alone_get_what_they_support():
    data = Regression(labels=np.array([1.0, 5]), lower=np.array([2.0, 0]), upper=np.array([0.0, 4]))
    found = scores(data, level=0.8, resamples=10)
    assert (found.coverage, found.mean_width, found.crossed, found.crps, found.rmse) == (0.5, 3, 1, None, None)
    assert found.interval_score == approx(3 + 10 / 2)


def test_the_same_rows_in_another_order_have_the_same_fingerprint():
    data = classifier(50)
    shuffled = multiclass(data.values[::-1, ::-1], 3 - data.labels[::-1])
    assert fingerprint(data) == fingerprint(shuffled) != fingerprint(classifier(50, seed=1))
