from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import minimize_scalar
from scipy.special import logit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss

from nextpoint.errors import Invalid
from nextpoint.spec.predictions.calibrators import CalibratorSettings
from nextpoint.uncertainty import calibrators
from nextpoint.uncertainty.classification import log_losses
from tests.uncertainty.samples import binary, classifier, multiclass, regressor


def fit(data, method, **options):
    return calibrators.fit(data, CalibratorSettings(method=method, **options), seed=0)


class Given(ClassifierMixin, BaseEstimator):
    """Answers with its input."""

    def fit(self, x, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, x):
        return x[:, 1] if x.shape[1] == 2 else x

    def predict(self, x):
        return x.argmax(axis=1)


@pytest.mark.parametrize(
    ("method", "theirs", "transform", "classes"),
    [
        ("temperature", "temperature", np.log, 4),
        ("platt", "sigmoid", logit, 2),
        ("platt", "sigmoid", logit, 4),
        ("isotonic", "isotonic", np.array, 2),
        ("isotonic", "isotonic", np.array, 4),
    ],
)
def test_agreement_with_scikit_learn(method, theirs, transform, classes):
    data, new = classifier(1000, classes, 2), classifier(200, classes, 2, seed=1)
    peer = CalibratedClassifierCV(FrozenEstimator(Given().fit(None, data.labels)), method=theirs)
    expected = peer.fit(transform(data.values), data.labels).predict_proba(transform(new.values))
    assert calibrators.apply(fit(data, method), new).values == approx(expected, abs=1e-4)


@pytest.mark.parametrize(("rows", "temperature"), [(5000, 0.3), (50_000, 2.5), (5000, 200)])
def test_the_temperature_is_the_optimum(rows, temperature):
    truth = classifier(rows)
    logits = np.log(truth.values) * temperature
    found = fit(multiclass(logits, truth.labels, are_logits=True), "temperature").parameters["temperature"]
    best = minimize_scalar(
        lambda t: -np.log(truth.at_truth(softmax(logits / t, axis=1))).mean(),
        bounds=(temperature / 2, temperature * 2),
        options={"xatol": 1e-9},
    )
    assert found == approx(best.x, rel=1e-6) == approx(temperature, rel=0.06)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.sampled_from([0, 1e-300, 1e-9, 0.2, 0.5, 0.99, 1]), st.integers(0, 1)), min_size=2))
def test_any_rows_give_probabilities_and_a_temperature_no_worse_than_one(rows):
    data = binary(*zip(*rows, strict=True))
    assert log_losses(calibrators.apply(fit(data, "temperature"), data)).mean() <= log_losses(data).mean()
    for method in ("temperature", "platt", "isotonic", "histogram", "label_smoothing"):
        values = calibrators.apply(fit(data, method), data).values
        assert (values >= 0).all()
        assert values.sum(axis=1) == approx(1)


def test_histogram_binning_answers_with_each_bins_frequency():
    fitted = fit(binary([0.1, 0.25, 0.9, 0.8, 1], [0, 1, 1, 1, 0]), "histogram", bins=4)
    new = binary([0, 0.3, 0.76], None)
    assert calibrators.apply(fitted, new).values[:, 1] == approx([1 / 2, 0.375, 2 / 3])


def test_label_smoothing_is_given_or_fitted():
    data = classifier(2000, temperature=3)
    given = calibrators.apply(fit(data, "label_smoothing", smoothing=0.2), data)
    assert given.values == approx(0.8 * data.values + 0.05)
    best = minimize_scalar(lambda e: log_loss(data.labels, (1 - e) * data.values + e / 4), bounds=(0, 1))
    assert fit(data, "label_smoothing").parameters["smoothing"] == approx(best.x, abs=1e-4)


def test_variance_scaling_restores_coverage():
    found = calibrators.fit_and_score(regressor(4000, scale=2), CalibratorSettings(), seed=0)
    assert (found.method, found.parameters["scale"]) == ("variance_scaling", approx(2, rel=0.04))
    assert found.before.coverage < 0.65
    assert found.after.coverage == approx(0.9, abs=0.015)


def test_auto_picks_the_method_that_undoes_the_fault():
    assert fit(classifier(2000, temperature=2), "auto").method == "temperature"
    truth = classifier(2000, 2)
    shifted = binary(softmax(np.log(truth.values) + np.array([0, 2]), axis=1)[:, 1], truth.labels)
    found = calibrators.fit_and_score(shifted, CalibratorSettings(), seed=0)
    assert found.method == "platt" == min(found.candidates, key=found.candidates.get)
    assert found.after.log_loss == found.candidates["platt"]


def test_scores_after_are_cross_validated():
    # On its own rows, an isotonic fit has an ECE of 0.
    data = replace(classifier(200, 2), kind="binary")
    found = calibrators.fit_and_score(data, CalibratorSettings(method="isotonic"), seed=0)
    assert found.after.ece > 0.02
    assert "worse with this calibrator" in found.notices[0]


def test_a_method_that_does_not_suit_is_refused():
    with pytest.raises(Invalid, match="use variance_scaling"):
        fit(regressor(10), "temperature")
