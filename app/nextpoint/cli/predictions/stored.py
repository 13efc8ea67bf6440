"""The commands that are alike for uploads and fits, and those that are alike for both kinds of fit."""

import json
from collections.abc import Callable
from typing import Annotated

import typer

from nextpoint.cli.common import AsJson, Output, Url, connect, note, print_json, print_table, write_output
from nextpoint.cli.predictions import printing
from nextpoint.cli.predictions.options import Name, Version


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


def add_fit_commands(
    app: typer.Typer, key: str, noun: str, columns: list[str], for_people: Callable[[printing.Json], None]
) -> None:
    add_commands(app, key, noun, columns, for_people)

    @app.command(help=f"List a {noun}'s versions.")
    def versions(name: Name, as_json: AsJson = False, url: Url = None) -> None:
        reply = getattr(connect(url), key).versions(name)
        if as_json:
            print_json(reply.raw)
            return
        print_table(
            ["version", "fitted", "upload", "rows", *columns, ""],
            (
                [each.version, f"{each.updated_at:%Y-%m-%d %H:%M} UTC", each.predictions.name, each.rows]
                + [each.raw[field] for field in columns]
                + ["in use" if each.version == reply.current else ""]
                for each in reply.versions
            ),
        )

    @app.command(help=f"Put another version of a {noun} in use.")
    def rollback(
        name: Name,
        version: Annotated[int, typer.Argument(show_default=False)],
        as_json: AsJson = False,
        url: Url = None,
    ) -> None:
        printing.output(getattr(connect(url), key).rollback(name, version).raw, as_json, for_people)

    @app.command(help=f"Print a {noun} as JSON, for nextpoint_client.load_fit.")
    def export(
        name: Name,
        version: Version = None,
        scores: Annotated[bool, typer.Option(help="Without them it is small, and answers at its own alpha.")] = True,
        output: Output = None,
        url: Url = None,
    ) -> None:
        document = getattr(connect(url), key).export(name, version, scores=scores)
        write_output(json.dumps(document).encode() + b"\n", output)
