"""What is estimated, for many resamples at once."""

from collections.abc import Callable

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.spec.predictions.bootstrap import BootstrapRequest, ComparedScore, FamilyName
from nextpoint.spec.predictions.scores import ScoreOptions
from nextpoint.uncertainty import classification, regression
from nextpoint.uncertainty.binning import Binned
from nextpoint.uncertainty.bootstrap.families import fit_family
from nextpoint_client.offline.data import Classification, Predictions

Statistic = Callable[[np.ndarray], np.ndarray]
"""From variables by resamples by rows, to outputs by resamples."""

_DEFAULTS = ScoreOptions()


def of_samples(request: BootstrapRequest, family: FamilyName) -> Statistic:
    statistics: dict[str, Statistic] = {
        "mean": lambda x: x.mean(axis=2),
        "proportion": lambda x: x.mean(axis=2),
        "median": lambda x: np.median(x, axis=2),
        "std": lambda x: x.std(axis=2, ddof=1) if x.shape[2] > 1 else np.zeros(x.shape[:2]),
        "quantile": lambda x: np.quantile(x, request.quantile or 0, axis=2),
        "correlation": _correlation,
        "difference": lambda x: (x[:1] - x[1:]).mean(axis=2),
        "parameters": lambda x: fit_family(family, x[0], request.estimator, request.prior),
    }
    return statistics[request.statistic]


def score_difference(
    first: Predictions, second: Predictions, score: ComparedScore | None
) -> tuple[np.ndarray, Statistic]:
    """The variables to resample, and the first model's score less the second's as a statistic of them."""
    if "multilabel" in (first.kind, second.kind):
        raise Invalid.at("predictions", detail="multilabel uploads cannot be compared")
    if len(first) < 2 or first.kind != second.kind or len(first) != len(second) or not _same_truth(first, second):
        raise Invalid.at(
            "predictions",
            detail="a paired difference needs uploads of one kind, with the same labels in the same order",
        )
    columns = np.vstack([_variables(first, str(score)), _variables(second, str(score))])
    of_one = {"ece": _ece, "rmse": lambda x: np.sqrt(x[0].mean(axis=1))}.get(str(score), lambda x: x[0].mean(axis=1))
    half = len(columns) // 2
    return columns, lambda x: (of_one(x[:half]) - of_one(x[half:]))[None]


def _correlation(pairs: np.ndarray) -> np.ndarray:
    x, y = pairs - pairs.mean(axis=2, keepdims=True)
    value = (x * y).sum(axis=1) / (np.linalg.norm(x, axis=1) * np.linalg.norm(y, axis=1))
    # Rounding leaves a constant sample a little spread, and so a correlation that means nothing.
    return np.where(np.ptp(pairs, axis=2).all(axis=0), np.clip(value, -1, 1), np.nan)[None]


def _same_truth(first: Predictions, second: Predictions) -> bool:
    if first.kind == "top_class":
        return True  # These keep only whether each prediction was right.
    if first.classes and second.classes:
        places = {name: place for place, name in enumerate(second.classes)}
        return np.array_equal(np.array([places.get(name, -1) for name in first.classes])[first.truth], second.truth)
    return np.allclose(first.truth, second.truth, rtol=1e-6, atol=0)


def _variables(data: Predictions, score: str) -> np.ndarray:
    if isinstance(data, Classification):
        parts = classification.by_row(data)
        pair = classification.confidence_and_outcome(data, parts["accuracy"])
        binned = Binned(*pair, _DEFAULTS.bins, _DEFAULTS.binning)
        parts["ece"] = np.array([binned.index, binned.gap])
    else:
        parts = regression.by_row(data, data.level or regression.USUAL_LEVEL)
    if score not in parts:
        raise Invalid.at("score", detail=f"these {data.kind} predictions have no {score}")
    return parts[score]


def _ece(variables: np.ndarray) -> np.ndarray:
    index, gap = variables
    resamples, rows = gap.shape
    cells = index.astype(int) + _DEFAULTS.bins * np.arange(resamples)[:, None]
    sums = np.bincount(cells.ravel(), gap.ravel(), resamples * _DEFAULTS.bins)
    return np.abs(sums).reshape(resamples, -1).sum(axis=1) / rows
