"""Learning where trials fail: a GP classifier with a probit likelihood (Rasmussen and Williams 2006, section 3.6)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import erfcx, log_ndtr

from nextpoint.engine.fitting import Results, fit_metric
from nextpoint.engine.gp import GP
from nextpoint.engine.kernels import correlation
from nextpoint.engine.likelihood import cholesky
from nextpoint.engine.scores import LogProbability, Score
from nextpoint.space import Space
from nextpoint.space.axes import Array

MOST_ROWS = 200
DAMPING = 0.6
LEAST_PRECISION = 1e-10


class Pattern(NamedTuple):
    lengthscale: float
    """As a multiple of the cube's diagonal."""
    variance: float
    """Of the latent function. The likelihood adds 1, so a large one makes a sharp edge."""
    handicap: float
    """In log predictive probability, so that a few unlucky trials do not pass for a pattern."""
    caution: float
    """The chance of success is raised to this power. Creeping up to an edge, one trial in about this many hits it."""
    safe_share: float
    """A row is safe with this share of the best chance among the results."""
    sweeps: int


# A tendency may be no more than bad luck, so it is trusted less than an edge that no trial contradicts.
PATTERNS = {
    "random": Pattern(1e3, 1.0, handicap=0.0, caution=1.0, safe_share=0.0, sweeps=6),
    "tendency": Pattern(0.4, 4.0, handicap=2.0, caution=3.0, safe_share=0.5, sweeps=8),
    "patches": Pattern(0.2, 1e3, handicap=2.0, caution=8.0, safe_share=0.95, sweeps=16),
    "wall": Pattern(1.0, 1e5, handicap=1.0, caution=8.0, safe_share=0.95, sweeps=20),
}


class Failures:
    """Takes the pattern that best predicts each outcome from the others. `random` gives one chance everywhere."""

    def __init__(self, space: Space, succeeded: Array, failed: Array, *, state: object, refit: bool) -> None:
        share = min(1.0, MOST_ROWS / (len(succeeded) + len(failed)))
        succeeded, failed = _thinned(succeeded, share), _thinned(failed, share)
        x, outcomes = np.vstack([succeeded, failed]), np.repeat([1.0, -1.0], [len(succeeded), len(failed)])
        results = Results(x, outcomes, np.full(len(x), np.nan))
        self.fit = fit_metric(space, results, warped=False, state=state, refit=refit)
        """A regression on the outcomes. It cannot draw a sharp edge, but tells which parameters matter."""
        relevance = self.fit.gp.lengthscales**-2
        diagonal = np.sqrt(relevance.sum() / relevance)
        classifiers = {pattern: _classifier(x, outcomes, diagonal, pattern) for pattern in PATTERNS.values()}
        self.pattern = max(classifiers, key=lambda pattern: classifiers[pattern][0])
        self.gp = classifiers[self.pattern][1]

    def penalty(self) -> Score:
        """To add to an acquisition that is a logarithm."""
        return LogProbability(self.gp, 0.0, noise=1.0, weight=self.pattern.caution)

    def chance(self, x: Array) -> Array:
        """The probability of success at each row."""
        return np.exp(self.penalty().values(x) / self.pattern.caution)


def _thinned(rows: Array, share: float) -> Array:
    """The latest rows, and as many spread evenly over the earlier ones."""
    count = math.ceil(share * len(rows))
    earlier = len(rows) - (count + 1) // 2
    return np.vstack([rows[np.linspace(0, earlier, count // 2, endpoint=False).astype(int)], rows[earlier:]])


def _classifier(x: Array, outcomes: Array, diagonal: Array, pattern: Pattern) -> tuple[float, GP]:
    """Its leave-one-out score and its latent GP, by expectation propagation with every site updated at once."""
    lengthscales = pattern.lengthscale * diagonal
    prior = pattern.variance * correlation("matern52", x, x, lengthscales)
    # Each outcome stands in as a normal observation with this precision, and this mean times the precision.
    precision, pull = np.full(len(x), 1 / pattern.variance), outcomes / math.sqrt(pattern.variance)
    for _ in range(pattern.sweeps):
        # Scaled so that the matrix stays well conditioned where a site has no precision.
        root = np.sqrt(precision)
        whitener = lapack.dtrtri(cholesky(root[:, None] * prior * root + np.eye(len(x))), lower=True)[0]
        inverse = np.einsum("ij,ij->j", whitener, whitener)
        variance = np.maximum(1 / inverse - 1, 0) / precision
        mean = (pull / root - whitener.T @ (whitener @ (pull / root)) / inverse) / root
        total = np.sqrt(variance + 1)
        z = np.minimum(outcomes * mean / total, 8)
        hazard = math.sqrt(2 / math.pi) / erfcx(-z / math.sqrt(2))
        shrink = hazard * (hazard + z) / total**2
        wanted = np.maximum(shrink / (1 - shrink * variance), LEAST_PRECISION)
        precision += DAMPING * (wanted - precision)
        pull += DAMPING * (wanted * mean + outcomes * hazard / total * (1 + wanted * variance) - pull)
    gp = GP(
        x,
        pull / precision,
        kernel="matern52",
        lengthscales=lengthscales,
        outputscale=pattern.variance,
        noise=1 / precision,
        mean=0.0,
    )
    return float(log_ndtr(z).sum()) - pattern.handicap, gp
