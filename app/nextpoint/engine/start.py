"""The starting design: the centre of the space, then a scrambled Sobol sequence."""

import numpy as np
from torch.quasirandom import SobolEngine

from nextpoint.space import Space
from nextpoint.space.axes import Array

DESIGN_SIZE = 5
# With several workers the design is handed out before much is known, and a model takes over from this many results.
LEAST_RESULTS = 3


def design_row(space: Space, index: int) -> Array:
    """The design's row at this index, or no row where it breaks a constraint."""
    sobol = SobolEngine(len(space.axes), scramble=True, seed=space.definition.seed or 0).fast_forward(index)
    row = space.spread(np.minimum(sobol.draw().double().numpy(), 1 - 1e-9))
    if index == 0:
        return space.legal(np.where(space.ordered, 0.5, row))
    return row[space.contains(row)]
