"""Search in a linear subspace, where parameters move together in groups, each with a random sign.

This is the embedding of Nayebi et al. 2019: it never leaves the cube, so nothing is clipped. Groups split as results
come (Papenmeier et al. 2022), and each subspace holds the one before. The GP stays in the full space, with a
lengthscale for each group, so it also takes results that lie off the subspace, and predicts there.
"""

from collections.abc import Set
from copy import copy

import numpy as np

from nextpoint.engine.hyperparameters import LENGTHSCALES, Density, Priors, priors
from nextpoint.engine.kernels import Kernel
from nextpoint.engine.scores import Acquisition, Score, as_score
from nextpoint.engine.search import Effort, Ranking, maximize
from nextpoint.engine.toolbox.learning import Learner, flattened
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import FloatParameter
from nextpoint.spec.toolbox_rules import embeddable

# Unless `dimensions` is set, the subspace starts with this many, and doubles at this many results for each.
FIRST_DIMENSIONS = 8
RESULTS_PER_DIMENSION = 8


class Embedding:
    """A row is `offset + inner row @ basis`. The inner space has a float for each group, then the other parameters."""

    def __init__(self, space: Space, results: int) -> None:
        definition, names = space.definition, embeddable(space.definition)
        self.dimensions = definition.model.dimensions or min(_grown(results), len(names))
        rng = np.random.default_rng([definition.seed or 0, len(names)])
        order, signs = [names[index] for index in rng.permutation(len(names))], rng.choice([-1, 1], len(names))
        # Each group goes by the name of its first parameter, which no other can have.
        groups = [FloatParameter(name=name, type="float", low=0, high=1) for name in order[: self.dimensions]]
        others = [parameter for parameter in definition.parameters if parameter.name not in names]
        rules = definition.parameter_constraints
        self.inner = Space(Definition(name="inner", parameters=[*groups, *others], parameter_constraints=rules))
        self.embedded = set(names)
        self.basis, self.offset = np.zeros((self.inner.width, space.width)), np.zeros(space.width)
        for index, (name, sign) in enumerate(zip(order, signs, strict=True)):
            column = space.axes[name].columns.start
            self.basis[index % self.dimensions, column], self.offset[column] = sign, sign < 0
        for parameter in others:
            axis = space.axes[parameter.name]
            self.basis[self.inner.axes[parameter.name].columns, axis.columns] = np.eye(axis.width)

    def holding(self, space: Space) -> Space:
        """The inner space, with the same parameters held as in this outer one, where they are in no group."""
        return self.inner.holding({name: value for name, value in space.fixed.items() if name not in self.embedded})

    def lifted(self, inner_rows: Array, space: Space) -> Array:
        """A held parameter leaves its group, and a stepped one is rounded to its grid."""
        return space.snapped(self.offset + inner_rows @ self.basis)

    def projected(self, rows: Array) -> Array:
        return (rows - self.offset) @ self.basis.T / np.abs(self.basis).sum(axis=1)

    def maximize(
        self,
        acquisition: Score | Acquisition,
        space: Space,
        rng: np.random.Generator,
        *,
        around: Array,
        tried: Set[bytes] = frozenset(),
        effort: Effort,
    ) -> Ranking:
        """As `search.maximize`, within the subspace."""
        score = _Within(as_score(acquisition), self, space)
        found = maximize(score, self.holding(space), rng, around=self.projected(around), effort=effort)
        rows = self.lifted(found.rows, space)
        untried = np.array([key not in tried for key in space.keys(rows)], dtype=bool)
        return Ranking(rows[untried], found.values[untried])


class _Within:
    """A score of outer rows as one of inner rows."""

    def __init__(self, score: Score, embedding: Embedding, space: Space) -> None:
        self.score, self.embedding, self.space = score, embedding, space
        self.differentiable, self.free = score.differentiable, space.mask(space.free)

    def values(self, x: Array) -> Array:
        return self.score.values(self.embedding.lifted(x, self.space))

    def values_and_gradients(self, x: Array) -> tuple[Array, Array]:
        rows = np.where(
            self.free, self.embedding.offset + x @ self.embedding.basis, self.embedding.lifted(x, self.space)
        )
        values, gradients = self.score.values_and_gradients(rows)
        return values, (gradients * self.free) @ self.embedding.basis.T


class Tied(Learner):
    """Learns a lengthscale for each column of the inner space, under the priors that such a space would have."""

    def __init__(self, density: Density, kernel: Kernel, embedding: Embedding) -> None:
        self._ties = np.abs(embedding.basis)
        self._sizes = self._ties.sum(axis=1)
        inner = priors(tuple(axis.width for axis in embedding.inner.axes.values()))
        super().__init__(_TiedDensity(density, inner, self), kernel)

    def summed(self, outer: Array) -> Array:
        return np.concatenate([outer[: LENGTHSCALES.start], self._ties @ outer[LENGTHSCALES]])

    def packed(self, logs: Array) -> Array:
        packed = self.summed(logs)
        packed[LENGTHSCALES] = packed[LENGTHSCALES] / self._sizes - 0.5 * np.log(self._sizes)
        return packed

    def unpacked(self, packed: Array) -> Array:
        # A unit step of a group of k parameters is a step of root k in the cube.
        lengthscales = (packed[LENGTHSCALES] + 0.5 * np.log(self._sizes)) @ self._ties
        return np.concatenate([packed[: LENGTHSCALES.start], lengthscales])


class _TiedDensity(Density):
    def __init__(self, density: Density, inner: Priors, tied: Tied) -> None:
        self.gaps, self.priors, self._tied = density.gaps, inner, tied
        self._likelihood = copy(density)
        self._likelihood.priors = flattened(density.priors, slice(None))

    def __call__(self, kernel: Kernel, logs: Array) -> tuple[float, Array]:
        value, gradient = self._likelihood(kernel, self._tied.unpacked(logs))
        offset = logs - self.priors.centre
        pull = -self.priors.precision @ offset
        return value + 0.5 * float(offset @ pull), self._tied.summed(gradient) + pull


def _grown(results: int) -> int:
    dimensions = FIRST_DIMENSIONS
    while results >= RESULTS_PER_DIMENSION * dimensions:
        dimensions *= 2
    return dimensions
