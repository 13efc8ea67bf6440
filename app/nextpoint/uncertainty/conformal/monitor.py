"""What observed labels do to one version of a predictor: its history, its alarm and, under `adapt`, its thresholds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from nextpoint.uncertainty.conformal import alarm, history
from nextpoint.uncertainty.conformal.alarm import Expected, Watch
from nextpoint.uncertainty.conformal.answered import Answered, judged
from nextpoint.uncertainty.conformal.tracking import Tracker
from nextpoint_client.offline.data import Predictions, Regression, rows_by_name
from nextpoint_client.offline.predictor import EVERY_ROW, Predictor
from nextpoint_client.offline.scores import Band

MOST_STRETCHES, MOST_STRETCHES_OF_A_PART = 120, 40


class Key(NamedTuple):
    by: Literal["all", "class", "group"]
    name: str


ALL = Key("all", EVERY_ROW)


@dataclass
class Part:
    """All observed rows, or those of one class or group."""

    history: np.ndarray = field(default_factory=history.empty)
    watch: Watch = field(default_factory=Watch)
    alarm_at: int | None = None
    """The number of the observed row that raised the alarm."""
    tracker: Tracker | None = None

    @property
    def rows(self) -> int:
        return int(self.history[:, history.ROWS].sum())

    def raise_alarm(self, row: int) -> None:
        self.alarm_at = min(row, self.alarm_at or row)


def parts_of(truth: Predictions) -> dict[Key, np.ndarray]:
    """The rows of each part that has any. A row's group may be -1, for none."""
    parts = {ALL: np.arange(len(truth))}
    if truth.classes and truth.kind == "multilabel":
        columns = zip(truth.classes, truth.truth.T, strict=True)
        parts |= {Key("class", name): np.flatnonzero(column) for name, column in columns if column.any()}
    elif truth.classes:
        parts |= {Key("class", name): rows for name, rows in rows_by_name(truth.truth, truth.classes).items()}
    if truth.groups is not None:
        by_group = rows_by_name(truth.groups + 1, [EVERY_ROW, *truth.group_names])
        parts |= {Key("group", name): rows for name, rows in by_group.items() if name != EVERY_ROW}
    return parts


def turns(labels: np.ndarray) -> np.ndarray:
    """The order to learn from rows in. Sorted by class they are shuffled, since a hard class would pass for drift."""
    runs = np.count_nonzero(np.diff(labels)) + 1
    is_sorted = 1 < runs == len(np.unique(labels))
    return np.random.default_rng(0).permutation(len(labels)) if is_sorted else np.arange(len(labels))


@dataclass(frozen=True)
class Monitor:
    fitted: Predictor
    adapts: bool
    effective_rows: dict[str, int]
    """For a weighted fit."""
    fitted_scores: Callable[[str], np.ndarray]
    """Of a stratum. Asked for once, when it starts to adapt."""
    parts: dict[Key, Part]
    """Those that `learn` is to change: all rows', and any that its rows have."""

    def learn(self, answered: Answered, truth: Predictions, now: float) -> None:
        """Of `truth`, only the labels and groups are read."""
        settings, before = self.fitted.settings, self.parts[ALL].rows
        rows_of = {key: rows for key, rows in parts_of(truth).items() if key in self.parts}
        strata = {key: rows for key, rows in rows_of.items() if key.by == (settings.conditional or "all")}
        limits = self._adapt(answered, truth, strata, before) if self.adapts else answered.limits
        self._watch(1 - judged(answered.outputs, answered.fitted, truth, settings)[0], strata, before, truth.kind)

        covered, sizes, *sets = judged(answered.outputs, limits, truth, settings)
        entries = history.entries(covered, sizes, 1 - answered.alpha, before, now)
        for key, rows in rows_of.items():
            own, part = entries[rows], self.parts[key]
            if key.by == "class" and truth.classes and truth.kind == "multilabel":
                own[:, history.COVERED] = sets[0][rows, truth.classes.index(key.name)]
            part.history = history.extended(
                part.history, own, MOST_STRETCHES if key == ALL else MOST_STRETCHES_OF_A_PART
            )

    def _adapt(self, answered: Answered, truth: Predictions, strata: dict[Key, np.ndarray], before: int) -> np.ndarray:
        """The limits that judge each row: its answer's, or without one the threshold of its turn."""
        settings, every = self.fitted.settings, np.arange(len(truth))
        is_kept = np.zeros(len(truth), bool)
        if isinstance(truth, Regression):
            scores = Band(*answered.outputs.T).scores(truth.truth)
        else:
            scores = answered.outputs[every, truth.truth]
            if settings.keep_top_class:
                others = answered.outputs <= answered.adapted
                others[every, truth.truth] = False
                is_kept = (answered.outputs.argmin(axis=1) == truth.truth) & ~others.any(axis=1)
        columns = truth.truth if settings.conditional == "class" else 0 * every
        unanswered, limits = np.isnan(answered.observed), answered.limits.copy()
        given = np.where(unanswered, np.nan, answered.adapted[every, columns])
        lateness = np.where(unanswered, 0, (before + every - answered.observed) / np.maximum(before + every, 1))
        for key, rows in strata.items():
            part = self.parts[key]
            part.tracker = part.tracker or Tracker.start(self.fitted_scores(key.name), settings.alpha)
            used = part.tracker.follow(scores[rows], given[rows], lateness[rows], is_kept[rows], settings.alpha)
            new = unanswered[rows]
            limits[rows[new], columns[rows[new]]] = used[new]
        return limits

    def _watch(self, missed: np.ndarray, strata: dict[Key, np.ndarray], before: int, kind: str) -> None:
        """By the fitted thresholds, whose misses have a known law even while adapted ones give the answers."""
        count, overall = len(self.fitted.strata), self.parts[ALL]
        chances = np.full(len(missed), np.nan)
        for key, rows, expected in self._promised(strata, kind):
            part, rows = self.parts[key], rows[~np.isnan(missed[rows])]
            chances[rows] = part.watch.chances(missed[rows], expected)
            if key != ALL:
                first = part.watch.bet(missed[rows], chances[rows], alarm.level_of(count, is_overall=False))
                if first is not None:
                    part.raise_alarm(before + int(rows[first]) + 1)
                    overall.raise_alarm(before + int(rows[first]) + 1)
        rows = np.flatnonzero(~np.isnan(chances))
        first = overall.watch.bet(missed[rows], chances[rows], alarm.level_of(count, is_overall=True))
        if first is not None:
            overall.raise_alarm(before + int(rows[first]) + 1)

    def _promised(self, strata: dict[Key, np.ndarray], kind: str) -> Iterator[tuple[Key, np.ndarray, Expected]]:
        """The strata that have a threshold, and so can miss."""
        settings = self.fitted.settings
        is_exact = not settings.weighted and kind != "multilabel"
        for key, rows in strata.items():
            if (stratum := self.fitted.strata.get(key.name)) is None or stratum.threshold is None:
                continue
            if settings.abstain:
                yield key, rows, Expected(0, 1, settings.alpha, settings.alpha)
            else:
                fitted_rows = self.effective_rows.get(key.name, stratum.rows)
                yield (
                    key,
                    rows,
                    alarm.expected_of(fitted_rows, settings.alpha, len(self.fitted.strata), is_exact=is_exact),
                )
