"""Learning where trials fail: a GP classifier with a probit likelihood (Rasmussen and Williams 2006, section 3.6)."""

import math
from typing import NamedTuple

import numpy as np
import torch
from gpytorch.means import ZeroMean
from scipy.linalg import lapack
from scipy.special import betaln, erfcx, log_ndtr, ndtr

from nextpoint.engine.models.assembly import OUTPUTSCALE
from nextpoint.engine.models.closed_forms import cholesky, correlation
from nextpoint.engine.models.gp import ClosedFormGP
from nextpoint.engine.models.kernels import MixedKernel, scaled
from nextpoint.engine.models.noise import RowNoise
from nextpoint.engine.models.outcome import Training
from nextpoint.engine.models.posteriors import moments
from nextpoint.engine.models.priors import Layout
from nextpoint.engine.models.results import Results, subsample
from nextpoint.engine.models.surrogates import fit_gp
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.work import State

MOST_ROWS = 200
DAMPING = 0.6
LEAST_PRECISION = 1e-10
# The weight of the regression's opinion of which parameters matter. It tends to blame one parameter for a slanted edge.
TRUST = 0.4


class Pattern(NamedTuple):
    lengthscale: float
    """As a multiple of the cube's diagonal."""
    variance: float
    """Of the latent function. The likelihood adds 1, so a large one makes a sharp edge."""
    handicap: float
    """In log evidence, so that a few unlucky trials do not pass for a pattern."""
    caution: float
    """The chance of success is raised to this power. Creeping up to an edge, one trial in about this many hits it."""
    safe_share: float
    """A row is safe with this share of the best chance among the results."""
    sweeps: int


# A tendency may be no more than bad luck, so it is trusted less than an edge that no trial contradicts.
PATTERNS = {
    "random": Pattern(1e3, 1.0, handicap=0.0, caution=1.0, safe_share=0.0, sweeps=6),
    "tendency": Pattern(0.4, 4.0, handicap=1.5, caution=3.0, safe_share=0.5, sweeps=8),
    "wall": Pattern(1.0, 1e5, handicap=1.5, caution=8.0, safe_share=0.95, sweeps=20),
}


class Failures:
    """Takes the pattern with the most evidence. `random` gives one chance everywhere.

    Leave-one-out scores would not do: once a false wall steers the search, every random failure near it confirms it.
    """

    def __init__(self, space: Space, succeeded: Array, failed: Array, *, state: State, refit: bool) -> None:
        share = min(1.0, MOST_ROWS / (len(succeeded) + len(failed)))
        succeeded, failed = _thinned(succeeded, share), _thinned(failed, share)
        x, outcomes = np.vstack([succeeded, failed]), np.repeat([1.0, -1.0], [len(succeeded), len(failed)])
        results = Results(x, outcomes, np.full(len(x), np.nan))
        self.regression = fit_gp(Training(space, results, state=state, refit=refit))
        """A regression on the outcomes. It cannot draw a sharp edge, but tells which parameters matter."""
        relevance = self.regression.model.factor.prior.terms[0].lengthscales ** -2
        diagonal = (TRUST * relevance / relevance.sum() + (1 - TRUST) / len(relevance)) ** -0.5
        classifiers = {pattern: _classifier(x, outcomes, diagonal, pattern) for pattern in PATTERNS.values()}
        evidence = {pattern: found for pattern, (found, *_) in classifiers.items()}
        evidence[PATTERNS["random"]] += _rarity(len(succeeded), len(failed))
        self.pattern = max(evidence, key=evidence.__getitem__)
        _, sites, variances = classifiers[self.pattern]
        kernel = scaled(MixedKernel("matern52", Layout((1,) * space.width)), OUTPUTSCALE)
        kernel.outputscale = self.pattern.variance
        kernel.base_kernel.base_kernel.lengthscale = torch.tensor(self.pattern.lengthscale * diagonal)
        self.model = ClosedFormGP(x, sites, RowNoise.exactly(variances), covar_module=kernel, mean_module=ZeroMean())
        """A trial succeeds when this function, plus standard normal noise, is positive."""
        self.model.freeze()

    def chance(self, x: Array) -> Array:
        """The probability of success at each row."""
        mean, variance = moments(self.model, x)
        return ndtr(mean / np.sqrt(variance + 1))


def _rarity(successes: int, failures: int) -> float:
    """Random failures seldom take most trials: the log evidence that a Beta(3, 1) prior gains on a flat one."""
    return float(betaln(successes + 3, failures + 1) - betaln(3, 1) - betaln(successes + 1, failures + 1))


def _thinned(rows: Array, share: float) -> Array:
    """The latest rows, and as many spread evenly over the earlier ones."""
    count = math.ceil(share * len(rows))
    return rows[subsample(len(rows), count, np.arange(len(rows))[len(rows) - (count + 1) // 2 :])]


def _classifier(x: Array, outcomes: Array, diagonal: Array, pattern: Pattern) -> tuple[float, Array, Array]:
    """Its log evidence less the handicap, and its sites' means and variances, by parallel expectation propagation."""
    prior = pattern.variance * correlation("matern52", x, x, pattern.lengthscale * diagonal)
    # Each outcome stands in as a normal observation with this precision, and this mean times the precision.
    precision, pull = np.full(len(x), 1 / pattern.variance), outcomes / math.sqrt(pattern.variance)
    for _ in range(pattern.sweeps):
        # Scaled so that the matrix stays well conditioned where a site has no precision.
        root = np.sqrt(precision)
        whitener = lapack.dtrtri(cholesky(root[:, None] * prior * root + np.eye(len(x))), lower=True)[0]
        inverse = np.einsum("ij,ij->j", whitener, whitener)
        variance = np.maximum(1 / inverse - 1, 0) / precision
        whitened = whitener @ (pull / root)
        solved = whitener.T @ whitened
        mean = (pull / root - solved / inverse) / root
        total = np.sqrt(variance + 1)
        z = np.minimum(outcomes * mean / total, 8)
        hazard = math.sqrt(2 / math.pi) / erfcx(-z / math.sqrt(2))
        shrink = hazard * (hazard + z) / total**2
        wanted = np.maximum(shrink / (1 - shrink * variance), LEAST_PRECISION)
        precision += DAMPING * (wanted - precision)
        pull += DAMPING * (wanted * mean + outcomes * hazard / total * (1 + wanted * variance) - pull)
    terms = log_ndtr(z) + np.log(whitener.diagonal()) + (solved**2 / inverse - whitened**2 - np.log(inverse)) / 2
    return float(terms.sum()) - pattern.handicap, pull / precision, 1 / precision
