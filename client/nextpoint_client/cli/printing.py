"""Trials and readings, as people read them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from nextpoint_client.cli.common import note, print_fields, print_json, print_table, shown, shown_whole

if TYPE_CHECKING:
    from nextpoint_client import Best, Trial
    from nextpoint_client.integrals import IntegralReport
    from nextpoint_client.readings import Freshness

ESTIMATE = ("evaluations", "mean", "lower", "upper", "log_mean", "log_lower", "log_upper", "relative_error")
EXPECTATION = ("mean", "lower", "upper", "posterior_std")


def print_trial(trial: Trial, as_json: bool) -> None:
    if as_json:
        print_json(trial.raw)
    else:
        click.echo(f"trial {trial.id} {trial.state} {shown(_readings(trial) or trial.reason)}".rstrip())
    for warning in trial.warnings or ():
        note(warning)


def _readings(trial: Trial) -> dict[str, Any]:
    """Its values, with censored ones as they are typed."""
    values, sides = trial.values or {}, trial.censored or {}
    return {**values, **{name: ("<" if sides[name] == "below" else ">") + shown(values[name]) for name in sides}}


def print_trials(found: list[Trial], with_state: bool = True) -> None:
    """A column for each parameter and metric that any of the trials has."""
    parameters = list(dict.fromkeys(name for trial in found for name in trial.parameters))
    metrics = list(dict.fromkeys(name for trial in found for name in trial.values or ()))

    def row(trial: Trial) -> list[Any]:
        state = [trial.state + ", infeasible" * (trial.feasible is False)] * with_state
        settings = [shown_whole(trial.parameters.get(name, "")) for name in parameters]
        return [trial.id, *state, *settings, *map(_readings(trial).get, metrics)]

    print_table(["id", *["state"] * with_state, *parameters, *metrics], map(row, found))


def print_best(found: Best) -> None:
    fields: dict[str, object] = {}
    if trial := found.observed:
        fields |= {"observed": f"{shown(_readings(trial))} (trial {trial.id})", "  at": trial.parameters}
    if choice := found.recommended:
        expected = (f"{name}={shown(each.mean)} ± {each.std:.2g}" for name, each in choice.predictions.items())
        fields |= {"recommended": " ".join(expected), "  at ": choice.parameters}
    print_fields(fields | {"hypervolume": found.hypervolume, "  from": found.reference, "note": found.detail})
    if found.reference or len(found.pareto) > 1:
        click.echo("\nPareto front")
        print_trials(found.pareto, with_state=False)
    note_staleness(found)


def note_staleness(reading: Freshness) -> None:
    if reading.stale:
        note(f"The model had seen only {reading.observations_seen} results; a longer --wait gives it the rest.")


def print_integral(found: IntegralReport) -> None:
    print_fields({field: found.raw[field] for field in (*ESTIMATE, "converged")})
    if found.expectations:
        click.echo()
        rows = ([metric, *(each.raw[field] for field in EXPECTATION)] for metric, each in found.expectations.items())
        print_table(["expectation", *EXPECTATION], rows)
    if not found.history:
        note("There is no estimate before the third result.")
    note_staleness(found)
