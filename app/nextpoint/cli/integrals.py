"""The command that reads an integral."""

from typing import Annotated

import typer

from nextpoint.cli.common import (
    AsJson,
    ExperimentName,
    Url,
    Wait,
    open_experiment,
    print_json,
    print_table,
)
from nextpoint_client.cli.printing import ESTIMATE, print_integral

app = typer.Typer()


@app.command()
def integral(
    name: ExperimentName,
    history: Annotated[bool, typer.Option("--history", help="Show the estimate after each round.")] = False,
    wait: Wait = 30,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show an integral's estimate with its 95% interval, and the posterior expectations."""
    found = open_experiment(url, name).integral(wait=wait)
    if as_json:
        print_json(found.raw)
    elif history:
        print_table(ESTIMATE, ([entry.raw[field] for field in ESTIMATE] for entry in found.history))
    else:
        print_integral(found)
