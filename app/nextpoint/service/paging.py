"""Lists in pages. A cursor is the last key seen, so a page costs the same wherever it lies."""

import re
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Column, Select
from sqlalchemy.orm import InstrumentedAttribute

from nextpoint.errors import Invalid
from nextpoint.spec.base import NAME_PATTERN
from nextpoint.store.database import Transaction
from nextpoint.store.rows import Rows

Row = TypeVar("Row")


@dataclass(frozen=True)
class PageRequest:
    limit: int = 100
    cursor: str | None = None


def fetch(
    tx: Transaction,
    query: Select[Any],
    key: InstrumentedAttribute[Any] | Column[Any],
    page: PageRequest,
    kind: Rows[Row] | None = None,
) -> tuple[list[Row], str | None]:
    """One page in the order of `key`, an id or a name, and the next page's cursor. A mapped class needs no `kind`."""
    if page.cursor:
        is_id = key.type.python_type is int
        if not re.fullmatch(r"[0-9]{1,18}" if is_id else NAME_PATTERN, page.cursor):
            raise Invalid.at("cursor", detail="must be the `next` of an earlier page")
        query = query.where(key > (int(page.cursor) if is_id else page.cursor))
    query = query.order_by(key).limit(page.limit + 1)
    rows = tx.fetch(kind, query) if kind else list(tx.scalars(query))
    if len(rows) <= page.limit:
        return rows, None
    return rows[:-1], str(getattr(rows[-2], key.key))
