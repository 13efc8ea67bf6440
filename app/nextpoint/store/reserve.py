"""An experiment's ready suggestions and waiting asks. A transaction reads them once, and no further than it needs."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, bindparam

from nextpoint.store.database import Transaction
from nextpoint.store.tables import DEMANDS, SUGGESTIONS, DemandRow, ExperimentRow, SuggestionRow

c = SUGGESTIONS.c
_SUGGESTIONS = SUGGESTIONS.select.where(c.experiment_id == bindparam("experiment"))
_FIRST_SUGGESTIONS = _SUGGESTIONS.order_by(
    c.demand_id.is_(None), c.revision.is_not(None), c.revision.desc(), c.id
).limit(bindparam("most"))
_DEMANDS = DEMANDS.select.where(DEMANDS.c.experiment_id == bindparam("experiment"))
FIRST_READ = 8


def is_free(row: SuggestionRow) -> bool:
    return row.demand_id is None and not row.tailored


def queue_of(experiment: ExperimentRow) -> Select[Any]:
    return SUGGESTIONS.select.where(c.experiment_id == experiment.id, c.revision.is_(None))


class Reserve:
    def __init__(self, tx: Transaction, experiment_id: int) -> None:
        self._suggestions, self._demands = tx.held(SUGGESTIONS), tx.held(DEMANDS)
        self._link, self._experiment_id = tx.link, experiment_id
        self._has_all = self._has_demands = False
        self._first_read = 0
        """How many were last read in the order of serving. None that comes before one of those is unread."""

    @classmethod
    def of(cls, tx: Transaction, experiment: ExperimentRow) -> "Reserve":
        return tx.kept(("reserve", experiment.id), lambda: cls(tx, experiment.id))

    def ready(self) -> list[SuggestionRow]:
        """In the order of serving: the queue, then the newest model's in the order in which it chose them."""
        if not self._has_all:
            self._suggestions.load(_SUGGESTIONS, {"experiment": self._experiment_id})
            self._has_all = True
        return self._in_order()

    def first(self, free: int) -> list[SuggestionRow]:
        """Of `ready`, all that are held for an ask, and at least so many of the first free ones."""
        rows = self._in_order()
        while not self._has_all and (not self._first_read or sum(map(is_free, rows)) < free):
            self._suggestions.write_back(self._link)
            self._first_read = most = max(8 * self._first_read, len(rows) + free, FIRST_READ)
            found = self._suggestions.load(_FIRST_SUGGESTIONS, {"experiment": self._experiment_id, "most": most})
            self._has_all = len(found) < most
            rows = self._in_order()
        return rows

    def _in_order(self) -> list[SuggestionRow]:
        rows = [row for row in self._suggestions.by_key.values() if row.experiment_id == self._experiment_id]
        return sorted(rows, key=lambda row: (row.revision is not None, -(row.revision or 0), row.id))

    def add(self, rows: Sequence[SuggestionRow]) -> None:
        self.ready()
        self._suggestions.add_numbered(rows)

    def delete(self, row: SuggestionRow) -> None:
        self._suggestions.delete(row)

    def demands(self) -> list[DemandRow]:
        """The earliest first."""
        self._read_demands()
        rows = [row for row in self._demands.by_key.values() if row.experiment_id == self._experiment_id]
        return sorted(rows, key=lambda row: row.id)

    def demand(self, demand_id: int) -> DemandRow | None:
        self._read_demands()
        return self._demands.by_key.get(demand_id)

    def _read_demands(self) -> None:
        if not self._has_demands:
            self._demands.load(_DEMANDS, {"experiment": self._experiment_id})
            self._has_demands = True

    def add_demand(self, demand: DemandRow) -> None:
        self._demands.add_numbered([demand])

    def forget(self, demand: DemandRow) -> None:
        """Frees whatever was held for it."""
        if any(row.demand_id == demand.id for row in self.first(1)):
            for row in self.ready():
                if row.demand_id == demand.id:
                    row.demand_id = None
        self._demands.delete(demand)
