"""Whether another trial is worth running."""

import numpy as np

from nextpoint.engine.belief import Belief
from nextpoint.spec.readings import Advice

# Without a price, a gain is little when it is under this share of the distance from the median result to the best.
LITTLE = 1e-3


def expected_gain(belief: Belief, best: float) -> float:
    """The greatest expected improvement on a latent `best` among the belief's rows, in the user's units."""
    values, weights = belief.outcomes()
    return float((np.maximum(belief.warp.sign * (values - belief.warp.values(np.array(best))), 0) @ weights).max())


def advise(gain: float, *, spread: float, price: float | None, results: int, parameters: int) -> Advice:
    """`spread` is the distance from the median result to the best, and 0 when all results are equal."""
    needed = 10 + 3 * parameters
    if results < needed:
        stop, reason = False, f"too early to judge: {results} results of the {needed} that this space needs"
    elif not spread:
        stop, reason = False, "every result so far is the same, so the model has nothing to judge by"
    elif price is not None:
        stop = gain < price
        size = f"{'under' if stop else 'over'} its price of {price:g}"
        reason = f"the next trial is expected to gain {gain:.3g}, {size}"
    else:
        stop = gain < LITTLE * spread
        size = f"{'under' if stop else 'over'} {LITTLE:.1%} of the distance from the median result to the best"
        reason = f"the next trial is expected to gain {gain:.3g}, {size}"
    return Advice(stop=stop, reason=reason, expected_improvement=gain)
