"""An experiment's fitted model in a researcher's own process. `nextpoint.load_model` is the public name."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import torch
from botorch.models.model import Model
from pydantic import TypeAdapter, ValidationError
from torch import Tensor

from nextpoint.engine.analysis.predictions import reading_models
from nextpoint.engine.models.fitted import Models
from nextpoint.errors import Invalid
from nextpoint.spec.base import Point
from nextpoint.spec.points import checked_point
from nextpoint.spec.readings import ModelState
from nextpoint.spec.work import Snapshot


class FittedModel:
    """A BoTorch model, and the maps between its scales and the user's."""

    def __init__(self, models: Models, metric: str) -> None:
        outcome = models.outcomes[metric]
        self._definition, self._space, self._warp = models.definition, models.space, outcome.warp
        self.model: Model = deepcopy(outcome.model)
        """Its inputs are rows of the unit cube. Its output is warped and standardised, and greater is better."""
        self.train_X, self.train_Y = torch.tensor(outcome.results.x), self.from_units(outcome.results.values)[:, None]
        self.bounds = torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, self._space.width)

    def encode(self, points: Sequence[Point]) -> Tensor:
        """`len(points) x columns`. A categorical parameter has a column for each choice."""
        checked = [
            checked_point(self._definition, point, ("points", index), keep_outside=True)
            for index, point in enumerate(points)
        ]
        return torch.tensor(self._space.encode(checked))

    def decode(self, X: Tensor) -> list[Point]:
        """The nearest point to each row. Parameter constraints are not looked at."""
        return self._space.decode(X.numpy(force=True).reshape(-1, self._space.width))

    def to_units(self, Y: Any) -> Tensor:
        """The model's outputs as values of the metric. The posterior mean gives the predicted median."""
        return torch.tensor(self._warp.values(torch.as_tensor(Y, dtype=torch.float64).numpy(force=True)))

    def from_units(self, values: Any) -> Tensor:
        return torch.tensor(self._warp.latent(torch.as_tensor(values, dtype=torch.float64).numpy(force=True)))


def load_model(state: Mapping[str, Any], metric: str | None = None) -> FittedModel:
    """From the reply of `GET /model/state`: the model of a metric, by default the first objective."""
    try:
        reply = ModelState.model_validate(state)
        if reply.format > ModelState.model_fields["format"].default:
            raise Invalid(f"This model state has format {reply.format}, from a later release. Upgrade nextpoint.")
        snapshot = TypeAdapter(Snapshot).validate_python(reply.snapshot)
    except ValidationError as error:
        raise Invalid(f"This is not a reply of GET /model/state: {error}") from error
    # The fit may seed torch, and the caller's own draws must not change with that.
    with torch.random.fork_rng(devices=[]):
        models = reading_models(snapshot)
        if (metric := metric or models.objectives[0]) not in models.results:
            raise Invalid(f"There is no model of {metric!r}; there is of: {', '.join(models.results)}.")
        return FittedModel(models, metric)
