"""The trial table: filtered, sorted and cut to a page, in the view lane's process."""

import operator
import re
from collections.abc import Callable
from itertools import chain

from pydantic_core import to_json

from nextpoint.errors import Invalid
from nextpoint.service.views import stories
from nextpoint.spec.base import Value
from nextpoint.spec.charts import Record, Story
from nextpoint.spec.dashboard import TABLE_ROWS, TableQuery, TrialTable
from nextpoint.spec.parameters import OrdinalParameter, is_number

Column = Callable[[Record], Value | None]

FIELDS = ("id", "state", "worker", "source", "cost", "started")
_OPERATORS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_OPERATOR = re.compile(f"({'|'.join(_OPERATORS)})")


def page(database_url: str, name: str, query: TableQuery) -> bytes:
    with stories.database(database_url).read() as tx:
        return to_json(table(stories.read(tx, name), query))


def table(story: Story, query: TableQuery) -> TrialTable:
    told = chain.from_iterable(record.values for record in story.records)
    metrics = list(dict.fromkeys(chain(story.definition.required_metrics, told)))
    columns = _columns(story, metrics)
    try:
        if re.search(r"\d,\d", query.filter):
            raise Invalid("Use a point for decimals. A comma and a space separate conditions.")
        tests = [_test(term.strip(), columns) for term in query.filter.split(",") if term.strip()]
    except Invalid as error:
        return TrialTable(metrics=metrics, problem=error.detail)
    rows = [record for record in story.records if query.state in (None, record.state)]
    for test in tests:
        rows = list(filter(test, rows))
    column = _sortable(story, query.sort, columns.get(query.sort, columns["id"]))
    present = [record for record in rows if column(record) is not None]
    present.sort(
        key=lambda record: (isinstance(column(record), str), column(record)), reverse=query.order == "descending"
    )
    rows = present + [record for record in rows if column(record) is None]
    return TrialTable(rows=rows[query.offset : query.offset + TABLE_ROWS], matching=len(rows), metrics=metrics)


def _columns(story: Story, metrics: list[str]) -> dict[str, Column]:
    """By full name, such as `values.loss`, and by short name, where a parameter comes before a metric."""

    def entry(field: str, name: str) -> Column:
        return lambda record: getattr(record, field).get(name)

    columns: dict[str, Column] = {field: operator.attrgetter(field) for field in FIELDS}
    for field, names in (("parameters", list(story.definition.by_name)), ("values", metrics)):
        for name in names:
            columns[f"{field}.{name}"] = entry(field, name)
            columns.setdefault(name, entry(field, name))
    return columns


def _sortable(story: Story, name: str, column: Column) -> Column:
    """Ordinal values sort as they were listed: low, medium, high."""
    parameter = story.definition.by_name.get(name.removeprefix("parameters."))
    if not (name.startswith("parameters.") and isinstance(parameter, OrdinalParameter)):
        return column
    return lambda record: None if (value := column(record)) is None else parameter.index_of(value)


def _test(term: str, columns: dict[str, Column]) -> Callable[[Record], bool]:
    """`name op value`, or else a piece of text to look for."""
    pieces = [piece.strip() for piece in _OPERATOR.split(term, maxsplit=1)]
    if len(pieces) == 1:
        wanted = term.casefold()
        return lambda record: wanted == str(record.id) or any(wanted in _text(value) for value in _words(record))
    name, sign, text = pieces
    if name not in columns:
        raise Invalid(f"There is no column {name!r}. Use a parameter, a metric, or one of {', '.join(FIELDS[:5])}.")
    column, compare = columns[name], _OPERATORS[sign]
    text = text.strip("\"'").casefold()
    try:
        number = float(text)
    except ValueError:
        number = None
        if compare not in (operator.eq, operator.ne):
            raise Invalid(f"{name} {sign} needs a number, such as 0.01 or 1e-3.") from None

    def test(record: Record) -> bool:
        value = column(record)
        if value is not None and number is not None and is_number(value):
            return compare(value, number)
        return value is not None and compare in (operator.eq, operator.ne) and compare(_text(value), text)

    return test


def _words(record: Record) -> list[Value]:
    choices = [value for value in record.parameters.values() if not is_number(value)]
    return [record.state, record.source, record.worker or "", *choices]


def _text(value: Value) -> str:
    return str(value).casefold()
