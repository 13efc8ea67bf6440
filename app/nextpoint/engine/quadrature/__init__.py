"""Bayesian quadrature: the integral of an expensive function f against a prior p, and where to evaluate f next.

x is a point in the prior's standard coordinates, and t the same point in the frame of the focus q.
"""

from nextpoint.engine.quadrature.strategy import Quadrature, report

__all__ = ["Quadrature", "report"]
