"""Files as requests and replies, which FastAPI cannot tell from a signature."""

from collections.abc import Iterator
from typing import IO, Annotated, Any

from fastapi import Depends, Path, Request, Response
from fastapi.responses import StreamingResponse

from nextpoint.api.problems import documented
from nextpoint.api.routing import bounded_body, bounded_stream
from nextpoint.service.predictions.running import Body
from nextpoint.spec.base import NAME_PATTERN
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.scores import DiagramFormat

PathName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["validation"])]

DIAGRAMS: dict[DiagramFormat, str] = {"png": "image/png", "svg": "image/svg+xml", "json": "application/json"}
_BINARY = {"type": "string", "format": "binary"}


def _numbers(*, by_class: bool = False) -> dict[str, Any]:
    number = {"type": "number"}
    return {"type": "array", "items": {"anyOf": [{"type": "array", "items": number}, number]} if by_class else number}


def _file_body(example: dict[str, Any], as_csv: str, *, required: bool) -> dict[str, Any]:
    names = {"type": "array", "items": {"type": ["string", "number", "boolean"]}}
    properties = (
        dict.fromkeys(["classes", "predicted", "groups", "ids"], names)
        | {"labels": {"type": "array", "items": {"anyOf": [names["items"], names]}}}
        | dict.fromkeys(["probabilities", "logits"], _numbers(by_class=True))
        | dict.fromkeys(["confidence", "mean", "std", "lower", "upper", "weights"], _numbers())
    )
    content = {
        "application/json": {"schema": {"type": ["object", "array"], "properties": properties}, "example": example},
        "text/csv": {"schema": {"type": "string"}, "example": as_csv},
        "application/octet-stream": {"schema": _BINARY},
    }
    description = "CSV, TSV, xlsx, Parquet, JSON, JSON Lines or npz, gzipped or not. The content type is ignored."
    return {"requestBody": {"required": required, "description": description, "content": content}}


LABELLED_ROWS = _file_body(
    {"classes": ["cat", "dog"], "labels": ["cat", "dog", "dog"], "probabilities": [[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]]},
    "label,cat,dog\ncat,0.9,0.1\ndog,0.2,0.8\ndog,0.6,0.4\n",
    required=True,
)
NEW_ROWS = _file_body({"probabilities": [[0.7, 0.3]]}, "cat,dog\n0.7,0.3\n", required=False)
OR_CSV: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/csv": {"schema": {"type": "string"}}}},
    **documented(404, 413),
}


def body_of(request: Request) -> Body:
    return bounded_stream(request, limits.FILE_BYTES)


async def _whole_body(request: Request) -> bytes:
    return await bounded_body(request, limits.OBSERVED_BYTES)


WholeBody = Annotated[bytes, Depends(_whole_body)]
"""Goes before `OnceKey`, which would read the body under a smaller limit."""


def or_created(model: type, *errors: int) -> dict[int | str, dict[str, Any]]:
    return {201: {"model": model, "description": "Created"}, **documented(409, 413, *errors)}


def diagram_route(format: DiagramFormat, operation: str, subject: str) -> dict[str, Any]:
    """The arguments of a route that draws a reliability diagram."""
    schema = {"type": "object"} if format == "json" else _BINARY
    return {
        "path": f"/{{name}}/reliability.{format}",
        "name": f"{operation}_{format}",
        "summary": f"{subject}, as {'a Vega-Lite specification' if format == 'json' else format.upper()}",
        "response_class": Response,
        "responses": {200: {"content": {DIAGRAMS[format]: {"schema": schema}}}, **documented(404, 413)},
    }


def rows_reply(content: bytes | IO[bytes], name: str, format: str) -> Response:
    is_csv = format == "csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'} if is_csv else {}
    media_type = "text/csv" if is_csv else "application/json"
    if isinstance(content, bytes):
        return Response(content, headers=headers, media_type=media_type)
    return StreamingResponse(_pieces(content), headers=headers, media_type=media_type)


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while piece := file.read(2**20):
            yield piece
