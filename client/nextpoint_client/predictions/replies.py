"""Replies about predictions. The OpenAPI schema describes each field."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from nextpoint_client.replies import Reply, reply


@reply
class Interval(Reply):
    lower: float
    upper: float


@reply
class Stored(Reply):
    name: str
    uid: str
    version: int
    kind: str
    rows: int
    created_at: datetime
    updated_at: datetime


@reply
class Upload(Stored):
    format: str
    dropped: int
    classes: list[str] | None
    groups: list[str] | None
    columns: dict[str, Any]
    level: float | None
    suits: dict[str, Any]
    notices: list[str]


@reply
class Bin(Reply):
    low: float
    high: float
    count: int
    confidence: float | None
    accuracy: float | None
    lower: float | None
    upper: float | None


@reply
class Level(Interval):
    nominal: float
    coverage: float
    mean_width: float


@reply
class Noise(Reply):
    expected: float
    upper: float
    p_value: float


@reply
class Scores(Reply):
    """Those that the predictions do not support are None."""

    kind: str
    rows: int
    summary: str
    noise: Noise | None
    intervals: dict[str, Interval] | None
    groups: dict[str, Scores] | None

    accuracy: float | None
    ece: float | None
    mce: float | None
    classwise_ece: float | None
    brier: float | None
    brier_sum: float | None
    log_loss: float | None
    bins: list[Bin] | None

    rmse: float | None
    mae: float | None
    level: float | None
    coverage: float | None
    mean_width: float | None
    interval_score: float | None
    sharpness: float | None
    log_score: float | None
    crps: float | None
    calibration_error: float | None
    crossed: int | None
    levels: list[Level] | None


@reply
class Source(Reply):
    name: str
    uid: str
    version: int


@reply
class FitSummary(Stored):
    predictions: Source
    summary: str


@reply
class Versions(Reply):
    current: int
    versions: list[FitSummary]


@reply
class Calibration(Reply):
    method: str
    parameters: dict[str, Any]


@reply
class Calibrator(FitSummary, Calibration):
    classes: list[str] | None
    before: Scores
    after: Scores
    """Cross-validated."""
    folds: int
    candidates: dict[str, float]
    notices: list[str]


@reply
class Calibrated(Reply):
    version: int
    ids: list[Any] | None
    classes: list[str] | None
    probabilities: list[Any] | None
    """A list for each row; for a binary calibrator, the positive class's number."""
    confidence: list[float] | None
    mean: list[float] | None
    std: list[float] | None
    notices: list[str]


@reply
class Evaluation(Reply):
    version: int
    holds: bool
    summary: str
    notices: list[str]


@reply
class CalibratorEvaluation(Evaluation):
    before: Scores
    after: Scores


@reply
class Threshold(Reply):
    rows: int
    rank: int | None
    threshold: float | None


@reply
class Guarantee(Interval):
    assumes: str


@reply
class ConformalPredictor(FitSummary):
    alpha: float
    score: str
    conditional: str | None
    keep_top_class: bool
    penalty: float
    free_classes: int
    seed: int
    adapt: bool
    remember: dict[str, float] | None
    abstain: bool
    confidence: float
    weighted: bool
    classes: list[str] | None
    bounded: bool
    rank: int | None
    threshold: float | None
    thresholds: dict[str, Threshold] | None
    rows_needed: int
    guarantee: Guarantee
    crossed: int
    calibrator: Calibration | None
    notices: list[str]


@reply
class ConformalPredictions(Reply):
    version: int
    alpha: float
    ids: list[Any] | None
    sets: list[list[str]] | None
    answered: list[bool] | None
    intervals: list[list[float | None]] | None
    classes: list[str] | None
    p_values: list[list[float]] | None
    crossed: int
    notices: list[str]


@reply
class Coverage(Reply):
    rows: int
    coverage: float
    interval: Interval
    mean_size: float | None


@reply
class ConformalEvaluation(Evaluation, Coverage):
    target: float
    failing: list[str]
    empty_sets: int
    crossed: int
    by_class: dict[str, Coverage] | None
    by_group: dict[str, Coverage] | None
    by_size: dict[str, Coverage] | None


@reply
class Observed(Reply):
    version: int
    observed: int
    repeated: int
    dropped: int
    unknown: list[Any]
    rows: int
    coverage: float | None
    alarm: bool
    notices: list[str]


@reply
class Stretch(Reply):
    through: int
    rows: int
    at: datetime
    coverage: float | None
    mean_size: float | None


@reply
class ObservedCoverage(Reply):
    rows: int
    coverage: float | None
    interval: Interval | None
    mean_size: float | None
    recent: Coverage | None
    alarm: bool
    alarm_at: int | None
    history: list[Stretch]


@reply
class CoverageOverTime(ObservedCoverage):
    version: int
    target: float
    false_alarm_rate: float
    summary: str
    by_class: dict[str, ObservedCoverage] | None
    by_group: dict[str, ObservedCoverage] | None


@reply
class Histogram(Reply):
    edges: list[float]
    counts: list[int]


@reply
class Estimate(Interval):
    estimate: float
    bias: float
    standard_error: float
    histogram: Histogram


@reply
class Credible(Interval):
    posterior: str


@reply
class Bootstrap(Estimate):
    statistic: str
    method: str
    family: str | None
    interval: str
    level: float
    resamples: int
    rows: int
    parameters: dict[str, Estimate] | None
    credible: Credible | None
    notices: list[str]
