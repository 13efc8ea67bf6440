"""What the command line does with a file when there is no server."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.calibrators import CalibratorSettings, Method
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.spec.predictions.scores import ReportOptions
from nextpoint.tables import read_table
from nextpoint.tables.names import listed
from nextpoint.uncertainty import calibrators
from nextpoint.uncertainty.report import report
from nextpoint_client.offline.data import Predictions


class Report:
    """The scores, and what a calibrator of `method` would make of them."""

    def __init__(self, data: Predictions, options: ReportOptions, method: Literal["auto", Method] | None) -> None:
        limits.check_resampling(len(data), options.resamples, len(data.group_names))
        self.scores = report(data, options)
        scoring = options.model_copy(update={"resamples": 0})
        self._fit = method and calibrators.fit_and_score(data, CalibratorSettings(method=method), options.seed, scoring)

    @property
    def calibrator(self) -> dict[str, Any] | None:
        return self._fit.model_dump(mode="json") if self._fit else None

    def diagram(self, title: str, format: Literal["png", "svg"]) -> bytes:
        from nextpoint.charts import reliability  # Slow to import, so the scores are printed first.
        from nextpoint.charts.rendering import render

        if self._fit:
            return render(reliability.cross_validated_diagram(self._fit, title), format)
        return render(reliability.reliability_diagram({reliability.UNCALIBRATED: self.scores}, title), format)


def read_samples(source: Path | bytes, options: FileOptions, names: list[str]) -> tuple[list[list[float]], list[str]]:
    """The named columns, or the file's one column of numbers; and notices."""
    table = read_table(source, options, expected=names)
    columns = [table.column(name) for name in names] or list(filter(table.holds_numbers, table.columns))
    if not names and len(columns) != 1:
        raise Invalid(f"Choose one of the columns {listed(table.names)} with --column.")
    samples = [table.numbers(column) for column in columns]
    for column, values in zip(columns, samples, strict=True):
        table.refuse(np.isnan(values), column, "is missing or NaN", "Fill it in, or remove the row.")
    return [values.tolist() for values in samples], table.notices
