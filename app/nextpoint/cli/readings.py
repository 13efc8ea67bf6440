"""Commands that read an experiment's best point and its model."""

from typing import Annotated

import typer

from nextpoint.cli import arguments
from nextpoint.cli.common import (
    AsJson,
    ExperimentName,
    Url,
    Wait,
    open_experiment,
    print_fields,
    print_json,
    print_table,
    shown,
)
from nextpoint_client.cli.printing import note_staleness, print_best

app = typer.Typer()


@app.command()
def best(
    name: ExperimentName, fixed: arguments.Fixed = None, wait: Wait = 30, as_json: AsJson = False, url: Url = None
) -> None:
    """Show the best trial, the model's recommendation and any Pareto front."""
    experiment = open_experiment(url, name)
    found = experiment.best(wait=wait, fixed=arguments.point(experiment, fixed))
    if as_json:
        print_json(found.raw)
    else:
        print_best(found)


@app.command()
def predict(
    name: ExperimentName,
    point: arguments.Assignments,
    level: Annotated[float, typer.Option(help="The interval's coverage.")] = 0.9,
    wait: Wait = 30,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show what the model expects at a point."""
    experiment = open_experiment(url, name)
    found = experiment.predict([arguments.point(experiment, point) or {}], level=level, wait=wait)
    if as_json:
        print_json(found.raw)
        return
    print_table(
        ["metric", "mean", "std", "lower", "upper"],
        ([metric, each.mean, each.std, each.lower, each.upper] for metric, each in found.predictions[0].items()),
    )
    note_staleness(found)


@app.command()
def model(
    name: ExperimentName,
    state: Annotated[bool, typer.Option("--state", help="Print the JSON that nextpoint.load_model takes.")] = False,
    wait: Wait = 30,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show the model in use, and how well its predictions have held."""
    if state:
        print_json(open_experiment(url, name).model_state(wait=wait))
        return
    report = open_experiment(url, name).model(wait=wait)
    if as_json:
        print_json(report.raw)
        return
    verdicts = {
        metric: {check: card.summary for check in ("forecasts", "leave_one_out") if (card := getattr(each, check))}
        for metric, each in report.calibration.items()
    }
    print_fields(_flattened(report.raw | {"calibration": verdicts, "fidelities": None}))
    if report.fidelities:
        typer.echo()
        rows = ([each.value, each.bias, each.noise, each.cost] for each in report.fidelities)
        print_table(["fidelity", "bias", "noise", "cost"], rows)


@app.command()
def importance(name: ExperimentName, wait: Wait = 30, as_json: AsJson = False, url: Url = None) -> None:
    """Rank the parameters by how much they matter."""
    found = open_experiment(url, name).importance(wait=wait)
    if as_json:
        print_json(found.raw)
        return
    rows = (
        [objective, parameter, share, *(found.intervals[objective][parameter] if found.intervals else (None, None))]
        for objective, shares in found.importance.items()
        for parameter, share in shares.items()
    )
    print_table(["objective", "parameter", "importance", "90% from", "to"], rows)
    note_staleness(found)


@app.command()
def acquisition(
    name: ExperimentName, point: arguments.Assignments, wait: Wait = 30, as_json: AsJson = False, url: Url = None
) -> None:
    """Show how much the search wants to try a point."""
    experiment = open_experiment(url, name)
    found = experiment.acquisition([arguments.point(experiment, point) or {}], wait=wait)
    if as_json:
        print_json(found.raw)
        return
    textbook = {found.quantity: found.quantities[0]} if found.quantity and found.quantities else {}
    print_fields({"acquisition": found.acquisition, "value": found.values[0]} | textbook)
    note_staleness(found)


@app.command()
def optimum(name: ExperimentName, wait: Wait = 30, as_json: AsJson = False, url: Url = None) -> None:
    """Show how good the model believes the optimum to be, and how sure it is of the place. --json has samples."""
    found = open_experiment(url, name).optimum(wait=wait)
    if as_json:
        print_json(found.raw)
        return
    value = f"{shown(found.value.mean)} (90% within {shown(found.value.lower)} to {shown(found.value.upper)})"
    print_fields({"optimum": value, "entropy": found.entropy, "  by parameter": found.entropy_by_parameter})
    note_staleness(found)


def _flattened(fields: dict[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in fields.items():
        flat |= _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
