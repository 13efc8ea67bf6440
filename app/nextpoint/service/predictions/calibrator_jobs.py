"""Fitting and evaluating calibrators, done in a compute process."""

from nextpoint.service.predictions import arrays
from nextpoint.service.predictions.arrays import Loaded
from nextpoint.service.predictions.catalogue import Draft
from nextpoint.service.predictions.classes import bound
from nextpoint.service.predictions.fits import StoredFit
from nextpoint.service.predictions.states import FitState
from nextpoint.spec.predictions.calibrators import Calibration, CalibratorEvaluation, CalibratorRequest
from nextpoint.uncertainty import calibrators
from nextpoint.uncertainty.report import calibration_error, change_in_words, report
from nextpoint_client.offline.data import Predictions

SAME_ROWS = "These are the rows that it was fitted on, so the result flatters it."


def fit(database_url: str, request: CalibratorRequest) -> Draft:
    data, upload, source, *_ = arrays.load(database_url, request.predictions)
    fitted = calibrators.fit_and_score(data, request, request.seed)
    state = FitState(
        kind=data.kind,
        classes=fitted.classes,
        columns={role: names for role, names in upload.columns.items() if role not in ("group", "weight")},
        fingerprint=upload.fingerprint,
        calibration=Calibration(method=fitted.method, parameters=fitted.parameters),
        calibration_error=calibration_error(fitted.after),
        rows=len(data),
    )
    fields = {"predictions": source.model_dump(), "kind": data.kind, "rows": len(data)}
    return Draft(fitted.model_dump(mode="json") | fields, state.model_dump_json())


def before_and_after(upload: Loaded, state: FitState) -> tuple[Predictions, Predictions]:
    assert state.calibration
    data = bound(upload.data, state.kind, state.classes)
    return calibrators.uncalibrated(data), calibrators.apply(state.calibration, data)


def evaluate(database_url: str, fit: StoredFit, name: str) -> CalibratorEvaluation:
    upload = arrays.load(database_url, name)
    before, after = map(report, before_and_after(upload, fit.state))
    assert after.noise
    holds = calibration_error(after) <= fit.state.calibration_error + after.noise.upper
    verdict = "holds" if holds else "no longer holds, so fit it again on recent rows"
    return CalibratorEvaluation(
        version=fit.version,
        before=before,
        after=after,
        holds=holds,
        summary=f"The calibrator {verdict}: here it takes {change_in_words(before, after)}, "
        f"against {fit.state.calibration_error:.3g} when fitted.",
        notices=[SAME_ROWS] if upload.state.fingerprint == fit.state.fingerprint else [],
    )
