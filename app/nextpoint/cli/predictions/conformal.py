"""Commands that fit, use and evaluate conformal predictors."""

from typing import Annotated, Literal

import typer

from nextpoint.cli.common import AsJson, Output, Url, connect
from nextpoint.cli.predictions import options, printing, stored
from nextpoint.cli.predictions.answers import write_answer
from nextpoint.cli.predictions.options import FromUpload, Given, Method, Name, OptionalFile, UploadName, option

app = typer.Typer(no_args_is_help=True, help="Get sets and intervals that hold the truth at a chosen rate.")

SETTINGS = {
    "alpha": option(float, "The share of misses allowed.  [default: 0.1]"),
    "score": option(Literal["lac", "aps", "raps", "absolute", "normalized", "cqr"], "[default: lac, or absolute]"),
    "conditional": option(Literal["class", "group"], "Give each a threshold of its own."),
    "keep_top_class": Annotated[bool | None, typer.Option("--keep-top-class", help="In place of an empty set.")],
    "penalty": option(float, "For raps.  [default: 0.01]"),
    "free_classes": option(int, "For raps: the ranks without a penalty.  [default: 1]"),
    "seed": option(int, "[default: 0]"),
    "calibrator": option(str, "Apply this calibrator first. It must have been fitted on other rows."),
}
SPLIT = {
    "calibrate": option(Method, "Apply a calibrator first that is fitted on a split of these rows."),
    "share": option(float, "Of the rows, for --calibrate.  [default: 0.5]"),
}
ANSWER = {
    "p_values": Annotated[bool | None, typer.Option("--p-values", help="Add each class's p-value.")],
    "seed": option(int, "For aps and raps, in place of the fit's."),
    **options.COLUMNS,
}


@app.command()
@options.takes(settings=SETTINGS, split=SPLIT)
def fit(
    name: Name, predictions: UploadName, settings: Given, split: Given, as_json: AsJson = False, url: Url = None
) -> None:
    """Fit a conformal predictor on an upload, in place of any of this name."""
    if split:
        if "calibrate" not in split or "calibrator" in settings:
            raise typer.BadParameter("--share needs --calibrate, and neither goes with --calibrator")
        settings["calibrator"] = {"method": split.pop("calibrate"), **split}
    printing.output(connect(url).conformal.fit(name, predictions, **settings).raw, as_json, printing.print_predictor)


@app.command()
@options.takes(query=ANSWER)
def predict(
    name: Name,
    file: OptionalFile = None,
    *,
    predictions: FromUpload = None,
    query: Given,
    as_json: AsJson = False,
    output: Output = None,
    url: Url = None,
) -> None:
    """Print sets or intervals for a model's raw outputs, as CSV."""
    conformal = connect(url).conformal
    write_answer(conformal.predict if as_json else conformal.predict_csv, name, file, predictions, query, output)


@app.command()
def evaluate(name: Name, predictions: UploadName, as_json: AsJson = False, url: Url = None) -> None:
    """Measure coverage on another upload."""
    printing.output(connect(url).conformal.evaluate(name, predictions).raw, as_json, printing.print_coverage)


stored.add_commands(app, "conformal", "conformal predictor", ["score", "alpha"], printing.print_predictor)
