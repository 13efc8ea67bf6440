"""`{name}` placeholders, filled with a trial's values."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from nextpoint_client.errors import Invalid

# A name in braces, perhaps with spaces or a format. `${name}` is a shell's.
_LOOKALIKE = re.compile(r"(?<![$%@])\{\s*([^\W\d][\w.-]*)\s*(?::[^{}\s]*)?\}")
# What comes before a value: nothing, `--flag `, `--flag=` or Hydra's `key=`.
_BEFORE_VALUE = re.compile(r"(^|^[\w.+-]+=|(^|\s)--\w[\w.-]*[ =]['\"]?)$")
_AWK_PROGRAMS = ("print", "exit", "next")


class Template:
    """Only known names are placeholders, so the braces of JSON, awk or Python are left alone."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._placeholder = re.compile(r"\{(" + "|".join(map(re.escape, self._names)) + r")\}")

    def names_in(self, text: str) -> list[str]:
        return self._placeholder.findall(text)

    def check(self, words: Iterable[str], literal: Collection[str] = ()) -> None:
        """Refuses what looks like a placeholder and is none: it is nearly a name, or stands where a value would."""
        folded = {name.casefold(): name for name in self._names}
        for word in words:
            for found in _LOOKALIKE.finditer(word):
                if self._placeholder.fullmatch(found[0]) or found[1] in (*literal, *_AWK_PROGRAMS):
                    continue
                near = get_close_matches(found[1].casefold(), folded, 1, cutoff=0.75)
                if near or _BEFORE_VALUE.search(word[: found.start()]):
                    known = ", ".join(f"{{{name}}}" for name in [folded[each] for each in near] or self._names[:20])
                    raise Invalid(
                        f"{found[0]} is not a placeholder; did you mean {known}? "
                        f"To pass it on as it is, add --literal {found[1]}"
                    )

    def fill(self, text: str, values: Mapping[str, Any]) -> str:
        """An inactive parameter comes out empty."""
        return self._placeholder.sub(lambda match: spelled(values.get(match[1], "")), text)

    def fill_command(self, words: list[str], values: Mapping[str, Any]) -> list[str]:
        """`--name={name}` and `--name {name}` are left out while that parameter is inactive."""
        command: list[str] = []
        for previous, word in zip(["", *words], words):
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
    if value is None or isinstance(value, (bool, list)):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if isinstance(value, float):
        # argparse takes -1e-05 for an option, and bc knows no exponents.
        return format(Decimal(repr(value)), "f")
    return str(value)
