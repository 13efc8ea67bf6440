"""New rows as arrays by name, checked and put in a fit's order."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nextpoint_client.errors import Invalid
from nextpoint_client.offline import MAGNITUDE, plain_label
from nextpoint_client.offline.data import Classification, Predictions, Regression, sigmoid, two_columns

EXACT_SUM = 1e-6
"""A row of probabilities that adds up to within this of 1 is left as it is."""

# Rounding to two decimals moves a sum by up to this much per class, and seldom by more than the cap in all.
_ROUNDING_PER_CLASS = 0.005
_ROUNDING_CAP = 0.05
_REGRESSIONS = (
    *({"mean"}, {"mean", "std"}, {"lower", "upper"}),
    *({"mean", "lower", "upper"}, {"mean", "std", "lower", "upper"}),
)
_NOT_OUTPUTS = {"classes", "groups", "weights", "ids", "labels", "predicted"}


class NewRows(NamedTuple):
    data: Predictions
    ids: list[Any] | None
    notices: list[str]


def read_arrays(fields: Mapping[str, Any], kind: str, classes: list[str] | None) -> NewRows:
    """`fields` are as in a request's body. Lists without `classes` are in the fitted order."""
    given = {name: values for name, values in fields.items() if values is not None}
    outputs = {name: _numbers(name, given[name]) for name in given.keys() - _NOT_OUTPUTS}
    extras: dict[str, Any] = {}
    if "weights" in given:
        extras["weights"] = _numbers("weights", given["weights"], dimensions=1)
        if extras["weights"].min() < 0:
            raise Invalid.at("weights", detail="may not be negative")
    if "groups" in given:
        names = _names("groups", given["groups"])
        places = {name: place for place, name in enumerate(sorted(set(names)))}
        extras |= {"group_names": list(places), "groups": np.array([places[name] for name in names], np.int32)}
    ids = _listed("ids", given["ids"]) if "ids" in given else None
    columns = [*outputs.values(), ids, extras.get("weights"), extras.get("groups")]
    if len({len(column) for column in columns if column is not None}) > 1:
        raise Invalid("The arrays differ in length. Each needs one entry per row.")
    notices: list[str] = []
    if kind == "regression":
        return NewRows(_regression(outputs, extras, notices), ids, notices)
    sent = _names("classes", given["classes"]) if "classes" in given else classes
    return NewRows(_classification(outputs, extras, kind, sent, classes, notices), ids, notices)


def allowed_error(classes: int) -> float:
    """How far from 1 a row of rounded probabilities may add up."""
    return min(_ROUNDING_PER_CLASS * classes, _ROUNDING_CAP) + EXACT_SUM


def renormalise(values: np.ndarray, sums: np.ndarray) -> list[str]:
    """In place, for the rows that are not exact. Gives any notice."""
    errors = np.abs(sums - 1)
    if not (rounded := errors > EXACT_SUM).any():
        return []
    values /= np.where(rounded, sums, 1)[:, None]
    return [f"{rounded.sum():,} rows added up to within {errors[rounded].max():.2g} of 1 and were renormalised."]


def crossing_notices(data: Regression) -> list[str]:
    return [f"In {data.crossed:,} rows `lower` exceeds `upper`; they are used swapped."] if data.crossed else []


def _listed(name: str, values: Any) -> list[Any]:
    listed = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(listed, str) or not isinstance(listed, Iterable):
        raise Invalid.at(name, detail="must be a list")
    return list(listed)


def _names(name: str, values: Any) -> list[str]:
    """As the server's reader spells them."""
    listed = _listed(name, values)
    if any(each is None or each == "" or (isinstance(each, float) and math.isnan(each)) for each in listed):
        raise Invalid.at(name, detail="has a value that is missing or NaN")
    return [plain_label(str(each).lower() if isinstance(each, bool) else str(each).strip()) for each in listed]


def _numbers(name: str, values: Any, dimensions: int | None = None) -> np.ndarray:
    try:
        array = np.array(values, float, order="F")
    except (ValueError, TypeError, OverflowError):
        raise Invalid.at(name, detail="must be numbers, with as many in each row") from None
    if not array.size or array.ndim not in ((dimensions,) if dimensions else (1, 2)):
        raise Invalid.at(name, detail="must have an entry for each row, and at least one row")
    if not np.abs(array).max() <= MAGNITUDE:
        raise Invalid.at(name, detail=f"has a value that is missing, NaN or beyond ±{MAGNITUDE:g}")
    return array


def _regression(outputs: dict[str, Any], extras: dict[str, Any], notices: list[str]) -> Regression:
    if set(outputs) not in _REGRESSIONS or any(array.ndim != 1 for array in outputs.values()):
        raise Invalid("Send one number a row: `mean`, with `std` or `lower` and `upper`; or the bounds alone.")
    data = Regression(**extras, **outputs)
    if data.std is not None and data.std.min() < 1 / MAGNITUDE:
        raise Invalid.at("std", detail="must be above 0")
    notices += crossing_notices(data)
    return data


def _classification(
    outputs: dict[str, np.ndarray],
    extras: dict[str, Any],
    kind: Any,
    sent: list[str] | None,
    classes: list[str] | None,
    notices: list[str],
) -> Classification:
    forms = ["confidence"] if kind == "top_class" else ["probabilities", "logits"]
    if len(outputs) != 1 or (form := next(iter(outputs))) not in forms:
        raise Invalid(f"Send `{'` or `'.join(forms)}`. These rows have: {', '.join(sorted(outputs)) or 'neither'}.")
    values, are_logits = outputs[form], form == "logits"
    if kind == "top_class":
        sent = classes = ["wrong", "right"]
    assert sent is not None and classes is not None
    if sent is not classes and sorted(sent) != sorted(classes):
        raise Invalid.at("classes", detail=f"must be the fit's, in any order: {', '.join(classes[:12])}")
    if not are_logits and not (values.min() >= 0 and values.max() <= 1):
        if values.min() < -EXACT_SUM or values.max() > 1 + EXACT_SUM:
            raise Invalid.at(form, detail="must lie from 0 to 1; send logits as `logits`")
        values = values.clip(0, 1)
    if values.ndim == 1 and kind in ("binary", "top_class"):
        values = np.array([0 * values, values]).T if are_logits else two_columns(values)
    elif values.shape[1:] != (len(classes),) or kind == "top_class":
        raise Invalid.at(form, detail=f"needs {'one value' if kind == 'top_class' else len(classes)} in each row")
    elif kind == "multilabel":
        values, are_logits = sigmoid(values) if are_logits else values, False
    elif not are_logits and (error := np.abs((sums := values.sum(axis=1)) - 1).max()) > EXACT_SUM:
        if error > allowed_error(len(classes)):
            raise Invalid.at(form, detail=f"a row adds up to {error:.6g} more or less than 1")
        notices += renormalise(values, sums)
    data = Classification(values, sent, are_logits, kind, **extras)
    if sent == classes:
        return data
    places = {name: place for place, name in enumerate(classes)}
    return data.in_order(np.array([places[name] for name in sent]), classes)
