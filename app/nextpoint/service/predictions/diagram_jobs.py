"""Reliability diagrams, drawn in a compute process."""

import altair as alt
from pydantic_core import to_json

from nextpoint.charts.reliability import UNCALIBRATED, cross_validated_diagram, reliability_diagram
from nextpoint.charts.rendering import render, specification
from nextpoint.service.predictions import arrays
from nextpoint.service.predictions.calibrator_jobs import SAME_ROWS, before_and_after
from nextpoint.service.predictions.states import FitState
from nextpoint.spec.predictions.calibrators import Calibrator
from nextpoint.spec.predictions.scores import DiagramFormat, DiagramOptions, ReportOptions
from nextpoint.uncertainty.report import overall_scores


def of_upload(
    database_url: str, name: str, options: DiagramOptions, calibrator: FitState | None, format: DiagramFormat
) -> bytes:
    upload = arrays.load(database_url, name)
    scoring = ReportOptions(**options.model_dump(exclude={"calibrator"}))
    if calibrator is None:
        return _drawn(reliability_diagram({UNCALIBRATED: overall_scores(upload.data, scoring)}, name), format)
    before, after = (overall_scores(data, scoring) for data in before_and_after(upload, calibrator))
    title = f"{name}, calibrated by {options.calibrator}"
    note = SAME_ROWS if upload.state.fingerprint == calibrator.fingerprint else ""
    return _drawn(reliability_diagram({"Before": before, "After": after}, title, note), format)


def of_calibrator(calibrator: Calibrator, format: DiagramFormat) -> bytes:
    title = f"{calibrator.predictions.name}, calibrated by {calibrator.name}"
    return _drawn(cross_validated_diagram(calibrator, title), format)


def _drawn(chart: alt.TopLevelMixin, format: DiagramFormat) -> bytes:
    return to_json(specification(chart)) if format == "json" else render(chart, format)
