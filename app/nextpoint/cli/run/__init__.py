"""`nextpoint run`: any command as a set of workers."""

import os
import re
import shutil
from typing import Annotated

import typer

from nextpoint.cli import arguments
from nextpoint.cli.common import ExperimentName, Url, Wait, connect
from nextpoint.errors import Invalid

app = typer.Typer()


@app.command()
def run(
    name: ExperimentName,
    command: Annotated[
        list[str],
        typer.Argument(
            metavar="-- COMMAND...",
            help="Run once for each trial, with each {parameter} filled in. No shell reads it.",
            show_default=False,
        ),
    ],
    workers: Annotated[int, typer.Option(min=1, max=1024, help="How many commands run at once.")] = 1,
    trials: Annotated[
        int | None, typer.Option(min=1, help="Stop after this many trials.", show_default="when the experiment is done")
    ] = None,
    pattern: Annotated[
        str | None,
        typer.Option(help="A regular expression that finds the result: one group, or a named group for each metric."),
    ] = None,
    timeout: Annotated[float | None, typer.Option(min=0, help="Fail a trial after this many seconds.")] = None,
    max_failures: Annotated[int, typer.Option(min=1, help="Give up after this many failed trials in a row.")] = 5,
    worker: Annotated[
        str | None, typer.Option(help="The workers' name, before a slash and their slot.", show_default="HOST-PID")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="First take back the trials that an earlier run with this --worker left.")
    ] = False,
    lease_seconds: Annotated[float, typer.Option(help="How soon a lost worker's trial is offered again.")] = 60,
    wait: Wait = 30,
    fixed: arguments.Fixed = None,
    literal: arguments.Literals = None,
    url: Url = None,
) -> None:
    """Run a command for each trial, and tell what it prints.

    The result is the last line of its output that is a number, or a JSON object such as {"loss": 0.31}. An object
    with "step" reports progress. A non-zero exit fails the trial. The command may also tell the trial itself.
    """
    if os.name != "posix":  # Before the imports, which name Unix's signals.
        raise Invalid("`nextpoint run` needs Linux or macOS; elsewhere, use the Python client")

    from nextpoint.cli.integrals import print_integral
    from nextpoint.cli.readings import print_best
    from nextpoint.cli.run.crew import Crew
    from nextpoint.cli.run.job import Job
    from nextpoint_client.experiment import default_worker

    if resume and not worker:
        raise typer.BadParameter("--resume needs --worker, the name that the earlier run had")
    if "{" not in command[0] and not shutil.which(command[0]):
        raise Invalid(f"{command[0]!r} is not a program that can be run; give each word as its own argument, after --")
    try:
        expression = re.compile(pattern) if pattern else None
    except re.error as error:
        raise typer.BadParameter(f"--pattern: {error}") from None
    if expression and expression.groups != 1 and not expression.groupindex:
        raise typer.BadParameter("--pattern needs one group, as in 'loss: (\\S+)', or a named group for each metric")

    client = connect(url)
    experiment = client.experiment(name)
    status = experiment.status()
    job = Job(command, status, client.transport.url, expression, timeout, literal or [])
    asking = {
        "wait": wait,
        "lease_seconds": lease_seconds,
        "resume": resume,
        "fixed": arguments.point(experiment, fixed),
    }
    prefix = worker or default_worker()
    streams = [experiment.trials(worker=f"{prefix}/{slot}", **asking) for slot in range(workers)]  # type: ignore[arg-type]
    Crew(job, trials, max_failures).run(streams)
    if status.integral:
        print_integral(experiment.integral(wait=wait))
    else:
        print_best(experiment.best(wait=wait))
