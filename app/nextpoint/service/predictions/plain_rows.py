"""A short cut for the body that services send most: one array, in the fitted order, with nothing to remark on."""

import numpy as np
from pydantic_core import from_json

from nextpoint.service.predictions.states import FitState
from nextpoint.spec.predictions import limits
from nextpoint.uncertainty.data import Classification

EXACT_SUM = 1e-6
"""A row of probabilities that adds up to within this of 1 is left as it is."""


def read(body: bytes, fit: FitState) -> Classification | None:
    """None for any other body. The general reader takes those, and words every error."""
    if fit.kind != "multiclass" or not fit.classes:
        return None
    try:
        ((key, rows),) = from_json(body).items()
        if key not in ("probabilities", "logits") or not {type(x) for row in rows for x in row} <= {int, float}:
            return None
        values = np.array(rows, float, order="F")
    except (ValueError, TypeError, AttributeError, OverflowError):
        return None
    if values.shape[1:] != (len(fit.classes),):
        return None
    if key == "logits":
        is_plain = np.abs(values).max() <= limits.MAGNITUDE
    else:
        is_plain = values.min() >= 0 and values.max() <= 1 and np.abs(values.sum(axis=1) - 1).max() <= EXACT_SUM
    return Classification(values=values, classes=fit.classes, are_logits=key == "logits") if is_plain else None
