"""`nextpoint run`: any command as a set of workers."""

from __future__ import annotations

import os
import re
import shutil

import click

from nextpoint_client.cli import options, values
from nextpoint_client.cli.common import connect
from nextpoint_client.cli.printing import print_best, print_integral
from nextpoint_client.errors import Invalid


@options.command
@options.experiment
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--workers", type=click.IntRange(1, 1024), default=1, help="How many commands run at once.")
@click.option(
    "--trials", type=click.IntRange(1), help="Stop after this many trials.", show_default="when the experiment is done"
)
@click.option(
    "--pattern", help="A regular expression that finds the result: one group, or a named group for each metric."
)
@click.option("--timeout", type=click.FloatRange(0), help="Fail a trial after this many seconds.")
@click.option(
    "--max-failures", type=click.IntRange(1), default=5, help="Give up after this many failed trials in a row."
)
@click.option("--worker", help="The workers' name, before a slash and their slot.", show_default="HOST-PID")
@click.option("--resume", is_flag=True, help="First take back the trials that an earlier run with this --worker left.")
@click.option("--lease-seconds", default=60.0, help="How soon a lost worker's trial is offered again.")
@options.wait
@options.fixed
@options.literal
@options.url
def run(
    name: str,
    command: tuple[str, ...],
    workers: int,
    trials: int | None,
    pattern: str | None,
    timeout: float | None,
    max_failures: int,
    worker: str | None,
    resume: bool,
    lease_seconds: float,
    wait: float,
    fixed: tuple[str, ...],
    literal: tuple[str, ...],
    url: str | None,
) -> None:
    """Run a command for each trial, and tell what it prints.

    Each {parameter} in COMMAND is filled in. No shell reads it.

    The result is the last line of its output that is a number, or a JSON object such as {"loss": 0.31}. An object
    with "step" reports progress. A non-zero exit fails the trial. The command may also tell the trial itself.
    """
    if os.name != "posix":  # Before the imports, which name Unix's signals.
        raise Invalid("`nextpoint run` needs Linux or macOS; elsewhere, use the Python client")

    from nextpoint_client.cli.run.crew import Crew
    from nextpoint_client.cli.run.job import Job
    from nextpoint_client.experiment import default_worker

    if resume and not worker:
        raise click.UsageError("--resume needs --worker, the name that the earlier run had")
    if "{" not in command[0] and not shutil.which(command[0]):
        raise Invalid(f"{command[0]!r} is not a program that can be run; give each word as its own argument, after --")
    try:
        expression = re.compile(pattern) if pattern else None
    except re.error as error:
        raise click.UsageError(f"--pattern: {error}") from None
    if expression and expression.groups != 1 and not expression.groupindex:
        raise click.UsageError("--pattern needs one group, as in 'loss: (\\S+)', or a named group for each metric")

    client = connect(url)
    experiment = client.experiment(name)
    status = experiment.status()
    job = Job(list(command), status, client.transport.url, expression, timeout, list(literal))
    asking = {
        "wait": wait,
        "lease_seconds": lease_seconds,
        "resume": resume,
        "fixed": values.point(experiment, fixed),
    }
    prefix = worker or default_worker()
    streams = [experiment.trials(worker=f"{prefix}/{slot}", **asking) for slot in range(workers)]  # type: ignore[arg-type]
    Crew(job, trials, max_failures).run(streams)
    if status.integral:
        print_integral(experiment.integral(wait=wait))
    else:
        print_best(experiment.best(wait=wait))
