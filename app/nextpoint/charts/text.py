"""Numbers and users' text as charts show them.

Vega-Lite writes field names and tooltip titles into expressions. So users' text appears only as data and as the
titles of axes and legends, and a tooltip is one string of data.
"""

import math
from collections.abc import Iterable, Mapping
from itertools import islice

from nextpoint.spec.base import Value
from nextpoint.spec.charts import Record, Story
from nextpoint.spec.parameters import shown

MOST_TIP_ROWS = 14
DIGITS, DIGITS_WITHOUT_SPREAD, MOST_DIGITS = 4, 7, 12


def plain(value: Value, spread: float | None = math.inf) -> str:
    """With `spread`, the distance over which such values vary, the digits that all of them share are not counted."""
    if value is None or isinstance(value, bool | list):
        value = shown(value)
    if isinstance(value, str):
        # XML cannot hold control characters, even escaped.
        return value if value.isprintable() else "".join(letter if letter.isprintable() else " " for letter in value)
    size, digits = abs(value), DIGITS if spread else DIGITS_WITHOUT_SPREAD
    if spread and size > spread:
        digits += int(min(math.log10(size / spread), MOST_DIGITS - DIGITS))
    if 10**digits <= size < 1e9 or (isinstance(value, int) and size < 1e15):
        return f"{value:,.0f}"
    if 0 < size < 1e-3:
        mantissa, _, power = f"{value:.{digits - 1}e}".partition("e")
        return f"{mantissa.rstrip('0').rstrip('.')}e{int(power)}"
    return f"{value:{',' if size >= 1e4 else ''}.{digits}g}"


def short(value: Value, most: int = 22, spread: float | None = math.inf) -> str:
    text = plain(value, spread)
    return text if len(text) <= most else text[: most - 1] + "…"


def literal(text: str) -> str:
    """For a title or a label. Vega takes strings such as "if" and "constructor" for names, and trims spaces."""
    return f"{text} "


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def tip(heading: str, rows: Iterable[tuple[str, Value]], spreads: Mapping[str, float] | None = None) -> str:
    """A heading, then one line for each name and its value, with a tab between them."""
    lines = [
        f"{short(name, 32)}\t{short(value, 32, math.inf if spreads is None else spreads.get(name))}"
        for name, value in islice(rows, MOST_TIP_ROWS - 1)
    ]
    return "\n".join([heading, *lines])


def about(story: Story, record: Record) -> dict[str, Value]:
    """The fields that make a mark stand for a trial. The dashboard opens `trial` on a click."""
    heading = f"Trial {record.id}" + ("" if record.state == "completed" else f", {record.state}")
    rows = [*islice(record.values.items(), 4), *record.parameters.items()]
    return {"trial": record.id, "tip": tip(heading, rows, story.spreads)}
