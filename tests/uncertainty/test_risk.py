"""Row weights, multilabel sets and abstention: by simulation, by brute force and beside MAPIE."""

from dataclasses import replace

import numpy as np
import pytest
from mapie.risk_control import BinaryClassificationController, MultiLabelClassificationController
from pytest import approx
from scipy.stats import binom

from nextpoint.spec.predictions.conformal import ConformalSettings
from nextpoint.uncertainty.conformal import predictor
from nextpoint.uncertainty.conformal.coverage import evaluate
from nextpoint_client.offline import thresholds
from nextpoint_client.offline.data import Regression
from tests.uncertainty.samples import binary, classifier, tagger


def fit(data, **settings):
    return predictor.fit(data, ConformalSettings(**settings))


def test_weights_restore_coverage_under_a_covariate_shift():
    random = np.random.default_rng(0)

    def rows(count, centre):
        """Errors grow with x, which is normal about 0 when fitted and about 1 in use."""
        x = random.normal(centre, size=count)
        return Regression(mean=0 * x, labels=np.exp(x / 2) * random.normal(size=count), weights=np.exp(x))

    pairs = [(rows(300, 0), rows(200, 1)) for _ in range(150)]
    weighted = [evaluate(fit(old), new, 1, []) for old, new in pairs]
    plain = [evaluate(fit(replace(old, weights=None)), new, 1, []).coverage for old, new in pairs[:20]]
    assert np.mean(plain) < 0.8 and 0.895 < np.mean([each.coverage for each in weighted]) < 0.93
    assert np.mean([each.holds for each in weighted]) > 0.9


@pytest.mark.parametrize("conditional", [None, "class"])
@pytest.mark.parametrize(("rows", "alpha"), [(149, 0.18), (19, 0.1), (8, 0.1)])
def test_equal_weights_change_nothing(rows, alpha, conditional):
    old, new, settings = classifier(rows), classifier(300, seed=1), {"alpha": alpha, "conditional": conditional}
    plain, weighted = fit(old, **settings), fit(replace(old, weights=np.full(rows, 0.1)), **settings)
    new = replace(new, weights=np.full(300, 0.1))
    assert (weighted.sets(new) == plain.sets(new)).all()
    assert weighted.p_values(new) == approx(plain.p_values(new))


def missed(data, sets):
    return 1 - (sets & data.labels).sum(axis=1) / data.labels.sum(axis=1)


def test_multilabel_sets_are_the_smallest_that_conformal_risk_control_allows():
    data = tagger(200)
    threshold = fit(data, alpha=0.15).strata[""].threshold
    allowed = [q for q in (1 - data.values).ravel() if (missed(data, 1 - data.values <= q).sum() + 1) / 201 <= 0.15]
    assert threshold == min(allowed)

    grid = np.arange(0, 1, 0.005)
    peer = MultiLabelClassificationController(lambda x: x, method="crc", target_level=0.85, predict_params=grid)
    assert 1 - threshold == approx(
        peer.calibrate(data.values, data.labels.astype(int)).best_predict_param[0], abs=0.005
    )


def test_multilabel_sets_miss_at_most_alpha_of_the_labels():
    old, new = tagger(400 * 30), tagger(2000, seed=1)
    risks = [missed(new, fit(old.take(slice(s, s + 30)), alpha=0.2).sets(new)).mean() for s in range(0, len(old), 30)]
    # Angelopoulos et al. bound it from below as well.
    assert 0.2 - 2 / 31 < np.mean(risks) < 0.2


def test_abstention_bounds_the_error_among_answers():
    """The model is calibrated and its confidence is uniform from 0.5 to 1, so the error is half the threshold."""
    random, errors, by_plain_estimate = np.random.default_rng(0), [], []
    for _ in range(100):
        probability = random.random(2000)
        data = binary(probability, (random.random(2000) < probability).astype(int))
        stratum = fit(data, abstain=True, alpha=0.1).strata[""]
        errors.append((stratum.threshold or 0) / 2)
        by_plain_estimate.append(stratum.scores[stratum.totals <= 0.1 * np.arange(1, 2001)].max() / 2)
    assert np.mean(np.array(errors) > 0.1) <= 0.1 < np.mean(np.array(by_plain_estimate) > 0.1)
    assert np.median(errors) > 0.06


def test_abstention_answers_at_least_what_mapie_does():
    """Where only the positive class is ever likely, the error among answers is 1 less the precision."""
    random = np.random.default_rng(0)
    probability = random.uniform(0.5, 1, 4000)
    data = binary(probability, (random.random(4000) < probability).astype(int))
    peer = BinaryClassificationController(lambda x: x, "precision", target_level=0.9, confidence_level=0.9)
    theirs = peer.calibrate(data.values, data.labels).best_predict_param
    assert theirs - 0.05 < 1 - fit(data, abstain=True).strata[""].threshold <= theirs + 1e-9


@pytest.mark.parametrize(("count", "trials", "rate"), [(0, 50, 0.1), (7, 120, 0.1), (99_000, 1_000_000, 0.1)])
def test_the_binomial_test_is_exact(count, trials, rate):
    assert thresholds._chance_of_at_most(count, trials, rate) == approx(binom.cdf(count, trials, rate), rel=1e-7)


def test_a_model_that_is_too_often_wrong_answers_nothing():
    data = classifier(500, temperature=2)
    found = evaluate(fit(data, abstain=True, alpha=0.01), data, 1, [])
    assert (found.mean_size, found.holds) == (0, True) and found.summary.startswith("0.0% of 500 rows are answered")
