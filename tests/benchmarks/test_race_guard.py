"""A quick race against the peers' kept curves, which fails when the default gets worse."""

import pytest

from benchmarks.race import curves
from benchmarks.race.methods import method_class
from benchmarks.race.problems import PROBLEMS
from benchmarks.race.runner import run
from benchmarks.race.statistics import compare
from tests.api.calls import X, Y

# Those that need no other package and no data.
QUICK = ["branin", "hartmann6", "rosenbrock4", "noisy_hartmann3", "mixed_bowls", "categorical_chain"]


@pytest.mark.parametrize(("batch", "seeds", "greatest_ratio"), [(1, [0, 1], 0.5), (8, [0], 0.8)])
def test_the_default_stays_ahead_of_ax_and_optuna(batch, seeds, greatest_ratio):
    engine = method_class("nextpoint")
    runs = [run(engine, PROBLEMS[name], seed=seed, budget=50, batch=batch) for name in QUICK for seed in seeds]
    for peer in ("ax", "optuna_gp"):
        ratio = compare({each.key: each for each in runs}, curves.load([curves.KEPT], peer), QUICK, batch=batch, at=50)
        assert ratio.pairs == len(runs)
        assert ratio.mean < greatest_ratio, peer


def goldstein_price(x, y):
    """From 3 at (0, -1) to a million."""
    first = 1 + (x + y + 1) ** 2 * (19 - 14 * x + 3 * x**2 - 14 * y + 6 * x * y + 3 * y**2)
    return first * (30 + (2 * x - 3 * y) ** 2 * (18 - 32 * x + 12 * x**2 + 48 * y - 36 * x * y + 27 * y**2))


@pytest.mark.parametrize(("method", "is_solved"), [("nextpoint", True), ("no_warp", False)])
def test_values_over_many_decades_are_solved_with_the_warp_and_only_with_it(method, is_solved):
    """The race's quick problems are solved either way."""
    regrets = []
    for seed in (0, 1):
        engine, values = method_class(method)([X, Y], seed), []
        for _ in range(20):
            for trial, point in engine.ask(2).items():
                values.append(goldstein_price(**point))
                engine.tell(trial, values[-1])
        regrets.append(min(values) - 3)
    assert [regret < 0.02 for regret in regrets] == [is_solved] * 2
