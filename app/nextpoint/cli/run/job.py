"""Running the user's command for one trial, and telling how it went."""

import json
import math
import os
import re
import signal
import threading
import time

from nextpoint.cli.common import note
from nextpoint.cli.run.child import Child, Reaper
from nextpoint.cli.run.output import Printed
from nextpoint.cli.template import Template
from nextpoint.client import Status, Trial
from nextpoint.errors import Conflict

# Someone else ended the command, as a scheduler does, which says nothing against its parameters.
_ENDED_FROM_OUTSIDE = (-signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)


class Job:
    def __init__(
        self, words: list[str], status: Status, url: str, pattern: re.Pattern[str] | None, timeout: float | None
    ) -> None:
        self._words = words
        self._status = status
        self._url = url
        self._pattern = pattern
        self._timeout = timeout or math.inf
        self._template = Template(["trial", "slot", *status.parameter_names])
        mentioned = {name for word in words for name in self._template.names_in(word)}
        if unmentioned := [f"{{{name}}}" for name in status.parameter_names if name not in mentioned]:
            note(f"The command has no {', '.join(unmentioned)}; it can read them from NEXTPOINT_PARAMETERS.")

    def evaluate(self, trial: Trial, slot: int, reaper: Reaper, interrupted: threading.Event) -> Trial:
        """Returns the trial as it was told."""
        words = self._template.fill_command(self._words, {"trial": trial.id, "slot": slot} | trial.parameters)
        printed = Printed(self._status.required_metrics, self._pattern)
        deadline = time.monotonic() + self._timeout
        stopped = False
        with Child(words, self._environment(trial, slot), reaper) as child:
            for line in child.lines(lambda: interrupted.is_set() or time.monotonic() > deadline):
                if (progress := printed.read(line)) and (stopped := _report(trial, *progress)):
                    break
            code = child.exit_code
        if stopped:
            return trial.tell(state="stopped")
        if code == 0 and not printed.missing:
            return trial.tell(printed.values, sem=printed.sem, cost=printed.cost)
        if interrupted.is_set() or code in _ENDED_FROM_OUTSIDE:
            return trial.abandon("interrupted")
        tail = child.error_tail.decode(errors="replace").strip()
        return trial.fail(self._failure(code, printed) + (f"\n{tail}" if tail else ""))

    def _environment(self, trial: Trial, slot: int) -> dict[str, str]:
        return {
            # Or Python's reports would reach us only when its buffer is full.
            "PYTHONUNBUFFERED": "1",
            **os.environ,
            "NEXTPOINT_URL": self._url,
            "NEXTPOINT_EXPERIMENT": self._status.name,
            "NEXTPOINT_TRIAL": str(trial.id),
            "NEXTPOINT_SLOT": str(slot),
            "NEXTPOINT_PARAMETERS": json.dumps(trial.parameters),
        }

    def _failure(self, code: int | None, printed: Printed) -> str:
        if code is None:
            return f"the command ran for over {self._timeout:g} s"
        if code < 0:
            return f"the command was ended by signal {-code} ({signal.strsignal(-code)})"
        if code > 0:
            return f"the command exited with {code}"
        example = json.dumps(dict.fromkeys(printed.required, 0.31), ensure_ascii=False)
        advice = "check --pattern" if self._pattern else f"print a line such as {example}, or give --pattern"
        return f"the command printed no number for {', '.join(printed.missing)}; {advice}"


def _report(trial: Trial, step: int, values: dict[str, float]) -> bool:
    try:
        return trial.report(step, values)
    except Conflict:
        # Its lease ran out while the server was away. The command goes on, since a late result still counts.
        return False
