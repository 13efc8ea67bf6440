"""Numbers and users' text as charts show them.

Vega-Lite writes field names and tooltip titles into expressions. So users' text appears only as data and as the
titles of axes and legends, and a tooltip is one string of data.
"""

from collections.abc import Iterable

from nextpoint.spec.base import Value
from nextpoint.spec.charts import Record
from nextpoint.spec.parameters import shown

MOST_TIP_ROWS = 14


def plain(value: Value) -> str:
    if value is None or isinstance(value, bool | list):
        value = shown(value)
    if isinstance(value, str):
        # XML cannot hold control characters, even escaped.
        return "".join(letter if letter.isprintable() else " " for letter in value)
    if 1e4 <= abs(value) < 1e9 or (isinstance(value, int) and abs(value) < 1e15):
        return f"{value:,.0f}"
    if value and abs(value) < 1e-3:
        digits, _, power = f"{value:.3e}".partition("e")
        return f"{digits.rstrip('0').rstrip('.')}e{int(power)}"
    return f"{value:.4g}"


def short(value: Value, most: int = 22) -> str:
    text = plain(value)
    return text if len(text) <= most else text[: most - 1] + "…"


def literal(text: str) -> str:
    """For a title or a label. Vega takes strings such as "if" and "constructor" for names, and trims spaces."""
    return f"{text} "


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def tip(heading: str, rows: Iterable[tuple[str, Value]]) -> str:
    """A heading, then one line for each name and its value, with a tab between them."""
    return "\n".join([heading, *(f"{short(name, 32)}\t{short(value, 32)}" for name, value in rows)][:MOST_TIP_ROWS])


def about(record: Record) -> dict[str, Value]:
    """The fields that make a mark stand for a trial. The dashboard opens `trial` on a click."""
    heading = f"Trial {record.id}" + ("" if record.state == "completed" else f", {record.state}")
    return {"trial": record.id, "tip": tip(heading, [*list(record.values.items())[:4], *record.parameters.items()])}
