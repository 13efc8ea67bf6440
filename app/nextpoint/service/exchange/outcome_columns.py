"""Reading the columns of outcomes, whose cells may say more than a number does."""

from typing import Any

import pyarrow as pa

from nextpoint.errors import Invalid
from nextpoint.service.exchange.columns import Role
from nextpoint.service.exchange.outcomes import Mean, replicate_groups, unmarked
from nextpoint.service.workers.results import check_possible
from nextpoint.spec.definition import Definition
from nextpoint.spec.trials import Side
from nextpoint.tables import Column, Table, fold
from nextpoint.tables.names import listed, quoted


def without_marks(table: Table, column: Column, *, may_be_censored: bool = True) -> tuple[Column, list[Side | None]]:
    """The column with PENDING blank and `<5` as 5, and each cell's side of its limit, if any cell has a mark."""
    if not table.not_numbers(column).any():
        return column, []
    distinct, codes = table.distinct(column)
    read = [(text, None) if (parts := unmarked(text))[1] and not may_be_censored else parts for text in distinct]
    texts, sides = zip(*((None, None) if code < 0 else read[code] for code in codes.tolist()), strict=True)
    return Column(column.name, pa.array(texts, pa.string())), list(sides)


def take_replicates(
    definition: Definition, table: Table, columns: dict[Role, Column], others: list[Column]
) -> dict[str, list[str]]:
    """Moves the replicates of the outcomes from `others` to `columns`, and gives their names by outcome."""
    by_name = {column.name: column for column in others}
    groups = {fold(stem): names for stem, names in replicate_groups(by_name).items()}
    found = {}
    for metric in definition.required_metrics:
        names, own = groups.get(fold(metric), []), columns.get(Role("values", metric))
        rows = zip(*(table.texts(by_name[name]) for name in names), strict=True)
        # Beside an outcome that is always given, "loss 1" and "loss 2" are further metrics like any other.
        if names and (not own or any(any(row) and not cell for row, cell in zip(rows, table.texts(own), strict=True))):
            found[metric] = names
            columns |= {Role("values", name): by_name[name] for name in names}
            others[:] = [column for column in others if column.name not in names]
            table.notices.append(f"{listed(names)} were read as replicates, which give {quoted(metric)} and its error.")
    return found


def add_means(
    definition: Definition, row: int, groups: dict[str, dict[str, Any]], replicates: dict[str, list[str]]
) -> dict[str, list[str]]:
    """Gives the row's blank outcomes the mean of their replicates, and returns those that got one."""
    values, averaged = groups["values"], {}
    for metric, names in replicates.items():
        if metric in values or not (given := [name for name in names if name in values]):
            continue
        for objective in definition.objectives:
            for name in given if objective.name == metric else ():
                check_possible(objective, values[name], ("rows", row, name))
        try:
            mean = Mean.of(given, values, groups["censored"])
        except ValueError as error:
            raise Invalid.at("rows", row, metric, detail=str(error)) from None
        values[metric], averaged[metric] = mean.value, names
        groups["sem"] = ({} if mean.sem is None else {metric: mean.sem}) | groups["sem"]
        groups["censored"] |= {metric: mean.side} if mean.side else {}
    return averaged
