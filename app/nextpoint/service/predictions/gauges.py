"""Conformal predictors' coverage for Prometheus. It is read from the database, so every replica gives the same."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import select

from nextpoint.service.scopes import Scope
from nextpoint.store.database import Transaction
from nextpoint.store.predictions import ArtifactRow, PartRow, VersionRow

if TYPE_CHECKING:
    from nextpoint.uncertainty.conformal.monitor import Key, Part

MOST_PARTS = 50
"""Of each predictor's classes and groups, those with the most rows."""

_LABELS = ["predictor", "by", "name"]
_GAUGES = {
    "observed_rows": "Labels observed for the version in use.",
    "coverage": "The share of them that was covered.",
    "recent_coverage": "The same for the last 500 rows or so.",
    "recent_mean_size": "The mean size of their sets, or width of their intervals.",
    "target": "The coverage that their answers aimed for.",
    "alarm": "1 once the drift alarm has gone off.",
}
_OBSERVED = (
    select(ArtifactRow.name, VersionRow.id, PartRow.state)
    .where(VersionRow.artifact_id == ArtifactRow.id, VersionRow.version == ArtifactRow.version)
    .where(PartRow.version_id == VersionRow.id, PartRow.kind == "all")
    .order_by(ArtifactRow.name)
)


class _Families(list[GaugeMetricFamily]):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        return iter(self)


def exposition(tx: Transaction, scope: Scope | None) -> bytes:
    """Names are users' text, so they are shown only within the `scope` of a caller who may read them."""
    predictors = tx.execute(_OBSERVED).all()
    alarms = sum(each.state["alarm_at"] is not None for each in predictors)
    count = GaugeMetricFamily("nextpoint_conformal_alarms", "Conformal predictors whose drift alarm is on.", alarms)
    named = {
        name: GaugeMetricFamily(f"nextpoint_conformal_{name}", text, labels=_LABELS) for name, text in _GAUGES.items()
    }
    for predictor in predictors:
        if scope and scope.covers(predictor.name):
            for key, values in _measured(tx, predictor.id):
                for name, value in values.items():
                    if value is not None:
                        named[name].add_metric([predictor.name, *key], value)
    return generate_latest(_Families([count, *(family for family in named.values() if family.samples)]))


def _measured(tx: Transaction, version_id: int) -> Iterator[tuple["Key", dict[str, float | None]]]:
    # They bring NumPy and SciPy, which a server that observes nothing does without.
    from nextpoint.service.predictions import parts
    from nextpoint.uncertainty.conformal import history
    from nextpoint.uncertainty.conformal.progress import rates

    def order(item: tuple["Key", "Part"]) -> tuple[bool, bool, int, "Key"]:
        return item[0].by != "all", item[1].alarm_at is None, -item[1].rows, item[0]

    for key, part in sorted(parts.every(tx, version_id).items(), key=order)[: MOST_PARTS + 1]:
        total, recent = history.total(part.history), rates(history.recent(part.history))
        values = {"observed_rows": part.rows, "coverage": rates(total)["coverage"]}
        values |= {f"recent_{name}": value for name, value in recent.items()}
        yield key, values | {"target": total[history.TARGET] / part.rows, "alarm": part.alarm_at is not None}
