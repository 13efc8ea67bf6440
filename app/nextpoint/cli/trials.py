"""The commands of a worker: ask, tell, and what lies between."""

import csv
import io
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nextpoint.cli import arguments
from nextpoint.cli.common import (
    AsJson,
    ExitCode,
    ExperimentName,
    TrialId,
    Url,
    Wait,
    connect,
    note,
    open_experiment,
    print_json,
    shown,
    write_output,
)
from nextpoint.cli.history import print_trials
from nextpoint.cli.template import Template

if TYPE_CHECKING:
    from nextpoint_client import Experiment, Trial

app = typer.Typer()


@app.command()
def ask(
    name: ExperimentName,
    count: Annotated[int, typer.Option(help="How many trials.")] = 1,
    worker: Annotated[str | None, typer.Option(help="Who will run them.")] = None,
    wait: Wait = 30,
    lease_seconds: Annotated[
        float | None, typer.Option(help="Abandon a trial that has no heartbeat or report for this long.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="First take back this worker's running trials.")] = False,
    fixed: arguments.Fixed = None,
    metadata: arguments.Metadata = None,
    block: Annotated[bool, typer.Option(help="Keep asking while the experiment has no trial for now.")] = True,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a sheet to fill in and give to `observe`.")] = False,
    template: Annotated[
        str | None, typer.Option(help="Print this line for each trial, with {trial} and each {parameter} filled in.")
    ] = None,
    literal: arguments.Literals = None,
    url: Url = None,
) -> None:
    """Get the next points to try. Exits with 3 when none will come."""
    if as_json + as_csv + (template is not None) > 1:
        raise typer.BadParameter("choose one of --json, --csv and --template")
    experiment = open_experiment(url, name)
    if template is not None:
        placeholders = Template(["trial", *experiment.status().parameter_names])
        placeholders.check(template.split(), literal or ())
    asked = experiment.ask(
        count,
        worker=worker,
        wait=wait,
        lease_seconds=lease_seconds,
        resume=resume,
        fixed=arguments.point(experiment, fixed),
        metadata=arguments.assignments(metadata),
        block=block,
    )
    if as_json:
        print_json(asked.raw)
    elif template is not None:
        for trial in asked.trials:
            typer.echo(placeholders.fill(template, {"trial": trial.id} | trial.parameters))
    elif asked.trials and as_csv:
        write_output(_sheet(experiment, asked.trials), None)
    elif asked.trials:
        print_trials(asked.trials, with_state=False)
    if asked.done == "fixed_exhausted":
        note(f"Every point with these --fixed values has been tried; the rest of {name} is open.")
    elif len(asked.trials) < count:
        note(f"{name} is done ({asked.done})" if asked.done else f"{name} has no more trials for now")
    if not asked.trials:
        raise typer.Exit(ExitCode.DONE if asked.done else ExitCode.LATER)


@app.command(context_settings=arguments.NEGATIVE_NUMBERS)
def tell(
    name: ExperimentName,
    trial_id: TrialId,
    results: arguments.Results = None,
    state: Annotated[
        Literal["completed", "failed", "abandoned", "stopped"], typer.Option(help="How the trial ended.")
    ] = "completed",
    sem: arguments.Sem = None,
    cost: arguments.Cost = None,
    reason: arguments.Reason = None,
    used: arguments.Used = None,
    metadata: arguments.Metadata = None,
    outside: arguments.Outside = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Give a trial's result. nan or inf tells that it failed."""
    result, errors, notes = arguments.numbers(results), arguments.numbers(sem), arguments.assignments(metadata)
    if result is None and state == "completed":
        raise typer.BadParameter("give a result, or --state failed")
    experiment = _patiently(url, name)
    trial = experiment.trial(trial_id)
    told = trial.tell(
        result,
        state=state,
        sem=errors,
        cost=cost,
        reason=reason,
        parameters=_really_used(experiment, trial, used),
        metadata=notes or None,
        outside=outside,
    )
    _print_trial(told, as_json)


@app.command(context_settings=arguments.NEGATIVE_NUMBERS)
def report(
    name: ExperimentName,
    trial_id: TrialId,
    step: Annotated[int, typer.Argument(help="The epoch or other step.", show_default=False)],
    results: arguments.Results = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Give a trial's progress. Exits with 3 when the trial should stop."""
    if (result := arguments.numbers(results)) is None:
        raise typer.BadParameter("give the result at this step")
    stop = _patiently(url, name).trial(trial_id).report(step, result)
    if as_json:
        print_json({"stop": stop})
    if stop:
        note(f"trial {trial_id} is stopped")
        raise typer.Exit(ExitCode.DONE)


@app.command()
def heartbeat(name: ExperimentName, trial_id: TrialId, as_json: AsJson = False, url: Url = None) -> None:
    """Renew a running trial's lease."""
    _print_trial(open_experiment(url, name).trial(trial_id).heartbeat(), as_json)


@app.command(context_settings=arguments.NEGATIVE_NUMBERS)
def correct(
    name: ExperimentName,
    trial_id: TrialId,
    results: arguments.Results = None,
    state: Annotated[
        Literal["completed", "failed", "stopped", "discarded"] | None,
        typer.Option(help="The right state. `discarded` takes the trial out of the model."),
    ] = None,
    sem: arguments.Sem = None,
    cost: arguments.Cost = None,
    reason: arguments.Reason = None,
    used: arguments.Used = None,
    metadata: arguments.Metadata = None,
    outside: arguments.Outside = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Correct or discard a finished trial. The old result stays on record."""
    experiment = open_experiment(url, name)
    trial = experiment.trial(trial_id)
    corrected = trial.correct(
        arguments.numbers(results),
        sem=arguments.numbers(sem),
        metadata=arguments.assignments(metadata) or None,
        parameters=_really_used(experiment, trial, used),
        state=state,
        cost=cost,
        reason=reason,
        outside=outside,
    )
    _print_trial(corrected, as_json)


def _patiently(url: str | None, name: str) -> "Experiment":
    """A trial's id shows that a server was there, so a restart must not cost its result."""
    client = connect(url)
    client.transport.connect_seconds = max(client.transport.connect_seconds, client.transport.retry_seconds)
    return client.experiment(name)


def _really_used(experiment: "Experiment", trial: "Trial", used: list[str] | None) -> dict[str, object] | None:
    changed = arguments.point(experiment, used)
    return changed and trial.parameters | changed


def _print_trial(trial: "Trial", as_json: bool) -> None:
    if as_json:
        print_json(trial.raw)
    else:
        typer.echo(f"trial {trial.id} {trial.state} {shown(trial.values or trial.reason)}".rstrip())


def _sheet(experiment: "Experiment", trials: "list[Trial]") -> bytes:
    """These trials' rows of the server's own export, which it knows how to read back."""
    header, *rows = csv.reader(io.StringIO(experiment.table(state="running").decode("utf-8-sig"), newline=""))
    ids = {str(trial.id) for trial in trials}
    sheet = io.StringIO()
    csv.writer(sheet).writerows([header, *(row for row in rows if row[header.index("id")] in ids)])
    return sheet.getvalue().encode()
