"""Coverage of next results under noise that the GP does not expect."""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.markdown import print_table
from benchmarks.methods.common import Configured
from benchmarks.race.problems import Instance, Point, synthetic
from nextpoint.engine.analysis.calibration import calibration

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
        for seed in range(options.seeds):
            method, held = optimised(noisy(noise, seed), seed, options.budget)
            raw = calibration(method.snapshot)["value"].forecasts
            rows.append([noise, seed, len(held), f"{raw.coverage:.1%}", f"{np.mean(held):.1%}"])
    print_table("Coverage of 90% intervals", ["noise", "seed", "trials", "raw GP", "corrected"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--budget", type=int, default=300)
    coverage(parser.parse_args())


if __name__ == "__main__":
    main()
