"""The report on a file of predictions, with no server."""

from pathlib import Path
from typing import Annotated

import typer

from nextpoint.cli.common import AsJson, note, print_json
from nextpoint.cli.predictions import options, printing
from nextpoint.cli.predictions.options import File, Given, Method

app = typer.Typer()

RESAMPLES = 1000
# Up to here, that many resamples take a second or two.
QUICK_ROWS = 50_000
SCORING = {name: kind for name, kind in options.SCORING.items() if name not in options.UPLOAD}


@app.command()
@options.takes(columns=options.UPLOAD, scoring=SCORING)
def calibration(
    file: File,
    columns: Given,
    scoring: Given,
    calibrate: Annotated[Method | None, typer.Option(help="Also show what this calibrator would do.")] = None,
    diagram: Annotated[
        Path | None, typer.Option(help="A .png or .svg file.", show_default="FILE-reliability.png, in this folder")
    ] = None,
    no_diagram: Annotated[bool, typer.Option("--no-diagram", help="Save none.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score a file of predictions and save its reliability diagram. Needs no server.

    Columns need naming only where the file allows more than one reading.
    """
    from nextpoint.service.predictions import local
    from nextpoint.service.predictions.parsing import read_upload
    from nextpoint.spec.predictions import limits
    from nextpoint.spec.predictions.scores import ReportOptions
    from nextpoint.spec.predictions.uploads import UploadOptions

    title = "predictions" if file == Path("-") else Path(file.name.removesuffix(".gz")).stem
    diagram = diagram or Path(f"{title}-reliability.png")
    format = options.image_format(diagram)
    settings = options.validated(ReportOptions, scoring)
    (data, *_), _, reading = read_upload(options.source(file), options.validated(UploadOptions, columns))
    if "resamples" not in scoring and limits.resampled_rows(len(data), len(data.group_names)) <= QUICK_ROWS:
        settings.resamples = RESAMPLES
    report = local.Report(data, settings, calibrate)

    scores, read = report.scores.model_dump(mode="json"), reading.model_dump(mode="json")
    if as_json:
        print_json(scores | {"reading": read, "calibrator": report.calibrator})
    else:
        printing.output(read, False, printing.print_reading)
        typer.echo()
        printing.print_scores(scores)
        if report.calibrator:
            typer.echo()
            printing.output(report.calibrator, False, printing.print_calibrator)
    if not no_diagram and report.scores.noise:
        diagram.write_bytes(report.diagram(title, format))
        note(f"saved {diagram}")
