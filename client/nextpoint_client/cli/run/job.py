"""Running the user's command for one trial, and telling how it went."""

from __future__ import annotations

import json
import math
import os
import re
import signal
import threading
import time

from nextpoint_client import Status, Trial
from nextpoint_client.cli.common import note
from nextpoint_client.cli.run.child import Child, Reaper
from nextpoint_client.cli.run.output import Printed
from nextpoint_client.cli.run.submission import Submission
from nextpoint_client.cli.template import Template
from nextpoint_client.errors import Conflict, Invalid

# Someone else ended the command, as a scheduler does, which says nothing against its parameters.
_ENDED_FROM_OUTSIDE = (-signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)


class Job:
    def __init__(
        self,
        words: list[str],
        status: Status,
        url: str,
        pattern: re.Pattern[str] | None,
        timeout: float | None,
        literal: list[str],
    ) -> None:
        self._words = words
        self._status = status
        self._url = url
        self._pattern = pattern
        self._timeout = timeout or math.inf
        self._template = Template(["trial", "slot", *status.parameter_names])
        # A script that reads the parameters has variables of their names, and jq's {loss} builds a result.
        self._template.check(
            (word for word in words if "NEXTPOINT_PARAMETERS" not in word), [*literal, *status.required_metrics]
        )
        self._has_doubted = False
        mentioned = {name for word in words for name in self._template.names_in(word)}
        if unmentioned := [f"{{{name}}}" for name in status.parameter_names if name not in mentioned]:
            note(f"The command has no {', '.join(unmentioned)}; it can read them from NEXTPOINT_PARAMETERS.")

    def evaluate(self, trial: Trial, slot: int, reaper: Reaper, interrupted: threading.Event) -> Trial:
        """Returns the trial as it was told."""
        words = self._template.fill_command(self._words, {"trial": trial.id, "slot": slot} | trial.parameters)
        printed = Printed(self._status.required_metrics, self._pattern)
        deadline = time.monotonic() + self._timeout
        submission, stopped = Submission(self._words), False
        with Child(words, self._environment(trial, slot), reaper) as child:
            for line in child.lines(lambda: interrupted.is_set() or time.monotonic() > deadline):
                if submission.is_receipt(line):
                    continue
                if (progress := printed.read(line)) and (stopped := _report(trial, *progress)):
                    break
            code = child.exit_code
        if stopped:
            return trial.tell(state="stopped")
        try:
            if interrupted.is_set() and (code != 0 or printed.missing):
                return trial.abandon("interrupted")
            return self._conclude(trial, code, printed, submission, child.error_tail)
        except Conflict:
            return trial.reload()

    def _conclude(
        self, trial: Trial, code: int | None, printed: Printed, submission: Submission, errors: bytes
    ) -> Trial:
        has_result = code == 0 and not printed.missing
        # The command may have told the trial itself. One whose lease ran out still takes a late result.
        now = trial.reload()
        if now.state != "running" and not (has_result and now.state in ("abandoned", "stopped")):
            return now
        if has_result:
            self._doubt_whole_number(printed)
            return trial.tell(printed.values, sem=printed.sem, cost=printed.cost)
        if code in _ENDED_FROM_OUTSIDE:
            return trial.abandon("interrupted")
        if code == 0 and submission.job:
            # The parameters are not at fault, and the job's own tell still completes an abandoned trial.
            trial.abandon(f"the command only submitted job {submission.job}")
            raise Invalid(
                f"the command submitted job {submission.job} and gave no result for trial {trial.id}. Have it wait, "
                "with srun or sbatch --wait, and print the result or run `nextpoint tell`"
            )
        tail = errors.decode(errors="replace").strip()
        return trial.fail(self._failure(code, printed) + (f"\n{tail}" if tail else ""))

    def _doubt_whole_number(self, printed: Printed) -> None:
        """A script may hide its scheduler, and then nothing tells a job's number from a result."""
        line = printed.result_line
        if line.isdecimal() and len(line) > 2 and not self._has_doubted:
            self._has_doubted = True
            note(
                f"warning: took the line {line} for {printed.required[0]}. If it is a job's or a process's "
                "number, stop this run and discard its trials."
            )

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
