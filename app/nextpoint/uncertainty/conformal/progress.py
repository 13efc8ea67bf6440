"""A monitor's parts as a reply, with a sentence on how the predictor is doing."""

from typing import Any

import numpy as np

from nextpoint.spec.predictions.conformal import ConformalSettings, Coverage
from nextpoint.spec.predictions.monitoring import CoverageOverTime, ObservedCoverage
from nextpoint.uncertainty.conformal import guarantees, history
from nextpoint.uncertainty.conformal.alarm import FALSE_ALARM_RATE
from nextpoint.uncertainty.conformal.coverage import in_words, measured
from nextpoint.uncertainty.conformal.history import AT, COVERED, JUDGED, ROWS, SIZE, TARGET, THROUGH, UNBOUNDED
from nextpoint.uncertainty.conformal.monitor import ALL, Key, Part


def over_time(parts: dict[Key, Part], settings: ConformalSettings, kind: str, version: int) -> CoverageOverTime:
    overall = parts.get(ALL, Part())
    fields, total = _fields(overall), history.total(overall.history)
    by = {
        each: {key.name: ObservedCoverage(**_fields(part)) for key, part in sorted(parts.items()) if key.by == each}
        for each in ("class", "group")
    }
    target = round(total[TARGET] / total[ROWS], 10) if total[ROWS] else guarantees.target(settings.alpha)
    failing = [name for name, part in by.get(str(settings.conditional), {}).items() if part.alarm]
    return CoverageOverTime(
        **fields,
        version=version,
        target=target,
        false_alarm_rate=FALSE_ALARM_RATE,
        summary=_summary(ObservedCoverage(**fields), settings, kind, target, failing),
        by_class=by["class"] or None,
        by_group=by["group"] or None,
    )


def rates(sums: np.ndarray) -> dict[str, float | None]:
    """`coverage` and `mean_size` of a stretch, or of a total."""
    return {
        "coverage": sums[COVERED] / sums[JUDGED] if sums[JUDGED] else None,
        "mean_size": sums[SIZE] / sums[ROWS] if sums[ROWS] and not sums[UNBOUNDED] else None,
    }


def _coverage(sums: np.ndarray) -> Coverage | None:
    return measured(int(sums[ROWS]), sums[JUDGED], sums[COVERED], rates(sums)["mean_size"]) if sums[JUDGED] else None


def _fields(part: Part) -> dict[str, Any]:
    total = history.total(part.history)
    whole = _coverage(total)
    return {
        "rows": part.rows,
        **rates(total),
        "interval": whole and whole.interval,
        "recent": _coverage(history.recent(part.history)),
        "alarm": part.alarm_at is not None,
        "alarm_at": part.alarm_at,
        "history": [
            {"through": each[THROUGH], "rows": each[ROWS], "at": each[AT], **rates(each)} for each in part.history
        ],
    }


def _summary(found: ObservedCoverage, settings: ConformalSettings, kind: str, target: float, failing: list[str]) -> str:
    if not found.rows:
        return "No label has been observed for this version yet."
    if found.coverage is None:
        return f"None of the {found.rows:,} observed rows {'was answered' if settings.abstain else 'has a label'}."
    summary = in_words(found.coverage, found.rows, found.mean_size, kind, abstains=settings.abstain)
    if found.recent and found.recent.rows < found.rows:
        summary += f" ({found.recent.coverage:.1%} in the last {found.recent.rows:,})"
    summary += f", against a target of {100 * target:.4g}%."
    if not found.alarm:
        return f"{summary} The drift alarm is off."
    where = f", in the {settings.conditional} {', '.join(map(repr, failing[:5]))}" if failing else ""
    summary += f" The drift alarm went off at row {found.alarm_at:,}{where}: the data has shifted since the fit."
    if settings.adapt:
        return f"{summary} The threshold is adapting; fitting again on recent rows clears the alarm."
    return f"{summary} Fit again on recent rows."
