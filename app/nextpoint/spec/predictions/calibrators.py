"""Calibrators: maps from a model's outputs to ones that can be trusted."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nextpoint.spec.base import WHOLE, Input, Natural, Number, Page, Reply, examples
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.scores import Scores
from nextpoint.spec.predictions.uploads import Kind, OnUpload, RowId, Source, Stored

Method = Literal["temperature", "platt", "histogram", "isotonic", "label_smoothing", "variance_scaling"]
Parameters = dict[str, float | list[float] | list[list[float]]]


class CalibratorSettings(Input):
    method: Literal["auto", Method] = "auto"
    """`auto` takes the method with the least cross-validated log loss."""
    bins: Annotated[int, Field(strict=True, ge=1, le=limits.BINS), WHOLE] = 15
    """For `histogram`."""
    smoothing: Annotated[Number, Field(ge=0, le=1)] | None = None
    """For `label_smoothing`: e in (1 - e) p + e / C. Fitted unless given."""

    @model_validator(mode="after")
    def _smoothing_is_used(self) -> Self:
        if self.smoothing is not None and self.method != "label_smoothing":
            raise ValueError("`smoothing` needs the method `label_smoothing`")
        return self


class CalibratorRequest(CalibratorSettings, OnUpload):
    model_config = examples({"predictions": "validation", "method": "temperature"})

    seed: Natural = 0
    """Of the folds."""


class Calibration(Reply):
    """A fitted map."""

    method: Method
    parameters: Parameters
    """`temperature`; `slope` and `intercept`; `values` by bin; `inputs` and `outputs`; `smoothing`; or `scale`.
    Methods that work a class at a time have an entry per class, or with two classes one for the second."""


class CalibratorSummary(Stored):
    predictions: Source
    kind: Kind
    method: Method
    rows: int
    summary: str


class CalibratorFit(Calibration):
    summary: str
    classes: list[str] | None
    before: Scores
    after: Scores
    """Each row was calibrated by a fit that had not seen it."""
    cross_validated: Literal[True] = True
    folds: int
    candidates: dict[str, float]
    """Each method tried, with its cross-validated log loss."""
    notices: list[str]


class Calibrator(CalibratorFit, CalibratorSummary):
    pass


class CalibratorPage(Page):
    calibrators: list[CalibratorSummary]


class Calibrated(Reply):
    """Row for row, the fields that suit the calibrator's kind; the others are null."""

    version: int
    ids: list[RowId] | None = None
    classes: list[str] | None = None
    probabilities: list[list[float]] | list[float] | None = None
    """In the order of `classes`. For `binary`, one number per row: the positive class's."""
    confidence: list[float] | None = None
    mean: list[float] | None = None
    std: list[float] | None = None
    notices: list[str] = []


class CalibratorEvaluation(Reply):
    version: int
    before: Scores
    after: Scores
    holds: bool
    """Whether the calibration error is within noise of what it was, cross-validated, when fitted."""
    summary: str
    notices: list[str]
