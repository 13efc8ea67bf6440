"""The engine with one part of the default method taken out, or with a library's part in place of ours."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar
from unittest.mock import patch

import numpy as np
from botorch.acquisition import LogExpectedImprovement
from botorch.optim.batched_lbfgs_b import fmin_l_bfgs_b_batched

from benchmarks.race.methods.engine import Nextpoint
from benchmarks.race.problems import Point
from nextpoint.engine import method
from nextpoint.engine.acquisition.improvement import AugmentedLogEI
from nextpoint.engine.analysis import predictions
from nextpoint.engine.models import fitting
from nextpoint.engine.optim import search
from nextpoint.engine.optim.ascent import Differentiable
from nextpoint.space.axes import Array
from nextpoint.spec.method import Method


def _changed(slots: Callable[[Method], dict[str, Any]]) -> AbstractContextManager:
    def resolve(*arguments: Any) -> Method:
        chosen = method.resolve(*arguments)
        return chosen.model_copy(update=slots(chosen))

    return patch.object(predictions, "resolve", resolve)


def with_slot(slot: str, **fields: Any) -> AbstractContextManager:
    """Every round's method has these fields in this slot."""
    return _changed(lambda chosen: {slot: getattr(chosen, slot).model_copy(update=fields)})


def with_weights(weights: list[str]) -> AbstractContextManager:
    return _changed(lambda _: {"weights": weights})


class Ablation(Nextpoint):
    slot: ClassVar[str]
    fields: ClassVar[dict[str, Any]]

    def changed(self) -> AbstractContextManager:
        return with_slot(self.slot, **self.fields)

    def ask(self, count: int) -> dict[int, Point]:
        with self.changed():
            return super().ask(count)


class NoWarp(Ablation):
    slot, fields = "surrogate", {"warped": []}


class NoTrend(Ablation):
    slot, fields = "surrogate", {"terms": ["mahalanobis"]}


class NoMahalanobis(Ablation):
    slot, fields = "surrogate", {"terms": ["quadratic_trend"]}


class NoTrustRegion(Ablation):
    slot, fields = "optimiser", {"trust_region": False}


class NoDamping(Ablation):
    slot, fields = "utility", {"kind": "ei"}


class WideStart(Ablation):
    slot, fields = "design", {"share": 1.0}


class BoTorchLogEI(Ablation):
    """BoTorch's own `forward`, which has no damping."""

    def changed(self) -> AbstractContextManager:
        return patch.object(AugmentedLogEI, "forward", LogExpectedImprovement.forward)


def _lbfgsb(
    function: Differentiable, starts: Array, low: Array, high: Array, *, steps: int, **_: Any
) -> tuple[Array, Array]:
    def negated(rows: Array, batch_indices: list[int]) -> tuple[Array, Array]:
        whole = starts.copy()
        whole[batch_indices] = rows
        values, gradients = function(whole)
        return np.nan_to_num(-values[batch_indices], posinf=1e10), -gradients[batch_indices]

    bounds = list(zip(low, high, strict=True))
    reached, values, _results = fmin_l_bfgs_b_batched(
        negated, starts, bounds, maxiter=steps, ftol=1e-5, factr=None, pass_batch_indices=True
    )
    return reached, -values


class BoTorchLBFGSB(Ablation):
    """BoTorch's batched L-BFGS-B in place of the engine's ascent, for the same number of steps."""

    @contextmanager
    def changed(self) -> Iterator[None]:
        with patch.object(search, "ascend", _lbfgsb), patch.object(fitting, "ascend", _lbfgsb):
            yield
