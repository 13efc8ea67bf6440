"""Commands that work on the database itself, with or without a running server."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nextpoint.cli.common import AsJson, note, print_json, print_table
from nextpoint.cli.server import DatabaseUrl, load_settings
from nextpoint.errors import Invalid, NotFound

if TYPE_CHECKING:
    from nextpoint.store.database import Transaction

app = typer.Typer()
tokens = typer.Typer(no_args_is_help=True, help="Make, list and revoke access tokens.")
app.add_typer(tokens, name="token")

Role = Literal["read", "runner", "worker", "admin"]


@contextmanager
def _transaction(url: str | None, *, adds: Role | None = None) -> Iterator["Transaction"]:
    """A missing database is the wrong one, unless this `adds` a new server's admin, or a token to a named database."""
    from nextpoint.store.database import Database
    from nextpoint.store.migrate import migrate, stored_version

    settings = load_settings(database=url)
    with closing(Database(settings.database)) as database:
        file = None if database.is_postgres else Path(str(database.url.database)).absolute()
        place = file or database.url.render_as_string().partition("?")[0]
        if not (is_new := bool(file and not file.exists())):
            with database.read() as tx:
                is_new = stored_version(tx) is None
        if is_new and not (adds == "admin" or (adds and "database" in settings.model_fields_set)):
            raise NotFound(
                f"There is no nextpoint database at {place}. Run this in the server's folder, or name its database "
                "with --database. To start a new one here, first run `nextpoint token create NAME --role admin`."
            )
        migrate(database)
        with database.write() as tx:
            yield tx
        if is_new:
            note(
                f"warning: made a new database at {place}. This token works only for a server that uses it; for one "
                "that already runs, name its database with --database."
            )


@tokens.command("create")
def create_token(
    name: Annotated[str, typer.Argument(help="What to list and revoke it by.")],
    role: Role = "worker",
    scopes: Annotated[
        list[str] | None,
        typer.Option(
            "--scope",
            help="Hold it to the experiments, uploads and fits of this name, or pattern: 'vision-*'. May be repeated.",
        ),
    ] = None,
    experiments: Annotated[
        list[str] | None, typer.Option("--experiment", help="Hold it to this one experiment, with no uploads or fits.")
    ] = None,
    database: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Print a new token. Only its hash is stored, so it is shown this once."""
    from nextpoint.service import access

    experiment = experiments[0] if experiments else None
    if len(set(experiments or ())) > 1:
        raise Invalid("--experiment holds a token to one experiment. For several, repeat --scope instead.")
    # Or a typo would leave an empty database behind, which the next attempt takes for the server's.
    access.check_token(name, experiment, scopes or ())
    with _transaction(database, adds=role) as tx:
        secret = access.create_token(tx, name, role, experiment, scopes or ())
    if as_json:
        print_json({"name": name, "role": role, "experiment": experiment, "scopes": scopes or [], "token": secret})
    else:
        typer.echo(secret)


@tokens.command("list")
def list_tokens(database: DatabaseUrl = None, as_json: AsJson = False) -> None:
    """List the tokens, without their secrets."""
    from nextpoint.service import access

    header = ["name", "role", "experiment", "created_at", "scopes"]
    with _transaction(database) as tx:
        rows: list[list[Any]] = [
            [row.name, row.role, row.experiment, _moment(row.created_at), row.scopes or []]
            for row in access.list_tokens(tx)
        ]
    if as_json:
        print_json({"tokens": [dict(zip(header, row, strict=True)) for row in rows]})
    else:
        print_table(header, ([*cells, ",".join(scopes) or None] for *cells, scopes in rows))


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


@tokens.command("revoke")
def revoke_token(name: str, database: DatabaseUrl = None) -> None:
    """Revoke a token at once, on every replica."""
    from nextpoint.service import access

    with _transaction(database) as tx:
        access.revoke_token(tx, name)
    note(f"Revoked {name}.")
