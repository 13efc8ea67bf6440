"""What is stored so that an upload or a fit can be used. These are stored formats: add fields only with defaults."""

from functools import lru_cache
from typing import NamedTuple

from pydantic import BaseModel

from nextpoint.spec.predictions.calibrators import Calibration
from nextpoint.spec.predictions.conformal import ConformalSettings, Threshold
from nextpoint.spec.predictions.uploads import Kind


class ArrayLayout(BaseModel):
    """One array in a blob, in column-major order."""

    start: int
    dtype: str
    shape: list[int]


class _State(BaseModel):
    kind: Kind
    classes: list[str] | None
    columns: dict[str, str | list[str]]
    """How the upload was read."""
    fingerprint: str
    """Of the upload's rows."""


class UploadState(_State):
    are_logits: bool
    group_names: list[str]
    arrays: dict[str, ArrayLayout]


class FitState(_State):
    """A conformal predictor's blob holds its scores, as little-endian doubles."""

    calibration: Calibration | None
    calibration_error: float = 0
    """A calibrator's, cross-validated."""
    settings: ConformalSettings = ConformalSettings()
    strata: dict[str, Threshold] = {}


class Fit(NamedTuple):
    version: int
    state: FitState
    scores: bytearray | None


parse_fit = lru_cache(maxsize=64)(FitState.model_validate_json)
