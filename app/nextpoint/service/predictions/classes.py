"""Classes by name: matching labels to them, and putting new rows in a fit's order."""

import os.path
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from unicodedata import normalize

import numpy as np

from nextpoint.errors import Invalid, TooLarge
from nextpoint.spec import limits
from nextpoint.spec.predictions.uploads import Kind
from nextpoint.tables.names import fold, listed, plain_label, quoted
from nextpoint_client.offline.data import Classification, Predictions

_OPPOSITES = {"1": "0", "0": "1", "true": "false", "false": "true"}


def match(names: list[str], classes: list[str]) -> np.ndarray:
    """Each name's index among the classes, or -1. Letter case counts only where it tells two classes apart."""
    exact = {name: place for place, name in enumerate(classes)}
    if all(name in exact for name in names):
        return np.array([exact[name] for name in names], np.int32)
    keys = Counter(map(fold, classes))
    near = {fold(name): place for place, name in enumerate(classes) if keys[fold(name)] == 1}
    return np.array([exact.get(name, near.get(fold(name), -1)) for name in names], np.int32)


def classes_of_columns(columns: list[str], known: list[str]) -> list[str]:
    """The columns' names; or, if only that makes them the `known` ones, `cat` for `cat_prob` or `P(cat)`."""
    if len(columns) < 2 or (match(known, columns) >= 0).any():
        return columns
    # What they share counts only up to a mark, since `cat` and `cow` share a letter.
    start = len(re.sub(r"[^\W_]*$", "", os.path.commonprefix(columns)))  # noqa: RUF071
    end = len(re.sub(r"[^\W_]*$", "", os.path.commonprefix([name[::-1] for name in columns])))  # noqa: RUF071
    bare = [plain_label(name[start : len(name) - end]) for name in columns]
    return bare if (match(known, bare) >= 0).any() else columns


def group_names(spellings: list[str]) -> tuple[list[str], list[str]]:
    """Each spelling's group, which is the first that differs from it in spacing or width alone; and any notice."""
    first: dict[str, str] = {}
    names = [first.setdefault(" ".join(normalize("NFKC", x).split()), x) for x in map(plain_label, spellings)]
    alike: dict[str, str] = {}
    for name in first.values():
        if (other := alike.setdefault(fold(name).strip(".,;:!? "), name)) != name:
            return names, [f"{quoted(other)} and {quoted(name)} were taken to be different groups."]
    return names, []


def check_names(names: list[str], what: str, most: int) -> None:
    if len(names) > most:
        raise TooLarge(f"The file has more than {most:,} {what}. Check that the right column is named.")
    if not all(0 < len(name) <= limits.LABEL for name in names):
        raise Invalid(f"The names of {what} must have from 1 to {limits.LABEL} characters.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Invalid(f"Among the {what}, {listed(repeated)} comes twice.")


def as_labels_spell_them(classes: list[str], labels: list[str]) -> list[str]:
    spelled, exact = list(classes), set(labels)
    for label, place in zip(labels, match(labels, classes), strict=True):
        if place >= 0 and spelled[place] not in exact:
            spelled[place] = plain_label(label)
    return spelled


def binary_classes(positive: str | None, labels: list[str]) -> list[str]:
    """The negative class and the positive. `labels` come commonest first."""
    if positive is None:
        keys = set(map(fold, labels))
        positive = next((name for name in ("1", "true") if keys & {name, _OPPOSITES[name]}), None)
    others = [label for label in labels if positive is None or fold(label) != fold(positive)]
    if positive is None or (len(others) == len(labels) and len(set(map(fold, others))) > 1):
        raise Invalid(
            f"The labels are {listed(labels)}. Say with positive= which of them the one column is the probability of, "
            "or give a column per class."
        )
    negative = others[0] if others else _OPPOSITES.get(fold(positive), f"not {positive}")
    return as_labels_spell_them([plain_label(negative), plain_label(positive)], labels)


def bound(data: Predictions, kind: Kind, classes: list[str] | None) -> Predictions:
    """The same predictions with their classes in the order of a fit of this `kind`."""
    if data.kind != kind and {data.kind, kind} != {"binary", "multiclass"}:
        raise Invalid(f"The fit is for {kind} predictions, and these are {data.kind}.")
    if not isinstance(data, Classification) or not classes or (data.classes, data.kind) == (classes, kind):
        return data
    places = match(data.classes, classes)
    if "binary" in (kind, data.kind) and len(places) == len(classes) and (places < 0).sum() == 1:
        # A binary upload in which one class never came true does not know that class's name.
        unnamed = (name for name in (data.classes[0], classes[0]) if name.startswith("not ") or name in _OPPOSITES)
        places = np.where(places < 0, 1 - places.max(), places) if any(unnamed) else places
    if sorted(places) != list(range(len(classes))):
        missing = [name for place, name in enumerate(classes) if place not in places]
        extra = [name for name, place in zip(data.classes, places, strict=True) if place < 0]
        faults = [f"{listed(names)} {why}" for names, why in ((missing, "missing"), (extra, "unknown")) if names]
        raise Invalid(f"The fit's classes are {listed(classes)}; these rows have {' and '.join(faults) or 'others'}.")
    return replace(data.in_order(places, classes), kind=kind)  # type: ignore[arg-type]


def agreement(labels: list[str], predicted: list[str]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """A number for each name in either list, equal where they are one class; and any notice."""
    for names in labels, predicted:
        spellings: dict[str, str] = {}
        for name in map(plain_label, names):
            if (other := spellings.setdefault(fold(name), name)) != name:
                return *_numbered(labels, predicted, plain_label), [
                    f"{quoted(other)} and {quoted(name)} were taken to be different classes."
                ]
    return *_numbered(labels, predicted, fold), []


def _numbered(first: list[str], second: list[str], key: Callable[[str], str]) -> tuple[np.ndarray, np.ndarray]:
    numbers: dict[str, int] = {}
    one, other = ([numbers.setdefault(key(name), len(numbers)) for name in names] for names in (first, second))
    return np.array(one, int), np.array(other, int)
