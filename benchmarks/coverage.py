"""How often each of the bootstrap's intervals holds the true value, on simulated samples."""

import argparse
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from benchmarks.markdown import print_table
from nextpoint.spec.predictions.bootstrap import BootstrapRequest
from nextpoint.uncertainty.bootstrap import bootstrap

Sampler = Callable[[int, np.random.Generator], dict[str, list[float]]]
INTERVALS = ("nonparametric percentile", "nonparametric bca", "parametric percentile", "parametric bca", "credible")


class Case(NamedTuple):
    sample: Sampler
    truth: float
    """For `parameters`, the family's first."""
    fields: dict[str, Any]


def single(distribution: Any, family: str, statistic: str, truth: float, **fields: Any) -> Case:
    def sample(rows: int, rng: np.random.Generator) -> dict[str, list[float]]:
        return {"data": distribution.rvs(rows, rng).astype(float).tolist()}

    return Case(sample, truth, {"family": family, "statistic": statistic} | fields)


def pairs(rows: int, rng: np.random.Generator) -> dict[str, list[float]]:
    data, paired = rng.multivariate_normal([1, 0], [[1, 0.7], [0.7, 1]], rows).T.tolist()
    return {"data": data, "paired": paired}


NORMAL, EXPONENTIAL, LOGNORMAL, GAMMA, BETA = (
    stats.norm(),
    stats.expon(),
    stats.lognorm(1),
    stats.gamma(2),
    stats.beta(2, 5),
)
CASES = {
    "mean, normal": single(NORMAL, "normal", "mean", 0),
    "mean, exponential": single(EXPONENTIAL, "exponential", "mean", 1),
    "mean, lognormal(0, 1)": single(LOGNORMAL, "lognormal", "mean", LOGNORMAL.mean()),
    "mean, gamma(2)": single(GAMMA, "gamma", "mean", 2),
    "mean, beta(2, 5)": single(BETA, "beta", "mean", 2 / 7),
    "mean, Poisson(2)": single(stats.poisson(2), "poisson", "mean", 2),
    "proportion, 0.3": single(stats.bernoulli(0.3), "bernoulli", "proportion", 0.3),
    "proportion, 0.05": single(stats.bernoulli(0.05), "bernoulli", "proportion", 0.05),
    "median, exponential": single(EXPONENTIAL, "exponential", "median", np.log(2)),
    "0.9 quantile, normal": single(NORMAL, "normal", "quantile", NORMAL.ppf(0.9), quantile=0.9),
    "0.99 quantile, exponential": single(EXPONENTIAL, "exponential", "quantile", np.log(100), quantile=0.99),
    "std, normal": single(NORMAL, "normal", "std", 1),
    "std, exponential": single(EXPONENTIAL, "exponential", "std", 1),
    "rate, exponential": single(EXPONENTIAL, "exponential", "parameters", 1),
    "shape, gamma(2)": single(GAMMA, "gamma", "parameters", 2),
    "correlation, normal 0.7": Case(pairs, 0.7, {"statistic": "correlation"}),
    "difference, normal": Case(pairs, 1, {"statistic": "difference"}),
}


def coverage(
    case: Case, rows: int, samples: int, intervals: tuple[str, ...] = INTERVALS, **fields: Any
) -> dict[str, float]:
    """By interval. The credible one comes with any other, where the statistic has one."""
    rng = np.random.default_rng(0)
    held: dict[str, list[bool]] = defaultdict(list)
    for seed in range(samples):
        sample = case.sample(rows, rng) | case.fields | fields
        for name in (name for name in intervals if name != "credible"):
            method, interval = name.split()
            found = bootstrap(BootstrapRequest(**sample, method=method, interval=interval, seed=seed))
            held[name].append(found.lower <= case.truth <= found.upper)
        if "credible" in intervals and found.credible:
            held["credible"].append(found.credible.lower <= case.truth <= found.credible.upper)
    return {name: float(np.mean(each)) for name, each in held.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20, 100])
    parser.add_argument("--samples", type=int, default=1000)
    options = parser.parse_args()
    for rows in options.rows:
        found = {name: coverage(case, rows, options.samples) for name, case in CASES.items()}
        cells = [
            [name, *(f"{100 * each[key]:.1f}" if key in each else "" for key in INTERVALS)]
            for name, each in found.items()
        ]
        print_table(f"{rows} rows", ["Statistic, population", *INTERVALS], cells)


if __name__ == "__main__":
    main()
