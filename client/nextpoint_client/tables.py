"""Experiments that are made from a table of past trials."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Union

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
    """`table` is a file's path, its bytes, or a pandas DataFrame."""
    if isinstance(table, (str, os.PathLike)):
        table = Path(table)
    elif not isinstance(table, bytes):
        table = table.to_csv().encode()
    return transport.json("POST", f"{route('experiments')}:{action}", content=table, query=query, wait=BULK_SECONDS)
