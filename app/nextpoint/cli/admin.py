"""Commands that work on the database itself, with or without a running server."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nextpoint.cli.common import AsJson, note, print_json, print_table
from nextpoint.cli.server import DatabaseUrl, load_settings

if TYPE_CHECKING:
    from nextpoint.store.database import Transaction

app = typer.Typer()
tokens = typer.Typer(no_args_is_help=True, help="Make, list and revoke access tokens.")
app.add_typer(tokens, name="token")


@contextmanager
def _transaction(url: str | None) -> Iterator["Transaction"]:
    from nextpoint.store.database import Database
    from nextpoint.store.migrate import migrate

    with closing(Database(load_settings(database=url).database)) as database:
        migrate(database)
        with database.write() as tx:
            yield tx


@tokens.command("create")
def create_token(
    name: Annotated[str, typer.Argument(help="What to list and revoke it by.")],
    role: Literal["read", "worker", "admin"] = "worker",
    experiment: Annotated[str | None, typer.Option(help="Hold it to this one experiment.")] = None,
    database: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Print a new token. Only its hash is stored, so it is shown this once."""
    from nextpoint.service import access

    with _transaction(database) as tx:
        secret = access.create_token(tx, name, role, experiment)
    if as_json:
        print_json({"name": name, "role": role, "experiment": experiment, "token": secret})
    else:
        typer.echo(secret)


@tokens.command("list")
def list_tokens(database: DatabaseUrl = None, as_json: AsJson = False) -> None:
    """List the tokens, without their secrets."""
    from nextpoint.service import access

    header = ["name", "role", "experiment", "created_at"]
    with _transaction(database) as tx:
        rows = [
            [row.name, row.role, row.experiment, f"{datetime.fromtimestamp(row.created_at, UTC):%Y-%m-%dT%H:%M:%SZ}"]
            for row in access.list_tokens(tx)
        ]
    if as_json:
        print_json({"tokens": [dict(zip(header, row, strict=True)) for row in rows]})
    else:
        print_table(header, rows)


@tokens.command("revoke")
def revoke_token(name: str, database: DatabaseUrl = None) -> None:
    """Revoke a token at once, on every replica."""
    from nextpoint.service import access

    with _transaction(database) as tx:
        access.revoke_token(tx, name)
    note(f"Revoked {name}.")
