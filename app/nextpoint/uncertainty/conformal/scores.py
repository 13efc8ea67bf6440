"""Nonconformity scores: the larger, the less a class or a value agrees with the model."""

import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.spec.predictions.conformal import ConformalSettings, Score
from nextpoint.uncertainty.data import Classification, Predictions, Regression


def _lac(probabilities: np.ndarray, uniform: np.ndarray, settings: ConformalSettings) -> np.ndarray:
    """Sadinle, Lei and Wasserman 2019."""
    return 1 - probabilities


def _aps(probabilities: np.ndarray, uniform: np.ndarray, by_rank: np.ndarray | float = 0) -> np.ndarray:
    """Romano, Sesia and Candès 2020: the mass of the likelier classes, and a random share of the class's own."""
    order = np.argsort(-probabilities, axis=1, kind="stable")
    ranked = np.take_along_axis(probabilities, order, axis=1)
    scores = np.empty_like(ranked)
    np.put_along_axis(scores, order, ranked.cumsum(axis=1) - uniform[:, None] * ranked + by_rank, axis=1)
    return scores


def _raps(probabilities: np.ndarray, uniform: np.ndarray, settings: ConformalSettings) -> np.ndarray:
    """Angelopoulos et al. 2021."""
    ranks = np.arange(1, probabilities.shape[1] + 1)
    return _aps(probabilities, uniform, settings.penalty * np.maximum(ranks - settings.free_classes, 0))


SET_SCORES: dict[str, Callable[[np.ndarray, np.ndarray, ConformalSettings], np.ndarray]] = {
    "lac": _lac,
    "aps": lambda probabilities, uniform, settings: _aps(probabilities, uniform),
    "raps": _raps,
}


class Band(NamedTuple):
    """A value's score is how many `unit`s it lies outside [lower, upper]; inside, it is negative."""

    lower: np.ndarray
    upper: np.ndarray
    unit: np.ndarray | float = 1.0

    def scores(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(self.lower - values, values - self.upper) / self.unit


_BANDS: dict[str, tuple[tuple[str, ...], Callable[..., Band]]] = {
    "absolute": (("mean",), lambda mean: Band(mean, mean)),
    "normalized": (("mean", "std"), lambda mean, std: Band(mean, mean, std)),
    # Romano, Patterson and Candès 2019.
    "cqr": (("lower", "upper"), lambda lower, upper: Band(np.minimum(lower, upper), np.maximum(lower, upper))),
}


def band(data: Regression, score: Score | None) -> Band:
    needs, build = _BANDS[str(score)]
    arrays = data.arrays()
    if not all(name in arrays for name in needs):
        raise Invalid(f"The score {score} needs `{'` and `'.join(needs)}`, which these rows do not have.")
    return build(*(arrays[name] for name in needs))


def suitable_score(data: Predictions, asked: Score | None) -> Score:
    if data.kind == "top_class":
        raise Invalid("Conformal sets need every class's probability, and this upload has only the top class's.")
    if asked is None:
        return "lac" if isinstance(data, Classification) else "cqr" if data.mean is None else "absolute"
    suitable = SET_SCORES if isinstance(data, Classification) else _BANDS
    if asked not in suitable:
        raise Invalid.at("score", detail=f"{asked} does not suit {data.kind} predictions; use {', '.join(suitable)}")
    return asked


def class_scores(
    data: Classification, settings: ConformalSettings
) -> Iterator[tuple[slice, Classification, np.ndarray]]:
    """Every class's score, a block of rows at a time."""
    # With the seed alone, a service that sends one row at a time would get the same draw for ever, and lose
    # the guarantee. With the rows mixed in, a request still repeats exactly.
    random = np.random.default_rng([settings.seed, zlib.crc32(data.values[:64].tobytes())])
    for rows, block in data.blocks():
        yield rows, block, SET_SCORES[str(settings.score)](block.probabilities, random.random(len(block)), settings)


def true_scores(data: Predictions, settings: ConformalSettings) -> np.ndarray:
    if isinstance(data, Regression):
        return band(data, settings.score).scores(data.truth)
    return np.concatenate([block.at_truth(scores) for _, block, scores in class_scores(data, settings)])
