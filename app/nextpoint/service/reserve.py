"""Suggestions that are ready, and the waiting asks that they are held for."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Select, bindparam, delete, select

from nextpoint.service import ledger
from nextpoint.spec.base import Point
from nextpoint.spec.parameters import identity
from nextpoint.store.database import Transaction
from nextpoint.store.tables import DemandRow, ExperimentRow, Offer, SuggestionRow

_OFFERED = (
    select(SuggestionRow)
    .where(
        SuggestionRow.experiment_id == bindparam("experiment"),
        (SuggestionRow.demand_id == bindparam("demand"))
        | (SuggestionRow.demand_id.is_(None) & ~SuggestionRow.tailored),
    )
    .order_by(
        SuggestionRow.revision.is_not(None),
        SuggestionRow.demand_id.is_(None),
        SuggestionRow.revision.desc(),
        SuggestionRow.id,
    )
)
_FIRST_OFFERED = _OFFERED.limit(bindparam("most"))
_DEMAND = select(DemandRow).where(DemandRow.id == bindparam("id"))


def suggestions(experiment: ExperimentRow) -> Select[SuggestionRow]:
    return select(SuggestionRow).where(SuggestionRow.experiment_id == experiment.id)


def ready(tx: Transaction, experiment: ExperimentRow) -> list[SuggestionRow]:
    """In the order of serving: the queue, then the newest model's in the order in which it chose them."""
    rows = tx.scalars(suggestions(experiment))
    return sorted(rows, key=lambda row: (row.revision is not None, -(row.revision or 0), row.id))


def offered(
    tx: Transaction, experiment: ExperimentRow, demand: DemandRow | None, fixed: Point, most: int
) -> Sequence[SuggestionRow]:
    """What an ask may take, best first: the queue, what is held for it, then the newest model's."""
    asked = {"experiment": experiment.id, "demand": demand and demand.id}
    if not fixed:
        return tx.scalars(_FIRST_OFFERED, asked | {"most": most}).all()
    # A free suggestion that happens to match `fixed` depends on timing, so only the queue serves such an ask.
    rows = tx.scalars(_OFFERED, asked)
    return [row for row in rows if row.demand_id or (row.revision is None and matches(row.parameters, fixed))][:most]


def find_demand(tx: Transaction, demand_id: int) -> DemandRow | None:
    return tx.scalar(_DEMAND, {"id": demand_id})


def demands(tx: Transaction, experiment: ExperimentRow) -> Sequence[DemandRow]:
    return tx.scalars(select(DemandRow).where(DemandRow.experiment_id == experiment.id).order_by(DemandRow.id)).all()


def unmet(waiting: Iterable[DemandRow], rows: Iterable[SuggestionRow]) -> dict[DemandRow, int]:
    """How many more suggestions each waiting ask needs."""
    missing = {demand.id: demand.count for demand in waiting}
    for row in rows:
        if row.demand_id in missing:
            missing[row.demand_id] -= 1
    return {demand: missing[demand.id] for demand in waiting if missing[demand.id] > 0 and not demand.short}


def is_free(row: SuggestionRow) -> bool:
    return row.demand_id is None and not row.tailored


def is_fresh(row: SuggestionRow, revision: int) -> bool:
    return row.revision is None or row.revision >= revision


def matches(point: Point, fixed: Point) -> bool:
    return all(identity(point[name]) == identity(value) for name, value in fixed.items() if name in point)


def offer_of(row: Offer) -> dict[str, Any]:
    return {name: getattr(row, name) for name in Offer.__annotations__}


def withdraw(tx: Transaction, experiment: ExperimentRow, keys: Collection[str]) -> None:
    """Drops suggestions and retries at points that have just been tried. What the user queued stays."""
    if experiment.definition.allow_repeats:
        return
    for row in ready(tx, experiment):
        if row.point_key in keys and (row.revision is not None or row.retry_of is not None):
            remove(tx, experiment, row)


def remove(tx: Transaction, experiment: ExperimentRow, row: SuggestionRow) -> None:
    if row.demand_id is not None:
        ledger.signal(tx, experiment)
    tx.delete(row)


def forget_demand(tx: Transaction, demand_id: int) -> None:
    """Frees whatever was held for it."""
    tx.execute(delete(DemandRow).where(DemandRow.id == demand_id).execution_options(synchronize_session=False))
