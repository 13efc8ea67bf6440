"""Commands that upload predictions and score them on the server."""

from typing import Annotated

import typer

from nextpoint.cli.common import AsJson, Url, connect, note
from nextpoint.cli.predictions import options, printing, stored
from nextpoint.cli.predictions.options import File, Given, Image, Name, Replace

app = typer.Typer(no_args_is_help=True, help="Upload a model's predictions, and score them.")


@app.command()
@options.takes(columns=options.UPLOAD)
def upload(
    name: Name, file: File, columns: Given, replace: Replace = True, as_json: AsJson = False, url: Url = None
) -> None:
    """Store a file of predictions and true labels, in place of any upload of this name."""
    reply = connect(url).predictions.upload(name, options.source(file), replace=replace and None, **columns)
    printing.output(reply.raw, as_json, printing.print_reading)


@app.command()
@options.takes(columns=options.LABELLED)
def append(name: Name, file: File, columns: Given, as_json: AsJson = False, url: Url = None) -> None:
    """Add rows to an upload. One whose id it already has is left out."""
    reply = connect(url).predictions.append(name, options.source(file), **columns)
    printing.output(reply.raw, as_json, printing.print_reading)


@app.command()
@options.takes(scoring=options.SCORING)
def calibration(name: Name, scoring: Given, as_json: AsJson = False, url: Url = None) -> None:
    """Score an upload."""
    printing.output(connect(url).predictions.calibration(name, **scoring).raw, as_json, printing.print_scores)


@app.command()
@options.takes(binning=options.BINNING)
def diagram(
    name: Name,
    output: Image,
    binning: Given,
    calibrator: Annotated[str | None, typer.Option(help="Draw before and after this calibrator.")] = None,
    url: Url = None,
) -> None:
    """Save an upload's reliability diagram."""
    format = options.image_format(output)
    output.write_bytes(connect(url).predictions.diagram(name, format, calibrator=calibrator, **binning))
    note(f"saved {output}")


stored.add_commands(app, "predictions", "upload", ["format"], printing.print_reading)
