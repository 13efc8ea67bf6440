"""Suggestions that are ready, and the waiting asks that they are held for."""

from collections.abc import Collection, Iterable
from dataclasses import fields
from typing import Any

from nextpoint.service.lifecycle import ledger
from nextpoint.spec.base import Point
from nextpoint.spec.parameters import identity
from nextpoint.store.database import Transaction
from nextpoint.store.reserve import Reserve, is_free
from nextpoint.store.tables import DemandRow, ExperimentRow, Offer, SuggestionRow

_HANDED_ON = [each.name for each in fields(Offer) if each.name != "experiment_id"]


def ready(tx: Transaction, experiment: ExperimentRow) -> list[SuggestionRow]:
    return Reserve.of(tx, experiment).ready()


def offered(
    rows: Iterable[SuggestionRow], demand: DemandRow | None, fixed: Point | None, waits_for: int | None
) -> list[SuggestionRow]:
    """What an ask may take, best first: the queue, what is held for it, then the newest model's.

    `fixed` is None unless it is tailored. A round can make a partial point suit an ask that waits for a revision.
    """

    def settled(row: SuggestionRow) -> Point:
        return row.given if row.given and waits_for is not None and not is_fresh(row, waits_for) else row.parameters

    own = [row for row in rows if is_free(row) or (demand and row.demand_id == demand.id)]
    # A free suggestion that happens to match depends on timing, so only the queue serves such an ask.
    if fixed is not None:
        own = [row for row in own if (row.demand_id or row.revision is None) and matches(settled(row), fixed)]
    return sorted(own, key=lambda row: (row.revision is not None, row.demand_id is None))


def waiting(tx: Transaction, experiment: ExperimentRow) -> list[DemandRow]:
    return [demand for demand in Reserve.of(tx, experiment).demands() if demand.expires_at > tx.now]


def unmet(waiting: Iterable[DemandRow], rows: Iterable[SuggestionRow]) -> dict[DemandRow, int]:
    """How many more suggestions each waiting ask needs."""
    missing = {demand.id: demand.count for demand in waiting}
    for row in rows:
        if row.demand_id in missing:
            missing[row.demand_id] -= 1
    return {demand: missing[demand.id] for demand in waiting if missing[demand.id] > 0 and not demand.short}


def is_fresh(row: SuggestionRow, revision: int) -> bool:
    if row.given:
        return row.given_revision is not None and row.given_revision >= revision
    return row.revision is None or row.revision >= revision


def with_shared(fixed: Point, shared: Iterable[str] | None, points: Iterable[Point]) -> Point:
    """`fixed`, and the shared parameters as the first of these points has them."""
    first = next(iter(points), None) if shared else None
    return {name: first[name] for name in shared or () if name in first} | fixed if first else fixed


def matches(point: Point, fixed: Point) -> bool:
    return all(identity(point[name]) == identity(value) for name, value in fixed.items() if name in point)


def offer_of(row: Offer) -> dict[str, Any]:
    return {name: getattr(row, name) for name in _HANDED_ON}


def withdraw(tx: Transaction, experiment: ExperimentRow, keys: Collection[str]) -> None:
    """Drops suggestions and retries at points that have just been tried. What the user queued stays."""
    if experiment.definition.allow_repeats:
        return
    for row in ready(tx, experiment):
        if is_needless(experiment, row, keys):
            remove(tx, experiment, row)


def is_needless(experiment: ExperimentRow, row: SuggestionRow, tried: Collection[str]) -> bool:
    is_users = row.revision is None and row.retry_of is None
    return row.point_key in tried and not (is_users or experiment.definition.allow_repeats)


def remove(tx: Transaction, experiment: ExperimentRow, row: SuggestionRow) -> None:
    if row.demand_id is not None:
        ledger.signal(tx, experiment)
    Reserve.of(tx, experiment).delete(row)
