"""Conjugate Bayesian intervals for a mean, to set beside the bootstrap's."""

import numpy as np
from scipy import stats

from nextpoint.spec.predictions.bootstrap import Credible, FamilyName, Prior
from nextpoint.uncertainty.bootstrap.families import FAMILIES, normal_posterior


def credible_interval(x: np.ndarray, family: FamilyName | None, prior: Prior | None, level: float) -> Credible | None:
    """Without a `prior`: the uniform one for a proportion, Jeffreys's for a rate, the reference one for a normal.

    Families without a conjugate prior for their mean are taken as normal. None where the posterior is improper.
    """
    count, total = len(x), float(x.sum())
    if family == "bernoulli" or (family is None and FAMILIES["bernoulli"].allows(x).all()):
        a, b = (prior.alpha, prior.beta) if prior else (1, 1)
        a, b = a + total, b + count - total
        posterior, name = stats.beta(a, b), f"Beta({a:g}, {b:g})"
    elif family == "poisson":
        a, b = (prior.alpha, prior.beta) if prior else (0.5, 0)
        a, b = a + total, b + count
        posterior, name = stats.gamma(a, scale=1 / b), f"Gamma(shape {a:g}, rate {b:g})"
    elif family == "exponential":
        a, b = (prior.alpha, prior.beta) if prior else (0, 0)
        a, b = a + count, b + total
        posterior, name = stats.invgamma(a, scale=b), f"inverse Gamma(shape {a:g}, scale {b:g})"
    else:
        # A prior on another family's parameters says nothing about a normal's.
        prior = prior if prior and family in (None, "normal") else Prior.model_construct(alpha=0, beta=0)
        (centre,), (squares,) = normal_posterior(x[None], prior)
        freedom = count + 2 * prior.alpha - (prior.weight == 0)
        scale = np.sqrt(squares / freedom / (count + prior.weight))
        posterior, name = stats.t(freedom, centre, scale), f"Student t({freedom:g}, mean {centre:g}, scale {scale:g})"
    with np.errstate(all="ignore"):
        lower, upper = posterior.interval(level)
    return Credible(lower=lower, upper=upper, posterior=name) if np.isfinite([lower, upper]).all() else None
