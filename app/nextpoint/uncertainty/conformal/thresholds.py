"""The conformal quantile, in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np

from nextpoint.spec.predictions.conformal import Guarantee, Threshold


def threshold_of(ordered_scores: np.ndarray, alpha: float) -> Threshold:
    rows = len(ordered_scores)
    # In floats, 150 * (1 - 0.18) is a little over 123.
    rank = math.ceil((rows + 1) * (1 - Fraction(str(alpha))))
    return Threshold(rows=rows, rank=rank, threshold=ordered_scores[rank - 1] if rank <= rows else None)


def rows_needed(alpha: float) -> int:
    return math.ceil(1 / Fraction(str(alpha))) - 1


def guarantee(alpha: float, rows: int, conditional: str | None) -> Guarantee:
    lower = 1 - Fraction(str(alpha))
    scope = f"within each {conditional}" if conditional else "over all rows, not within a class or for a given input"
    return Guarantee(
        lower=float(lower),
        upper=min(float(lower + Fraction(1, rows + 1)), 1),
        assumes=(
            "New rows are exchangeable with these, and the model was not trained or tuned on these. "
            f"The chance is an average over calibration sets and {scope}. "
            "The upper bound also needs untied scores and no forced class."
        ),
    )
