"""Results, points and metadata as they are typed on a command line."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from nextpoint_client.errors import Invalid

if TYPE_CHECKING:
    from nextpoint_client import Experiment, Trial

SIDES = {"<": "below", ">": "above"}


class Mistyped(Invalid):
    """A command line that is wrong whatever the server holds."""


def assignments(words: Iterable[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for word in words or ():
        name, equals, text = word.partition("=")
        if word.startswith("--"):
            raise Mistyped(f"there is no option {name}")
        if not equals:
            raise Invalid(f"expected NAME=VALUE, not {word!r}")
        if name in pairs:
            raise Invalid(f"{name!r} is given twice")
        pairs[name] = text
    return pairs


def numbers(words: Sequence[str] | None) -> float | dict[str, float] | None:
    """One number, or numbers by name."""
    if not words:
        return None
    if len(words) == 1 and "=" not in words[0] and not words[0].startswith("--"):
        return _number(words[0], "the result")
    return {name: _number(text, name) for name, text in assignments(words).items()}


def readings(words: Sequence[str] | None, objectives: Callable[[], list[str]]) -> tuple[Any, dict[str, str] | None]:
    """As `numbers`, and which are censored, as in `yield=<5`. `purity=null` is not measured yet."""
    if not words or (len(words) == 1 and "=" not in words[0] and words[0][:1] not in SIDES):
        return numbers(words), None
    if len(words) == 1 and "=" not in words[0] and len(names := objectives()) == 1:
        words = [f"{names[0]}={words[0]}"]
    texts = assignments(words)
    censored = {name: SIDES[text[0]] for name, text in texts.items() if text[:1] in SIDES}
    plain = {name: text[name in censored :] for name, text in texts.items()}
    return {name: None if text == "null" else _number(text, name) for name, text in plain.items()}, censored or None


def point(experiment: Experiment, words: Sequence[str] | None) -> dict[str, Any] | None:
    """Each value is read as its own parameter's kind, so a choice named "1" stays text."""
    if not words:
        return None
    choices = {parameter["name"]: parameter.get("values", ()) for parameter in experiment.status().parameters}
    return {name: _value(text, choices.get(name, ())) for name, text in assignments(words).items()}


def really_used(experiment: Experiment, trial: Trial, used: Sequence[str] | None) -> dict[str, Any] | None:
    changed = point(experiment, used)
    return changed and trial.parameters | changed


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
