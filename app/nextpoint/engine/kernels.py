"""Stationary kernels as functions of the squared distance, written to touch as little memory as they can."""

from typing import Literal

import numpy as np

from nextpoint.space.axes import Array

Kernel = Literal["se", "matern32", "matern52"]


def squared_distances(left: Array, right: Array) -> Array:
    """`len(left) x len(right)`, in one matrix product. Centre the rows first, or near neighbours lose precision."""
    width = left.shape[1]
    first, second = np.ones((len(left), width + 2)), np.ones((len(right), width + 2))
    first[:, :width], first[:, width] = -2 * left, np.einsum("ij,ij->i", left, left)
    second[:, :width], second[:, width + 1] = right, np.einsum("ij,ij->i", right, right)
    squares = first @ second.T
    return np.abs(squares, out=squares)


def correlation_and_slope(kernel: Kernel, squares: Array) -> tuple[Array, Array]:
    """The correlation, and its derivative by the squared distance. Overwrites `squares`."""
    if kernel == "se":
        # Beyond the cap the factorisation would crawl through denormal numbers.
        squares *= -0.5
        correlation = np.exp(np.maximum(squares, -100, out=squares), out=squares)
        return correlation, -0.5 * correlation
    squares *= 3 if kernel == "matern32" else 5
    distance = np.sqrt(squares)
    decay = np.maximum(-distance, -100)
    np.exp(decay, out=decay)
    distance += 1
    distance *= decay
    if kernel == "matern32":
        decay *= -1.5
        return distance, decay
    squares *= decay
    squares *= 1 / 3
    squares += distance
    distance *= -5 / 6
    return squares, distance


def correlation(kernel: Kernel, left: Array, right: Array, lengthscales: Array) -> Array:
    """The kernel matrix at an outputscale of 1."""
    centre = right.mean(axis=0)
    squares = squared_distances((left - centre) / lengthscales, (right - centre) / lengthscales)
    return correlation_and_slope(kernel, squares)[0]
