"""Fitting and evaluating conformal predictors, done in a compute process."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from nextpoint.errors import Invalid
from nextpoint.service.predictions import arrays
from nextpoint.service.predictions.answers import conformal_input
from nextpoint.service.predictions.calibrator_jobs import SAME_ROWS
from nextpoint.service.predictions.catalogue import Draft
from nextpoint.service.predictions.classes import bound
from nextpoint.service.predictions.states import Fit, FitState
from nextpoint.spec.predictions.calibrators import Calibration
from nextpoint.spec.predictions.conformal import (
    ConformalEvaluation,
    ConformalRequest,
    ConformalSettings,
    SplitCalibrator,
)
from nextpoint.tables.names import listed
from nextpoint.uncertainty import calibrators
from nextpoint.uncertainty.conformal import coverage, predictor
from nextpoint.uncertainty.conformal.predictor import EVERY_ROW, Predictor
from nextpoint.uncertainty.conformal.scores import suitable_score
from nextpoint.uncertainty.conformal.thresholds import guarantee, rows_needed
from nextpoint.uncertainty.data import Predictions, Regression


def fit(database_url: str, request: ConformalRequest, frozen: FitState | None, blob: Path) -> Draft:
    """`frozen` is the calibrator that the request names."""
    data, upload, source = arrays.load(database_url, request.predictions)
    settings = ConformalSettings(**request.model_dump(include=set(ConformalSettings.model_fields)))
    if request.calibrator and isinstance(data, Regression):
        if settings.score not in (None, "normalized"):
            raise Invalid.at("calibrator", detail="it scales `std`, which only the score `normalized` uses")
        settings.score = "normalized"
    settings.score = suitable_score(data, settings.score)

    calibration = None
    if frozen:
        if frozen.fingerprint == upload.fingerprint:
            raise Invalid.at(
                "calibrator",
                detail="it was fitted on these same rows, which would void the guarantee; use another upload, "
                'or send {"method": ...} to fit one on a split',
            )
        data, calibration = bound(data, frozen.kind, frozen.classes), frozen.calibration
    elif isinstance(request.calibrator, SplitCalibrator):
        data, calibration = _fit_on_split(data, request.calibrator, request.seed)
    crossed = data.crossed if isinstance(data, Regression) else 0
    fitted, scores = predictor.fit(calibrators.apply(calibration, data) if calibration else data, settings)
    scores.astype("<f8").tofile(blob)

    columns = {role: names for role, names in upload.columns.items() if role != "group" or settings.conditional == role}
    state = FitState(
        kind=data.kind,
        classes=data.classes,
        columns=columns,
        fingerprint=upload.fingerprint,
        calibration=calibration,
        settings=settings,
        strata=fitted.strata,
    )
    fields = state.model_dump(include={"kind", "classes"}) | settings.model_dump() | _described(fitted, scores)
    fields |= {"predictions": source, "crossed": crossed, "calibrator": calibration}
    return Draft(to_jsonable_python(fields), state.model_dump_json())


def evaluate(database_url: str, fit: Fit, name: str) -> ConformalEvaluation:
    upload = arrays.load(database_url, name)
    fitted, data, notices = conformal_input(fit.state, bound(upload.data, fit.state.kind, fit.state.classes))
    if upload.state.fingerprint == fit.state.fingerprint:
        notices.append(SAME_ROWS)
    return coverage.evaluate(fitted, data, fit.version, notices)


def _fit_on_split(data: Predictions, settings: SplitCalibrator, seed: int) -> tuple[Predictions, Calibration]:
    """The rows that are left, and a calibrator that has not seen them."""
    count = round(settings.share * len(data))
    if not 0 < count < len(data):
        raise Invalid.at("calibrator", "share", detail=f"leaves one side of {len(data)} rows empty")
    first, rest = np.split(np.random.default_rng(seed).permutation(len(data)), [count])
    calibration = calibrators.fit(data.take(np.sort(first)), settings, seed)
    return data.take(np.sort(rest)), calibration


def _described(fitted: Predictor, scores: np.ndarray) -> dict[str, Any]:
    alpha, conditional = fitted.settings.alpha, fitted.settings.conditional
    needed, overall = rows_needed(alpha), fitted.strata.get(EVERY_ROW)
    promise = guarantee(alpha, min(stratum.rows for stratum in fitted.strata.values()), conditional)
    short = [name for name, stratum in fitted.strata.items() if stratum.threshold is None]
    summary = (
        f"A new row like these is covered with a probability from {promise.lower:.6g} to {promise.upper:.6g}"
        f"{f', in each {conditional}' if conditional else ''}."
    )
    notices = []
    if short and overall:
        summary = f"Unbounded: alpha {alpha:g} needs at least {needed:,} rows, and there are {len(scores):,}."
    elif short:
        notices.append(f"Unbounded for the {conditional} {listed(short)}: each needs at least {needed:,} rows.")
    if overall and (ties := int((scores == overall.threshold).sum())) > 1:
        notices.append(f"{ties:,} scores are tied at the threshold, so coverage may exceed the upper bound.")
    if fitted.settings.keep_top_class:
        notices.append("With the top class kept, coverage may exceed the upper bound.")
    return {
        "rows": len(scores),
        "bounded": not short,
        "summary": summary,
        "rank": overall and overall.rank,
        "threshold": overall and overall.threshold,
        "thresholds": None if overall else fitted.strata,
        "rows_needed": needed,
        "guarantee": promise,
        "notices": notices,
    }
