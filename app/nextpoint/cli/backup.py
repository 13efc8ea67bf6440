"""Commands that back up and restore the database."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from nextpoint.cli.common import note
from nextpoint.cli.server import DatabaseUrl, load_settings

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")],
    database: DatabaseUrl = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the file if it exists.")] = False,
) -> None:
    """Copy the whole database to one file. The server may keep running."""
    from nextpoint.store.backup import back_up
    from nextpoint.store.database import Database

    with closing(Database(load_settings(database=database).database)) as source:
        note(f"Saved to {file}: {_summary(back_up(source, file, replace=replace))}.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="A file from `nextpoint backup`.")],
    database: DatabaseUrl = None,
    replace: Annotated[bool, typer.Option("--replace", help="Erase what the database holds first.")] = False,
) -> None:
    """Fill an empty database, of either kind, from a backup."""
    from nextpoint.store import backup as backups
    from nextpoint.store.database import Database

    with closing(Database(load_settings(database=database).database)) as target:
        note(f"Restored from {file}: {_summary(backups.restore(file, target, replace=replace))}.")


def _summary(counts: dict[str, int]) -> str:
    return f"{counts['experiments']:,} experiments, {counts['trials']:,} trials, {sum(counts.values()):,} rows in all"
