"""A whole experiment as one JSON document. Every later release reads each `version`."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, ConfigDict, Field

from nextpoint.spec import limits
from nextpoint.spec.base import Flag, Input, Label, Metadata, Natural, Number, PointInput, Text, examples
from nextpoint.spec.definition import Definition
from nextpoint.spec.rationale import Rationale
from nextpoint.spec.trials import Censored, NonNegative, Source, TrialState, Values
from nextpoint.spec.work import State

Errors = Annotated[dict[Label, NonNegative], Field(max_length=limits.METRICS)]


class ArchivedPrediction(Input):
    mean: Number
    std: Number
    lower: Number | None
    upper: Number | None


class ArchivedReport(Input):
    step: Natural
    values: Values


class ArchivedResult(Input):
    state: TrialState
    parameters: PointInput
    values: Values | None = None
    unmeasured: Annotated[list[Label], Field(max_length=limits.METRICS)] | None = None
    sem: Errors | None = None
    censored: Censored | None = None
    cost: NonNegative | None = None
    zero: Flag = False
    reason: Text | None = None


class ArchivedCorrection(ArchivedResult):
    corrected_at: AwareDatetime


class ArchivedTrial(ArchivedResult):
    id: Natural
    source: Source
    worker: Label | None = None
    fallback_reason: Text | None = None
    observations_seen: Natural | None = None
    stale: Flag = False
    predictions: dict[Label, ArchivedPrediction] | None = None
    forecast: State | None = None
    """The engine's own record of its prediction, by which its intervals are checked."""
    rationale: Rationale | None = None
    expected_cost: NonNegative | None = None
    retry_of: Natural | None = None
    retries: Natural = 0
    suggested_parameters: PointInput | None = None
    reports: list[ArchivedReport] = []
    corrections: list[ArchivedCorrection] = []
    metadata: Metadata = {}
    definition_version: Natural = 0
    """Its place in `definitions` when the trial began."""
    revision: Natural | None = None
    """Orders the trials by when they ended."""
    lease_seconds: Annotated[Number, Field(gt=0, le=limits.LEASE_SECONDS)] | None = None
    resumable: Flag = False
    created_at: AwareDatetime
    finished_at: AwareDatetime | None = None


class ArchivedPoint(Input):
    """A queued point, or one that is to be offered again."""

    parameters: PointInput
    given: PointInput | None = None
    source: Source = "queued"
    retry_of: Natural | None = None
    retries: Natural = 0
    metadata: Metadata = {}


class Archive(Input):
    model_config = ConfigDict(json_schema_mode_override="validation") | examples(
        {
            "format": "nextpoint-experiment",
            "version": 1,
            "definitions": [{"name": "moved", "parameters": [{"name": "x", "type": "float", "low": 0, "high": 1}]}],
            "created_at": "2026-01-01T00:00:00Z",
        }
    )

    format: Literal["nextpoint-experiment"]
    version: Literal[1]
    uid: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")] | None = None
    definitions: Annotated[list[Definition], Field(min_length=1)]
    """Every definition that the experiment has had. The last is the current one."""
    paused: Flag = False
    created_at: AwareDatetime
    trials: Annotated[list[ArchivedTrial], Field(fail_fast=True)] = []
    queue: list[ArchivedPoint] = []
    engine_state: State = {}
    """Where the next fit starts."""
