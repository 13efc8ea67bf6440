"""How a parameter's choices are written in a table, where every cell is text."""

import json
from collections import Counter

from nextpoint.spec.base import Value
from nextpoint.spec.parameters import ChoiceParameter
from nextpoint.tables import fold
from nextpoint.tables.cells import as_text
from nextpoint.tables.names import tidy


class Spelling:
    def __init__(self, parameter: ChoiceParameter) -> None:
        self._uses = Counter(map(as_text, parameter.values))
        self._exact = {as_text(self.written(value)): value for value in parameter.values}
        loose = Counter(_loosely(as_text(value) or "") for value in parameter.values)
        self._loose = {key: value for value in parameter.values if loose[key := _loosely(as_text(value) or "")] == 1}

    def written(self, value: Value) -> Value:
        """Text that reading would change, or take for another choice ("1" beside 1), is quoted as in JSON."""
        if isinstance(value, str) and (not value or value != tidy(value) or self._uses[value] > 1):
            return json.dumps(value)
        return value

    def read(self, text: str) -> Value:
        """The choice that the text stands for, or else the text."""
        return self._exact.get(text, self._loose.get(_loosely(text), text))


def _loosely(text: str) -> str | float:
    """Equal for what a spreadsheet makes of a choice: TRUE for true, 0,5 for 0.5, 7 for 007."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return fold(text)
