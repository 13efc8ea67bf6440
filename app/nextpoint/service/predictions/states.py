"""What is stored so that an upload or a fit can be used. These are stored formats: add fields only with defaults."""

from functools import lru_cache

from pydantic import BaseModel

from nextpoint.spec.predictions.calibrators import Calibration
from nextpoint.spec.predictions.conformal import ConformalSettings, Threshold
from nextpoint.spec.predictions.uploads import Kind


class ArrayLayout(BaseModel):
    """One array in a blob, in column-major order."""

    start: int
    dtype: str
    shape: list[int]


class Layout(BaseModel):
    """What more rows must be like."""

    kind: Kind
    classes: list[str] | None
    columns: dict[str, str | list[str]]
    """How the upload was read."""
    fingerprint: str
    """Of the upload's rows."""


class UploadState(Layout):
    are_logits: bool
    group_names: list[str]
    arrays: dict[str, ArrayLayout]
    first_row: int | None = None
    """Its number in the file. None for an upload of the first release, which kept no numbers."""


class FitState(Layout):
    """A conformal predictor's blob holds its scores, and then any totals, as little-endian doubles."""

    calibration: Calibration | None
    calibration_error: float = 0
    """A calibrator's, cross-validated."""
    rows: int | None = None
    """That a calibrator was fitted on. They are its upload's first, however many are appended."""
    settings: ConformalSettings = ConformalSettings()
    strata: dict[str, Threshold] = {}
    lengths: list[int] = []
    """How many scores each stratum has, where the blob has totals. Otherwise each has one for each row."""
    weighted: bool = False
    effective_rows: dict[str, int] = {}


parse_fit = lru_cache(maxsize=64)(FitState.model_validate_json)
