"""What each kind of conformal predictor promises."""

import math
from fractions import Fraction

from nextpoint.spec.predictions.conformal import ConformalSettings, Guarantee
from nextpoint_client.offline.thresholds import ABSTENTION_GRID

_UNSEEN = "the model was not trained or tuned on these"


def rows_needed(alpha: float) -> int:
    return math.ceil(1 / Fraction(str(alpha))) - 1


def rows_needed_to_answer(alpha: float, confidence: float) -> int:
    """For abstention: so many rows without a mistake pass the test at any threshold."""
    return math.ceil(math.log((1 - confidence) / len(ABSTENTION_GRID)) / math.log1p(-alpha))


def target(alpha: float) -> float:
    return float(1 - Fraction(str(alpha)))


def promise(settings: ConformalSettings, rows: int, *, multilabel: bool, weighted: bool) -> tuple[Guarantee, str]:
    """The guarantee, and a sentence that states it. `rows` are those of the smallest stratum."""
    lower, conditional = target(settings.alpha), settings.conditional
    each = f", in each {conditional}" if conditional else ""
    scope = f"within each {conditional}" if conditional else "over all rows, not within a class or for a given input"
    upper = 1.0
    assumes = (
        f"New rows are exchangeable with these, and {_UNSEEN}. "
        f"The chance is an average over calibration sets and {scope}."
    )
    if settings.abstain:
        sentence = (
            f"With {100 * settings.confidence:g}% confidence, at least {lower:.6g} of the answers are right{each}."
        )
        assumes = f"New rows and these are drawn independently from one population, and {_UNSEEN}."
    elif multilabel:
        sentence = f"On average, a set holds at least {lower:.6g} of the labels of a new row that has any{each}."
    elif weighted:
        sentence = f"A new row from the shifted inputs is covered with a probability of at least {lower:.6g}{each}."
        assumes = (
            "Each weight is the density of the row's input in use over that among these rows, up to one factor. "
            f"Labels depend on inputs as they did, and {_UNSEEN}. The chance is an average {scope}."
        )
    elif settings.adapt:
        sentence = f"The threshold follows observed labels, so that coverage tends to {lower:.6g} over time{each}."
        assumes = (
            "Labels keep coming, and which rows get one does not depend on whether they were covered. "
            "The share is an average over the observed rows in the long run, not the chance for any one row."
        )
    else:
        upper = min(float(1 - Fraction(str(settings.alpha)) + Fraction(1, rows + 1)), 1)
        sentence = f"A new row like these is covered with a probability from {lower:.6g} to {upper:.6g}{each}."
        assumes += " The upper bound also needs untied scores and no forced class."
    return Guarantee(lower=lower, upper=upper, assumes=assumes), sentence
