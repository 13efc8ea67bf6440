"""Commands that fit, apply and evaluate calibrators."""

import typer

from nextpoint.cli.common import AsJson, Output, Url, connect, note
from nextpoint.cli.predictions import options, printing, stored
from nextpoint.cli.predictions.answers import write_answer
from nextpoint.cli.predictions.options import (
    FromUpload,
    Given,
    Image,
    Method,
    Name,
    OptionalFile,
    Replace,
    UploadName,
    Version,
    option,
)

app = typer.Typer(no_args_is_help=True, help="Repair a model's confidence.")

SETTINGS = {
    "method": option(Method, "[default: auto]"),
    "bins": option(int, "For histogram.  [default: 15]"),
    "smoothing": option(float, "For label_smoothing. Fitted unless given."),
    "seed": option(int, "Of the folds.  [default: 0]"),
}


@app.command()
@options.takes(settings=SETTINGS)
def fit(
    name: Name,
    predictions: UploadName,
    settings: Given,
    replace: Replace = True,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Fit a calibrator on an upload, as a new version of any of this name."""
    reply = connect(url).calibrators.fit(name, predictions, replace=replace, **settings)
    printing.output(reply.raw, as_json, printing.print_calibrator)


@app.command()
@options.takes(columns=options.PINNED | options.COLUMNS)
def apply(
    name: Name,
    file: OptionalFile = None,
    *,
    predictions: FromUpload = None,
    columns: Given,
    as_json: AsJson = False,
    output: Output = None,
    url: Url = None,
) -> None:
    """Calibrate new rows, and print them as CSV."""
    calibrators = connect(url).calibrators
    call = calibrators.apply if as_json else calibrators.apply_csv
    write_answer(call, name, file, predictions, columns, output)


@app.command()
def evaluate(
    name: Name, predictions: UploadName, version: Version = None, as_json: AsJson = False, url: Url = None
) -> None:
    """Check whether a calibrator still holds on another upload."""
    printing.output(connect(url).calibrators.evaluate(name, predictions, version).raw, as_json, printing.print_change)


@app.command()
def diagram(name: Name, output: Image, url: Url = None) -> None:
    """Save the reliability diagram of its own rows: before, and cross-validated after."""
    output.write_bytes(connect(url).calibrators.diagram(name, options.image_format(output)))
    note(f"saved {output}")


stored.add_fit_commands(app, "calibrators", "calibrator", ["method"], printing.print_calibrator)
