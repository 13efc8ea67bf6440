"""Scores of regression forecasts. A `std` is read as that of a normal distribution."""

import numpy as np
from scipy.special import ndtr, ndtri

from nextpoint.spec.predictions.scores import Level, Noise, RegressionScores, ReportOptions
from nextpoint.uncertainty.sampling import (
    SIGNIFICANCE,
    SIMULATIONS,
    binomial_interval,
    bootstrap_intervals,
    noise_from,
)
from nextpoint_client.offline.data import Regression

USUAL_LEVEL = 0.9
NOMINAL_LEVELS = np.arange(1, 20) / 20
_ROOTS = ("rmse", "sharpness")


def by_row(data: Regression, level: float) -> dict[str, np.ndarray]:
    """Each row's part in the scores that are means; for `rmse` and `sharpness`, roots of means."""
    y = data.truth
    parts: dict[str, np.ndarray] = {}
    bounds = None if data.lower is None else data.bounds()
    if data.mean is not None:
        parts |= {"rmse": (y - data.mean) ** 2, "mae": np.abs(y - data.mean)}
        if data.std is not None:
            z = (y - data.mean) / data.std
            density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
            parts["sharpness"] = data.std**2
            parts["log_score"] = (np.log(2 * np.pi) + z**2) / 2 + np.log(data.std)
            parts["crps"] = data.std * (z * (2 * ndtr(z) - 1) + 2 * density - 1 / np.sqrt(np.pi))
            reach = -ndtri((1 - level) / 2) * data.std
            bounds = bounds or (data.mean - reach, data.mean + reach)
    if bounds:
        lower, upper = bounds
        miss = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
        parts |= {"coverage": (miss == 0).astype(float), "mean_width": upper - lower}
        parts["interval_score"] = upper - lower + 2 * miss / (1 - level)
    return parts


def regression_scores(data: Regression, options: ReportOptions) -> RegressionScores:
    stated = options.level or data.level or USUAL_LEVEL
    rows, parts = len(data), by_row(data, stated)

    def means(weights: np.ndarray) -> dict[str, float]:
        found = {name: float(values @ weights) / rows for name, values in parts.items()}
        return found | {name: found[name] ** 0.5 for name in _ROOTS if name in found}

    if "coverage" not in parts:
        measured = means(np.ones(rows))
        return RegressionScores(
            rows=rows,
            summary=f"The model states no uncertainty to check; its RMSE is {measured['rmse']:.3g}.",
            intervals=bootstrap_intervals(means, rows, options.resamples, options.seed),
            **measured,
        )

    nominal, first_covering, widths = _levels(data, parts, stated)

    def hits(weights: np.ndarray) -> np.ndarray:
        return np.bincount(first_covering, weights, len(nominal) + 1).cumsum()[:-1]

    def scores(weights: np.ndarray) -> dict[str, float]:
        found = means(weights)
        found.setdefault("sharpness", found["mean_width"])
        return found | {"calibration_error": float(np.abs(hits(weights) / rows - nominal).mean())}

    measured, covered = scores(np.ones(rows)), hits(np.ones(rows))
    shares = np.diff([0, *nominal, 1])
    simulated = np.random.default_rng(options.seed).multinomial(rows, shares, SIMULATIONS).cumsum(axis=1)[:, :-1]
    noise = noise_from(np.abs(simulated / rows - nominal).mean(axis=1), measured["calibration_error"])
    levels = [
        Level(nominal=level, coverage=count / rows, lower=lower, upper=upper, mean_width=width)
        for level, count, width, lower, upper in zip(
            nominal, covered, widths, *binomial_interval(covered, rows), strict=True
        )
    ]
    return RegressionScores(
        rows=rows,
        summary=_summary(levels, measured, noise, stated, rows),
        level=stated,
        crossed=data.crossed,
        noise=noise,
        levels=levels,
        intervals=bootstrap_intervals(scores, rows, options.resamples, options.seed),
        **measured,
    )


def _levels(data: Regression, parts: dict[str, np.ndarray], level: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nominal levels that can be checked, the index of the first that covers each row, and their mean widths."""
    if data.std is None:
        return np.array([level]), (parts["coverage"] == 0).astype(int), parts["mean_width"].mean(keepdims=True)
    reach = ndtri((1 + NOMINAL_LEVELS) / 2)
    return NOMINAL_LEVELS, np.searchsorted(reach, parts["mae"] / data.std), 2 * reach * data.std.mean()


def _summary(levels: list[Level], measured: dict[str, float], noise: Noise, level: float, rows: int) -> str:
    lean = np.mean([each.nominal - each.coverage for each in levels])
    if noise.p_value > SIGNIFICANCE:
        verdict = "shows no more miscalibration than chance explains"
    elif abs(lean) < measured["calibration_error"] / 2:
        verdict = "has errors that are not normal in shape"
    else:
        verdict = "is overconfident" if lean > 0 else "is underconfident"
    return (
        f"The model {verdict}: its {100 * level:g}% intervals cover {measured['coverage']:.1%} of these {rows:,} rows, "
        f"and its calibration error is {measured['calibration_error']:.3g} where a perfectly calibrated model would "
        f"show about {noise.expected:.2g}."
    )
