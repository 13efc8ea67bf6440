"""Finding results in what a command prints."""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass, field
from typing import Any

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


@dataclass
class Printed:
    """What a command has printed so far. A later number replaces an earlier one, metric by metric."""

    required: list[str]
    """The objectives, then the constrained metrics."""
    pattern: re.Pattern[str] | None
    values: dict[str, float] = field(default_factory=dict)
    sem: Any = None
    cost: float | None = None
    result_line: str = ""
    """The line that gave the first objective."""

    @property
    def missing(self) -> list[str]:
        return [name for name in self.required if name not in self.values]

    def read(self, line: str) -> tuple[int, dict[str, float]] | None:
        """Takes in one line. Returns the step and the metrics if it reports progress."""
        line = _COLOURS.sub("", line).strip()
        fields = self._matched(line, self.pattern) if self.pattern else self._parsed(line)
        step, cost, sem = (
            None if name in self.required else fields.pop(name, None) for name in ("step", "cost", "sem")
        )
        values = {name: float(value) for name, value in fields.items() if isinstance(value, float)}
        # JavaScript and jq write NaN as null.
        values |= {name: math.nan for name in self.required if fields.get(name, 0) is None}
        if not (self.pattern or values.keys() & self.required):
            return None  # The command's own log.
        self.values |= values
        if self.required[0] in values:
            self.result_line = line
        self.cost = cost if isinstance(cost, float) else self.cost
        self.sem = self.sem if sem is None else sem
        if isinstance(step, float) and step >= 0 and step.is_integer() and self.required[0] in values:
            return int(step), values
        return None

    def _parsed(self, line: str) -> dict[str, Any]:
        if not line.startswith("{"):
            return self._numbers({self.required[0]: line})
        try:
            return dict(json.loads(line, parse_int=float))
        except ValueError:
            return {}

    def _matched(self, line: str, pattern: re.Pattern[str]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for match in pattern.finditer(line):
            found |= self._numbers(match.groupdict() or {self.required[0]: match[1]})
        return found

    @staticmethod
    def _numbers(texts: dict[str, str | None]) -> dict[str, float]:
        numbers = {}
        for name, text in texts.items():
            try:
                numbers[name] = float(text or "")
            except ValueError:
                continue
        return numbers
