"""Commands that list an experiment's trials, add results to them and queue points."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nextpoint.cli import arguments
from nextpoint.cli.common import (
    AsJson,
    ExperimentName,
    Output,
    Url,
    note,
    open_experiment,
    print_json,
    print_table,
    source,
    write_output,
)
from nextpoint_client.cli.printing import print_trials
from nextpoint_client.cli.wording import for_command_line

if TYPE_CHECKING:
    from nextpoint_client.readings import Queued

app = typer.Typer()

Table = Annotated[
    Path, typer.Argument(help="A table (CSV, xlsx, Parquet, JSON), or - for standard input.", show_default=False)
]


@app.command()
def trials(
    name: ExperimentName,
    state: Annotated[str | None, typer.Option(help="Only trials in this state.")] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, which `observe` takes back.")] = False,
    plan: Annotated[bool, typer.Option("--plan", help="A sheet for the bench, without the bookkeeping.")] = False,
    output: Output = None,
    url: Url = None,
) -> None:
    """List an experiment's trials, or save them with -o FILE.csv or -o FILE.parquet."""
    experiment = open_experiment(url, name)
    if as_json and (as_csv or plan or output):
        raise typer.BadParameter("--json goes with none of --csv, --plan and --output")
    if as_csv or plan or output:
        format = "csv" if as_csv or not output else _format(output)
        write_output(experiment.table(format, state=state, columns="plan" if plan else None), output)
    elif as_json:
        print_json({"trials": [trial.raw for trial in experiment.history(state)]})
    else:
        print_trials(experiment.history(state))


@app.command()
def observe(
    name: ExperimentName,
    file: Table,
    outside: arguments.Outside = None,
    sheet: arguments.Sheet = None,
    decimal: arguments.Decimal = None,
    encoding: arguments.Encoding = None,
    ids: Annotated[
        Literal["auto", "trials", "own"] | None,
        typer.Option(help="Whether the id column holds trials' ids or your own.", show_default="auto"),
    ] = None,
    repeats: Annotated[
        Literal["auto", "skip", "keep"] | None,
        typer.Option(help="What to do with rows that have been stored before.", show_default="auto"),
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Store results from a table: past ones, or a filled-in sheet. All rows or none."""
    stored = open_experiment(url, name).observe(
        source(file), outside=outside, sheet=sheet, decimal=decimal, encoding=encoding, ids=ids, repeats=repeats
    )
    if as_json:
        print_json(stored.raw)
        return
    print_trials(stored.trials)
    for notice in stored.notices:
        note(for_command_line(notice))


@app.command()
def candidates(
    name: ExperimentName,
    parameter: Annotated[str, typer.Argument(help="A categorical parameter.", show_default=False)],
    file: Table,
    sheet: arguments.Sheet = None,
    decimal: arguments.Decimal = None,
    encoding: arguments.Encoding = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Replace a parameter's values with a table's: a column of names, and one for each descriptor."""
    experiment = open_experiment(url, name)
    stored = experiment.upload_candidates(parameter, source(file), sheet=sheet, decimal=decimal, encoding=encoding)
    if as_json:
        print_json(stored.raw)
        return
    typer.echo(f"{parameter} has {stored.count:,} candidates with {len(stored.descriptors)} descriptors")
    for notice in stored.notices:
        note(for_command_line(notice))


@app.command()
def curves(name: ExperimentName, as_json: AsJson = False, url: Url = None) -> None:
    """List what trials have reported, step by step."""
    found = open_experiment(url, name).curves()
    if as_json:
        print_json({"curves": [curve.raw for curve in found]})
    else:
        rows = ([curve.trial, report.step, report.values] for curve in found for report in curve.reports)
        print_table(["trial", "step", "values"], rows)


@app.command()
def enqueue(
    name: ExperimentName,
    point: arguments.Assignments,
    metadata: arguments.Metadata = None,
    outside: arguments.Outside = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Queue a point of your choice, to be handed out next. The model chooses what it leaves out."""
    experiment = open_experiment(url, name)
    points = [arguments.point(experiment, point) or {}]
    _print_queue(experiment.enqueue(points, metadata=arguments.assignments(metadata), outside=outside), as_json)


@app.command()
def queue(name: ExperimentName, as_json: AsJson = False, url: Url = None) -> None:
    """List the queued points."""
    _print_queue(open_experiment(url, name).queue(), as_json)


@app.command()
def dequeue(
    name: ExperimentName,
    queued_id: Annotated[int, typer.Argument(metavar="ID", help="As `queue` lists it.", show_default=False)],
    url: Url = None,
) -> None:
    """Take a point off the queue."""
    open_experiment(url, name).dequeue(queued_id)
    note(f"took {queued_id} off the queue")


def _print_queue(points: "list[Queued]", as_json: bool) -> None:
    if as_json:
        print_json({"queue": [point.raw for point in points]})
    else:
        print_table(["id", "parameters", "retry_of"], ([each.id, each.parameters, each.retry_of] for each in points))


def _format(output: Path) -> Literal["csv", "parquet"]:
    match output.suffix.lower():
        case ".csv":
            return "csv"
        case ".parquet":
            return "parquet"
    raise typer.BadParameter("the file's name must end in .csv or .parquet")
