"""The workers of one `nextpoint run`: a thread each, which asks for trials and runs the job."""

from __future__ import annotations

import math
import signal
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager

from nextpoint_client import Trial
from nextpoint_client.cli.common import note, shown
from nextpoint_client.cli.run.child import POLL_SECONDS, Reaper
from nextpoint_client.cli.run.job import Job
from nextpoint_client.errors import NextpointError

Stream = Generator[Trial, None, None]


class Crew:
    """After an error no trial starts, and those that run are finished. After a signal they are abandoned."""

    def __init__(self, job: Job, trials: int | None, max_failures: int) -> None:
        self._job = job
        self._places = trials or math.inf
        self._max_failures = max_failures
        self._failures_in_a_row = 0
        self._error: BaseException | None = None
        self._signal = 0
        self._interrupted = threading.Event()
        self._busy: set[int] = set()
        self._lock = threading.Lock()

    def run(self, streams: list[Stream]) -> None:
        with Reaper() as reaper, self._signals_caught():
            threads = [
                threading.Thread(target=self._work, args=(slot, stream, reaper), daemon=True)
                for slot, stream in enumerate(streams)
            ]
            for thread in threads:
                thread.start()
            for thread in threads:
                # A worker that waits on an ask holds nothing, so it need not be waited for.
                while thread.is_alive() and not self._is_over():
                    thread.join(POLL_SECONDS)
        if self._signal:
            raise SystemExit(128 + self._signal)
        if self._error:
            raise self._error

    @property
    def _ending(self) -> bool:
        return self._error is not None or self._interrupted.is_set()

    def _is_over(self) -> bool:
        with self._lock:
            return self._ending and not self._busy

    def _work(self, slot: int, stream: Stream, reaper: Reaper) -> None:
        try:
            with closing(stream):
                while self._take_place() and (trial := next(stream, None)) and self._begin(slot):
                    self._record(self._job.evaluate(trial, slot, reaper, self._interrupted))
                    self._busy.discard(slot)
        except Exception as error:
            self._error = self._error or error
        finally:
            self._busy.discard(slot)

    def _take_place(self) -> bool:
        with self._lock:
            self._places -= 1
            return self._places >= 0 and not self._ending

    def _begin(self, slot: int) -> bool:
        with self._lock:
            self._busy.add(slot)
            return not self._ending

    def _record(self, trial: Trial) -> None:
        summary = shown(trial.values) or (trial.reason or "").partition("\n")[0]
        with self._lock:
            note(f"trial {trial.id} {trial.state}: {summary}  [{shown(trial.parameters)}]")
            self._failures_in_a_row = self._failures_in_a_row + 1 if trial.state in ("failed", "abandoned") else 0
            if self._failures_in_a_row >= self._max_failures:
                raise NextpointError(
                    f"{self._failures_in_a_row} trials in a row failed; mend the command, or raise --max-failures"
                )

    @contextmanager
    def _signals_caught(self) -> Iterator[None]:
        def interrupt(number: int, _: object) -> None:
            if self._signal and number == signal.SIGINT:
                raise KeyboardInterrupt
            self._signal = number
            self._interrupted.set()

        # Under nohup, or in a script's background, a signal that is ignored stays ignored.
        wanted = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        before = {each: signal.signal(each, interrupt) for each in wanted if signal.getsignal(each) != signal.SIG_IGN}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
