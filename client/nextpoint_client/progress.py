"""The progress bar of `Experiment.optimize`."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nextpoint_client.readings import Status

# Quick evaluations should not wait on a status request each.
STATUS_SECONDS = 0.5


@contextmanager
def progress_bar(status: Callable[[], Status], count: int | None, shown: bool) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each trial. Without a `count`, the bar follows the experiment's budget."""
    if not shown:
        yield lambda: None
        return
    try:
        from rich import progress
        from rich.console import Console
    except ModuleNotFoundError:  # The light client goes without Rich.
        numbers = itertools.count(1)
        yield lambda: print(f"{next(numbers)}/{count or '?'} {_best(status())}", file=sys.stderr)
        return

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[best]}", markup=False),
        console=Console(stderr=True),
        # Rich would send the function's own prints to the bar's stream, even when they are piped to a file.
        redirect_stdout=Console().is_terminal,
    )
    task = bar.add_task("", total=count, best="")
    refreshed = 0.0

    def refresh() -> None:
        nonlocal refreshed
        now, refreshed = status(), time.monotonic()
        bar.update(task, description=now.name, best=_best(now))
        if count is None:
            finished = now.counts.completed + now.counts.failed + now.counts.stopped
            bar.update(task, completed=min(finished, now.max_trials or finished), total=now.max_trials)

    def advance() -> None:
        bar.advance(task)
        if time.monotonic() - refreshed > STATUS_SECONDS:
            refresh()

    refresh()
    with bar:
        yield advance
        refresh()


def _best(now: Status) -> str:
    best = [f"{name}={value:.6g}" for name, value in (now.best_values or {}).items() if name in now.objective_names]
    return " ".join(["best", *best]) if best else ""
