"""The user's guesses, as a prior over the optimum's location whose weight decays (Hvarfner et al. 2022)."""

import numpy as np
from botorch.acquisition import AcquisitionFunction
from torch import Tensor

from nextpoint.engine.acquisition.context import Context
from nextpoint.engine.models.autograd import Pullback, closed_form
from nextpoint.space import Space
from nextpoint.space.axes import Array, OneHot

# The prior's standard deviation, as a share of an ordered parameter's range. Another choice is as far as this.
SPREADS, OTHER_CHOICE = {"low": 0.5, "medium": 0.25, "high": 0.125}, 0.4
# After n results, the prior is raised to the power of this over n, or less once they have beaten the guesses.
DECAY = 6.0


def guessed(space: Space) -> Space:
    """With every guess held, but for those of parameters that are held already."""
    guesses = space.definition.parameters
    return space.holding({each.name: each.guess for each in guesses if each.has_guess and each.name not in space.fixed})


def power_of_guesses(context: Context) -> float:
    """The paper's schedule alone lets a bad guess cost half of a small budget."""
    row = guessed(context.models.target).snapped(context.promising()[:1])
    no_better = (context.means <= context.means_at(row) + 1e-6).mean(axis=0).max()
    return DECAY * no_better**2 / len(context.models.rows)


class LogGuessPrior(AcquisitionFunction):
    """Each parameter's has a Cauchy shape, so that one wrong guess does not rule out the rest of its range."""

    _log = True

    def __init__(self, space: Space, power: float) -> None:
        super().__init__(None)
        parameters = [each for each in space.definition.parameters if each.has_guess]
        self.space, self.power = space, power
        self.centre = space.encode([{each.name: each.guess for each in parameters}])
        self.precisions = np.zeros((space.width, len(parameters)))
        for index, parameter in enumerate(parameters):
            axis = space.axes[parameter.name]
            unit = OTHER_CHOICE**2 / 2 if isinstance(axis, OneHot) else 1
            self.precisions[axis.columns, index] = unit / SPREADS[parameter.confidence or "medium"] ** 2

    def forward(self, X: Tensor) -> Tensor:
        return closed_form(self._of_rows, X)[0]

    def _of_rows(self, X: Array) -> tuple[list[Array], Pullback]:
        rows = X.reshape(-1, X.shape[-1])
        offsets = (rows - self.centre) * self.space.active(rows)
        squares = 1 + offsets**2 @ self.precisions
        slopes = (-2 * self.power * offsets * (1 / squares @ self.precisions.T)).reshape(X.shape)
        logs = -self.power * np.log(squares).sum(axis=1).reshape(X.shape[:-2])
        return [logs], lambda by_value: [by_value[..., None, None] * slopes]
