"""Options that several commands share. They are the routes' own, so one left out keeps the route's default."""

import functools
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from nextpoint.errors import Fault, Invalid

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")
Given = dict[str, Any]
"""The options of one group that were typed."""
Command = Callable[..., None]


def option(kind: Any, help: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, typer.Option(help=help, metavar=metavar)]


def flag(name: str, help: str) -> Any:
    return Annotated[bool | None, typer.Option(name, help=help)]


def _column(help: str, kind: Any = str) -> Any:
    return option(kind, help, "COLUMN")


FILE = {
    "sheet": option(str, "The sheet of a workbook."),
    "decimal": option(Literal["point", "comma"], "The decimal mark, where the file leaves it unclear."),
    "encoding": option(str, "The text's encoding, such as cp1252."),
}
COLUMNS = {
    "label": _column("The true class or value."),
    "probabilities": _column("Once per class, or once for the positive class.", list[str]),
    "logits": _column("Like --probabilities, before the softmax.", list[str]),
    "probabilities_prefix": option(str, "Take every column that starts so; the rest of its name is the class."),
    "logits_prefix": option(str, "Like --probabilities-prefix."),
    "positive": option(str, "The class that a single column is about.  [default: 1 or true]", "CLASS"),
    "predicted": _column("The most probable class, with --confidence."),
    "confidence": _column("The probability of --predicted."),
    "mean": _column("A regression's prediction."),
    "std": _column("Its standard deviation."),
    "lower": _column("Its lower bound."),
    "upper": _column("Its upper bound."),
    "group": _column("For results per group."),
    "id": _column("Names each row."),
    "weight": _column("For a known covariate shift: how much likelier the row is in use."),
    "ignore": _column("Once for each column that must not be used.", list[str]),
    **FILE,
}
LABELLED = {
    **COLUMNS,
    "missing": option(Literal["refuse", "drop"], "What to do with incomplete rows.  [default: refuse]"),
}
UPLOAD = {
    **LABELLED,
    "multilabel": flag("--multilabel", "A row may have several classes, written as cat|dog."),
    "level": option(float, "For regression: the coverage that the intervals claim.  [default: 0.9]"),
}
PINNED = {"version": option(int, "Of the fit, in place of the one in use.")}
BINNING = {
    "bins": option(int, "[default: 15]"),
    "binning": option(Literal["equal_width", "equal_count"], "[default: equal_width]"),
    "level": option(float, "For regression: the coverage that the intervals claim.  [default: the upload's, or 0.9]"),
}
SCORING = {**BINNING, "resamples": option(int, "For bootstrap intervals."), "seed": option(int, "[default: 0]")}

Method = Literal["auto", "temperature", "platt", "histogram", "isotonic", "label_smoothing", "variance_scaling"]
_TABLE = "CSV, TSV, xlsx, Parquet, JSON, JSON Lines or npz; - for standard input."
File = Annotated[Path, typer.Argument(help=_TABLE, show_default=False)]
OptionalFile = Annotated[Path | None, typer.Argument(help=_TABLE, show_default=False)]
Name = Annotated[str, typer.Argument(show_default=False)]
UploadName = Annotated[str, typer.Argument(metavar="PREDICTIONS", help="An upload's name.", show_default=False)]
FromUpload = Annotated[str | None, typer.Option("--predictions", help="An upload's name, in place of a file.")]
Version = Annotated[int | None, typer.Option(help="Of the fit, in place of the one in use.")]
Replace = Annotated[bool, typer.Option(help="Whether to go on if the name is taken.")]
Image = Annotated[Path, typer.Option("--output", "-o", help="A .png or .svg file.", show_default=False)]

_QUERY_OPTION = re.compile(rf"\b({'|'.join(UPLOAD)})=(\w*)")


def takes(**groups: dict[str, Any]) -> Callable[[Command], Command]:
    """Puts a group's options in place of the argument named for it, which gets those that were typed."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            for argument, group in groups.items():
                typed = {name: values.pop(name) for name in group}
                values[argument] = {name: value for name, value in typed.items() if value is not None}
            try:
                command(**values)
            except Invalid as error:
                raise Invalid(_with_flags(error.detail)) from None

        parameters = []
        for own in inspect.signature(command).parameters.values():
            own = own.replace(kind=own.KEYWORD_ONLY)
            members = groups.get(own.name, {}).items()
            parameters += [own.replace(name=name, annotation=kind, default=None) for name, kind in members] or [own]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _with_flags(advice: str) -> str:
    """The reader's advice is worded for a query: `missing=drop` becomes `--missing drop`."""
    flagged = _QUERY_OPTION.sub(lambda found: f"--{found[1].replace('_', '-')} {found[2]}".rstrip(), advice)
    return flagged.replace("with _prefix=", "with -prefix")


def source(file: Path) -> Path | bytes:
    if file == Path("-"):
        return sys.stdin.buffer.read()
    return file if file.is_file() else file.read_bytes()  # The reader cannot seek in a pipe.


def image_format(path: Path) -> Literal["png", "svg"]:
    match path.suffix.lower():
        case ".png":
            return "png"
        case ".svg":
            return "svg"
    raise typer.BadParameter("the diagram's name must end in .png or .svg")


def validated(model: type[Model], fields: Given) -> Model:
    """For commands that need no server, the check that the server would make."""
    from pydantic import ValidationError

    try:
        return model(**fields)
    except ValidationError as error:
        faults = [
            Fault(" ".join(map(str, each["loc"])), each["msg"].removeprefix("Value error, ")) for each in error.errors()
        ]
        raise Invalid.of(faults) from None
