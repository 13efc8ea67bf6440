"""Commands for a model's predictions: scores, calibrators, conformal predictors and the bootstrap."""

import typer

from nextpoint.cli.predictions import bootstrap, calibration, calibrators, conformal, uploads

app = typer.Typer()
app.add_typer(calibration.app)
app.add_typer(bootstrap.app)
app.add_typer(uploads.app, name="predictions")
app.add_typer(calibrators.app, name="calibrators")
app.add_typer(conformal.app, name="conformal")
