"""A short cut for the body that services send most: JSON arrays, with nothing to remark on."""

import re
from typing import Any

from pydantic_core import from_json

from nextpoint.errors import Invalid
from nextpoint.service.predictions.states import FitState
from nextpoint.spec import limits
from nextpoint.tables.cells import MISSING_WORDS
from nextpoint.tables.names import fold, tidy
from nextpoint_client.offline.rows import NewRows, read_arrays

_NUMBERS = frozenset(("probabilities", "logits", "confidence", "mean", "std", "lower", "upper", "weights"))
_PLAIN_NAME = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_-]{{0,{limits.LABEL - 1}}}")


def read(body: bytes, fit: FitState) -> NewRows | None:
    """None for any other body. The general reader takes those, and words every error."""
    try:
        fields = from_json(body)
        if not all(type(values) is list and _is_plain(name, values, fit) for name, values in fields.items()):
            return None
        rows = read_arrays(fields, fit.kind, fit.classes)
    except (ValueError, TypeError, AttributeError, Invalid):
        return None
    return None if rows.notices else rows


def _is_plain(name: str, values: list[Any], fit: FitState) -> bool:
    kinds = set(map(type, values))
    if name in _NUMBERS:
        if kinds == {list}:
            kinds = {type(x) for row in values for x in row}
        return kinds <= {int, float}
    if name == "ids":
        if kinds == {int}:
            return min(values) >= -(2**63) and max(values) < 2**63
        return kinds == {str} and all(each and each == tidy(each) for each in values)
    if name == "groups" and kinds == {str}:
        names = set(values)
        is_spelled_plainly = all(_PLAIN_NAME.fullmatch(each) and each.lower() not in MISSING_WORDS for each in names)
        return is_spelled_plainly and len(set(map(fold, names))) == len(names) <= len(fit.strata) + 10
    return name == "classes" and values == fit.classes
