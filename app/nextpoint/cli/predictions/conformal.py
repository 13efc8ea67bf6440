"""Commands that fit, use and evaluate conformal predictors."""

from typing import Literal

import typer

from nextpoint.cli.common import AsJson, Output, Url, connect, note
from nextpoint.cli.predictions import options, printing, stored
from nextpoint.cli.predictions.answers import write_answer
from nextpoint.cli.predictions.options import (
    File,
    FromUpload,
    Given,
    Image,
    Method,
    Name,
    OptionalFile,
    Replace,
    UploadName,
    Version,
    flag,
    option,
)

app = typer.Typer(no_args_is_help=True, help="Get sets and intervals that hold the truth at a chosen rate.")

SETTINGS = {
    "alpha": option(float, "The share of misses allowed.  [default: 0.1]"),
    "score": option(Literal["lac", "aps", "raps", "absolute", "normalized", "cqr"], "[default: lac, or absolute]"),
    "conditional": option(Literal["class", "group"], "Give each a threshold of its own."),
    "keep_top_class": flag("--keep-top-class", "In place of an empty set."),
    "penalty": option(float, "For raps.  [default: 0.01]"),
    "free_classes": option(int, "For raps: the ranks without a penalty.  [default: 1]"),
    "seed": option(int, "[default: 0]"),
    "calibrator": option(str, "Apply this calibrator first. It must have been fitted on other rows."),
    "adapt": flag("--adapt", "Let the threshold follow observed labels."),
    "remember": flag("--remember", "Keep answers by id, so that labels alone can be observed."),
    "abstain": flag("--abstain", "Answer with one class or none; alpha bounds the share of wrong answers."),
    "confidence": option(float, "For --abstain: the chance that its bound holds.  [default: 0.9]"),
}
MEMORY = {
    "remember_seconds": option(float, "Remember answers for so long.  [default: 30 days]"),
    "remember_rows": option(int, "Remember so many answers.  [default: 1000000]"),
}
SPLIT = {
    "calibrate": option(Method, "Apply a calibrator first that is fitted on a split of these rows."),
    "share": option(float, "Of the rows, for --calibrate.  [default: 0.5]"),
}
ANSWER = {
    "alpha": option(float, "In place of the fit's."),
    **options.PINNED,
    "p_values": flag("--p-values", "Add each class's p-value."),
    "seed": option(int, "For aps and raps, in place of the fit's."),
    **options.COLUMNS,
}


@app.command()
@options.takes(settings=SETTINGS, split=SPLIT, memory=MEMORY)
def fit(
    name: Name,
    predictions: UploadName,
    settings: Given,
    split: Given,
    memory: Given,
    replace: Replace = True,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Fit a conformal predictor on an upload, as a new version of any of this name."""
    if split:
        if "calibrate" not in split or "calibrator" in settings:
            raise typer.BadParameter("--share needs --calibrate, and neither goes with --calibrator")
        settings["calibrator"] = {"method": split.pop("calibrate"), **split}
    if memory:
        settings["remember"] = {name.removeprefix("remember_"): value for name, value in memory.items()}
    reply = connect(url).conformal.fit(name, predictions, replace=replace, **settings)
    printing.output(reply.raw, as_json, printing.print_predictor)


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
def evaluate(
    name: Name, predictions: UploadName, version: Version = None, as_json: AsJson = False, url: Url = None
) -> None:
    """Measure coverage on another upload."""
    printing.output(connect(url).conformal.evaluate(name, predictions, version).raw, as_json, printing.print_coverage)


@app.command()
@options.takes(columns=options.PINNED | options.LABELLED)
def observe(name: Name, file: File, columns: Given, as_json: AsJson = False, url: Url = None) -> None:
    """Send labelled rows; or, after a fit with --remember, ids and labels alone."""
    reply = connect(url).conformal.observe(name, options.source(file), **columns)
    printing.output(reply.raw, as_json, printing.print_observed)


@app.command()
def coverage(name: Name, version: Version = None, as_json: AsJson = False, url: Url = None) -> None:
    """Show the coverage of the observed rows, and the drift alarm."""
    printing.output(connect(url).conformal.coverage(name, version).raw, as_json, printing.print_over_time)


@app.command()
def chart(name: Name, output: Image, predictions: FromUpload = None, version: Version = None, url: Url = None) -> None:
    """Save a chart of coverage over time, or of an upload's coverage."""
    format = options.image_format(output)
    output.write_bytes(connect(url).conformal.chart(name, format, predictions=predictions, version=version))
    note(f"saved {output}")


stored.add_fit_commands(app, "conformal", "conformal predictor", ["score", "alpha"], printing.print_predictor)
