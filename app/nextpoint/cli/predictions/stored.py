"""`list`, `show` and `delete`, which are alike for uploads and fits."""

from collections.abc import Callable

import typer

from nextpoint.cli.common import AsJson, Url, connect, note, print_json, print_table
from nextpoint.cli.predictions import printing
from nextpoint.cli.predictions.options import Name


def add_commands(
    app: typer.Typer, key: str, noun: str, columns: list[str], for_people: Callable[[printing.Json], None]
) -> None:
    """`key` names the client's collection, and `columns` the fields to list besides the usual ones."""

    @app.command("list", help=f"List the {noun}s.")
    def list_all(as_json: AsJson = False, url: Url = None) -> None:
        found = [each.raw for each in getattr(connect(url), key).list()]
        header = ["name", "version", "kind", "rows", *columns]
        if as_json:
            print_json({key: found})
        else:
            print_table(header, ([each[field] for field in header] for each in found))

    @app.command(help=f"Show one {noun}.")
    def show(name: Name, as_json: AsJson = False, url: Url = None) -> None:
        printing.output(getattr(connect(url), key).get(name).raw, as_json, for_people)

    @app.command(help=f"Delete one {noun}.")
    def delete(name: Name, url: Url = None) -> None:
        getattr(connect(url), key).delete(name)
        note(f"deleted {name}")
