"""Commands that create, show, change and move experiments."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpoint.cli import arguments
from nextpoint.cli.common import (
    AsJson,
    ExperimentName,
    Url,
    connect,
    note,
    open_experiment,
    print_fields,
    print_json,
    print_table,
    shown,
)
from nextpoint.errors import Invalid

if TYPE_CHECKING:
    from nextpoint_client import Status

app = typer.Typer()


@app.command()
def create(
    file: Annotated[Path, typer.Argument(help="A definition in JSON, YAML or TOML.", show_default=False)],
    name: Annotated[str | None, typer.Option(help="Use this name in place of the file's.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Create an experiment, or join it if it exists with this definition."""
    from nextpoint_client import read_definition

    fields: dict[str, Any] = read_definition(file) | ({"name": name} if name else {})
    for required in ("name", "parameters"):
        if required not in fields:
            raise Invalid(f"{file} has no `{required}`; its fields are: {', '.join(fields) or 'none'}")
    print_status(connect(url).create_experiment(**fields).status(), as_json)


@app.command("list")
def list_experiments(
    tag: Annotated[list[str] | None, typer.Option(help="Only those with this tag. May be repeated.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List the experiments."""
    experiments = connect(url).experiments(tags=tag or ())
    if as_json:
        print_json({"experiments": [status.raw for status in experiments]})
        return
    is_tagged = any(each.tags for each in experiments)
    print_table(
        ["name", "state", "completed", "running", "best", *["tags"] * is_tagged],
        (
            [
                each.name,
                _state(each),
                each.counts.completed,
                each.counts.running,
                each.best_values,
                *[each.tags] * is_tagged,
            ]
            for each in experiments
        ),
    )


@app.command()
def show(name: ExperimentName, as_json: AsJson = False, url: Url = None) -> None:
    """Show an experiment's definition and progress."""
    print_status(open_experiment(url, name).status(), as_json)


@app.command()
def edit(
    name: ExperimentName,
    changes: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FIELD=VALUE...",
            help="Values are YAML: max_trials=200, max_cost=null, 'acquisition={kind: lcb}'.",
            show_default=False,
        ),
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Take the fields from a definition file.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Change an experiment's definition. Past results still count."""
    from nextpoint_client.definitions import parse_yaml, read_definition

    fields = read_definition(file) if file else {}
    fields.pop("name", None)
    for field, text in arguments.assignments(changes).items():
        try:
            fields[field] = parse_yaml(text)
        except ValueError as error:
            raise Invalid(f"{field}: {error}") from None
    if not fields:
        raise typer.BadParameter("give FIELD=VALUE or --file")
    print_status(open_experiment(url, name).edit(**fields), as_json)


@app.command()
def pause(name: ExperimentName, as_json: AsJson = False, url: Url = None) -> None:
    """Hand out no trials for now. Running ones can still be told."""
    _print_state(open_experiment(url, name).pause(), as_json)


@app.command()
def resume(name: ExperimentName, as_json: AsJson = False, url: Url = None) -> None:
    """Hand out trials again after a pause."""
    _print_state(open_experiment(url, name).resume(), as_json)


@app.command()
def delete(
    name: ExperimentName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    url: Url = None,
) -> None:
    """Delete an experiment and all its trials."""
    experiment = open_experiment(url, name)
    if not yes:
        trials = sum(experiment.status().counts.raw.values())
        typer.confirm(f"Delete {name} and its {trials} trials?", abort=True, err=True)
    experiment.delete()
    note(f"deleted {name}")


def print_status(status: "Status", as_json: bool) -> None:
    if as_json:
        print_json(status.raw)
        return
    print_fields(
        {
            "name": status.name,
            "state": _state(status),
            "tags": status.tags,
            "trials": [f"{count} {state}" for state, count in status.counts.raw.items() if count] or "none",
            "max_trials": status.max_trials,
            "cost": status.max_cost and f"{shown(status.cost_spent)} of {shown(status.max_cost)}",
            "fidelity": status.fidelity,
            "related": status.related,
            "objectives": [
                f"{'integrate' if status.integral else goal['direction']} {goal['name']}" for goal in status.objectives
            ],
            "constraints": [
                f"{rule['metric']} {rule['op']} {shown(rule['bound'])}" for rule in status.outcome_constraints
            ],
            "best": status.best_values,
            "advice": status.advice and status.advice.reason,
        }
    )
    typer.echo()
    print_table(
        ["parameter", "type", "range"], ([each["name"], each["type"], _range(each)] for each in status.parameters)
    )


def _print_state(status: "Status", as_json: bool) -> None:
    if as_json:
        print_json(status.raw)
    else:
        typer.echo(f"{status.name} is {_state(status)}")


def _state(status: "Status") -> str:
    return f"{status.state} ({status.done})" if status.done else status.state


def _range(parameter: dict[str, Any]) -> str:
    text = shown(parameter.get("values") or parameter.get("prior"))
    text = text or f"{shown(parameter['low'])} to {shown(parameter['high'])}"
    if parameter.get("log"):
        text += ", log"
    if parameter.get("step") and (parameter["type"], parameter["step"]) != ("int", 1):
        text += f", step {shown(parameter['step'])}"
    return f"{text}, when {shown(parameter['when'])}" if parameter.get("when") else text
