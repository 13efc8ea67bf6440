"""Simulates conformal predictors in use, with the server's own rules and no server.

alarm   how often the drift alarm goes off without drift, and how soon after a fall from 90% to 80%
adapt   coverage and width under shifts, beside MAPIE's adaptive conformal inference on the same streams
"""

import argparse
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from mapie.regression import TimeSeriesRegressor
from scipy.stats import binomtest, norm, t
from sklearn.dummy import DummyRegressor

from benchmarks.markdown import print_table
from nextpoint.spec.predictions.conformal import ConformalSettings
from nextpoint.uncertainty.conformal import predictor
from nextpoint.uncertainty.conformal.alarm import FALSE_ALARM_RATE
from nextpoint.uncertainty.conformal.answered import Answered, record
from nextpoint.uncertainty.conformal.monitor import ALL, Monitor, Part
from nextpoint_client.offline.data import Regression
from nextpoint_client.offline.predictor import EVERY_ROW

ALPHA = 0.1
FALL = norm.ppf(0.95) / norm.ppf(0.9)
"""Errors so many times as large take 90% coverage to 80%."""
FITTED_ROWS, STREAM_ROWS, BATCH_ROWS = 1000, 10_000, 50

Shift = Callable[[np.ndarray], np.ndarray]
"""The scale of the errors, by the share of the stream that has passed."""
STREAMS: dict[str, tuple[Shift, int]] = {
    "abrupt": (lambda passed: np.where(passed < 0.25, 1, 2), 0),
    "slow": (lambda passed: 1 + 2 * passed, 0),
    "abrupt, labels 1,000 rows late": (lambda passed: np.where(passed < 0.25, 1, 2), 1000),
}


class Deployed:
    """A predictor for a model that always says 0, so that a label is its error."""

    def __init__(self, errors: np.ndarray, *, adapt: bool = False) -> None:
        self.fitted = self.current = predictor.fit(_rows(errors), ConformalSettings(alpha=ALPHA))
        self.part = Part()
        self._monitor = Monitor(
            self.fitted, adapt, {}, lambda name: self.fitted.strata[name].ordered(), {ALL: self.part}
        )

    def answer(self, errors: np.ndarray) -> Answered:
        return record(self.fitted, self.current, _rows(errors), None, self.part.rows)

    def observe(self, errors: np.ndarray, answered: Answered | None = None) -> None:
        answered = answered or record(self.fitted, self.current, _rows(errors), None, math.nan)
        self._monitor.learn(answered, _rows(errors), 0)
        if self.part.tracker:
            adapted = replace(self.fitted.strata[EVERY_ROW], threshold=self.part.tracker.threshold(ALPHA))
            self.current = replace(self.fitted, strata={EVERY_ROW: adapted})


def _rows(errors: np.ndarray) -> Regression:
    return Regression(mean=np.zeros(len(errors)), labels=errors)


def alarm_row(fitted_rows: int, calm_rows: int, shifted_rows: int, seed: int) -> float:
    """Infinite if the alarm stays off."""
    random = np.random.default_rng([seed, fitted_rows])
    deployed = Deployed(random.normal(size=fitted_rows))
    deployed.observe(random.normal(size=calm_rows + shifted_rows) * np.repeat([1, FALL], [calm_rows, shifted_rows]))
    return deployed.part.alarm_at or math.inf


def _batches(delay: int, rows: int) -> Iterator[tuple[slice, slice | None]]:
    """Rows to answer, and then those whose labels arrive."""
    for start in range(0, rows, BATCH_ROWS):
        late = start - delay
        yield slice(start, start + BATCH_ROWS), slice(late, late + BATCH_ROWS) if late >= 0 else None


def our_reaches(fitted: np.ndarray, errors: np.ndarray, delay: int) -> np.ndarray:
    deployed, reaches, waiting = Deployed(fitted, adapt=True), np.empty(len(errors)), {}
    for rows, labelled in _batches(delay, len(errors)):
        waiting[rows.start] = deployed.answer(errors[rows])
        reaches[rows] = waiting[rows.start].limits[:, 0]
        if labelled:
            deployed.observe(errors[labelled], waiting.pop(labelled.start))
    return reaches


