"""How a parameter's choices are written in a table, where every cell is text."""

import json
import re
from collections import Counter

from pydantic import TypeAdapter

from nextpoint.spec import limits
from nextpoint.spec.base import Value, ValueInput
from nextpoint.spec.parameters import ChoiceParameter, identity, is_number
from nextpoint.tables import fold
from nextpoint.tables.cells import as_text
from nextpoint.tables.names import tidy

_VALUE: TypeAdapter[Value] = TypeAdapter(ValueInput)


class Spelling:
    def __init__(self, parameter: ChoiceParameter) -> None:
        values = parameter.values
        self._all_text = all(isinstance(value, str) for value in values)
        # JSON wins over plain text, so that every choice has a spelling of its own.
        self._exact: dict[str, Value] = {value: value for value in values if isinstance(value, str)}
        self._exact |= {_as_json(value): value for value in values}
        keys = [_loosely(value if isinstance(value, str) else _as_json(value)) for value in values]
        uses = Counter(keys)
        self._loose = {key: value for key, value in zip(keys, values, strict=True) if uses[key] == 1}

    def written(self, value: Value) -> Value:
        """As JSON where the cell could not hold the value, or would be read as another: "1" beside 1."""
        if isinstance(value, str):
            is_plain = value and value == tidy(value) and identity(self.read(value)) == identity(value)
            return value if is_plain else _as_json(value)
        return value if isinstance(value, bool) or fits_a_float(value) else _as_json(value)

    def read(self, text: str) -> Value:
        """The choice that the text stands for, or else the value that it spells."""
        if text in self._exact:
            return self._exact[text]
        if not text.startswith('"') and (key := _loosely(text)) in self._loose:
            return self._loose[key]
        try:
            return text if self._all_text and not text.startswith('"') else _VALUE.validate_json(text)
        except ValueError:
            return text


def fits_a_float(value: Value) -> bool:
    return is_number(value) and (isinstance(value, float) or abs(value) <= limits.INTEGER)


def _as_json(value: Value) -> str:
    return json.dumps(value) if value is None or isinstance(value, str | list) else as_text(value) or ""


def _loosely(text: str) -> str | float:
    """Equal for what other programs make of a choice: TRUE for true, 0,5 for 0.5, 7 for 007, (8,) for [8]."""
    if text.startswith(("[", "(")):
        bare = re.sub(r"[\s'\"]|\.0\b|,(?=[)\]])", "", text.casefold())
        return bare.replace("(", "[").replace(")", "]").replace("none", "null")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return "null" if fold(text) == "none" else fold(text)
