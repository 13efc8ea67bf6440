"""Commands that move whole experiments out and in."""

from pathlib import Path
from typing import Annotated

import typer

from nextpoint.cli.common import AsJson, ExperimentName, Output, Url, connect, open_experiment, source, write_output
from nextpoint.cli.experiments import print_status

app = typer.Typer()


@app.command()
def export(name: ExperimentName, output: Output = None, url: Url = None) -> None:
    """Write a whole experiment as JSON, for `import`. For a table of trials, see `trials`."""
    write_output(open_experiment(url, name).export(), output)


@app.command("import")
def import_experiment(
    file: Annotated[Path, typer.Argument(help="What `export` wrote, or - for standard input.", show_default=False)],
    name: Annotated[str | None, typer.Option(help="Use this name in place of the file's.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Create an experiment from an export. For a table of results, see `observe`."""
    print_status(connect(url).import_experiment(source(file), name).status(), as_json)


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
