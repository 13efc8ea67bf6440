"""Coverage of next results under noise that the GP does not expect, and whether correcting it helps the search."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.markdown import print_table
from benchmarks.race.methods.ablations import calibrated_acquisition
from benchmarks.race.problems import Instance, Point, synthetic
from benchmarks.toolbox.common import Configured
from nextpoint.engine import jobs
from nextpoint.engine.auto import Auto
from nextpoint.engine.checks.report import calibration

NOISES: dict[str, Callable[[Point, np.random.Generator], float]] = {
    "heavy-tailed": lambda _, rng: 0.1 * rng.standard_t(2),
    # Loudest around the optimum, where the search goes.
    "heteroscedastic": lambda point, rng: rng.normal(0, 0.01 + 0.5 * point["x2"] ** 4),
}


def noisy(noise: str, seed: int) -> Instance:
    return replace(synthetic.HARTMANN3.shifted(seed), noise=NOISES[noise])


def optimised(instance: Instance, seed: int, budget: int) -> tuple[Configured, list[bool]]:
    """Also, for each suggestion of the model, whether the interval shown with it held the result."""
    method, rng, held = Configured(instance.parameters, seed), np.random.default_rng(seed), []
    for _ in range(budget):
        ((trial, point),) = method.ask(1).items()
        measured = instance.evaluate(point, rng)[1]
        if shown := method.shown(trial):
            held.append(shown.lower <= measured <= shown.upper)
        method.tell(trial, measured)
    return method, held


def coverage(options: argparse.Namespace) -> None:
    rows = []
    for noise in NOISES:
        for seed in range(options.seeds or 1):
            method, held = optimised(noisy(noise, seed), seed, options.budget or 300)
            raw = calibration(method.snapshot)["value"].forecasts
            rows.append([noise, seed, len(held), f"{raw.coverage:.1%}", f"{np.mean(held):.1%}"])
    print_table("Coverage of 90% intervals", ["noise", "seed", "trials", "raw GP", "corrected"], rows)


def search(options: argparse.Namespace) -> None:
    rows, seeds = [], range(options.seeds or 32)
    for noise in NOISES:
        regrets = np.empty((2, len(seeds)))
        for calibrated, seed in np.ndindex(regrets.shape):
            instance = noisy(noise, seed)
            with patch.object(Auto, "acquisition", calibrated_acquisition if calibrated else Auto.acquisition):
                method, _ = optimised(instance, seed, options.budget or 50)
            chosen = jobs.recommend(method.snapshot).parameters
            regrets[calibrated, seed] = instance.true_value(chosen) - instance.optimum
        ratios = np.diff(np.log(regrets), axis=0)[0]
        error = 2 * ratios.std(ddof=1) / np.sqrt(len(ratios))
        low, middle, high = np.exp(ratios.mean() + np.array([-error, 0, error]))
        medians = [f"{each:.3f}" for each in np.median(regrets, axis=1)]
        rows.append([noise, *medians, f"{middle:.2f} ({low:.2f} to {high:.2f})"])
    print_table("Median regret of the recommendation", ["noise", "raw", "calibrated", "ratio (2 s.e.)"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["coverage", "search"])
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--budget", type=int)
    options = parser.parse_args()
    {"coverage": coverage, "search": search}[options.what](options)


if __name__ == "__main__":
    main()
