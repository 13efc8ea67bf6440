"""The command that shows the product at work."""

import os
import signal
import sys
import tempfile
import threading
from typing import Annotated

import typer

from nextpoint.cli.common import note
from nextpoint.cli.server import Host, Port, load_server, load_settings
from nextpoint.errors import NextpointError

app = typer.Typer()


@app.command()
def demo(
    host: Host = None,
    port: Port = None,
    run_open: Annotated[bool, typer.Option("--open", help="Let in anyone who can reach a non-loopback host.")] = False,
) -> None:
    """Run a few small experiments in a scratch database, and serve the dashboard."""
    os.environ.pop("NEXTPOINT_TOKEN", None)  # It is for another server, and this one would refuse it.
    # The server raises SIGTERM again once it has stopped, which would end the process before the clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="nextpoint-demo-") as folder:
        own = {"database": f"sqlite:///{folder}/demo.db", "require_token": False, "log_level": "warning"}
        settings = load_settings(host=host, port=port, open=run_open or None, **own)
        if settings.needs_token:
            raise NextpointError(f"The demo has no tokens. Pass --open to let in anyone who can reach {settings.host}.")
        server = load_server(settings)
        threading.Thread(target=_fill, args=(server.url,), daemon=True).start()
        server.serve_forever()


def _fill(url: str) -> None:
    from nextpoint.demo import fill

    note(f"Open {url}/ to watch the experiments run.")
    try:
        fill(url, note)
    except NextpointError as error:
        note(f"error: the demo stopped early: {error.detail}")
    else:
        note("The demo is complete. Ctrl-C stops the server and deletes the database.")
