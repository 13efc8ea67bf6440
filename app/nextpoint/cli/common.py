"""What the commands share: options, and what they have in common with the worker's commands."""

from pathlib import Path
from typing import Annotated

import typer

from nextpoint_client.cli.common import ExitCode as ExitCode
from nextpoint_client.cli.common import connect as connect
from nextpoint_client.cli.common import note as note
from nextpoint_client.cli.common import open_experiment as open_experiment
from nextpoint_client.cli.common import print_fields as print_fields
from nextpoint_client.cli.common import print_json as print_json
from nextpoint_client.cli.common import print_rows as print_rows
from nextpoint_client.cli.common import print_table as print_table
from nextpoint_client.cli.common import shown as shown
from nextpoint_client.cli.common import shown_whole as shown_whole
from nextpoint_client.cli.common import source as source
from nextpoint_client.cli.common import write_output as write_output

Url = Annotated[
    str | None, typer.Option(envvar="NEXTPOINT_URL", help="The server.", show_default="http://127.0.0.1:8000")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the server's reply as JSON.")]
ExperimentName = Annotated[str, typer.Argument(metavar="EXPERIMENT", help="The experiment's name.", show_default=False)]
TrialId = Annotated[int, typer.Argument(metavar="TRIAL", help="The trial's id.", show_default=False)]
Wait = Annotated[float, typer.Option(help="The most seconds to wait for a model that has seen every result.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file, not to standard output.")]
