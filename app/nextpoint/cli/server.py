"""The command that runs the server."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpoint.errors import Invalid
from nextpoint.garbage import long_lived

if TYPE_CHECKING:
    from nextpoint.api.server import Server
    from nextpoint.settings import Settings

app = typer.Typer()

DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        help="A SQLite or PostgreSQL URL. [env var: NEXTPOINT_DATABASE]", show_default="sqlite:///nextpoint.db"
    ),
]
Host = Annotated[str | None, typer.Option(help="[env var: NEXTPOINT_HOST]", show_default="127.0.0.1")]
Port = Annotated[int | None, typer.Option(help="0 takes a free one. [env var: NEXTPOINT_PORT]", show_default="8000")]


def load_settings(**flags: Any) -> "Settings":
    """The flags that were given, over the environment."""
    from pydantic import ValidationError

    from nextpoint.settings import Settings

    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        named = (f"NEXTPOINT_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
        raise Invalid("; ".join(named).replace("Value error, ", "")) from None


def load_server(settings: "Settings") -> "Server":
    with long_lived():
        from nextpoint.api.server import Server

        return Server(settings)


@app.command()
def serve(
    host: Host = None,
    port: Port = None,
    root_path: Annotated[
        str | None, typer.Option(help="The path under which a proxy shows the server. [env var: NEXTPOINT_ROOT_PATH]")
    ] = None,
    database: DatabaseUrl = None,
    run_open: Annotated[
        bool, typer.Option("--open", help="Ask for no token, whatever the address. [env var: NEXTPOINT_OPEN]")
    ] = False,
    require_token: Annotated[
        bool,
        typer.Option("--require-token", help="Ask for a token on loopback too. [env var: NEXTPOINT_REQUIRE_TOKEN]"),
    ] = False,
    dask_scheduler: Annotated[
        str | None, typer.Option(help="Run model work on this Dask cluster. [env var: NEXTPOINT_DASK_SCHEDULER]")
    ] = None,
) -> None:
    """Migrate the database and serve."""
    address = {"host": host, "port": port, "root_path": root_path}
    access = {"open": run_open or None, "require_token": require_token or None}
    load_server(load_settings(database=database, dask_scheduler=dask_scheduler, **address, **access)).serve_forever()
