"""A fitted conformal predictor: its thresholds, and the sets, intervals and p-values that they give."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from nextpoint_client.errors import Invalid
from nextpoint_client.offline import thresholds
from nextpoint_client.offline.data import Classification, Predictions, Regression, rows_by_name
from nextpoint_client.offline.scores import Settings, band, class_scores, members

EVERY_ROW = ""
"""The name of the one stratum of a predictor that is not conditional."""


@dataclass(frozen=True)
class Stratum:
    """The calibration rows that share a threshold."""

    rows: int
    threshold: float | None
    """At the fit's alpha. None where there are too few rows: every class is in the set, or no row is answered."""
    scores: np.ndarray | None = field(default=None, compare=False)
    """Ascending. They may be left out where the fit's own threshold is all that is wanted."""
    totals: np.ndarray | None = field(default=None, compare=False)
    """Along `scores`, the running sum of their weights; for abstention, of the wrong rows."""
    pressure: float | None = None
    """Set once observed labels have moved the threshold. `scores` are then the recent ones."""

    def ordered(self) -> np.ndarray:
        if self.scores is None:
            raise Invalid("This needs the calibration scores, and the fit was exported without them.")
        return self.scores

    def threshold_at(self, alpha: float, settings: Settings) -> float:
        scores = self.ordered()
        if self.pressure is not None:
            return thresholds.tracked(scores, alpha, self.pressure)
        if self.totals is None:
            return thresholds.split(scores, alpha)
        if settings.abstain:
            return thresholds.abstention(scores, self.totals, alpha, settings.confidence)
        mean_weight = self.totals[-1:] / self.rows if self.rows else np.ones(1)
        return float(thresholds.weighted(scores, self.totals, alpha, mean_weight)[0])


_UNSEEN = Stratum(0, None, np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Predictor:
    settings: Settings
    strata: dict[str, Stratum]
    """By class or group, or under `EVERY_ROW`."""

    def sets(self, data: Classification, alpha: float | None = None) -> np.ndarray:
        """Rows by classes: whether the class is in the row's set."""
        limits, inside = self.limits(data, alpha), np.empty_like(data.values, bool)
        for rows, _, scores in class_scores(data, self.settings):
            inside[rows] = members(scores, limits if len(limits) == 1 else limits[rows], self.settings)
        return inside

    def intervals(self, data: Regression, alpha: float | None = None) -> np.ndarray:
        """Rows by (lower, upper); infinite when unbounded."""
        return band(data, self.settings.score).intervals(self.limits(data, alpha)[:, 0])

    def limits(self, data: Predictions, alpha: float | None = None) -> np.ndarray:
        """The thresholds, in a shape that broadcasts to rows by classes. `alpha` takes the place of the fit's."""
        alpha = self.settings.alpha if alpha is None else alpha
        names, codes = self._strata_of(data)
        if not self.settings.weighted:
            return np.array([self._limit(self.strata.get(name, _UNSEEN), alpha) for name in names])[codes]
        weights, limits = _weights(data), np.empty((len(data), codes.shape[1]))
        for stratum, rows, columns in self._cells(data):
            assert stratum.totals is not None
            own = thresholds.weighted(stratum.ordered(), stratum.totals, alpha, weights[rows])
            limits[rows, columns] = own[:, None]
        return limits

    def p_values(self, data: Classification) -> np.ndarray:
        """Rows by classes: the share of calibration rows, and this one, that conform no better."""
        if self.settings.abstain:
            raise Invalid.at("p_values", detail="a predictor that abstains has none")
        scores = np.concatenate([scores for _, _, scores in class_scores(data, self.settings)])
        weights = _weights(data) if self.settings.weighted else np.ones(len(data))
        for stratum, rows, columns in self._cells(data):
            reference, own = stratum.ordered(), weights[rows, None]
            below, total = reference.searchsorted(scores[rows, columns]), len(reference)
            if stratum.totals is not None and total:
                below, total = np.where(below > 0, stratum.totals[below - 1], 0), stratum.totals[-1]
            # A row that weighs nothing, in a stratum that weighs nothing, has no evidence against any class.
            share = np.divide(below, total + own, out=np.zeros(below.shape), where=total + own > 0)
            exact = 1 - share if self.settings.weighted else (total - below + 1) / (total + 1)
            scores[rows, columns] = np.minimum(exact * math.exp(min(stratum.pressure or 0, 700)), 1)
        return scores

    def unseen_groups(self, data: Predictions) -> list[str]:
        by_group = self.settings.conditional == "group"
        return [name for name in data.group_names if name not in self.strata] if by_group else []

    def _limit(self, stratum: Stratum, alpha: float) -> float:
        if alpha != self.settings.alpha:
            return stratum.threshold_at(alpha, self.settings)
        if stratum.threshold is None:
            return -math.inf if self.settings.abstain else math.inf
        return stratum.threshold

    def _strata_of(self, data: Predictions) -> tuple[list[str], np.ndarray]:
        """Names, and indices into them that broadcast to rows by classes."""
        if self.settings.conditional == "group":
            return data.group_names, groups_of(data)[:, None]
        if self.settings.conditional == "class" and data.classes:
            return data.classes, np.arange(len(data.classes))[None, :]
        return [EVERY_ROW], np.zeros((1, 1), int)

    def _cells(self, data: Predictions) -> list[tuple[Stratum, np.ndarray | slice, slice]]:
        """Each stratum, with the rows and the columns that it decides."""
        names, codes = self._strata_of(data)
        every = slice(None)
        if self.settings.conditional == "group":
            parts = rows_by_name(codes[:, 0], names)
            return [(self.strata.get(name, _UNSEEN), rows, every) for name, rows in parts.items()]
        if self.settings.conditional:
            return [(self.strata[name], every, slice(place, place + 1)) for place, name in enumerate(names)]
        return [(self.strata[EVERY_ROW], every, every)]


def groups_of(data: Predictions) -> np.ndarray:
    if data.groups is None:
        raise Invalid("Conditioning on the group needs each row's group. Name its column with group=.")
    return data.groups


def _weights(data: Predictions) -> np.ndarray:
    if data.weights is None:
        raise Invalid("The fit's rows had weights, so new rows need theirs. Send `weights`, or name it with weight=.")
    return data.weights
