"""The trial table: filtered, sorted and cut to a page, in the view lane's process."""

from itertools import chain

from pydantic_core import to_json

from nextpoint.charts.pareto import front_of
from nextpoint.errors import Invalid
from nextpoint.service.views import stories
from nextpoint.service.views.filters import Column, Filter, Test
from nextpoint.spec.base import ABSENT, Absent, Value
from nextpoint.spec.charts import Record, Story
from nextpoint.spec.dashboard import TABLE_ROWS, TableQuery, TrialTable
from nextpoint.spec.parameters import OrdinalParameter

FIELDS = ("id", "state", "cost", "worker", "source", "feasible", "started")


def page(database_url: str, name: str, query: TableQuery) -> bytes:
    with stories.database(database_url).read() as tx:
        return to_json(table(stories.read(tx, name), query))


def table(story: Story, query: TableQuery) -> TrialTable:
    told = chain.from_iterable(record.values for record in story.records)
    metrics = list(dict.fromkeys(chain(story.definition.required_metrics, told)))
    columns = _columns(story, metrics)
    front = {record.id for record in front_of(story)} if len(story.definition.objectives) > 1 else set()
    try:
        wanted = Filter(query.filter, columns, _marks(front))
    except Invalid as error:
        return TrialTable(metrics=metrics, problem=error.detail)
    in_state = [record for record in story.records if query.state in (None, record.state)]
    rows = wanted.matching(in_state)
    if in_state and not rows:
        return TrialTable(metrics=metrics, why_none=wanted.why_none(in_state))
    column = _sortable(story, query.sort, columns.get(query.sort, columns["trial.id"]))
    present = [record for record in rows if column(record) is not ABSENT]
    present.sort(key=lambda record: _order(column(record)), reverse=query.order == "descending")
    rows = present + [record for record in rows if column(record) is ABSENT]
    shown = rows[query.offset : query.offset + TABLE_ROWS]
    on_front = [record.id for record in shown if record.id in front]
    return TrialTable(rows=shown, matching=len(rows), metrics=metrics, front=on_front)


def _marks(front: set[int]) -> dict[str, Test]:
    return {
        "feasible": lambda record: record.feasible is True,
        "infeasible": lambda record: record.feasible is False,
        "incomplete": lambda record: bool(record.unmeasured),
        **dict.fromkeys(("pareto", "front", "pareto front"), lambda record: record.id in front),
    }


def _columns(story: Story, metrics: list[str]) -> dict[str, Column]:
    """By full name, such as `values.cost` or `trial.cost`, and by short name, where the user's own come first."""

    def entry(field: str, name: str) -> Column:
        return lambda record: getattr(record, field).get(name, ABSENT)

    def own(field: str) -> Column:
        return lambda record: ABSENT if (value := getattr(record, field)) is None else value

    full = [("parameters", name, entry("parameters", name)) for name in story.definition.by_name]
    full += [("values", name, entry("values", name)) for name in metrics]
    full += [("trial", field, own(field)) for field in FIELDS]
    columns: dict[str, Column] = {}
    for kind, name, column in full:
        columns[f"{kind}.{name}"] = column
        columns.setdefault(name, column)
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
