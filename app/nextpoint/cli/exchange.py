"""Commands that move whole experiments out and in."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from nextpoint.cli import arguments
from nextpoint.cli.common import (
    AsJson,
    ExperimentName,
    Output,
    Url,
    connect,
    note,
    open_experiment,
    source,
    write_output,
)
from nextpoint.cli.experiments import print_status
from nextpoint_client.cli.wording import for_command_line

app = typer.Typer()


@app.command()
def export(name: ExperimentName, output: Output = None, url: Url = None) -> None:
    """Write a whole experiment as JSON, for `import`. For a table of trials, see `trials`."""
    write_output(open_experiment(url, name).export(), output)


@app.command("import")
def import_experiment(
    file: Annotated[
        Path,
        typer.Argument(help="A table of trials, what `export` wrote, or - for standard input.", show_default=False),
    ],
    name: Annotated[str | None, typer.Option(help="The experiment's name.", show_default="the file's")] = None,
    minimize: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A result to make small.")] = None,
    maximize: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A result to make large.")] = None,
    parameter: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A setting. Name each, or none to have them guessed.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the definition, for `create`.")] = False,
    sheet: arguments.Sheet = None,
    decimal: arguments.Decimal = None,
    encoding: arguments.Encoding = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Create an experiment from a table of past trials, or from what `export` wrote.

    The table may be your own, or the export of Optuna, scikit-learn, Ray Tune, Weights & Biases or Ax.
    To add results to an experiment that exists, see `observe`.
    """
    client, given = connect(url), source(file)
    content = given if isinstance(given, bytes) else given.read_bytes()
    options: dict[str, Any] = {"minimize": minimize, "maximize": maximize, "parameters": parameter}
    options |= {"sheet": sheet, "decimal": decimal, "encoding": encoding}
    if _is_whole_experiment(content):
        if dry_run or any(options.values()):
            raise typer.BadParameter("the file is a whole experiment, which takes no option but --name")
        print_status(client.import_experiment(content, name).status(), as_json)
        return
    name = name or re.sub(r"[^A-Za-z0-9._-]+", "-", file.stem).strip("._-")[:128]
    if not name:
        raise typer.BadParameter("give the experiment a name with --name")
    if dry_run:
        proposal = client.propose(content, name, **options)
        typer.echo(json.dumps(proposal.definition, indent=2, ensure_ascii=False))
        notices = proposal.notices
    else:
        imported = client.import_table(content, name, **options)
        print_status(imported.experiment, as_json)
        notices = imported.notices
    for notice in notices:
        note(for_command_line(notice))


def _is_whole_experiment(content: bytes) -> bool:
    return b"{" in content[:10] and b'"nextpoint-experiment"' in content


@app.command()
def import_optuna(
    storage: Annotated[
        str, typer.Argument(help="A database's URL, a SQLite file or a journal file.", show_default=False)
    ],
    study: Annotated[str | None, typer.Option(help="The study, where the storage has several.")] = None,
    name: Annotated[str | None, typer.Option(help="The experiment's name.", show_default="the study's")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Copy an Optuna study's finished trials into an experiment. A repeat adds what is new."""
    from nextpoint_client.optuna.importing import import_study, load_study

    print_status(import_study(load_study(storage, study), connect(url), name).status(), as_json)
