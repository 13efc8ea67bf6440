"""Conformal predictors: sets and intervals that hold the truth at a chosen rate."""

from typing import Annotated, Any, Literal

from pydantic import Field

from nextpoint.spec import limits as general_limits
from nextpoint.spec.base import WHOLE, Flag, Input, Name, Natural, Number, Page, Probability, Reply, examples
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.calibrators import Calibration, CalibratorSettings
from nextpoint.spec.predictions.scores import Interval
from nextpoint.spec.predictions.uploads import ApplyOptions, Kind, OnUpload, RowId, Source, Stored

Score = Literal["lac", "aps", "raps", "absolute", "normalized", "cqr"]


class Memory(Input):
    seconds: Annotated[Number, Field(gt=0, le=limits.REMEMBERED_SECONDS)] = 30 * 86_400
    """How long an id is kept."""
    rows: Annotated[int, Field(strict=True, ge=1, le=limits.REMEMBERED_ROWS), WHOLE] = 1_000_000
    """How many of the latest are kept."""


class ConformalSettings(Input):
    alpha: Annotated[Number, Field(ge=1e-9, lt=1)] = 0.1
    """The share of misses allowed: of rows; under `multilabel`, of a row's labels; with `abstain`, of answers."""
    score: Score | None = None
    """By default `lac` for classes; `absolute` for regression, or `cqr` where there is no mean."""
    conditional: Literal["class", "group"] | None = None
    """Give each class or group a threshold, and so a guarantee, of its own."""
    keep_top_class: Flag = False
    """Answer with the most probable class in place of an empty set."""
    penalty: Annotated[Number, Field(ge=0, le=1000)] = 0.01
    """For `raps`: added to the score for each rank past `free_classes`."""
    free_classes: Natural = 1
    seed: Natural = 0
    """Of `aps`, `raps` and the split."""
    adapt: Flag = False
    """The threshold follows the labels that `observe` gets."""
    remember: Flag | Memory = False
    """Keep the answers for rows that have an id, so that their labels can be observed alone."""
    abstain: Flag = False
    """Answer with the most probable class, or with none where that would make more than `alpha` of answers wrong."""
    confidence: Probability = 0.9
    """For `abstain`: the chance that its bound holds."""

    @property
    def memory(self) -> Memory | None:
        return Memory() if self.remember is True else self.remember or None

    def for_answers(self) -> dict[str, Any]:
        return self.model_dump(include=set(ConformalSettings.model_fields) - {"adapt", "remember"})


class SplitCalibrator(CalibratorSettings):
    share: Probability = 0.5
    """Of the rows, drawn at random, that fit the calibrator. The rest set the threshold."""


class ConformalRequest(ConformalSettings, OnUpload):
    model_config = examples({"predictions": "validation", "alpha": 0.1, "score": "lac"})

    calibrator: Name | SplitCalibrator | None = None
    """A name freezes a copy of a calibrator fitted on other rows; settings fit one on a split of these."""


class Threshold(Reply):
    rows: int
    rank: int | None
    """ceil((rows + 1)(1 - alpha)). Null with weights, `abstain` or multilabel rows, which go by other rules."""
    threshold: float | None
    """The score of that rank. Null when the rank exceeds the rows. With weights, for a row of the mean weight."""


class Guarantee(Interval):
    """Bounds on the chance that a new row's truth is covered."""

    assumes: str


class ConformalSummary(Stored):
    predictions: Source
    kind: Kind
    alpha: float
    score: Score
    rows: int
    """That set the threshold."""
    bounded: bool
    """False when there are too few rows for `alpha`: sets then hold every class, and intervals have no ends.
    With `abstain`, no row is then answered."""
    summary: str
    adapt: bool = False
    remember: Memory | None = None
    abstain: bool = False


class ConformalPredictor(ConformalSummary):
    conditional: Literal["class", "group"] | None
    keep_top_class: bool
    penalty: float
    free_classes: int
    seed: int
    confidence: float = 0.9
    weighted: bool = False
    """Whether the rows had weights. New rows then need theirs."""
    classes: list[str] | None
    rank: int | None
    """Null when `conditional`; see `thresholds`."""
    threshold: float | None
    """As fitted, also under `adapt`. Null when not bounded, or when `conditional`."""
    thresholds: dict[str, Threshold] | None
    """By class or group, when `conditional`."""
    rows_needed: int
    """The fewest rows that give a bounded threshold at this `alpha`; when `conditional`, in each class or group."""
    guarantee: Guarantee
    crossed: int
    """Rows whose `lower` exceeded their `upper`. The two were swapped."""
    calibrator: Calibration | None
    notices: list[str]


class ConformalPage(Page):
    conformal: list[ConformalSummary]


class PredictOptions(ApplyOptions):
    alpha: float | None = Field(None, ge=1e-9, lt=1)
    """In place of the fit's."""
    p_values: bool = False
    """Add each class's conformal p-value. A set holds the classes whose p-value exceeds `alpha`."""
    seed: int | None = Field(None, ge=0, le=general_limits.INTEGER)
    """For `aps` and `raps`, in place of the fit's."""


class ConformalPredictions(Reply):
    version: int
    alpha: float
    ids: list[RowId] | None = None
    sets: list[list[str]] | None = None
    """Most probable class first."""
    answered: list[bool] | None = None
    """With `abstain`: whether the set holds a class."""
    intervals: list[list[float | None]] | None = None
    """[lower, upper], both null when unbounded."""
    classes: list[str] | None = None
    """The order of `p_values`."""
    p_values: list[list[float]] | None = None
    crossed: int = 0
    notices: list[str] = []


class Coverage(Reply):
    rows: int
    coverage: float
    """Under `multilabel`, the mean share of a row's labels. With `abstain`, of the answered rows; 1 with none."""
    interval: Interval
    """The exact 95% interval of `coverage`."""
    mean_size: float | None
    """Classes in a set, or the width of an interval. Null when any is unbounded. With `abstain`, the share answered."""


class ConformalEvaluation(Coverage):
    version: int
    target: float
    holds: bool
    """False when coverage is further below `target` than the chance of both samples explains: over all rows
    or, when `conditional`, in any class or group."""
    failing: list[str]
    """When `conditional`, the classes or groups in which it does not hold, the least covered first."""
    summary: str
    empty_sets: int
    """For intervals, those that shrank to a point."""
    crossed: int
    by_class: dict[str, Coverage] | None
    by_group: dict[str, Coverage] | None
    by_size: dict[str, Coverage] | None
    notices: list[str]
