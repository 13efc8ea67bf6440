"""The calibration in `GET /model`, from the code that scores uploaded predictions."""

import math
import sys

import numpy as np

from nextpoint.engine.analysis.conformal import normal_reach, tracked_reaches
from nextpoint.engine.analysis.forecasts import Forecasts
from nextpoint.engine.analysis.predictions import LEVEL, readable_models
from nextpoint.engine.models.outcome import Outcome
from nextpoint.space.axes import Array
from nextpoint.spec.predictions.scores import ReportOptions
from nextpoint.spec.readings import Calibration, CheckedPoint, Scorecard
from nextpoint.spec.work import Snapshot
from nextpoint.uncertainty.regression import regression_scores
from nextpoint_client.offline.data import Regression

POINTS_SHOWN = 500
# The scores square their inputs, and a product of two such numbers is squared too.
LARGEST = 1e75


def calibration(snapshot: Snapshot) -> dict[str, Calibration]:
    found = {}
    models = readable_models(snapshot)
    for metric, outcome in models.outcomes.items():
        exact = np.flatnonzero(models.sides(metric) == 0)
        can_leave_out = len(exact) and hasattr(outcome.model, "leave_one_out")
        forecasts = Forecasts.stored(snapshot.history.completed, metric)
        errors = forecasts.errors()
        reaches = tracked_reaches(errors, LEVEL)
        found[metric] = Calibration(
            level=LEVEL,
            forecasts=scorecard(forecasts) if forecasts else None,
            corrected_coverage=np.mean(np.abs(errors) <= reaches[:-1]) if forecasts else None,
            stretch=reaches[-1] / reaches[0],
            leave_one_out=scorecard(leave_one_out(outcome, exact)) if can_leave_out else None,
        )
    return found


def leave_one_out(outcome: Outcome, rows: np.ndarray) -> Forecasts:
    mean, variance = outcome.model.leave_one_out()
    warps = [(np.arange(len(rows)), outcome.warp)]
    return Forecasts(outcome.results.values[rows], mean[rows], np.sqrt(variance[rows]), warps)


def scorecard(forecasts: Forecasts) -> Scorecard:
    options, reach = ReportOptions(level=LEVEL), normal_reach(LEVEL)
    sides = np.sort([forecasts.quantiles(-reach), forecasts.quantiles(reach)], axis=0)
    columns = np.array([forecasts.observed, forecasts.quantiles(0), *sides])
    size = float(np.median(np.abs(forecasts.observed) / 2))
    unit = size if size and not LARGEST**-0.5 < size < LARGEST**0.5 else 1.0
    observed, median, lower, upper = _tamed(columns, unit)
    bounded = regression_scores(Regression(labels=observed, mean=median, lower=lower, upper=upper), options)
    # A warped forecast is not normal, but this normal one has its density at the result, and covers it when it does.
    std = np.maximum(_tamed(forecasts.local_std(), unit), 1 / LARGEST)
    errors = _tamed(forecasts.errors(), 1.0) * std
    normal = regression_scores(Regression(labels=errors, mean=np.zeros_like(errors), std=std), options)
    scores = normal.model_dump(include={"rows", "summary", "coverage", "log_score", "calibration_error", "levels"})
    scores["log_score"] += math.log(unit)
    for name, score in bounded.model_dump(include={"rmse", "mean_width"}).items():
        scores[name] = min(score * unit, sys.float_info.max)
    shown = columns.T[-POINTS_SHOWN:].tolist()
    return Scorecard(
        **scores,
        points=[CheckedPoint(observed=y, predicted=middle, lower=low, upper=high) for y, middle, low, high in shown],
    )


def _tamed(numbers: Array, unit: float) -> Array:
    with np.errstate(over="ignore"):
        return np.clip(numbers / unit, -LARGEST, LARGEST)
