"""The command that reads an integral."""

from typing import TYPE_CHECKING, Annotated

import typer

from nextpoint.cli.common import (
    AsJson,
    ExperimentName,
    Url,
    Wait,
    note,
    open_experiment,
    print_fields,
    print_json,
    print_table,
)
from nextpoint.cli.readings import note_staleness

if TYPE_CHECKING:
    from nextpoint_client.integrals import IntegralReport

app = typer.Typer()

ESTIMATE = ("evaluations", "mean", "lower", "upper", "log_mean", "log_lower", "log_upper", "relative_error")
EXPECTATION = ("mean", "lower", "upper", "posterior_std")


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


def print_integral(found: "IntegralReport") -> None:
    print_fields({field: found.raw[field] for field in (*ESTIMATE, "converged")})
    if found.expectations:
        typer.echo()
        rows = ([metric, *(each.raw[field] for field in EXPECTATION)] for metric, each in found.expectations.items())
        print_table(["expectation", *EXPECTATION], rows)
    if not found.history:
        note("There is no estimate before the third result.")
    note_staleness(found)
