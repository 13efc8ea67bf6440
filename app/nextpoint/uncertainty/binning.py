"""Confidences in bins, beside what happened."""

import numpy as np

from nextpoint.spec.predictions.scores import Bin, Binning
from nextpoint.uncertainty.sampling import SIMULATIONS, binomial_interval
from nextpoint_client.offline.calibration import equal_width_bin, equal_width_edges

# The simulation treats confidences as equal within steps of 1 / this.
_STEPS = 100


class Binned:
    def __init__(self, confidence: np.ndarray, outcome: np.ndarray, bins: int, binning: Binning) -> None:
        self.confidence, self.outcome = confidence, outcome
        if binning == "equal_width":
            self.edges, self.index = equal_width_edges(bins), equal_width_bin(confidence, bins)
        else:
            ordered = np.sort(confidence)
            inner = np.unique(ordered[(np.arange(1, bins) * len(ordered) - 1) // bins])
            self.edges = np.array([0, *inner[inner < ordered[-1]], 1], float)
            self.index = np.searchsorted(self.edges[1:-1], confidence)
        self.gap = confidence - outcome

    def sums(self, values: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.index, values, len(self.edges) - 1)

    def ece(self, weights: np.ndarray | None = None) -> float:
        gaps = self.sums(self.gap if weights is None else self.gap * weights)
        return float(np.abs(gaps).sum() / len(self.gap))

    def mce(self, weights: np.ndarray) -> float:
        return float((np.abs(self.sums(self.gap * weights)) / np.maximum(self.sums(weights), 1)).max())

    def table(self) -> list[Bin]:
        counts, hits, confidence = self.sums(None), self.sums(self.outcome), self.sums(self.confidence)
        lower, upper = binomial_interval(hits, counts)
        return [
            Bin(
                low=self.edges[place],
                high=self.edges[place + 1],
                count=count,
                confidence=confidence[place] / count if count else None,
                accuracy=hits[place] / count if count else None,
                lower=lower[place] if count else None,
                upper=upper[place] if count else None,
            )
            for place, count in enumerate(counts.tolist())
        ]

    def ece_if_calibrated(self, random: np.random.Generator) -> np.ndarray:
        """The ECE of many sets of outcomes drawn from the confidences themselves (Bröcker and Smith 2007).

        One binomial draw stands for all rows of nearly equal confidence, so the cost does not grow with them.
        """
        cell = self.index * (_STEPS + 1) + (self.confidence * _STEPS).astype(int)
        occupied = np.flatnonzero(counts := np.bincount(cell))
        counts, expected = counts[occupied], np.bincount(cell, self.confidence)[occupied]
        gaps = expected - random.binomial(counts, np.minimum(expected / counts, 1), (SIMULATIONS, len(counts)))
        starts = np.unique(occupied // (_STEPS + 1), return_index=True)[1]
        return np.abs(np.add.reduceat(gaps, starts, axis=1)).sum(axis=1) / len(self.gap)
