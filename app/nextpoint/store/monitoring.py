"""Statements on what conformal predictors remember and have observed. Writers hold the predictor's lock."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Row, bindparam, func, or_, select, tuple_
from sqlalchemy.dialects import postgresql, sqlite

from nextpoint.store.base import Base
from nextpoint.store.database import Transaction
from nextpoint.store.predictions import AnswerRow, PartRow, VersionRow

_ANSWERS, _PARTS, _VERSIONS = (Base.metadata.tables[each.__tablename__] for each in (AnswerRow, PartRow, VersionRow))
# Both databases limit the values in one statement.
_KEYS_AT_ONCE = 10_000
_DOUBLE_BYTES = 8

_OF_PREDICTOR = _ANSWERS.c.artifact_id == bindparam("predictor")
_WITH_IDS = _ANSWERS.c.row_id.in_(bindparam("ids"))
_FIND = _ANSWERS.select().where(_OF_PREDICTOR, _WITH_IDS, _ANSWERS.c.expires_at > bindparam("now"))
_SETTLE = _ANSWERS.update().where(_OF_PREDICTOR, _WITH_IDS, _ANSWERS.c.version == bindparam("by")).values(answer=None)
_TRIM = _ANSWERS.delete().where(_OF_PREDICTOR, _ANSWERS.c.serial <= bindparam("last"))
_LAST_SERIAL = select(func.max(_ANSWERS.c.serial)).where(_OF_PREDICTOR).scalar_subquery()
_OF_VERSION = _PARTS.c.version_id == bindparam("version")
_NAMED = _PARTS.select().where(_OF_VERSION, _PARTS.c.kind == bindparam("kind"), _PARTS.c.name.in_(bindparam("names")))
_WITH_ID = _VERSIONS.c.id == bindparam("version_id")
_IS_KEPT = select(_LAST_SERIAL).where(_WITH_ID)
_COUNT = _VERSIONS.update().where(_WITH_ID).values(observed=bindparam("rows"))


def _upserts(table: Any, condition: Any = None) -> dict[bool, Any]:
    """By whether the database is PostgreSQL."""
    found = {}
    for insert in postgresql.insert(table), sqlite.insert(table):
        changes = {each.name: each for each in insert.excluded if each.name not in table.primary_key.columns}
        found[isinstance(insert, postgresql.Insert)] = insert.on_conflict_do_update(
            index_elements=list(table.primary_key), set_=changes, where=condition
        )
    return found


_SAVE_PARTS = _upserts(_PARTS)
# An id whose label has been counted stays so when the same version answers it again.
_SAVE_ANSWERS = _upserts(_ANSWERS, or_(_ANSWERS.c.answer.is_not(None), _ANSWERS.c.expires_at <= bindparam("now")))


def find_answers(tx: Transaction, predictor_id: int, ids: Collection[str]) -> list[Row[Any]]:
    scope = {"predictor": predictor_id, "now": tx.now}
    return [row for some in _pieces(ids) for row in tx.link.execute(_FIND, scope | {"ids": some})]


def keep_answers(
    tx: Transaction, predictor_id: int, version_id: int, rows: Sequence[dict[str, Any]], seconds: float, most: int
) -> None:
    """Forgets all but the latest `most`. Keeps nothing for a version that has been deleted meanwhile."""
    found = tx.link.execute(_IS_KEPT, {"predictor": predictor_id, "version_id": version_id}).first()
    if not rows or found is None:
        return
    last, shared = found[0] or 0, {"artifact_id": predictor_id, "expires_at": tx.now + seconds, "now": tx.now}
    numbered = [row | shared | {"serial": serial} for serial, row in enumerate(rows, last + 1)]
    tx.link.execute(_SAVE_ANSWERS[tx.is_postgres], numbered)
    if last + len(rows) > most:
        tx.link.execute(_TRIM, {"predictor": predictor_id, "last": last + len(rows) - most})


def settle_answers(tx: Transaction, predictor_id: int, version: int, ids: Collection[str]) -> None:
    for some in _pieces(ids):
        tx.link.execute(_SETTLE, {"predictor": predictor_id, "by": version, "ids": some})


def forget_expired(tx: Transaction, most: int = 5_000) -> bool:
    """Deletes a batch small enough not to hold up other writers. True when more may be left."""
    key, is_expired = _ANSWERS.primary_key.columns, _ANSWERS.c.expires_at <= tx.now
    some = select(*key).where(is_expired).limit(most).with_for_update(skip_locked=True)
    return tx.link.execute(_ANSWERS.delete().where(tuple_(*key).in_(some))).rowcount == most


def every_part(tx: Transaction, version_id: int) -> Sequence[Row[Any]]:
    """Without the recent scores."""
    columns = [_PARTS.c[name] for name in ("kind", "name", "state", "history")]
    return tx.link.execute(select(*columns).where(_OF_VERSION), {"version": version_id}).all()


def find_parts(tx: Transaction, version_id: int, keys: Collection[tuple[str, str]]) -> list[Row[Any]]:
    names = defaultdict(list)
    for kind, name in keys:
        names[kind].append(name)
    queries = [{"version": version_id, "kind": kind, "names": some} for kind in names for some in _pieces(names[kind])]
    return [row for query in queries for row in tx.link.execute(_NAMED, query)]


def count_parts(tx: Transaction, version_id: int, kind: str) -> int:
    query = select(func.count()).where(_OF_VERSION, _PARTS.c.kind == kind)
    return tx.link.execute(query, {"version": version_id}).scalar_one()


def save_parts(tx: Transaction, rows: list[dict[str, Any]]) -> None:
    tx.link.execute(_SAVE_PARTS[tx.is_postgres], rows)


def adapted_parts(tx: Transaction, version_id: int, *, with_scores: bool) -> Sequence[Row[Any]]:
    columns: list[Any] = [_PARTS.c.name, _PARTS.c.threshold, _PARTS.c.pressure]
    columns += [(func.length(_PARTS.c.recent) // _DOUBLE_BYTES).label("rows"), *[_PARTS.c.recent] * with_scores]
    query = select(*columns).where(_OF_VERSION, _PARTS.c.pressure.is_not(None))
    return tx.link.execute(query, {"version": version_id}).all()


def note_observed(tx: Transaction, version_id: int, rows: int) -> None:
    tx.link.execute(_COUNT, {"version_id": version_id, "rows": rows})


def _pieces(keys: Collection[str]) -> Iterator[list[str]]:
    listed = list(keys)
    return (listed[start : start + _KEYS_AT_ONCE] for start in range(0, len(listed), _KEYS_AT_ONCE))
