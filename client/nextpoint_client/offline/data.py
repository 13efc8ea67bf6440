"""A model's outputs, with the truth where it is known."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, Union

import numpy as np

if TYPE_CHECKING:
    from typing_extensions import Self

SMALLEST_PROBABILITY = 2.0**-52
"""Probabilities are raised to this before a logarithm, as scikit-learn and yardstick do."""

# Row blocks of this many cells keep temporaries in the processor's cache.
_BLOCK_CELLS = 2**16
_FEWEST_BLOCK_ROWS = 256


class _Rows:
    # Each kind declares these as its own fields, since Python 3.9 has no keyword-only ones.
    labels: np.ndarray | None
    groups: np.ndarray | None
    """Each row's index in `group_names`."""
    group_names: list[str]
    weights: np.ndarray | None
    """How much likelier each row's input is in use than among the calibration rows."""
    _ARRAYS: ClassVar[tuple[str, ...]]

    @property
    def truth(self) -> np.ndarray:
        assert self.labels is not None
        return self.labels

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name in self._ARRAYS if (value := getattr(self, name)) is not None}

    def take(self, rows: np.ndarray | slice) -> Self:
        # By way of the transpose, a matrix stays column-major.
        taken = {
            name: array[rows] if isinstance(rows, slice) else np.take(array.T, rows, axis=-1).T
            for name, array in self.arrays().items()
        }
        return replace(self, **taken)  # type: ignore[type-var]

    def by_group(self) -> Iterator[tuple[str, Self]]:
        if self.groups is not None:
            for name, rows in rows_by_name(self.groups, self.group_names).items():
                yield name, self.take(rows)


@dataclass(frozen=True, eq=False)
class Classification(_Rows):
    """`labels` index `classes`; under `multilabel` they are rows by classes, true where the row has the class.

    Under `binary` the second class is the positive one. Under `top_class` the two stand for a wrong and a right
    prediction.
    """

    _ARRAYS: ClassVar[tuple[str, ...]] = ("labels", "groups", "weights", "values")

    values: np.ndarray
    """Rows by classes. Column-major is several times faster where classes are few."""
    classes: list[str]
    are_logits: bool = False
    kind: Literal["multiclass", "binary", "top_class", "multilabel"] = "multiclass"
    labels: np.ndarray | None = None
    groups: np.ndarray | None = None
    group_names: list[str] = field(default_factory=list)
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def probabilities(self) -> np.ndarray:
        return softmax(self.logits()) if self.are_logits else self.values

    def logits(self) -> np.ndarray:
        """A new array, at most 0 in every cell."""
        if self.are_logits:
            return self.values - self.values.max(axis=1, keepdims=True)
        floored = self.values.clip(SMALLEST_PROBABILITY, 1)
        return np.log(floored, out=floored)

    def blocks(self) -> Iterator[tuple[slice, Classification]]:
        for rows in row_blocks(*self.values.shape):
            yield rows, self if rows.start == 0 and rows.stop >= len(self) else self.take(rows)

    def at_truth(self, matrix: np.ndarray) -> np.ndarray:
        return matrix[np.arange(len(self)), self.truth]

    def with_probabilities(self, probabilities: np.ndarray) -> Classification:
        return replace(self, values=probabilities, are_logits=False)

    def in_order(self, places: np.ndarray, classes: list[str]) -> Classification:
        """The same rows, with each class moved to its place among `classes`."""
        order, labels = np.argsort(places), self.labels
        if labels is not None:
            labels = labels.T[order].T if self.kind == "multilabel" else places[labels]
        return replace(self, values=self.values.T[order].T, labels=labels, classes=classes)


@dataclass(frozen=True, eq=False)
class Regression(_Rows):
    """Has a `mean` or bounds or both; `std` only with `mean`."""

    _ARRAYS: ClassVar[tuple[str, ...]] = ("labels", "groups", "weights", "mean", "std", "lower", "upper")

    kind: ClassVar[Literal["regression"]] = "regression"
    classes: ClassVar[None] = None
    mean: np.ndarray | None = None
    std: np.ndarray | None = None
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    level: float | None = None
    """The coverage that the bounds claim, where their owner has said."""
    labels: np.ndarray | None = None
    groups: np.ndarray | None = None
    group_names: list[str] = field(default_factory=list)
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(next(iter(self.arrays().values())))

    @property
    def crossed(self) -> int:
        return 0 if self.lower is None or self.upper is None else int((self.lower > self.upper).sum())

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Crossed quantiles are swapped."""
        assert self.lower is not None and self.upper is not None
        return np.minimum(self.lower, self.upper), np.maximum(self.lower, self.upper)


Predictions = Union[Classification, Regression]


def softmax(logits: np.ndarray) -> np.ndarray:
    """Overwrites `logits`."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    small = np.exp(-np.abs(log_odds))
    return np.where(log_odds > 0, 1, small) / (1 + small)


def two_columns(positive: np.ndarray) -> np.ndarray:
    return np.array([1 - positive, positive]).T


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    size = max(_BLOCK_CELLS // columns, _FEWEST_BLOCK_ROWS)
    return (slice(start, start + size) for start in range(0, rows, size))


def rows_by_name(codes: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
    """The rows that have each name, for the names that occur."""
    counts = np.bincount(codes, minlength=len(names))
    parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
    return {name: rows for name, rows in zip(names, parts) if len(rows)}
