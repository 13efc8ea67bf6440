"""`{name}` placeholders, filled with a trial's values."""

import json
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any


class Template:
    """Only known names are placeholders, so the braces of JSON, awk or Python are left alone."""

    def __init__(self, names: Iterable[str]) -> None:
        self._placeholder = re.compile(r"\{(" + "|".join(map(re.escape, names)) + r")\}")

    def names_in(self, text: str) -> list[str]:
        return self._placeholder.findall(text)

    def fill(self, text: str, values: Mapping[str, Any]) -> str:
        """An inactive parameter comes out empty."""
        return self._placeholder.sub(lambda match: spelled(values.get(match[1], "")), text)

    def fill_command(self, words: list[str], values: Mapping[str, Any]) -> list[str]:
        """`--name={name}` and `--name {name}` are left out while that parameter is inactive."""
        command: list[str] = []
        for previous, word in zip(["", *words], words, strict=False):
            names = self.names_in(word)
            if len(set(names)) != 1 or names[0] in values or not re.fullmatch(r"([^\s=]+=)?\{[^{}]*\}", word):
                command.append(self.fill(word, values))
            elif word.startswith("{") and re.fullmatch(r"--?\w[\w.-]*", previous):
                command.pop()
            elif word.startswith("{"):
                command.append("")  # The later arguments keep their places.
        return command


def spelled(value: Any) -> str:
    """Every digit of a value, as a program's own parser reads it back."""
    if value is None or isinstance(value, bool | list):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if isinstance(value, float):
        # argparse takes -1e-05 for an option, and bc knows no exponents.
        return format(Decimal(repr(value)), "f")
    return str(value)
