"""Search in a linear subspace, where parameters move together in groups, each with a random sign.

This is the embedding of Nayebi et al. 2019: it never leaves the cube, so nothing is clipped. Groups split as results
come (Papenmeier et al. 2022), and each subspace holds the one before. The GP stays in the full space, with a
lengthscale for each group, so it also takes results that lie off the subspace, and predicts there.
"""

from collections.abc import Set

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction
from torch import Tensor

from nextpoint.engine.optim.search import Effort, Ranking, maximize
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.definition import Definition
from nextpoint.spec.method_rules import embeddable
from nextpoint.spec.parameters import FloatParameter


class Embedding:
    """A row is `offset + inner row @ basis`. The inner space has a float for each group, then the other parameters."""

    def __init__(self, space: Space, dimensions: int) -> None:
        definition, names = space.definition, embeddable(space.definition)
        rng = np.random.default_rng([definition.seed or 0, len(names)])
        order, signs = [names[index] for index in rng.permutation(len(names))], rng.choice([-1, 1], len(names))
        # Each group goes by the name of its first parameter, which no other can have.
        groups = [FloatParameter(name=name, type="float", low=0, high=1) for name in order[:dimensions]]
        others = [parameter for parameter in definition.parameters if parameter.name not in names]
        rules = {name: getattr(definition, name) for name in ("parameter_constraints", "forbidden", "at_most")}
        self.inner = Space(Definition(name="inner", parameters=[*groups, *others], **rules))
        self.embedded = set(names)
        self.basis, self.offset = np.zeros((self.inner.width, space.width)), np.zeros(space.width)
        for index, (name, sign) in enumerate(zip(order, signs, strict=True)):
            column = space.axes[name].columns.start
            self.basis[index % dimensions, column], self.offset[column] = sign, sign < 0
        for parameter in others:
            axis = space.axes[parameter.name]
            self.basis[self.inner.axes[parameter.name].columns, axis.columns] = np.eye(axis.width)
        self.groups = np.abs(self.basis).argmax(axis=0)
        """For each outer column, its inner one."""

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
        acquisition: AcquisitionFunction,
        space: Space,
        rng: np.random.Generator,
        *,
        around: Array,
        tried: Set[bytes] = frozenset(),
        effort: Effort,
    ) -> Ranking:
        """As `search.maximize`, within the subspace."""
        lifted = _Lifted(acquisition, self, space)
        found = maximize(lifted, self.holding(space), rng, around=self.projected(around), effort=effort)
        rows = self.lifted(found.rows, space)
        untried = np.array([key not in tried for key in space.keys(rows)], dtype=bool)
        return Ranking(rows[untried], found.values[untried])


class _Lifted(AcquisitionFunction):
    """An acquisition of outer rows as one of inner rows."""

    def __init__(self, acquisition: AcquisitionFunction, embedding: Embedding, space: Space) -> None:
        super().__init__(acquisition.model)
        self.acquisition, free = acquisition, space.mask(space.free)
        held = embedding.lifted(np.zeros((1, embedding.inner.width)), space)[0]
        self.offset, self.basis = (
            torch.tensor(np.where(free, embedding.offset, held)),
            torch.tensor(embedding.basis * free),
        )

    def forward(self, X: Tensor) -> Tensor:
        return self.acquisition(self.offset + X @ self.basis)
