"""Experiments that are made from a table of past trials."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Union

from nextpoint_client.errors import Invalid
from nextpoint_client.experiment import BULK_SECONDS
from nextpoint_client.readings import Status
from nextpoint_client.replies import Reply, reply
from nextpoint_client.transport import Transport, route
from nextpoint_client.trial import RowMatch

Columns = Union[str, Sequence[str], None]


@reply
class Proposal(Reply):
    """`definition` holds the arguments of `Client.create_experiment`. `notices` say what was guessed."""

    tool: str | None
    definition: dict[str, Any]
    columns: list[str]
    notices: list[str]


@reply
class ImportedTable(Reply):
    """`notices` say what was guessed, and what became of the rows."""

    experiment: Status
    tool: str | None
    rows: list[RowMatch]
    notices: list[str]


def send(transport: Transport, action: str, table: Any, **query: Any) -> Any:
    """`table` is a file's path, its bytes, a pandas DataFrame, or columns by name."""
    if isinstance(table, (str, os.PathLike)):
        table = Path(table)
    elif isinstance(table, Mapping):
        table = _as_csv(table)
    elif not isinstance(table, bytes):
        table = table.to_csv().encode()
    return transport.json("POST", f"{route('experiments')}:{action}", content=table, query=query, wait=BULK_SECONDS)


def _as_csv(columns: Mapping[str, Any]) -> bytes:
    # `tolist` makes None, and so a blank, of what `cv_results_` masks.
    cells = [column.tolist() if hasattr(column, "tolist") else column for column in columns.values()]
    if len(set(map(len, cells))) > 1:
        raise Invalid("the columns differ in length")
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*cells)])
    return text.getvalue().encode()
