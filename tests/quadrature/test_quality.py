"""A small share of the benchmark, so that a loss of accuracy or of coverage fails."""

import numpy as np
import pytest

from benchmarks import integrands
from benchmarks.quadrature import error, holds, integrate, sampling_errors


@pytest.mark.parametrize(
    ("integrand", "method"), [(integrands.genz("gaussian peak", 4), "vanilla"), (integrands.logistic(3), "wsabi_l")]
)
def test_ten_times_less_error_than_monte_carlo(integrand, method):
    *_, last = integrate(integrand, method, seed=0, batch=5)
    random = sampling_errors(integrand, lambda seed: np.random.default_rng(seed).random((100, integrand.dimensions)))
    assert last.estimate.evaluations == 100
    assert error(integrand, last.estimate) < random[-1] / 10


def test_the_interval_usually_holds_the_truth():
    cases = [(integrands.genz(name, 2, 7), "vanilla") for name in ("product peak", "corner peak", "kink")]
    cases += [(integrands.mixture(2, 7), "wsabi_l"), (integrands.heavy_tails(3, 7), "wsabi_m")]
    held = [holds(f, step.estimate) for f, method in cases for step in integrate(f, method, 7, batch=6, budget=48)]
    assert np.mean(held) >= 0.9
