"""A quick race against the peers' kept curves, which fails when the default gets worse."""

import pytest

from benchmarks.race import curves
from benchmarks.race.methods import method_class
from benchmarks.race.problems import PROBLEMS
from benchmarks.race.runner import run
from benchmarks.race.statistics import compare

# Those that need no other package and no data.
QUICK = ["branin", "hartmann6", "rosenbrock4", "noisy_hartmann3", "mixed_bowls", "categorical_chain"]


@pytest.mark.parametrize(("batch", "seeds", "greatest_ratio"), [(1, [0, 1], 0.7), (8, [0], 1.0)])
def test_the_default_stays_ahead_of_ax_and_optuna(batch, seeds, greatest_ratio):
    engine = method_class("nextpoint")
    runs = [run(engine, PROBLEMS[name], seed=seed, budget=50, batch=batch) for name in QUICK for seed in seeds]
    for peer in ("ax", "optuna_gp"):
        ratio = compare({each.key: each for each in runs}, curves.load([curves.KEPT], peer), QUICK, batch=batch, at=50)
        assert ratio.pairs == len(runs)
        assert ratio.mean < greatest_ratio, peer
