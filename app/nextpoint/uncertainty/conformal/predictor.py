"""Fitting a conformal predictor, and predicting with one."""

from dataclasses import dataclass

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.spec.predictions.conformal import ConformalSettings, Threshold
from nextpoint.uncertainty.conformal.scores import band, class_scores, suitable_score, true_scores
from nextpoint.uncertainty.conformal.thresholds import threshold_of
from nextpoint.uncertainty.data import Classification, Predictions, Regression, rows_by_name

EVERY_ROW = ""
"""The name of the one stratum of a predictor that is not conditional."""


@dataclass(frozen=True)
class Predictor:
    settings: ConformalSettings
    strata: dict[str, Threshold]
    """By class or group, or under `EVERY_ROW`."""

    def sets(self, data: Classification) -> np.ndarray:
        """Rows by classes: whether the class is in the row's set."""
        limits = np.broadcast_to(self._limits(data), data.values.shape)
        members = np.empty_like(data.values, bool)
        for rows, block, scores in class_scores(data, self.settings):
            inside = scores <= limits[rows]
            if self.settings.keep_top_class:
                empty = np.flatnonzero(~inside.any(axis=1))
                inside[empty, block.probabilities[empty].argmax(axis=1)] = True
            members[rows] = inside
        return members

    def intervals(self, data: Regression) -> np.ndarray:
        """Rows by (lower, upper); infinite when unbounded."""
        lower, upper, unit = band(data, self.settings.score)
        reach, middle = self._limits(data)[:, 0] * unit, (lower + upper) / 2
        # A negative threshold shrinks a band, at most to its midpoint.
        return np.column_stack([np.minimum(lower - reach, middle), np.maximum(upper + reach, middle)])

    def covers(self, data: Regression) -> np.ndarray:
        # By score, since a sum's rounding could drop a value that lies exactly on an end.
        return true_scores(data, self.settings) <= self._limits(data)[:, 0]

    def p_values(self, data: Classification, fitted_scores: np.ndarray) -> np.ndarray:
        """Rows by classes: the share of calibration rows, and this one, that conform no better."""
        ends = np.cumsum([stratum.rows for stratum in self.strata.values()])
        references = dict(zip(self.strata, np.split(fitted_scores, ends[:-1]), strict=True))
        scores = np.concatenate([scores for _, _, scores in class_scores(data, self.settings)])
        names, codes = self._strata_of(data)
        by_column = self.settings.conditional == "class"
        for name, places in rows_by_name(codes.ravel(), names).items():
            cells = np.s_[:, places] if by_column else np.s_[places if self.settings.conditional else slice(None), :]
            reference = references.get(name, np.empty(0))
            scores[cells] = (len(reference) - np.searchsorted(reference, scores[cells]) + 1) / (len(reference) + 1)
        return scores

    def unseen_groups(self, data: Predictions) -> list[str]:
        by_group = self.settings.conditional == "group"
        return [name for name in data.group_names if name not in self.strata] if by_group else []

    def _strata_of(self, data: Predictions) -> tuple[list[str], np.ndarray]:
        """Names, and indices into them that broadcast to rows by classes."""
        if self.settings.conditional == "group":
            return data.group_names, _groups(data)[:, None]
        if self.settings.conditional == "class" and data.classes:
            return data.classes, np.arange(len(data.classes))[None, :]
        return [EVERY_ROW], np.zeros((1, 1), int)

    def _limits(self, data: Predictions) -> np.ndarray:
        names, codes = self._strata_of(data)
        thresholds = [self.strata[name].threshold if name in self.strata else None for name in names]
        return np.array([np.inf if threshold is None else threshold for threshold in thresholds])[codes]


def fit(data: Predictions, settings: ConformalSettings) -> tuple[Predictor, np.ndarray]:
    """The predictor, and the scores that `p_values` needs: in order within each stratum, one after another."""
    settings = settings.model_copy(update={"score": suitable_score(data, settings.score)})
    if isinstance(data, Regression) and (settings.conditional == "class" or settings.keep_top_class):
        raise Invalid("A regression has no classes. Leave out `keep_top_class`, and condition on `group` or nothing.")
    scores = true_scores(data, settings)
    if settings.conditional:
        names = (data.classes or []) if settings.conditional == "class" else data.group_names
        rows = rows_by_stratum(data, settings.conditional)
        ordered = {name: np.sort(scores[rows.get(name, [])]) for name in names}
    else:
        ordered = {EVERY_ROW: np.sort(scores)}
    strata = {name: threshold_of(each, settings.alpha) for name, each in ordered.items()}
    return Predictor(settings, strata), np.concatenate(list(ordered.values()))


def rows_by_stratum(data: Predictions, conditional: str | None) -> dict[str, np.ndarray]:
    """Labelled rows, by the threshold that decides whether their truth is covered."""
    if conditional == "class":
        return rows_by_name(data.truth, data.classes or [])
    return rows_by_name(_groups(data), data.group_names) if conditional else {EVERY_ROW: np.arange(len(data))}


def _groups(data: Predictions) -> np.ndarray:
    if data.groups is None:
        raise Invalid("Conditioning on the group needs each row's group. Name its column with group=.")
    return data.groups
