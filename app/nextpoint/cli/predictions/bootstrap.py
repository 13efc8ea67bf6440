"""The bootstrap's command."""

from typing import Annotated, Literal

import typer

from nextpoint.cli import arguments
from nextpoint.cli.common import AsJson, Url, connect
from nextpoint.cli.predictions import options, printing
from nextpoint.cli.predictions.options import Given, OptionalFile, option

app = typer.Typer()

SETTINGS = {
    "statistic": option(
        Literal["mean", "proportion", "median", "std", "quantile", "correlation", "difference", "parameters"],
        "[default: mean; with --predictions, difference]",
    ),
    "quantile": option(float, "Which one, from 0 to 1."),
    "score": option(
        Literal["accuracy", "log_loss", "brier", "ece", "mae", "rmse", "log_score", "crps"],
        "What to compare --predictions by.",
    ),
    "method": option(Literal["nonparametric", "parametric"], "[default: nonparametric]"),
    "family": option(
        Literal["normal", "lognormal", "exponential", "gamma", "beta", "poisson", "bernoulli"], "[default: normal]"
    ),
    "estimator": option(Literal["mle", "map", "moments"], "How the family is fitted.  [default: mle]"),
    "prior": option(list[str], "alpha, beta, mean or weight. May be repeated.", "FIELD=NUMBER"),
    "interval": option(Literal["percentile", "bca"], "[default: percentile]"),
    "resamples": option(int, "[default: 2000]"),
    "level": option(float, "[default: 0.95]"),
    "seed": option(int, "[default: 0]"),
}


@app.command()
@options.takes(settings=SETTINGS, reading=options.FILE)
def bootstrap(
    file: OptionalFile = None,
    *,
    column: Annotated[
        list[str] | None, typer.Option(help="The sample. Twice for a correlation or a difference.")
    ] = None,
    predictions: Annotated[
        list[str] | None, typer.Option(help="Twice, in place of a file: uploads of two models on the same rows.")
    ] = None,
    settings: Given,
    reading: Given,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show how much an estimate would vary from sample to sample. A file needs no server."""
    if bool(file) == bool(predictions) or len(column or ()) > 2:
        raise typer.BadParameter("give a FILE with at most two of --column, or --predictions twice")
    if "prior" in settings:
        settings["prior"] = arguments.numbers(settings["prior"])
    if not file:
        fields: Given = {"statistic": "difference", "predictions": predictions} | settings
        printing.output(connect(url).bootstrap(**fields).raw, as_json, printing.print_bootstrap)
        return

    from nextpoint.service.predictions.local import read_samples
    from nextpoint.spec.predictions.bootstrap import BootstrapRequest
    from nextpoint.spec.predictions.files import FileOptions
    from nextpoint.uncertainty import bootstrap as resampling

    samples, notices = read_samples(options.source(file), options.validated(FileOptions, reading), column or [])
    fields = dict(zip(("data", "paired"), samples, strict=False)) | settings
    result = resampling.bootstrap(options.validated(BootstrapRequest, fields))
    result.notices += notices
    printing.output(result.model_dump(mode="json"), as_json, printing.print_bootstrap)
