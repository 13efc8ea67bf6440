"""The `nextpoint` command: the worker's commands, and by way of the full package, where it is installed, the rest."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec

import click

from nextpoint_client.cli import run, trials
from nextpoint_client.cli.common import ExitCode, note
from nextpoint_client.cli.values import Mistyped
from nextpoint_client.cli.wording import for_command_line
from nextpoint_client.errors import Busy, NextpointError, Unavailable


@click.group(commands=[run.run, trials.ask, trials.tell, trials.report, trials.heartbeat])
@click.version_option(package_name="nextpoint-client", message="nextpoint-client %(version)s")
def worker() -> None:
    """The commands of a nextpoint worker. The `nextpoint` package adds the server, and every other command.

    Commands find the server by NEXTPOINT_URL, and their token in NEXTPOINT_TOKEN.
    """


def is_for_worker(words: Sequence[str]) -> bool:
    return next((word for word in words[:2] if word != "--"), None) in worker.commands


@contextmanager
def errors_reported() -> Iterator[None]:
    try:
        yield
    except NextpointError as error:
        sentences = [for_command_line(error.detail), *getattr(error, "__notes__", ())]
        note("error: " + ". ".join(sentence.rstrip(".") for sentence in sentences))
        if isinstance(error, Mistyped):
            sys.exit(ExitCode.MISTYPED)
        sys.exit(ExitCode.UNAVAILABLE if isinstance(error, (Unavailable, Busy)) else ExitCode.REFUSED)
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(ExitCode.REFUSED)


def main() -> None:
    words = sys.argv[1:]
    # A folder of that name, as a clone is, would be a namespace package, which has no origin.
    if not is_for_worker(words) and (full := find_spec("nextpoint")) and full.origin:
        import_module("nextpoint.cli").main(words)
        return
    with errors_reported():
        if words and words[0] not in worker.commands and not words[0].startswith("-"):
            raise Mistyped(
                f"nextpoint-client has only {', '.join(worker.commands)}; for the other commands, install nextpoint"
            )
        worker(words, prog_name="nextpoint")
