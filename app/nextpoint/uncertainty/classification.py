"""Scores of class probabilities."""

from collections.abc import Iterator

import numpy as np

from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.scores import ClassificationScores, Noise, ReportOptions
from nextpoint.uncertainty.binning import Binned
from nextpoint.uncertainty.sampling import SIGNIFICANCE, bootstrap_intervals, noise_from
from nextpoint_client.offline.data import SMALLEST_PROBABILITY, Classification


def log_losses(data: Classification) -> np.ndarray:
    return -np.log(np.clip(data.at_truth(data.probabilities), SMALLEST_PROBABILITY, 1))


def by_row(data: Classification) -> dict[str, np.ndarray]:
    """Each row's part in the scores that are means."""
    if data.kind == "top_class":
        return {"accuracy": data.truth.astype(float)}
    correct, squared = np.empty(len(data)), np.empty(len(data))
    for rows, block in data.with_probabilities(data.probabilities).blocks():
        correct[rows] = block.values.argmax(axis=1) == block.truth
        errors = block.values.copy(order="K")
        errors[np.arange(len(block)), block.truth] -= 1
        squared[rows] = np.square(errors, out=errors).sum(axis=1)
    brier = squared / len(data.classes)
    return {"accuracy": correct, "log_loss": log_losses(data), "brier": brier, "brier_sum": squared}


def confidence_and_outcome(data: Classification, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if data.kind == "multiclass":
        return data.probabilities.max(axis=1), correct
    return data.probabilities[:, 1], data.truth.astype(float)


def classification_scores(data: Classification, options: ReportOptions) -> ClassificationScores:
    rows, means = len(data), by_row(data)
    binned = Binned(*confidence_and_outcome(data, means["accuracy"]), options.bins, options.binning)
    # Classwise ECE costs a pass over every cell, so it has an interval only where that is affordable.
    cost = max(rows, limits.ROWS_PER_CALL) * len(data.classes) * options.resamples
    resampled_classes = list(_by_class(data, options)) if 0 < cost <= limits.RESAMPLED_VALUES else []

    def scores(weights: np.ndarray) -> dict[str, float]:
        found = {name: float(values @ weights) / rows for name, values in means.items()}
        if resampled_classes:
            found["classwise_ece"] = float(np.mean([each.ece(weights) for each in resampled_classes]))
        return found | {"ece": binned.ece(weights), "mce": binned.mce(weights)}

    measured = scores(np.ones(rows))
    if data.kind != "top_class" and not resampled_classes:
        measured["classwise_ece"] = float(np.mean([each.ece() for each in _by_class(data, options)]))
    noise = noise_from(binned.ece_if_calibrated(np.random.default_rng(options.seed)), measured["ece"])
    return ClassificationScores(
        rows=rows,
        kind="positive_class" if data.kind == "binary" else "top_label",
        summary=_summary(data, binned, measured["ece"], noise),
        noise=noise,
        bins=binned.table(),
        intervals=bootstrap_intervals(scores, rows, options.resamples, options.seed),
        **measured,
    )


def _by_class(data: Classification, options: ReportOptions) -> Iterator[Binned]:
    if data.kind != "top_class":
        for place, column in enumerate(data.probabilities.T):
            yield Binned(column, data.truth == place, options.bins, options.binning)


def _summary(data: Classification, binned: Binned, ece: float, noise: Noise) -> str:
    comparison = (
        f"its ECE is {ece:.3g}, and a perfectly calibrated model would show about {noise.expected:.2g} "
        f"on these {len(data):,} rows"
    )
    if noise.p_value > SIGNIFICANCE:
        return f"The model shows no more miscalibration than chance explains: {comparison}."
    lean = boldness = binned.gap.mean()
    if data.kind == "binary":
        boldness = (binned.gap * np.sign(binned.confidence - 0.5)).mean()
    if abs(boldness) >= max(ece / 2, abs(lean)):
        fault = "is overconfident" if boldness > 0 else "is underconfident"
    elif abs(lean) >= ece / 2:
        fault = f"{'overestimates' if lean > 0 else 'underestimates'} the positive class"
    else:
        fault = "is miscalibrated in both directions"
    return f"The model {fault}: {comparison}."
