"""Integrals of the squared-exponential kernel k, with k(t, t) = 1, against a product measure q.

Each is a product of one-dimensional integrals, which a Gauss-Legendre rule gives to rounding error. The t_i are the
points of the results.
"""

from functools import cached_property

import numpy as np

from nextpoint.engine.quadrature.measure import Line
from nextpoint.space.axes import Array

# 1e-19 on x86. Where the platform has no wider float, it is a double's, and WSABI's intervals stop shrinking sooner.
ROUNDING = float(np.finfo(np.longdouble).eps)


class KernelIntegrals:
    def __init__(self, lines: list[Line], lengthscales: Array, t: Array) -> None:
        self._axes = [_Axis(*each) for each in zip(lines, lengthscales, t.T, strict=True)]

    def means(self, t: Array) -> Array:
        """For each row of t, the integral of k(t, s) q(s)."""
        return np.prod([axis.at(column) @ axis.weights for axis, column in zip(self._axes, t.T, strict=True)], axis=0)

    def double(self, power: int = 1) -> float:
        """The integral of k(s, s')^power q(s) q(s')."""
        return float(np.prod([axis.weights @ axis.between**power @ axis.weights for axis in self._axes]))

    def products(self, t: Array) -> Array:
        """For each row of t and each result, the integral of k(t, s) k(s, t_i) q(s)."""
        product = np.ones(1)
        for axis, column in zip(self._axes, t.T, strict=True):
            product = product * (axis.at(column) @ (axis.at_results * axis.weights).T)
        return product

    @cached_property
    def pair_root(self) -> Array:
        """R such that (R R')_ij is the integral of k(t_i, s) k(s, t_j) q(s)."""
        return _joint_root([axis.at_results * np.sqrt(axis.weights) for axis in self._axes])

    @cached_property
    def chain_root(self) -> Array:
        """R such that (R R')_ij is the integral of k(t_i, s) k(s, s') k(s', t_j) q(s) q(s')."""
        return _joint_root([axis.at_results @ axis.chain_root for axis in self._axes])


class _Axis:
    def __init__(self, line: Line, lengthscale: float, column: Array) -> None:
        self._lengthscale = lengthscale
        self._nodes, self.weights = line.rule(lengthscale)
        self.at_results = self.at(column)

    def at(self, column: Array) -> Array:
        """The kernel between each of these and each node."""
        # Smaller values would be subnormal once multiplied, which is slow.
        return np.exp(np.maximum(-0.5 * (np.subtract.outer(column, self._nodes) / self._lengthscale) ** 2, -100))

    @cached_property
    def between(self) -> Array:
        return self.at(self._nodes)

    @cached_property
    def chain_root(self) -> Array:
        """R with R R' = diag(weights) between diag(weights)."""
        roots = np.sqrt(self.weights)
        values, vectors = np.linalg.eigh(roots[:, None] * self.between * roots)
        kept = values > values[-1] * np.finfo(float).eps
        return roots[:, None] * vectors[:, kept] * np.sqrt(values[kept])


def _joint_root(factors: list[Array]) -> Array:
    """R such that R R' is the elementwise product G of each F F'.

    G is used as alpha' G alpha, where the alphas of a well-resolved integrand reach 1e5 and cancel. Rounding in G is
    multiplied by their squares, but rounding in F or R only by themselves. So G alone is held in extended precision,
    for which LAPACK has no pivoted Cholesky factorisation.
    """
    size = len(factors[0])
    gram = np.ones((size, size), dtype=np.longdouble)
    for factor in factors:
        wide = factor.astype(np.longdouble)
        gram *= np.dot(wide, wide.T)
    root, left = np.zeros_like(gram), gram.diagonal().copy()
    tolerance, rank = 8 * ROUNDING * left.max(), 0
    while rank < size and left[pivot := left.argmax()] > tolerance:
        root[:, rank] = (gram[pivot] - np.dot(root[:, :rank], root[pivot, :rank])) / np.sqrt(left[pivot])
        left -= root[:, rank] ** 2
        left[pivot] = 0
        rank += 1
    return root[:, :rank].astype(float)
