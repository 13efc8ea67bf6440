"""A finished Optuna trial as the fields of a tell."""

from __future__ import annotations

import json
import math
from datetime import timezone
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from nextpoint_client import limits
from nextpoint_client.choices import label
from nextpoint_client.optuna.conditions import Sighting
from nextpoint_client.optuna.space import Space
from nextpoint_client.readings import Status
from nextpoint_client.trial import Trial

CONSTRAINT_PREFIX = "constraint_"
# The rest is for the trial's origin.
USER_ATTRS_BYTES = limits.METADATA_BYTES // 2

Key = tuple[int, str]
"""A trial's number and start. It tells studies apart, and stays the same when a study is copied."""


def key_of(trial: FrozenTrial) -> Key:
    return trial.number, trial.datetime_start.astimezone(timezone.utc).isoformat() if trial.datetime_start else ""


def sighting_of(trial: FrozenTrial, space: Space) -> Sighting:
    point = {name: label(value, space.get(name)) for name, value in trial.params.items()}
    return Sighting(point, trial.state == TrialState.COMPLETE)


def recorded(trial: Trial) -> tuple[Key, Sighting] | None:
    """The Optuna trial behind one on the server, if there is one."""
    noted = trial.metadata.get("optuna")
    if not (isinstance(noted, dict) and noted.keys() >= {"number", "started", "suggested"}):
        return None
    point = {name: trial.parameters[name] for name in noted["suggested"] if name in trial.parameters}
    return (noted["number"], noted["started"]), Sighting(point, trial.state == "completed")


def outcome(trial: FrozenTrial, study: str, status: Status) -> dict[str, Any]:
    """`state`, `values`, `reason` and `metadata`."""
    number, started = key_of(trial)
    origin = {"study": study, "number": number, "started": started, "suggested": list(trial.params)}
    fields = {"metadata": _user_attrs(trial) | {"optuna": json.loads(_as_utf8(origin))}}
    values = dict(zip(status.objective_names, trial.values or ()))
    if trial.state == TrialState.FAIL:
        return fields | {"state": "failed", "reason": "Optuna's trial failed"}
    if trial.state == TrialState.PRUNED:
        reason = "pruned" if trial.last_step is None else f"pruned at step {trial.last_step}"
        finite = {name: value for name, value in values.items() if math.isfinite(value)}
        return fields | {"state": "stopped", "reason": reason, "values": finite}
    # To Optuna, a constraint that a trial does not set is met.
    values = {name: 0.0 for name in status.required_metrics if name.startswith(CONSTRAINT_PREFIX)} | values
    values |= {CONSTRAINT_PREFIX + name: value for name, value in trial.constraints.items() if value != -math.inf}
    if broken := [f"{name} is {value}" for name, value in values.items() if not math.isfinite(value)]:
        return fields | {"state": "failed", "reason": ", ".join(broken)}
    return fields | {"state": "completed", "values": values}


def _user_attrs(trial: FrozenTrial) -> dict[str, Any]:
    """Those that are JSON, as far as there is room. A study in memory may hold anything there, even a model."""
    kept: dict[str, Any] = {}
    room = USER_ATTRS_BYTES
    for name, value in trial.user_attrs.items():
        try:
            text = _as_utf8({name: value})
        except (TypeError, ValueError, RecursionError):
            continue
        if len(text) <= room and _depth(attribute := json.loads(text)) <= limits.METADATA_DEPTH:
            kept, room = kept | attribute, room - len(text)
    return kept


def _as_utf8(value: Any) -> bytes:
    """As JSON, with a question mark for each lone surrogate."""
    return json.dumps(value, allow_nan=False, ensure_ascii=False).encode(errors="replace")


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, (dict, list))]:
        depth += 1
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    return depth
