"""What the commands share: the connection, output and exit codes."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from nextpoint_client import Client, Experiment


class ExitCode(IntEnum):
    REFUSED = 1
    MISTYPED = 2
    DONE = 3
    UNAVAILABLE = 4
    LATER = 5


def connect(url: str | None) -> Client:
    """The token comes from NEXTPOINT_TOKEN alone, since other users can read a command line."""
    from nextpoint_client import Client

    return Client(url)


def open_experiment(url: str | None, name: str) -> Experiment:
    return connect(url).experiment(name)


def source(file: Path) -> Path | bytes:
    """`-` is standard input."""
    return sys.stdin.buffer.read() if file == Path("-") else file


def write_output(content: bytes, output: Path | None) -> None:
    if output:
        output.write_bytes(content)
    else:
        click.echo(content, nl=False)


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, ensure_ascii=False))


def note(message: str) -> None:
    """One line for the person, kept out of the output that scripts read."""
    click.echo(_printable(message), err=True)


def shown(value: Any) -> str:
    """A value for people to read. Scripts take every digit from `--json`."""
    if isinstance(value, Mapping):
        return " ".join(f"{key}={shown_whole(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(shown_whole, value))
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, bool):
        return json.dumps(value)
    return "" if value is None else _printable(str(value))


def shown_whole(value: Any) -> str:
    """Like `shown`, where None and a list are values in their own right, as a parameter's are."""
    if isinstance(value, list):
        return f"[{shown(value)}]"
    return "null" if value is None else shown(value)


def print_fields(fields: Mapping[str, Any]) -> None:
    """One `name  value` line for each field that has a value."""
    print_rows([name, value] for name, value in fields.items() if shown(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print_rows([header, *rows])


def print_rows(rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns, one line a row and nothing cut off, so that grep and less work."""
    cells = [[shown(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _printable(text: str) -> str:
    # Other people's text must not move the cursor or start a line.
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
