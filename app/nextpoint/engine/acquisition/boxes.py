"""The part of objective space that a front does not dominate, as disjoint boxes. Greater is better."""

from dataclasses import dataclass

import numpy as np

from nextpoint.space.axes import Array

# The number of boxes grows exponentially with the objectives. Past this many, a weighted sample of half is kept.
MOST_BOXES = 2_000


@dataclass(frozen=True, slots=True)
class Boxes:
    """BoTorch's decompositions are exact at any price, and start afresh for each point of a batch."""

    low: Array
    """`boxes x objectives`."""
    high: Array
    """May be infinite."""
    weights: Array
    """How many boxes each stands for: 1 until they are sampled."""
    ceiling: Array
    """About as far as results may reach. Sampling favours boxes with much volume below it."""

    @classmethod
    def above(cls, reference: Array, ceiling: Array) -> "Boxes":
        return cls(reference[None], np.full((1, len(reference)), np.inf), np.ones(1), ceiling)

    def without(self, points: Array, rng: np.random.Generator) -> "Boxes":
        """What is left once these points dominate their share."""
        boxes = self
        # In this order the first piece cut from a box is never cut again.
        for point in points[np.argsort(-points[:, 0], kind="stable")]:
            boxes = boxes._cut(point)
            if len(boxes.low) > MOST_BOXES:
                boxes = boxes._sampled(rng)
        return boxes

    def _cut(self, point: Array) -> "Boxes":
        """Piece m of a box is its part that beats the point on objective m, and on no earlier one."""
        hit = (self.low < point).all(axis=1)
        own = np.eye(len(point), dtype=bool)[:, None]
        earlier = np.tri(len(point), k=-1, dtype=bool)[:, None]
        low = np.where(own, point, self.low[hit])
        high = np.where(earlier, np.minimum(self.high[hit], point), self.high[hit])
        solid = (low < high).all(axis=2)
        return Boxes(
            np.vstack([self.low[~hit], low[solid]]),
            np.vstack([self.high[~hit], high[solid]]),
            np.concatenate([self.weights[~hit], np.broadcast_to(self.weights[hit], solid.shape)[solid]]),
            self.ceiling,
        )

    def _sampled(self, rng: np.random.Generator) -> "Boxes":
        """Priority sampling (Duffield, Lund and Thorup 2007), which leaves every sum over boxes unbiased."""
        sides = np.maximum(np.minimum(self.high, self.ceiling) - self.low, 1e-9)
        size = self.weights * sides.prod(axis=1) ** 0.5
        priority = size / (1 - rng.random(len(size)))
        *kept, cut_off = np.argsort(-priority)[: MOST_BOXES // 2 + 1]
        weights = self.weights[kept] * np.maximum(priority[cut_off] / size[kept], 1)
        return Boxes(self.low[kept], self.high[kept], weights, self.ceiling)
