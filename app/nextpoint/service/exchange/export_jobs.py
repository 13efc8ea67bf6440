"""Writing trials as a table file."""

import json
from datetime import datetime
from typing import Any

from nextpoint.service.exchange.choices import Spelling
from nextpoint.service.exchange.columns import LEADING_FIELDS, TRAILING_FIELDS, Layout, Role
from nextpoint.spec.base import ABSENT
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import ChoiceParameter
from nextpoint.spec.sheets import TableFormat
from nextpoint.spec.trials import Trial
from nextpoint.tables import to_csv, to_parquet


def write_trials(definition: Definition, trials: list[Trial], format: TableFormat) -> bytes:
    columns = {Role("trial", name): [getattr(trial, name) for trial in trials] for name in LEADING_FIELDS}
    for parameter in definition.parameters:
        cells = [trial.parameters.get(parameter.name, ABSENT) for trial in trials]
        if isinstance(parameter, ChoiceParameter):
            spelling = Spelling(parameter)
            cells = [cell if cell is ABSENT else spelling.written(cell) for cell in cells]
        columns[Role("parameters", parameter.name)] = [None if cell is ABSENT else cell for cell in cells]
    metrics = dict.fromkeys(definition.required_metrics + [name for trial in trials for name in trial.values or ()])
    for name in metrics:
        columns[Role("values", name)] = [(trial.values or {}).get(name) for trial in trials]
    for name in metrics:
        if any(name in (trial.sem or ()) for trial in trials):
            columns[Role("sem", name)] = [(trial.sem or {}).get(name) for trial in trials]
    for name in TRAILING_FIELDS:
        if name != "zero" or (definition.integral and definition.integral.log_values):
            columns[Role("trial", name)] = [_field(definition, trial, name, format) for trial in trials]
    layout = Layout(definition)
    named = {layout.header(role): cells for role, cells in columns.items()}
    return to_csv(named) if format == "csv" else to_parquet(named)


def _field(definition: Definition, trial: Trial, name: str, format: TableFormat) -> Any:
    if name == "experiment":
        return definition.name
    value = getattr(trial, name)
    if name == "metadata":
        return json.dumps(value, ensure_ascii=False) if value else None
    if isinstance(value, datetime) and format == "csv":
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value
