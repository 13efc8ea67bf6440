"""The command that changes a finished trial. Those of a worker are the client package's."""

from typing import Annotated, Literal

import typer

from nextpoint.cli import arguments
from nextpoint.cli.common import (
    AsJson,
    ExperimentName,
    TrialId,
    Url,
    open_experiment,
)
from nextpoint_client.cli.printing import print_trial
from nextpoint_client.cli.values import readings, really_used

app = typer.Typer()


@app.command(context_settings=arguments.NEGATIVE_NUMBERS)
def correct(
    name: ExperimentName,
    trial_id: TrialId,
    results: arguments.Results = None,
    state: Annotated[
        Literal["completed", "failed", "stopped", "discarded", "running"] | None,
        typer.Option(help="The right state. `discarded` takes it out of the model; `running` undoes a failure."),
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
    result, censored = readings(results, lambda: experiment.status().objective_names)
    corrected = trial.correct(
        result,
        censored=censored,
        sem=arguments.numbers(sem),
        metadata=arguments.assignments(metadata) or None,
        parameters=really_used(experiment, trial, used),
        state=state,
        cost=cost,
        reason=reason,
        outside=outside,
    )
    print_trial(corrected, as_json)
