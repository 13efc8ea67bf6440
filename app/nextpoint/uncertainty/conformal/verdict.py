"""Whether coverage keeps a conformal predictor's promise, over all rows and in each class or group that has one."""

from typing import NamedTuple

import numpy as np

from nextpoint.uncertainty.sampling import SIGNIFICANCE
from nextpoint_client.offline.thresholds import rank_of


class Tally(NamedTuple):
    """New rows that were answered with one threshold."""

    fitted_rows: int | None
    """That set the threshold. None where the promise is for this very threshold, not for an average one."""
    rows: int
    misses: int


class Verdict(NamedTuple):
    holds_overall: bool
    failing: list[str]
    """The least covered first."""


def judge(tallies: dict[str, Tally], alpha: float) -> Verdict:
    """Exchangeable rows fail it with a chance of at most SIGNIFICANCE, however many strata there are.

    Half of that goes to the total, which shows a slight shift in all of them, and the strata share the rest.
    """
    level = SIGNIFICANCE / (2 if len(tallies) > 1 else 1)
    failing = [name for name, tally in tallies.items() if _too_many_misses([tally], alpha, level / len(tallies))]
    failing.sort(key=lambda name: -tallies[name].misses / tallies[name].rows)
    if len(tallies) < 2:
        return Verdict(not failing, failing)
    return Verdict(not _too_many_misses(list(tallies.values()), alpha, level), failing)


def _too_many_misses(tallies: list[Tally], alpha: float, level: float) -> bool:
    """A stratum's misses are beta-binomial, since its threshold was itself drawn (Vovk 2012)."""
    # Slow to import, and fitting does without them.
    from scipy.signal import convolve
    from scipy.stats import betabinom, binom

    misses = sum(tally.misses for tally in tallies)
    if misses <= alpha * sum(tally.rows for tally in tallies):
        return False
    # The chances of fewer misses than were seen. Adding up in pairs keeps thousands of strata quick.
    chances = []
    for fitted, rows, _ in tallies:
        counts = np.arange(min(misses, rows + 1))
        if fitted is None:
            chances.append(binom.pmf(counts, rows, alpha))
        else:
            rank = min(rank_of(fitted, alpha), fitted)
            chances.append(betabinom.pmf(counts, rows, fitted + 1 - rank, rank))
    while len(chances) > 1:
        chances = [*chances[2:], convolve(*chances[:2])[:misses]]
    return bool(1 - chances[0].sum() <= level)
