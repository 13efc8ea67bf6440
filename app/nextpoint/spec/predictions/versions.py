"""The versions of a calibrator or a conformal predictor, and a fit as a document."""

from typing import Any, Generic, Literal, TypeVar

from nextpoint.spec.base import Input, Positive, Reply, examples
from nextpoint.spec.predictions.calibrators import Calibration, CalibratorSummary
from nextpoint.spec.predictions.conformal import ConformalSummary
from nextpoint.spec.predictions.uploads import Kind

Summary = TypeVar("Summary")


class Versions(Reply, Generic[Summary]):
    current: int
    """The one that answers a call that pins none."""
    versions: list[Summary]
    """Newest first. Each one's `updated_at` is when it was fitted."""


class CalibratorVersions(Versions[CalibratorSummary]):
    pass


class ConformalVersions(Versions[ConformalSummary]):
    pass


class Rollback(Input):
    model_config = examples({"version": 1})

    version: Positive
    """The one to use from now on. It may also be later than the current one."""


class ExportedStratum(Reply):
    rows: int
    threshold: float | None
    scores: list[float] | None
    """Ascending. Other values of `alpha`, p-values and weights need them."""
    totals: list[float] | None
    """Along `scores`, the running sum of their weights; for abstention, of the wrong rows."""
    pressure: float | None
    """Set once labels have moved the threshold: the level of the quantile is alpha / exp(pressure)."""


class ExportedFit(Reply):
    """What `nextpoint_client.load_fit` reads."""

    format: Literal["nextpoint-fit"]
    format_version: int
    name: str
    version: int
    kind: Kind
    classes: list[str] | None
    calibration: Calibration | None
    settings: dict[str, Any] | None
    """Null for a calibrator."""
    strata: dict[str, ExportedStratum] | None
    """By class or group when `conditional`, and otherwise under the empty name."""
