"""The commands of a worker: ask, tell, and what lies between."""

from __future__ import annotations

import csv
import io
from typing import TYPE_CHECKING, Any

import click

from nextpoint_client.cli import options, values
from nextpoint_client.cli.common import ExitCode, connect, note, open_experiment, print_json, write_output
from nextpoint_client.cli.printing import print_trial, print_trials
from nextpoint_client.cli.template import Template

if TYPE_CHECKING:
    from nextpoint_client import Experiment, Trial


@options.command
@options.experiment
@click.option("--count", default=1, help="How many trials.")
@click.option("--worker", help="Who will run them.")
@options.wait
@click.option("--lease-seconds", type=float, help="Abandon a trial that has no heartbeat or report for this long.")
@click.option("--resume", is_flag=True, help="First take back this worker's running trials.")
@options.fixed
@click.option("--shared", multiple=True, metavar="PARAMETER", help="One value for the whole batch. May be repeated.")
@options.metadata
@click.option("--block/--no-block", default=True, help="Keep asking while the experiment has no trial for now.")
@options.as_json
@click.option("--csv", "as_csv", is_flag=True, help="Print a sheet to fill in and give to `observe`.")
@click.option("--all-columns", is_flag=True, help="With --csv: add the bookkeeping, as in `trials --csv`.")
@click.option("--template", help="Print this line for each trial, with {trial} and each {parameter} filled in.")
@options.literal
@options.url
def ask(
    name: str,
    count: int,
    worker: str | None,
    wait: float,
    lease_seconds: float | None,
    resume: bool,
    fixed: tuple[str, ...],
    shared: tuple[str, ...],
    metadata: tuple[str, ...],
    block: bool,
    as_json: bool,
    as_csv: bool,
    all_columns: bool,
    template: str | None,
    literal: tuple[str, ...],
    url: str | None,
) -> None:
    """Get the next points to try. Exits with 3 when none will come."""
    if as_json + as_csv + (template is not None) > 1:
        raise click.UsageError("choose one of --json, --csv and --template")
    if all_columns and not as_csv:
        raise click.UsageError("--all-columns goes with --csv")
    experiment = open_experiment(url, name)
    if template is not None:
        placeholders = Template(["trial", *experiment.status().parameter_names])
        placeholders.check(template.split(), literal)
    asked = experiment.ask(
        count,
        worker=worker,
        wait=wait,
        lease_seconds=lease_seconds,
        resume=resume,
        fixed=values.point(experiment, fixed),
        metadata=values.assignments(metadata),
        block=block,
        shared=shared,
    )
    if as_json:
        print_json(asked.raw)
    elif template is not None:
        for trial in asked.trials:
            click.echo(placeholders.fill(template, {"trial": trial.id} | trial.parameters))
    elif asked.trials and as_csv:
        write_output(_sheet(experiment, asked.trials, all_columns), None)
    elif asked.trials:
        print_trials(asked.trials, with_state=False)
    if asked.done == "fixed_exhausted":
        note(f"Every point with these --fixed values has been tried; the rest of {name} is open.")
    elif len(asked.trials) < count:
        note(f"{name} is done ({asked.done})" if asked.done else f"{name} has no more trials for now")
    if not asked.trials:
        raise SystemExit(ExitCode.DONE if asked.done else ExitCode.LATER)


@options.command_with_numbers
@options.experiment
@options.trial
@options.results
@click.option(
    "--state",
    type=click.Choice(["completed", "failed", "abandoned", "stopped"]),
    default="completed",
    help="How the trial ended.",
)
@click.option("--sem", multiple=True, metavar="[METRIC=]NUMBER", help="A standard error. May be repeated.")
@click.option("--cost", type=float, help="What the evaluation cost.")
@click.option("--reason", help="Why, in a few words.")
@click.option(
    "--used", multiple=True, metavar="PARAMETER=VALUE", help="A value really used, where it differs. May be repeated."
)
@options.metadata
@click.option(
    "--outside",
    type=click.Choice(["refuse", "keep"]),
    help="What to do with a point outside the space.",
    show_default="refuse",
)
@options.as_json
@options.url
def tell(
    name: str,
    trial_id: int,
    results: tuple[str, ...],
    state: Any,
    sem: tuple[str, ...],
    cost: float | None,
    reason: str | None,
    used: tuple[str, ...],
    metadata: tuple[str, ...],
    outside: Any,
    as_json: bool,
    url: str | None,
) -> None:
    """Give a trial's result. nan or inf tells that it failed.

    RESULT is a number, or METRIC=NUMBER for each metric. 'yield=<5' is a reading past a limit, and purity=null one
    that a later tell will give.
    """
    result, censored = values.readings(results, lambda: _patiently(url, name).status().objective_names)
    errors, notes = values.numbers(sem), values.assignments(metadata)
    if result is None and state == "completed":
        raise click.UsageError("give a result, or --state failed")
    experiment = _patiently(url, name)
    trial = experiment.trial(trial_id)
    told = trial.tell(
        result,
        state=state,
        sem=errors,
        censored=censored,
        cost=cost,
        reason=reason,
        parameters=values.really_used(experiment, trial, used),
        metadata=notes or None,
        outside=outside,
    )
    print_trial(told, as_json)


@options.command_with_numbers
@options.experiment
@options.trial
@click.argument("step", type=int)
@options.results
@options.as_json
@options.url
def report(name: str, trial_id: int, step: int, results: tuple[str, ...], as_json: bool, url: str | None) -> None:
    """Give a trial's progress. Exits with 3 when the trial should stop.

    STEP is the epoch or other step. RESULT is a number, or METRIC=NUMBER for each metric.
    """
    if (result := values.numbers(results)) is None:
        raise click.UsageError("give the result at this step")
    stop = _patiently(url, name).trial(trial_id).report(step, result)
    if as_json:
        print_json({"stop": stop})
    if stop:
        note(f"trial {trial_id} is stopped")
        raise SystemExit(ExitCode.DONE)


@options.command
@options.experiment
@options.trial
@options.as_json
@options.url
def heartbeat(name: str, trial_id: int, as_json: bool, url: str | None) -> None:
    """Renew a running trial's lease."""
    print_trial(open_experiment(url, name).trial(trial_id).heartbeat(), as_json)


def _patiently(url: str | None, name: str) -> Experiment:
    """A trial's id shows that a server was there, so a restart must not cost its result."""
    client = connect(url)
    client.transport.connect_seconds = max(client.transport.connect_seconds, client.transport.retry_seconds)
    return client.experiment(name)


def _sheet(experiment: Experiment, trials: list[Trial], all_columns: bool) -> bytes:
    """These trials' rows of the server's own export, which it knows how to read back."""
    table = experiment.table(state="running", columns=None if all_columns else "plan")
    header, *rows = csv.reader(io.StringIO(table.decode("utf-8-sig"), newline=""))
    ids = {str(trial.id) for trial in trials}
    sheet = io.StringIO()
    csv.writer(sheet).writerows([header, *(row for row in rows if row[0] in ids)])
    return sheet.getvalue().encode()
