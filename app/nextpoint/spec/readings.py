"""What can be read off an experiment's model."""

from typing import Annotated

from pydantic import Field, JsonValue

from nextpoint.spec import limits
from nextpoint.spec.base import Input, Point, PointInput, Probability, Reply, Wait, examples

Points = Annotated[list[PointInput], Field(min_length=1, max_length=limits.POINTS)]


class Prediction(Reply):
    """In the user's units."""

    mean: float
    std: float
    """Of the noise-free function."""
    lower: float | None
    """With `upper`, bounds a new observation. Null when unbounded."""
    upper: float | None


class Recommendation(Reply):
    parameters: Point
    predictions: dict[str, Prediction]


class Advice(Reply):
    """Whether more trials are worth it. It ends nothing by itself."""

    stop: bool
    reason: str
    expected_improvement: float | None = None
    """What the next trial is expected to gain, in the objective's units."""


class ModelSummary(Reply):
    kind: str
    """The model in use; under `auto`, the one chosen."""
    kernel: str | None
    acquisition: str
    hyperparameters: dict[str, JsonValue]
    """By metric. Its layout depends on the kind of model."""
    fit_seconds: float
    related: dict[str, float] = {}
    """Each relative's learnt correlation with this experiment, from -1 to 1."""


class Freshness(Reply):
    observations_seen: int = 0
    """How many completed trials the model had been fitted on."""
    stale: bool = False
    """True when the model had not seen every earlier tell."""


class PredictRequest(Input):
    model_config = examples({"points": [{"lr": 0.001, "layers": 4, "optimizer": "adam"}], "level": 0.9})

    points: Points
    level: Probability = 0.9
    wait: Wait = 30
    """The most seconds to wait for a model that has seen every earlier tell."""


class Predictions(Freshness):
    predictions: list[dict[str, Prediction]]
    level: float
