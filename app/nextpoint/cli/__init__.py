"""The `nextpoint` command. Each module's commands import what they need when they run, so that it starts fast."""

import sys
from typing import Annotated

import typer

from nextpoint.cli import (
    admin,
    backup,
    demo,
    exchange,
    experiments,
    history,
    integrals,
    predictions,
    readings,
    run,
    server,
    trials,
)
from nextpoint.cli.common import ExitCode, note
from nextpoint.cli.repeats import NotingRepeats
from nextpoint.cli.wording import for_command_line
from nextpoint.errors import Busy, NextpointError, Unavailable

app = typer.Typer(cls=NotingRepeats, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(server.app)
app.add_typer(demo.app)
app.add_typer(experiments.app)
app.add_typer(run.app)
app.add_typer(trials.app)
app.add_typer(history.app)
app.add_typer(readings.app)
app.add_typer(integrals.app)
app.add_typer(predictions.app)
app.add_typer(exchange.app)
app.add_typer(admin.app)
app.add_typer(backup.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"nextpoint {version('nextpoint')}")
        raise typer.Exit


@app.callback()
def _describe(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Bayesian optimisation as a service.

    Commands find the server by NEXTPOINT_URL, and their token in NEXTPOINT_TOKEN.
    """


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="nextpoint")
    except NextpointError as error:
        sentences = [for_command_line(error.detail), *getattr(error, "__notes__", ())]
        note("error: " + ". ".join(sentence.rstrip(".") for sentence in sentences))
        sys.exit(ExitCode.UNAVAILABLE if isinstance(error, Unavailable | Busy) else ExitCode.REFUSED)
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(ExitCode.REFUSED)
