"""A quadratic with random coefficients, added to a GP's stationary kernel.

A stationary kernel forgets: away from the results it returns to a constant. A quadratic carries slope and curvature
across the space. It has four terms, each with a learnt variance, so that a shape costs only the results that it needs:
a round bowl in d dimensions is known from d + 2, and a term that does not fit fades away.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextpoint.space.axes import Array, Mask

TERMS = ("slopes", "bowl", "squares", "products")
# The bowl's expected coefficient, on the latent scale. Until results say otherwise, edges are a little worse than the
# middle, which offsets the pull that their greater uncertainty has on the search.
DOME = -0.3
# Results far beyond a narrowed range would swamp the others if the quadratic followed them out.
REACH = (-1.0, 2.0)


class Features(NamedTuple):
    """Of some rows. Each term has a variance of about 1 over the unit cube."""

    linear: Array
    squares: Array
    bowl: Array
    """The sum of the squares."""

    @property
    def mean(self) -> Array:
        """The trend's prior mean."""
        return DOME * self.bowl


class Basis:
    """Ordered columns are standardised. A category's columns have slopes and products, and no squares."""

    def __init__(self, ordered: Mask, parameters: int) -> None:
        self.centre = 0.5 * ordered
        self.linear_scale = np.where(ordered, math.sqrt(12), 1) / math.sqrt(parameters)
        self.square_scale = 12 * ordered / math.sqrt(0.8 * max(ordered.sum(), 1))

    def __call__(self, x: Array) -> Features:
        offsets = np.minimum(np.maximum(x, REACH[0]), REACH[1]) - self.centre
        squares = (offsets * offsets - 1 / 12) * self.square_scale
        return Features(offsets * self.linear_scale, squares, squares.sum(axis=1))


def term_covariances(features: Features) -> Array:
    """`terms x rows x rows`, each at a variance of 1."""
    linear, squares, bowl = features
    slopes = linear @ linear.T
    return np.array([slopes, np.outer(bowl, bowl), squares @ squares.T, slopes * slopes])


@dataclass(frozen=True, slots=True)
class Trend:
    basis: Basis
    variances: Array
    """Of the `TERMS`, as multiples of the stationary kernel's outputscale."""

    def covariance(self, left: Features, right: Features) -> Array:
        slopes, bowl, squares, products = self.variances
        dots = left.linear @ right.linear.T
        dots *= products * dots + slopes
        dots += (squares * left.squares + bowl * left.bowl[:, None]) @ right.squares.T
        return dots

    def variance(self, features: Features) -> Array:
        slopes, bowl, squares, products = self.variances
        dots = np.einsum("ij,ij->i", features.linear, features.linear)
        curvature = bowl * features.bowl**2 + squares * np.einsum("ij,ij->i", features.squares, features.squares)
        return dots * (products * dots + slopes) + curvature

    def gradients(self, left: Features, right: Features, weights: Array, outputscale: float) -> Array:
        """The trend's part in the gradients of a posterior mean and variance at the left rows: `2 x rows x columns`.

        `weights` (`2 x left x right`) holds the derivatives of the two by `covariance(left, right)`.
        """
        slopes, bowl, squares, products = self.variances
        by_linear = (weights * (slopes + 2 * products * (left.linear @ right.linear.T))) @ right.linear
        by_squares = weights @ right.squares
        dots = np.einsum("ij,ij->i", left.linear, left.linear)[:, None]
        by_linear[1] += outputscale * (2 * slopes + 4 * products * dots) * left.linear
        by_squares[1] += 2 * outputscale * left.squares
        by_squares = squares * by_squares + bowl * by_squares.sum(axis=2, keepdims=True)
        by_squares[0] += DOME
        scale = self.basis.linear_scale
        return by_linear * scale + by_squares * left.linear * (2 * self.basis.square_scale / scale)
