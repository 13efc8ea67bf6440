"""What `calibrators apply` and `conformal predict` share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from nextpoint.cli.common import write_output
from nextpoint.cli.predictions.options import Given, source


def write_answer(
    call: Callable[..., Any], name: str, file: Path | None, upload: str | None, query: Given, output: Path | None
) -> None:
    """`call` is the client's method, which gives CSV or a reply."""
    if bool(file) == bool(upload):
        raise typer.BadParameter("give either a FILE or --predictions")
    answer = call(name, file and source(file), predictions=upload, **query)
    if not isinstance(answer, bytes):
        answer = json.dumps(answer.raw, ensure_ascii=False).encode() + b"\n"
    write_output(answer, output)
