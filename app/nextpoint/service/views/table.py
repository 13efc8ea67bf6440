"""The trial table: filtered, sorted and cut to a page, in the view lane's process."""

import operator
import re
from collections.abc import Callable
from itertools import chain

from pydantic_core import to_json

from nextpoint.errors import Invalid
from nextpoint.service.views import stories
from nextpoint.spec.base import ABSENT, Absent, Value
from nextpoint.spec.charts import Record, Story
from nextpoint.spec.dashboard import TABLE_ROWS, TableQuery, TrialTable
from nextpoint.spec.parameters import OrdinalParameter, is_number, shown

Column = Callable[[Record], Value | Absent]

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
# Up to the last bracket before the next condition, so that a list's own commas separate nothing.
_LIST = r"\[[^=<>]*\]"
_TERM = re.compile(f"(?:{_LIST}|[^,])+")


def page(database_url: str, name: str, query: TableQuery) -> bytes:
    with stories.database(database_url).read() as tx:
        return to_json(table(stories.read(tx, name), query))


def table(story: Story, query: TableQuery) -> TrialTable:
    told = chain.from_iterable(record.values for record in story.records)
    metrics = list(dict.fromkeys(chain(story.definition.required_metrics, told)))
    columns = _columns(story, metrics)
    try:
        if re.search(r"\d,\d", re.sub(_LIST, "", query.filter)):
            raise Invalid("Use a point for decimals. A comma and a space separate conditions.")
        tests = [_test(term.strip(), columns) for term in _TERM.findall(query.filter) if term.strip()]
    except Invalid as error:
        return TrialTable(metrics=metrics, problem=error.detail)
    rows = [record for record in story.records if query.state in (None, record.state)]
    for test in tests:
        rows = list(filter(test, rows))
    column = _sortable(story, query.sort, columns.get(query.sort, columns["id"]))
    present = [record for record in rows if column(record) is not ABSENT]
    present.sort(key=lambda record: _order(column(record)), reverse=query.order == "descending")
    rows = present + [record for record in rows if column(record) is ABSENT]
    return TrialTable(rows=rows[query.offset : query.offset + TABLE_ROWS], matching=len(rows), metrics=metrics)


def _columns(story: Story, metrics: list[str]) -> dict[str, Column]:
    """By full name, such as `values.loss`, and by short name, where a parameter comes before a metric."""

    def entry(field: str, name: str) -> Column:
        return lambda record: getattr(record, field).get(name, ABSENT)

    def own(field: str) -> Column:
        return lambda record: ABSENT if (value := getattr(record, field)) is None else value

    columns = {field: own(field) for field in FIELDS}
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

    def rank(record: Record) -> int | Absent:
        value = column(record)
        return ABSENT if value is ABSENT or (index := parameter.index_of(value)) is None else index

    return rank


def _order(value: Value | Absent) -> tuple[int, object]:
    """Numbers, then text, lists and null."""
    if isinstance(value, list):
        return 2, list(map(_order, value))
    return (3, 0) if value is None else (isinstance(value, str), value)


def _test(term: str, columns: dict[str, Column]) -> Callable[[Record], bool]:
    """`name op value`, or else a piece of text to look for."""
    pieces = [piece.strip() for piece in _OPERATOR.split(term, maxsplit=1)]
    if len(pieces) == 1:
        wanted = _text(term)
        return lambda record: wanted == str(record.id) or any(wanted in _text(value) for value in _words(record))
    name, sign, text = pieces
    if name not in columns:
        raise Invalid(f"There is no column {name!r}. Use a parameter, a metric, or one of {', '.join(FIELDS[:5])}.")
    column, compare = columns[name], _OPERATORS[sign]
    text = _text(text.strip("\"'"))
    try:
        number = float(text)
    except ValueError:
        number = None
        if compare not in (operator.eq, operator.ne):
            raise Invalid(f"{name} {sign} needs a number, such as 0.01 or 1e-3.") from None

    def test(record: Record) -> bool:
        value = column(record)
        if number is not None and is_number(value):
            return compare(value, number)
        return value is not ABSENT and compare in (operator.eq, operator.ne) and compare(_text(value), text)

    return test


def _words(record: Record) -> list[Value]:
    choices = [value for value in record.parameters.values() if not is_number(value)]
    return [record.state, record.source, record.worker or "", *choices]


def _text(value: Value) -> str:
    """As it is compared: without case, or the spaces after a list's commas."""
    return (value if isinstance(value, str) else shown(value)).casefold().replace(", ", ",")
