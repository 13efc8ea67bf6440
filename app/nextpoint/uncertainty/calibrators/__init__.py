"""Fitting and choosing calibrators. A new method is a module with `fit`, a line below, and its map in the client."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.spec.predictions.calibrators import Calibration, CalibratorFit, CalibratorSettings, Method, Parameters
from nextpoint.spec.predictions.scores import ReportOptions
from nextpoint.spec.predictions.suits import KINDS_OF_METHOD
from nextpoint.uncertainty import regression
from nextpoint.uncertainty.calibrators import histogram, isotonic, label_smoothing, platt, temperature, variance
from nextpoint.uncertainty.classification import log_losses
from nextpoint.uncertainty.report import change_in_words, overall_scores
from nextpoint_client.offline.calibration import MAPS, calibrated, with_outputs
from nextpoint_client.offline.data import Classification, Predictions, Regression

FOLDS = 5


FITS: dict[Method, Callable[[Any, CalibratorSettings], Parameters]] = {
    "temperature": temperature.fit,
    "platt": platt.fit,
    "isotonic": isotonic.fit,
    "histogram": histogram.fit,
    "label_smoothing": label_smoothing.fit,
    "variance_scaling": variance.fit,
}


def apply(calibration: Calibration, data: Predictions) -> Predictions:
    return calibrated(calibration.method, calibration.parameters, data)


def uncalibrated(data: Predictions) -> Predictions:
    """What a calibrator's results are compared with: bounds play no part in either."""
    return replace(data, lower=None, upper=None) if isinstance(data, Regression) else data


def fit(data: Predictions, settings: CalibratorSettings, seed: int) -> Calibration:
    methods = _candidates(data, settings)
    return _fit(_choose(data, methods, settings, seed)[0] if len(methods) > 1 else methods[0], data, settings)


def fit_and_score(
    data: Predictions, settings: CalibratorSettings, seed: int, scoring: ReportOptions | None = None
) -> CalibratorFit:
    method, held_out, losses = _choose(data, _candidates(data, settings), settings, seed)
    before, after = overall_scores(uncalibrated(data), scoring), overall_scores(held_out, scoring)
    del held_out
    folds, notices = min(FOLDS, len(data)), []
    if losses[method] > _log_loss(data):
        notices.append("On held-out rows the log loss is worse with this calibrator than without.")
    if before.kind != "regression" and before.accuracy == 1:
        notices.append("Every row is predicted rightly, so the fit has no mistakes to learn from. Use more rows.")
    return CalibratorFit(
        **dict(_fit(method, data, settings)),
        classes=None if data.kind == "top_class" else data.classes,
        before=before,
        after=after,
        folds=folds,
        summary=f"In {folds}-fold cross-validation, {method.replace('_', ' ')} takes {change_in_words(before, after)}.",
        candidates=losses,
        notices=notices,
    )


def _candidates(data: Predictions, settings: CalibratorSettings) -> list[Method]:
    if isinstance(data, Regression) and data.std is None:
        raise Invalid("Calibrating a regression needs its `std`. Without one, fit a conformal predictor.")
    suitable = [name for name in FITS if data.kind in KINDS_OF_METHOD[name]]
    if not suitable:
        raise Invalid(f"No calibrator suits {data.kind} predictions. A conformal predictor needs none.")
    if settings.method == "auto":
        return suitable
    if settings.method not in suitable:
        detail = f"{settings.method} does not suit {data.kind} predictions; use {', '.join(suitable)} or auto"
        raise Invalid.at("method", detail=detail)
    return [settings.method]


def _fit(method: Method, data: Predictions, settings: CalibratorSettings) -> Calibration:
    return Calibration(method=method, parameters=FITS[method](data, settings))


def _choose(
    data: Predictions, methods: list[Method], settings: CalibratorSettings, seed: int
) -> tuple[Method, Predictions, dict[str, float]]:
    """The method with the least cross-validated log loss, its held-out predictions, and every method's loss."""
    if len(data) < 2:
        raise Invalid("A calibrator needs at least 2 rows to be cross-validated, and a few hundred to be useful.")
    fold_of = np.random.default_rng(seed).permutation(len(data)) % FOLDS
    losses: dict[str, float] = {}
    for method in methods:
        held_out = _cross_validate(method, data, settings, fold_of)
        losses[method] = _log_loss(held_out)
        if losses[method] == min(losses.values()):
            best = method, held_out
        del held_out
    return *best, losses


def _cross_validate(
    method: Method, data: Predictions, settings: CalibratorSettings, fold_of: np.ndarray
) -> Predictions:
    # Every fit comes first, so that no fold's copy of the rows is held beside the outputs.
    folds = range(min(FOLDS, len(data)))
    fits = [FITS[method](data.take(np.flatnonzero(fold_of != fold)), settings) for fold in folds]
    outputs = np.empty_like(data.values if isinstance(data, Classification) else data.std)
    for fold, parameters in enumerate(fits):
        rows = np.flatnonzero(fold_of == fold)
        outputs[rows] = MAPS[method](parameters, data.take(rows))
    return with_outputs(data, outputs)


def _log_loss(data: Predictions) -> float:
    if isinstance(data, Classification):
        return float(log_losses(data).mean())
    return float(regression.by_row(data, level=0.9)["log_score"].mean())
