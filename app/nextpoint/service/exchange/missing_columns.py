"""Refusing a table that lacks a column, or that has it under another name."""

import difflib
import re
from collections.abc import Collection

from nextpoint.errors import Invalid
from nextpoint.service.exchange.columns import Role
from nextpoint.spec.definition import Definition
from nextpoint.tables import Column, Table, fold
from nextpoint.tables.names import listed, quoted

_UNIT = re.compile(r"\s*[(\[/].*")


def check_complete(
    definition: Definition,
    table: Table,
    columns: dict[Role, Column],
    others: list[Column],
    replicates: Collection[str],
    *,
    needs_settings: bool,
) -> None:
    """A row with an id needs no parameters, as its trial has them. An outcome may come in another sheet."""
    always = [each.name for each in definition.parameters if not each.when] if needs_settings else []
    missing = [name for name in always if Role("parameters", name) not in columns]
    metrics = definition.required_metrics
    absent = [name for name in metrics if Role("values", name) not in columns and name not in replicates]
    # One of the other columns may be that outcome under another name.
    is_doubtful = absent and any(
        table.has_numbers(column) if needs_settings else _looks_like(column, absent) for column in others
    )
    if missing or is_doubtful or absent == metrics:
        later = " For an outcome that is not measured yet, add an empty column." * (0 < len(absent) < len(metrics))
        raise Invalid(
            f"The file has no column for {listed(missing + absent)}. Its columns are {listed(table.names)}.{later}"
        )


def check_for_misnamed_settings(definition: Definition, columns: dict[Role, Column], others: list[Column]) -> None:
    """Settings under "Temp (C)" or "T" are not absent, and must not let the ids tell trials that had other ones."""
    missing = [name for name in definition.by_name if Role("parameters", name) not in columns]
    for column in others if Role("trial", "id") in columns and missing else ():
        if meant := _looks_like(column, missing):
            raise Invalid(
                f"The column {quoted(column.name)} looks like the parameter {quoted(meant)}. Give it that "
                "name, or if it is something else and the ids are this experiment's, add ?ids=trials."
            )


def _looks_like(column: Column, names: list[str]) -> str | None:
    folded = {fold(name): name for name in names}
    word = fold(_UNIT.sub("", column.name)).rstrip(".")
    meant = [key for key in folded if word and key.startswith(word)] or difflib.get_close_matches(word, folded, 1, 0.85)
    return folded[meant[0]] if meant else None
