"""Commands that fit, apply and evaluate calibrators."""

import typer

from nextpoint.cli.common import AsJson, Output, Url, connect, note
from nextpoint.cli.predictions import options, printing, stored
from nextpoint.cli.predictions.answers import write_answer
from nextpoint.cli.predictions.options import FromUpload, Given, Image, Method, Name, OptionalFile, UploadName, option

app = typer.Typer(no_args_is_help=True, help="Repair a model's confidence.")

SETTINGS = {
    "method": option(Method, "[default: auto]"),
    "bins": option(int, "For histogram.  [default: 15]"),
    "smoothing": option(float, "For label_smoothing. Fitted unless given."),
    "seed": option(int, "Of the folds.  [default: 0]"),
}


@app.command()
@options.takes(settings=SETTINGS)
def fit(name: Name, predictions: UploadName, settings: Given, as_json: AsJson = False, url: Url = None) -> None:
    """Fit a calibrator on an upload, in place of any of this name."""
    printing.output(connect(url).calibrators.fit(name, predictions, **settings).raw, as_json, printing.print_calibrator)


@app.command()
@options.takes(columns=options.COLUMNS)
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
def evaluate(name: Name, predictions: UploadName, as_json: AsJson = False, url: Url = None) -> None:
    """Check whether a calibrator still holds on another upload."""
    printing.output(connect(url).calibrators.evaluate(name, predictions).raw, as_json, printing.print_change)


@app.command()
def diagram(name: Name, output: Image, url: Url = None) -> None:
    """Save the reliability diagram of its own rows: before, and cross-validated after."""
    output.write_bytes(connect(url).calibrators.diagram(name, options.image_format(output)))
    note(f"saved {output}")


stored.add_commands(app, "calibrators", "calibrator", ["method"], printing.print_calibrator)
