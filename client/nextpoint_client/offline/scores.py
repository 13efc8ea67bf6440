"""Nonconformity scores: the larger, the less a class or a value agrees with the model."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nextpoint_client.errors import Invalid
from nextpoint_client.offline.data import Classification, Regression

SET_SCORES = ("lac", "aps", "raps")


class Settings(NamedTuple):
    """Those of a conformal predictor that bear on its answers. The API's schema describes them."""

    alpha: float
    score: str
    conditional: str | None
    keep_top_class: bool
    penalty: float
    free_classes: int
    seed: int
    abstain: bool
    confidence: float
    weighted: bool


def class_scores(data: Classification, settings: Settings) -> Iterator[tuple[slice, Classification, np.ndarray]]:
    """Every class's score, a block of rows at a time."""
    if settings.score == "lac":  # Sadinle, Lei and Wasserman 2019.
        for rows, block in data.blocks():
            yield rows, block, 1 - block.probabilities
        return
    # With the seed alone, a service that sends one row at a time would get the same draw for ever, and lose
    # the guarantee. With the rows mixed in, a request still repeats exactly.
    random = np.random.default_rng([settings.seed, zlib.crc32(data.values[:64].tobytes())])
    by_rank: np.ndarray | float = 0.0
    if settings.score == "raps":  # Angelopoulos et al. 2021.
        by_rank = settings.penalty * np.maximum(np.arange(1, len(data.classes) + 1) - settings.free_classes, 0)
    for rows, block in data.blocks():
        yield rows, block, _aps(block.probabilities, random.random(len(block)), by_rank)


def _aps(probabilities: np.ndarray, uniform: np.ndarray, by_rank: np.ndarray | float) -> np.ndarray:
    """Romano, Sesia and Candès 2020: the mass of the likelier classes, and a random share of the class's own."""
    order = np.arange(len(probabilities))[:, None], (-probabilities).argsort(axis=1, kind="stable")
    ranked = probabilities[order]
    scores = np.empty_like(ranked)
    scores[order] = ranked.cumsum(axis=1) - uniform[:, None] * ranked + by_rank
    return scores


def members(scores: np.ndarray, limits: np.ndarray, settings: Settings) -> np.ndarray:
    """Rows by classes: whether the class is in the row's set. The most probable class has the least score."""
    inside = scores <= limits
    if settings.abstain:
        inside &= np.arange(scores.shape[1]) == scores.argmin(axis=1)[:, None]
    elif settings.keep_top_class:
        empty = np.flatnonzero(~inside.any(axis=1))
        inside[empty, scores[empty].argmin(axis=1)] = True
    return inside


class Band(NamedTuple):
    """A value's score is how many `unit`s it lies outside [lower, upper]; inside, it is negative."""

    lower: np.ndarray
    upper: np.ndarray
    unit: np.ndarray | float = 1.0

    def scores(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(self.lower - values, values - self.upper) / self.unit

    def intervals(self, limits: np.ndarray) -> np.ndarray:
        """Rows by (lower, upper). A negative limit shrinks a band, at most to its midpoint."""
        reach, middle = limits * self.unit, (self.lower + self.upper) / 2
        return np.array([np.minimum(self.lower - reach, middle), np.maximum(self.upper + reach, middle)]).T


BANDS: dict[str, tuple[tuple[str, ...], Callable[..., Band]]] = {
    "absolute": (("mean",), lambda mean: Band(mean, mean)),
    "normalized": (("mean", "std"), lambda mean, std: Band(mean, mean, std)),
    # Romano, Patterson and Candès 2019.
    "cqr": (("lower", "upper"), lambda lower, upper: Band(np.minimum(lower, upper), np.maximum(lower, upper))),
}
"""For each score of a regression, the arrays that it needs and its band."""


def band(data: Regression, score: str) -> Band:
    needs, build = BANDS[score]
    arrays = data.arrays()
    if not all(name in arrays for name in needs):
        raise Invalid(f"The score {score} needs `{'` and `'.join(needs)}`, which these rows do not have.")
    return build(*(arrays[name] for name in needs))