def mapie_intervals(fitted: np.ndarray, errors: np.ndarray, delay: int, gamma: float) -> np.ndarray:
    """As in MAPIE's tutorial: each batch of labels adapts the level, and replaces the oldest scores."""
    model = DummyRegressor(strategy="constant", constant=0).fit([[0]], [0])
    peer = TimeSeriesRegressor(model, method="aci", cv="prefit").fit(np.zeros((len(fitted), 1)), fitted)
    x, intervals, options = np.zeros((BATCH_ROWS, 1)), np.empty((len(errors), 2)), {"confidence_level": 1 - ALPHA}
    with warnings.catch_warnings(action="ignore"):
        for rows, labelled in _batches(delay, len(errors)):
            intervals[rows] = peer.predict(x, allow_infinite_bounds=True, **options)[1][:, :, 0]
            if labelled:
                peer.adapt_conformal_inference(x, errors[labelled], gamma=gamma, **options)
                peer.update(x, errors[labelled])
    return intervals


def stream(shift: Shift, seed: int, rows: int = STREAM_ROWS) -> tuple[np.ndarray, np.ndarray]:
    """The errors to fit on, and those that follow."""
    random = np.random.default_rng(seed)
    return random.normal(size=FITTED_ROWS), random.normal(size=rows) * shift(np.arange(rows) / rows)


def alarm(options: argparse.Namespace) -> None:
    rows = []
    for fitted_rows in 500, 1000, 10_000:
        false = sum(alarm_row(fitted_rows, 100_000, 0, seed) < math.inf for seed in range(options.runs))
        low, high = binomtest(false, options.runs).proportion_ci()
        delays = [
            np.median([alarm_row(fitted_rows, calm, 3000, seed) - calm for seed in range(options.runs // 4)])
            for calm in (0, 2000, 50_000)
        ]
        rows.append([f"{fitted_rows:,}", f"{false / options.runs:.1%} ({low:.1%} to {high:.1%})", *delays])
    header = ["rows fitted", "false alarms in 100,000 rows", "delay at once", "after 2,000", "after 50,000"]
    print_table(f"The alarm, at a stated rate of {FALSE_ALARM_RATE:.0%}; median delays", header, rows)


def adapt(options: argparse.Namespace) -> None:
    rows = []
    for name, (shift, delay) in STREAMS.items():
        streams = [
            stream(shift, seed, options.rows) for seed in range(options.first_seed, options.first_seed + options.seeds)
        ]
        ours = [our_reaches(*each, delay) for each in streams]
        covered = [np.mean(np.abs(errors) <= reach) for (_, errors), reach in zip(streams, ours, strict=True)]
        rows.append([name, "nextpoint", _spread(covered, ".2%"), _spread([2 * each.mean() for each in ours]), "0", ""])
        for gamma in options.gammas:
            covered, widths, unbounded, ratios = [], [], [], []
            for (fitted, errors), reach in zip(streams, ours, strict=True):
                lower, upper = mapie_intervals(fitted, errors, delay, gamma).T
                finite = np.isfinite(upper - lower)
                covered.append(np.mean((lower <= errors) & (errors <= upper)))
                widths.append((upper - lower)[finite].mean())
                unbounded.append(1 - finite.mean())
                ratios.append(2 * reach.mean() / widths[-1])
            figures = [_spread(covered, ".2%"), _spread(widths), f"{np.mean(unbounded):.2%}", _spread(ratios)]
            rows.append([name, f"MAPIE, gamma {gamma:g}", *figures])
    header = ["stream", "method", "coverage", "mean finite width", "unbounded", "our width over theirs"]
    print_table(f"{options.rows:,} rows, {options.seeds} seeds, 95% intervals", header, rows)


def _spread(values: list[float], style: str = ".3f") -> str:
    reach = t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / len(values) ** 0.5 if len(values) > 1 else 0
    return f"{np.mean(values):{style}} ± {reach:{style}}"


def main() -> None:
    parts = {part.__name__: part for part in (alarm, adapt)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--runs", type=int, default=200, help="of the alarm, for each size of fit")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100, help="the constants were chosen on seeds below 100")
    parser.add_argument("--rows", type=int, default=STREAM_ROWS)
    parser.add_argument("--gammas", type=float, nargs="*", default=[0.005], help="MAPIE's step sizes")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
