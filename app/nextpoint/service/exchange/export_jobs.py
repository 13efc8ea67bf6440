"""Writing trials as a table file."""

import json
from datetime import datetime
from typing import Any

from nextpoint.service.exchange.choices import Spelling
from nextpoint.service.exchange.columns import ASKED_AT, LEADING_FIELDS, TRAILING_FIELDS, Layout, Role
from nextpoint.service.exchange.outcomes import MARKS
from nextpoint.spec.base import ABSENT
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import ChoiceParameter
from nextpoint.spec.sheets import Columns, TableFormat
from nextpoint.spec.trials import Trial
from nextpoint.tables import to_csv, to_parquet
from nextpoint.tables.cells import as_text


def write_trials(definition: Definition, trials: list[Trial], format: TableFormat, wanted: Columns = "all") -> bytes:
    """A plan is for the bench: the trial, its settings and its outcomes, then only what its return needs."""
    is_plan = wanted == "plan"
    leading, trailing = (("id",), ("state", "zero", ASKED_AT)) if is_plan else (LEADING_FIELDS, TRAILING_FIELDS)
    columns = {Role("trial", name): [getattr(trial, name) for trial in trials] for name in leading}
    for parameter in definition.parameters:
        cells = [trial.parameters.get(parameter.name, ABSENT) for trial in trials]
        if isinstance(parameter, ChoiceParameter):
            spelling = Spelling(parameter)
            cells = [cell if cell is ABSENT else spelling.written(cell) for cell in cells]
        columns[Role("parameters", parameter.name)] = [None if cell is ABSENT else cell for cell in cells]
    further = [] if is_plan else [name for trial in trials for name in trial.values or ()]
    metrics = dict.fromkeys(definition.required_metrics + further)
    for name in metrics:
        columns[Role("values", name)] = [_reading(trial, name) for trial in trials]
    for name in metrics:
        if any(name in (trial.sem or ()) for trial in trials):
            columns[Role("sem", name)] = [(trial.sem or {}).get(name) for trial in trials]
    for name in trailing:
        if name != "zero" or (definition.integral and definition.integral.log_values):
            columns[Role("trial", name)] = [_field(definition, trial, name, format) for trial in trials]
    layout = Layout(definition)
    named = {layout.header(role): cells for role, cells in columns.items()}
    return to_csv(named) if format == "csv" else to_parquet(named)


def _reading(trial: Trial, metric: str) -> float | str | None:
    value = (trial.values or {}).get(metric)
    side = (trial.censored or {}).get(metric)
    return f"{MARKS[side]}{as_text(value)}" if side else value


def _field(definition: Definition, trial: Trial, name: str, format: TableFormat) -> Any:
    if name == "experiment":
        return definition.name
    value = trial.created_at if name == ASKED_AT else getattr(trial, name)
    if name == "metadata":
        return json.dumps(value, ensure_ascii=False) if value else None
    if isinstance(value, datetime) and format == "csv":
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value
