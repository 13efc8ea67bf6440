"""The exact GP as a member of a surrogate."""

import numpy as np
from botorch.acquisition.thompson_sampling import PathwiseThompsonSampling

from nextpoint.engine.fitting import exact_gp
from nextpoint.engine.gp import GP
from nextpoint.engine.kernels import Kernel
from nextpoint.engine.scores import Acquisition
from nextpoint.engine.toolbox.surrogate import Member
from nextpoint.space.axes import Array


def exact_member(x: Array, y: Array, noise: Array, kernel: Kernel, logs: Array) -> Member:
    gp = exact_gp(x, y, noise, kernel, logs)
    return Member(gp, gp, float(np.median(noise)), exact_path)


def exact_path(gp: GP, _: np.random.Generator) -> Acquisition:
    """It draws from torch's generator, which the planner seeds."""
    return PathwiseThompsonSampling(gp.stock)
