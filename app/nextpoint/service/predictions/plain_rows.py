"""A short cut for the body that services send most: JSON arrays in the fitted order, with nothing to remark on."""

from typing import Any

import numpy as np
from pydantic_core import from_json

from nextpoint.service.predictions.states import FitState
from nextpoint.spec.predictions import limits
from nextpoint.uncertainty.data import Classification, Predictions, Regression, two_columns

EXACT_SUM = 1e-6
"""A row of probabilities that adds up to within this of 1 is left as it is."""

_REGRESSIONS = ({"mean"}, {"mean", "std"}, {"lower", "upper"}, {"mean", "lower", "upper"})


def read(body: bytes, fit: FitState) -> Predictions | None:
    """None for any other body. The general reader takes those, and words every error."""
    try:
        fields = from_json(body)
        if fields.get("classes") == fit.classes:
            fields.pop("classes", None)
        arrays = {name: _numbers(values, fit.kind == "multiclass") for name, values in fields.items()}
    except (ValueError, TypeError, AttributeError, OverflowError):
        return None
    return _regression(arrays) if fit.kind == "regression" else _classification(arrays, fit)


def _numbers(values: Any, by_class: bool) -> np.ndarray:
    kinds = {type(x) for row in (values if by_class else [values]) for x in row}
    array = np.array(values, float, order="F")
    if not (kinds <= {int, float} and np.abs(array).max() <= limits.MAGNITUDE):
        raise ValueError("not plain numbers")
    return array


def _regression(arrays: dict[str, Any]) -> Regression | None:
    if set(arrays) not in _REGRESSIONS or len(set(map(len, arrays.values()))) > 1:
        return None
    data = Regression(**arrays)
    return None if data.crossed or (data.std is not None and data.std.min() < 1 / limits.MAGNITUDE) else data


def _classification(arrays: dict[str, np.ndarray], fit: FitState) -> Classification | None:
    if fit.kind == "binary" and fit.classes and list(arrays) == ["probabilities"]:
        values, are_logits = two_columns(arrays["probabilities"]), False
    elif fit.kind == "multiclass" and fit.classes and list(arrays) in (["probabilities"], ["logits"]):
        values, are_logits = next(iter(arrays.values())), "logits" in arrays
    else:
        return None
    are_exact = values.min() >= 0 and values.max() <= 1 and np.abs(values.sum(axis=1) - 1).max() <= EXACT_SUM
    if values.shape[1] != len(fit.classes) or not (are_logits or are_exact):
        return None
    return Classification(values=values, classes=fit.classes, are_logits=are_logits, kind=fit.kind)
