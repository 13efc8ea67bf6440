"""Reading a file as an upload, as rows to answer, or as labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.service.predictions import columns
from nextpoint.service.predictions.columns import Choice
from nextpoint.service.predictions.parser import Parser
from nextpoint.service.predictions.states import FitState, Layout
from nextpoint.spec.predictions.uploads import (
    ColumnPreview,
    LabelledOptions,
    Preview,
    Reading,
    RowOptions,
    UploadOptions,
)
from nextpoint.tables import Table, read_table
from nextpoint.tables.names import listed
from nextpoint_client.offline.data import Regression
from nextpoint_client.offline.rows import NewRows

_PREVIEW_ROWS = 5


def read_upload(source: Path | bytes, options: UploadOptions) -> tuple[NewRows, np.ndarray, Reading]:
    """The rows, their numbers in the file, and how it was read."""
    return _upload(_table(source, options, columns.chosen(options)), options)


def preview(source: Path | bytes, options: UploadOptions) -> Preview:
    table = _table(source, options, columns.chosen(options))
    try:
        reading, problem = _upload(table, options)[2], None
    except Invalid as error:
        reading, problem = None, error.detail
    first_rows = range(min(len(table), _PREVIEW_ROWS))
    shown = [
        ColumnPreview(
            name=column.name,
            numeric=table.holds_numbers(column),
            examples=[table.shown(column, row)[:80] for row in first_rows],
        )
        for column in table.columns
    ]
    return Preview(format=table.format, rows=len(table), columns=shown, reading=reading, problem=problem)


def read_new_rows(source: Path | bytes, options: RowOptions, fit: FitState) -> tuple[NewRows, np.ndarray]:
    """Rows to answer, with their classes in the fit's order; and their numbers in the file."""
    needs_groups = fit.settings.conditional == "group" or fit.settings.remember
    fitted = {role: value for role, value in fit.columns.items() if role != "group" or needs_groups}
    table, choice = _like(source, options, fit, fitted)
    choice = {role: value for role, value in choice.items() if role not in ("label", "predicted")}
    return Parser(table, choice, fit=fit).rows()


def read_more(source: Path | bytes, options: LabelledOptions, upload: Layout) -> tuple[NewRows, np.ndarray, int]:
    """Labelled rows like an upload's, their numbers in the file, and how many were dropped."""
    table, choice = _like(source, options, upload, upload.columns)
    rows, numbers = Parser(table, _labelled(table, choice), drop=options.missing == "drop", fit=upload).rows()
    return rows, numbers, len(table) - len(numbers)


def read_labels(source: Path | bytes, options: LabelledOptions, fit: FitState) -> tuple[NewRows, bool, int]:
    """Labelled rows; whether they have the model's outputs, or only ids; and how many were dropped."""
    table, choice = _like(source, options, fit, fit.columns, may_lack_outputs=True)
    if not (is_whole := columns.has_outputs(choice)) and "id" not in choice:
        raise Invalid(
            f"Of {listed(table.names)}, none was taken for the model's outputs or for the rows' ids. "
            "Name their columns, as with probabilities=, mean= or id=."
        )
    rows, numbers = Parser(table, _labelled(table, choice), drop=options.missing == "drop", fit=fit).rows()
    return rows, is_whole, len(table) - len(numbers)


def _like(
    source: Path | bytes, options: RowOptions, layout: Layout, fitted: Choice, *, may_lack_outputs: bool = False
) -> tuple[Table, Choice]:
    given = columns.chosen(options)
    hints = given if columns.has_outputs(given) else fitted | given
    table = columns.drop_ignored(_table(source, options, hints), given, fitted)
    return table, columns.for_new_rows(table, given, fitted, layout.classes, may_lack_outputs=may_lack_outputs)


def _labelled(table: Table, choice: Choice) -> Choice:
    if "label" not in choice:
        raise Invalid(f"Name the column of true values with label=. The file's columns are {listed(table.names)}.")
    return choice


def _table(source: Path | bytes, options: RowOptions, choice: Choice) -> Table:
    return read_table(source, options, expected=columns.header_hints(choice), aside=["classes"])


def _upload(table: Table, options: UploadOptions) -> tuple[NewRows, np.ndarray, Reading]:
    given = columns.chosen(options)
    table = columns.drop_ignored(table, given, {})
    choice = columns.for_upload(table, given, options.multilabel)
    rows, numbers = Parser(table, choice, drop=options.missing == "drop").rows()
    data = rows.data
    if options.level is not None:
        if not isinstance(data, Regression):
            raise Invalid.at("level", detail="is the coverage that a regression's bounds claim, and these are classes")
        rows = rows._replace(data=replace(data, level=options.level))
    if data.weights is not None:
        table.notices.append("Weights bear on conformal predictors only: scores and calibrators count rows equally.")
    reading = Reading(
        kind=data.kind,
        format=table.format,
        rows=len(data),
        dropped=len(table) - len(data),
        classes=None if data.kind == "top_class" else data.classes,
        groups=data.group_names or None,
        columns=choice,
        level=options.level,
        notices=table.notices,
    )
    return rows, numbers, reading
