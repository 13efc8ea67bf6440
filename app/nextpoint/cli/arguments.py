"""Results, points and metadata as they are typed on a command line."""

import json
import math
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nextpoint.errors import Invalid

if TYPE_CHECKING:
    from nextpoint_client import Experiment

# Lets -0.3 through as a result. A mistyped option then fails as a result that is no number.
NEGATIVE_NUMBERS = {"ignore_unknown_options": True}

Results = Annotated[
    list[str] | None,
    typer.Argument(metavar="RESULT...", help="A number, or METRIC=NUMBER for each metric.", show_default=False),
]
Assignments = Annotated[
    list[str], typer.Argument(metavar="PARAMETER=VALUE...", help="One point of the space.", show_default=False)
]
Sem = Annotated[list[str] | None, typer.Option(metavar="[METRIC=]NUMBER", help="A standard error. May be repeated.")]
Cost = Annotated[float | None, typer.Option(help="What the evaluation cost.")]
Reason = Annotated[str | None, typer.Option(help="Why, in a few words.")]
Used = Annotated[
    list[str] | None,
    typer.Option(metavar="PARAMETER=VALUE", help="A value really used, where it differs. May be repeated."),
]
Metadata = Annotated[list[str] | None, typer.Option(metavar="KEY=TEXT", help="A note to keep. May be repeated.")]
Outside = Annotated[
    Literal["refuse", "keep"] | None,
    typer.Option(help="What to do with a point outside the space.", show_default="refuse"),
]
Literals = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="{NAME} is no misspelt placeholder. May be repeated.")
]
Fixed = Annotated[
    list[str] | None, typer.Option(metavar="PARAMETER=VALUE", help="Hold a parameter constant. May be repeated.")
]


def assignments(words: Iterable[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for word in words or ():
        name, equals, text = word.partition("=")
        if word.startswith("--"):
            raise typer.BadParameter(f"there is no option {name}")
        if not equals:
            raise Invalid(f"expected NAME=VALUE, not {word!r}")
        if name in pairs:
            raise Invalid(f"{name!r} is given twice")
        pairs[name] = text
    return pairs


def numbers(words: list[str] | None) -> float | dict[str, float] | None:
    """One number, or numbers by name."""
    if not words:
        return None
    if len(words) == 1 and "=" not in words[0] and not words[0].startswith("--"):
        return _number(words[0], "the result")
    return {name: _number(text, name) for name, text in assignments(words).items()}


def point(experiment: "Experiment", words: list[str] | None) -> dict[str, Any] | None:
    """Each value is read as its own parameter's kind, so a choice named "1" stays text."""
    if not words:
        return None
    choices = {parameter["name"]: parameter.get("values", ()) for parameter in experiment.status().parameters}
    return {name: _value(text, choices.get(name, ())) for name, text in assignments(words).items()}


def _number(text: str, name: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise Invalid(f"{name} must be a number such as 0.31, not {text!r}") from None


def _value(text: str, choices: Collection[Any]) -> Any:
    if text in choices:
        return text
    if text.lower() in ("true", "false"):
        return json.loads(text.lower())
    if text.lower() in ("null", "none") and None in choices:
        return None
    if text.startswith("[") and any(isinstance(choice, list) for choice in choices):
        from nextpoint_client.definitions import parse_yaml

        # YAML reads JSON, and also what is left of it once a shell has taken the quotes: [relu, tanh].
        with suppress(ValueError):
            return parse_yaml(text)
    try:
        number = float(text)
    except ValueError:
        return text
    if not math.isfinite(number):
        return text
    return int(text) if text.removeprefix("-").isdecimal() else number
