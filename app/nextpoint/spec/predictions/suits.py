"""Which fits each kind of predictions allows."""

from collections.abc import Collection

from nextpoint.spec.base import Reply

_EVERY_CLASS = ("multiclass", "binary")
KINDS_OF_METHOD = {
    "temperature": _EVERY_CLASS,
    "platt": (*_EVERY_CLASS, "top_class"),
    "isotonic": (*_EVERY_CLASS, "top_class"),
    "histogram": (*_EVERY_CLASS, "top_class"),
    "label_smoothing": _EVERY_CLASS,
    "variance_scaling": ("regression",),
}
_COLUMN_OF_SCORE = {"absolute": "mean", "normalized": "std", "cqr": "lower"}


class Suits(Reply):
    """The choices that an upload allows. With an empty list, no such fit can be made."""

    calibrators: list[str]
    """Values of a calibrator's `method`."""
    scores: list[str]
    """Values of a conformal predictor's `score`, the default first."""
    conditional: list[str]
    adapt: bool
    abstain: bool


def suits(kind: str, roles: Collection[str]) -> Suits:
    """`roles` are those of the upload's columns."""
    methods = [name for name, kinds in KINDS_OF_METHOD.items() if kind in kinds]
    has_classes = kind in _EVERY_CLASS
    scores = ["lac", "aps", "raps"] if has_classes else ["lac"] * (kind == "multilabel")
    if kind == "regression":
        methods = methods if "std" in roles else []
        scores = [score for score, role in _COLUMN_OF_SCORE.items() if role in roles]
    return Suits(
        calibrators=methods,
        scores=scores,
        conditional=["class"] * has_classes + ["group"] * ("group" in roles and bool(scores)),
        adapt=(has_classes or kind == "regression") and "weight" not in roles,
        abstain=has_classes and "weight" not in roles,
    )
