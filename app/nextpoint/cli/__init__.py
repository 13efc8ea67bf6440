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
    server,
    trials,
)
from nextpoint.cli.repeats import NotingRepeats
from nextpoint_client.cli import errors_reported, is_for_worker, worker

# Typer and its dependencies outweigh the whole client, whose commands are Click's. Here they are only listed.
listed = typer.Typer()
for name, command in worker.commands.items():
    listed.command(name, help=command.help)(lambda: None)

app = typer.Typer(cls=NotingRepeats, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(server.app)
app.add_typer(demo.app)
app.add_typer(experiments.app)
app.add_typer(listed)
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
    words = sys.argv[1:] if arguments is None else arguments
    with errors_reported():
        (worker if is_for_worker(words) else app)(words, prog_name="nextpoint")
