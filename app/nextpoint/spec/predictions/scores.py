"""How good, and how well calibrated, a set of predictions is."""

from typing import Annotated, Literal

from pydantic import Field

from nextpoint.spec import limits as general_limits
from nextpoint.spec.base import Input, Name, Reply
from nextpoint.spec.predictions import limits

Binning = Literal["equal_width", "equal_count"]
DiagramFormat = Literal["png", "svg", "json"]


class ScoreOptions(Input):
    bins: int = Field(15, ge=1, le=limits.BINS)
    binning: Binning = "equal_width"
    """Bins are (low, high], with 0 in the first. Equal confidences always share a bin."""
    level: float | None = Field(None, gt=0, lt=1)
    """For regression: the coverage that `lower` and `upper` claim, or at which to score intervals from `std`.
    By default the upload's `level`, or else 0.9."""


class ReportOptions(ScoreOptions):
    resamples: int = Field(0, ge=0, le=limits.RESAMPLES)
    """Above 0, adds 95% bootstrap `intervals`."""
    seed: int = Field(0, ge=0, le=general_limits.INTEGER)


class DiagramOptions(ScoreOptions):
    calibrator: Name | None = None
    """Also draw the predictions as this calibrator repairs them."""


class Interval(Reply):
    lower: float
    upper: float


class Bin(Reply):
    """One row of the reliability table. An empty bin has nulls."""

    low: float
    high: float
    count: int
    confidence: float | None
    accuracy: float | None
    """Under `positive_class`, the share of positives."""
    lower: float | None
    """With `upper`, the exact 95% interval of `accuracy`."""
    upper: float | None


class Level(Reply):
    """How often central intervals of one nominal level held the truth."""

    nominal: float
    coverage: float
    lower: float
    """With `upper`, the exact 95% interval of `coverage`."""
    upper: float
    mean_width: float


class Noise(Reply):
    """The calibration error that a perfectly calibrated model would show on these rows, by simulation."""

    expected: float
    upper: float
    """Exceeded one time in twenty."""
    p_value: float
    """How often such a model would show at least the measured error."""


class _Scores(Reply):
    rows: int
    summary: str
    intervals: dict[str, Interval] | None = None
    """By score: its 95% percentile bootstrap interval."""


class ClassificationScores(_Scores):
    """Scores that need every class's probability are null for a top-class-only upload."""

    kind: Literal["top_label", "positive_class"]
    """What `ece`, `mce` and `bins` describe: the most probable class, or a one-column upload's positive class."""
    accuracy: float
    ece: float
    mce: float
    classwise_ece: float | None = None
    brier: float | None = None
    """The squared error summed over classes and divided by their number."""
    brier_sum: float | None = None
    log_loss: float | None = None
    """In nats, with probabilities clipped at 2^-52."""
    noise: Noise
    bins: list[Bin]
    groups: dict[str, "ClassificationScores"] | None = None


class RegressionScores(_Scores):
    """Scores that need a `mean`, a `std` or bounds are null without them."""

    kind: Literal["regression"] = "regression"
    rmse: float | None = None
    mae: float | None = None
    level: float | None = None
    coverage: float | None = None
    """Of the uploaded bounds; without them, of the normal interval at `level`."""
    mean_width: float | None = None
    interval_score: float | None = None
    sharpness: float | None = None
    """The root mean square of `std`; without it, `mean_width`."""
    log_score: float | None = None
    """The negative log density under a normal distribution, in nats. Lower is better."""
    crps: float | None = None
    calibration_error: float | None = None
    """The mean distance between coverage and nominal level over `levels`."""
    crossed: int = 0
    """Rows whose `lower` exceeded their `upper`. The two were swapped."""
    noise: Noise | None = None
    levels: list[Level] = []
    groups: dict[str, "RegressionScores"] | None = None


Scores = Annotated[ClassificationScores | RegressionScores, Field(discriminator="kind")]
