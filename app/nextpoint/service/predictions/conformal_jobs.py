"""Fitting and evaluating conformal predictors, done in a compute process."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from nextpoint.errors import Invalid
from nextpoint.service.predictions import arrays, fits
from nextpoint.service.predictions.calibrator_jobs import SAME_ROWS
from nextpoint.service.predictions.catalogue import Draft
from nextpoint.service.predictions.classes import bound
from nextpoint.service.predictions.fits import StoredFit
from nextpoint.service.predictions.states import FitState
from nextpoint.spec.predictions.calibrators import Calibration
from nextpoint.spec.predictions.conformal import (
    ConformalEvaluation,
    ConformalRequest,
    ConformalSettings,
    SplitCalibrator,
    Threshold,
)
from nextpoint.tables.names import listed
from nextpoint.uncertainty import calibrators
from nextpoint.uncertainty.conformal import coverage, guarantees, predictor
from nextpoint.uncertainty.fingerprint import fingerprint
from nextpoint_client.offline.answers import unseen_groups
from nextpoint_client.offline.data import Predictions, Regression
from nextpoint_client.offline.predictor import EVERY_ROW
from nextpoint_client.offline.thresholds import rank_of


def fit(database_url: str, request: ConformalRequest, frozen: FitState | None, blob: Path) -> Draft:
    """`frozen` is the calibrator that the request names."""
    data, upload, source, *_ = arrays.load(database_url, request.predictions)
    settings = ConformalSettings(**request.model_dump(include=set(ConformalSettings.model_fields)))
    if request.calibrator and isinstance(data, Regression):
        if settings.score not in (None, "normalized"):
            raise Invalid.at("calibrator", detail="it scales `std`, which only the score `normalized` uses")
        settings.score = "normalized"
    settings.score = predictor.suitable_score(data, settings.score)

    calibration = None
    if frozen:
        is_longer = frozen.rows is not None and frozen.rows < len(data)
        if frozen.fingerprint == (fingerprint(data.take(slice(frozen.rows))) if is_longer else upload.fingerprint):
            raise Invalid.at(
                "calibrator",
                detail="it was fitted on these same rows, which would void the guarantee; use another upload, "
                'or send {"method": ...} to fit one on a split',
            )
        data, calibration = bound(data, frozen.kind, frozen.classes), frozen.calibration
    elif isinstance(request.calibrator, SplitCalibrator):
        data, calibration = _fit_on_split(data, request.calibrator, request.seed)
    crossed = data.crossed if isinstance(data, Regression) else 0
    fitted = predictor.fit(calibrators.apply(calibration, data) if calibration else data, settings)
    fits.blob_of(fitted).tofile(blob)

    has_totals = any(each.totals is not None for each in fitted.strata.values())
    state = FitState(
        kind=data.kind,
        classes=data.classes,
        columns=upload.columns,
        fingerprint=upload.fingerprint,
        calibration=calibration,
        settings=settings,
        strata={
            name: Threshold(
                rows=each.rows,
                rank=None if has_totals else rank_of(each.rows, settings.alpha),
                threshold=each.threshold,
            )
            for name, each in fitted.strata.items()
        },
        lengths=[len(each.ordered()) for each in fitted.strata.values()] if has_totals else [],
        weighted=fitted.settings.weighted,
        effective_rows=predictor.effective_rows(fitted),
    )
    whole = fitted.strata.get(EVERY_ROW)
    ties = int((whole.ordered() == whole.threshold).sum()) if whole and not has_totals else 0
    fields = state.model_dump(include={"kind", "classes", "weighted"}) | settings.model_dump() | _described(state, ties)
    fields |= {"predictions": source, "crossed": crossed, "calibrator": calibration, "remember": settings.memory}
    return Draft(to_jsonable_python(fields), state.model_dump_json())


def evaluate(database_url: str, fit: StoredFit, name: str) -> ConformalEvaluation:
    upload = arrays.load(database_url, name)
    fitted, data = fit.current.predictor, fit.current.calibrated(bound(upload.data, fit.state.kind, fit.state.classes))
    assert fitted
    notices = unseen_groups(fitted, data)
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


def _described(state: FitState, ties: int) -> dict[str, Any]:
    settings, overall = state.settings, state.strata.get(EVERY_ROW)
    alpha, conditional, counts = settings.alpha, settings.conditional, [each.rows for each in state.strata.values()]
    needed = (
        guarantees.rows_needed_to_answer(alpha, settings.confidence)
        if settings.abstain
        else guarantees.rows_needed(alpha)
    )
    promise, summary = guarantees.promise(
        settings, min(counts), multilabel=state.kind == "multilabel", weighted=state.weighted
    )
    short = [name for name, stratum in state.strata.items() if stratum.threshold is None]
    notices = []
    if short and settings.abstain:
        why = f"these rows cannot show an error of at most {alpha:g} at any threshold. Raise alpha, or use more rows."
        if overall:
            summary = f"No row will be answered: {why}"
        else:
            notices.append(f"No row of the {conditional} {listed(short)} will be answered: {why}")
    elif short and overall:
        summary = f"Unbounded: alpha {alpha:g} needs at least {needed:,} rows, and there are {sum(counts):,}."
    elif short:
        notices.append(f"Unbounded for the {conditional} {listed(short)}: each needs at least {needed:,} rows.")
    if ties > 1:
        notices.append(f"{ties:,} scores are tied at the threshold, so coverage may exceed the upper bound.")
    if settings.keep_top_class:
        notices.append("With the top class kept, coverage may exceed the upper bound.")
    if state.weighted:
        notices.append(
            f"With their weights, the rows count as about {sum(state.effective_rows.values()):,} equal ones."
        )
    return {
        "rows": sum(counts),
        "bounded": not short,
        "summary": summary,
        "rank": overall and overall.rank,
        "threshold": overall and overall.threshold,
        "thresholds": None if overall else state.strata,
        "rows_needed": needed,
        "guarantee": promise,
        "notices": notices,
    }
