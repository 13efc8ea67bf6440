"""The engine with one part of the default method taken out, or a rejected one put in."""

import math
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import ClassVar
from unittest.mock import patch

from benchmarks.race.methods.engine import Nextpoint
from benchmarks.race.problems import Point
from nextpoint.engine import fitting, shape
from nextpoint.engine.auto import Auto
from nextpoint.engine.hyperparameters import Prior
from nextpoint.engine.planner import LEVEL
from nextpoint.engine.scores import Score
from nextpoint.engine.single import SingleObjective
from nextpoint.space.axes import Array


class Ablation(Nextpoint):
    replaced: ClassVar[dict[str, object]]
    """By name under `nextpoint.engine`."""

    def ask(self, count: int) -> dict[int, Point]:
        # Layouts are cached, and depend on what is replaced.
        replaced = self.replaced | {"shape._layout": lru_cache(shape.Layout)}
        with ExitStack() as patches:
            for name, value in replaced.items():
                patches.enter_context(patch(f"nextpoint.engine.{name}", value))
            return super().ask(count)


class NoWarp(Ablation):
    replaced: ClassVar = {
        "shape.density_of": partial(fitting.density_of, warped=False),
        "shape.warp_at": partial(fitting.warp_at, warped=False),
    }


class NoTrend(Ablation):
    replaced: ClassVar = {"shape.VARIANCES": [Prior(1e-12, 1, 1e-12, 1e-12)] * 4, "trend.DOME": 0.0}


class NoTilt(Ablation):
    replaced: ClassVar = {"shape.TILT_UP_TO": 0}


class NoLocalStep(Ablation):
    replaced: ClassVar = {"auto.LOCAL_FROM": math.inf}


class NoDamping(Ablation):
    replaced: ClassVar = {"auto.Auto.acquisition": SingleObjective.acquisition}


class WideStart(Ablation):
    replaced: ClassVar = {"auto.START_SHARE": 1.0}


_uncorrected = Auto.acquisition


def calibrated_acquisition(planner: Auto) -> Score:
    """The default's acquisition, with the model's standard deviation stretched as its intervals are."""
    score, stretch = _uncorrected(planner), planner.correction.stretch(planner.metric, LEVEL)
    plain = score.of_moments

    def of_moments(mean: Array, std: Array) -> tuple[Array, Array, Array]:
        value, by_mean, by_std = plain(mean, stretch * std)
        return value, by_mean, stretch * by_std

    score.of_moments = of_moments
    return score


class Calibrated(Ablation):
    replaced: ClassVar = {"auto.Auto.acquisition": calibrated_acquisition}
