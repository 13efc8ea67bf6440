"""What a version has observed, to and from its rows in the database."""

import math
from collections.abc import Collection, Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from nextpoint.service.predictions.catalogue import CONFORMAL
from nextpoint.service.predictions.fits import DOUBLES, StoredFit
from nextpoint.service.predictions.states import parse_fit
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.monitoring import CoverageOverTime
from nextpoint.store import monitoring
from nextpoint.store.database import Transaction
from nextpoint.uncertainty.conformal import history
from nextpoint.uncertainty.conformal.alarm import Watch
from nextpoint.uncertainty.conformal.monitor import Key, Part
from nextpoint.uncertainty.conformal.progress import over_time
from nextpoint.uncertainty.conformal.tracking import Tracker


def coverage(tx: Transaction, name: str, number: int | None) -> CoverageOverTime:
    row = CONFORMAL.version(tx, name, number)
    state = parse_fit(row.state_json)
    return over_time(every(tx, row.id), state.settings, state.kind, row.version)


def every(tx: Transaction, version_id: int) -> dict[Key, Part]:
    """For reading: they have no trackers."""
    return _parsed(monitoring.every_part(tx, version_id))


def load(tx: Transaction, fit: StoredFit, keys: Collection[Key]) -> dict[Key, Part]:
    """With a fresh part for each new key, but for no more groups than an upload may have."""
    parts = _parsed(monitoring.find_parts(tx, fit.version_id, keys))
    new = [key for key in keys if key not in parts]
    if unfitted := [key for key in new if key.by == "group" and key.name not in fit.state.strata]:
        room = max(limits.GROUPS - monitoring.count_parts(tx, fit.version_id, "group"), 0)
        new = list(set(new) - set(unfitted[room:]))
    return parts | {key: Part() for key in new}


def save(tx: Transaction, fit: StoredFit, parts: dict[Key, Part]) -> None:
    alpha, rows = fit.state.settings.alpha, []
    for key, part in parts.items():
        state: dict[str, Any] = {"watch": asdict(part.watch), "alarm_at": part.alarm_at}
        row: dict[str, Any] = {"version_id": fit.version_id, "kind": key.by, "name": key.name, "state": state}
        row |= {"history": part.history.astype(DOUBLES).tobytes(), "recent": None, "pressure": None, "threshold": None}
        if tracker := part.tracker:
            state["tracker"] = {"rows": tracker.rows, "excess": tracker.excess, "delay": tracker.delay}
            threshold = tracker.threshold(alpha)
            row |= {"recent": tracker.recent.astype(DOUBLES).tobytes(), "pressure": tracker.pressure(alpha)}
            row["threshold"] = threshold if math.isfinite(threshold) else None
        rows.append(row)
    monitoring.save_parts(tx, rows)


def _parsed(rows: Iterable[Any]) -> dict[Key, Part]:
    parts = {}
    for row in rows:
        stretches = np.frombuffer(row.history, DOUBLES).reshape(-1, len(history.COLUMNS))
        part = parts[Key(row.kind, row.name)] = Part(stretches, Watch(**row.state["watch"]), row.state["alarm_at"])
        if recent := getattr(row, "recent", None):
            part.tracker = Tracker(np.frombuffer(recent, DOUBLES), **row.state["tracker"])
    return parts
