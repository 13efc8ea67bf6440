"""The drift alarm, adaptation and the history, by simulation."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx
from scipy.stats import betabinom, norm

from benchmarks.monitoring import STREAMS, Deployed, alarm_row, our_reaches, stream
from nextpoint.spec.predictions.conformal import ConformalSettings
from nextpoint.uncertainty.conformal import alarm, history, predictor
from nextpoint.uncertainty.conformal.answered import record
from nextpoint.uncertainty.conformal.monitor import ALL, Monitor, Part, parts_of
from tests.uncertainty.samples import classifier, tagger


def test_the_bets_are_fair_under_the_law_of_a_fits_misses():
    """Over every sequence of six rows, the mean wealth is what was staked."""
    expected, mean = alarm.Expected(misses=2, rows=20, least=0, most=1), 0
    for missed in map(np.array, itertools.product([0.0, 1.0], repeat=6)):
        watch = alarm.Watch()
        for rows in missed[:2], missed[2:]:
            watch.bet(rows, watch.chances(rows, expected), 0.01)
        count = int(missed.sum())
        mean += betabinom.pmf(count, 6, 2, 18) / math.comb(6, count) * np.exp(watch.log_wealth).sum()
    assert mean == approx(0.25 + 0.75 * (1 - math.log(100) / math.log(106)))


def test_an_unlucky_threshold_is_not_taken_for_drift():
    """With 200 rows fitted, one threshold in six covers less than 88%, which 20,000 rows would show."""
    assert sum(alarm_row(200, 20_000, 0, seed) < math.inf for seed in range(60)) <= 2


@pytest.mark.parametrize("calm_rows", [0, 30_000])
def test_a_fall_to_80_percent_is_noticed_within_500_labels(calm_rows):
    assert 0 < np.median([alarm_row(1000, calm_rows, 1000, seed) - calm_rows for seed in range(15)]) < 500


@pytest.mark.parametrize("name", STREAMS)
def test_adaptation_brings_coverage_within_a_point(name):
    shift, delay = STREAMS[name]
    fitted, errors = stream(shift, seed=100, rows=20_000)
    reaches = our_reaches(fitted, errors, delay)
    assert np.mean(np.abs(errors) <= reaches) == approx(0.9, abs=0.01)
    knowing_the_shift = norm.ppf(0.95) * shift(np.arange(len(errors)) / len(errors))
    assert reaches.mean() < (1.1 if delay else 1.02) * knowing_the_shift.mean()


def test_adaptation_keeps_up_with_errors_that_only_ever_grow():
    """Every error exceeds all that came before it, so no quantile of those would cover any."""
    deployed = Deployed(np.linspace(0, 1, 500), adapt=True)
    deployed.observe(np.linspace(1, 100, 80_000))
    total = history.total(deployed.part.history)
    assert (total[history.COVERED] / 80_000, total[history.UNBOUNDED]) == (approx(0.9, abs=0.01), 0)


def test_a_backlog_of_misses_does_not_blow_up_the_answers_once_labels_are_prompt():
    random = np.random.default_rng(0)
    deployed, backlog = Deployed(random.normal(size=1000), adapt=True), random.normal(0, 2.5, 5000)
    deployed.observe(backlog, deployed.answer(backlog))
    deployed.observe(random.normal(0, 2.5, 3000))
    assert norm.ppf(0.95) < deployed.part.tracker.threshold(0.1) / 2.5 < 2 * norm.ppf(0.95)


def learned(fitted, settings, *batches):
    fit, parts = predictor.fit(fitted, ConformalSettings(**settings)), {}
    for data in batches:
        parts |= {key: parts.get(key, Part()) for key in parts_of(data)}
        monitor = Monitor(fit, settings.get("adapt", False), {}, lambda name: fit.strata[name].ordered(), parts)
        monitor.learn(record(fit, fit, data, None, math.nan), data, 0)
    return fit, parts


def covered(part):
    total = history.total(part.history)
    return total[history.COVERED] / total[history.JUDGED]


@pytest.mark.parametrize("keep_top_class", [False, True])
def test_each_class_adapts_by_itself(keep_top_class):
    shifted = classifier(16_000, temperature=4, seed=1)
    settings = {"conditional": "class", "keep_top_class": keep_top_class}
    for adapt, expected in (False, approx(0.72, abs=0.05)), (True, approx(0.9, abs=0.01)):
        parts = learned(classifier(2000), settings | {"adapt": adapt}, shifted)[1]
        assert [covered(part) for part in parts.values()] == [expected] * 5


@pytest.mark.parametrize(("simulate", "settings"), [(tagger, {}), (classifier, {"abstain": True, "alpha": 0.25})])
def test_the_alarm_watches_a_controlled_risk(simulate, settings):
    alike, later = simulate(5000, seed=1), simulate(2000, seed=2)
    parts = learned(simulate(2000), settings, alike)[1]
    assert parts[ALL].alarm_at is None and covered(parts[ALL]) > 0.98 - settings.get("alpha", 0.1)
    shuffled = later.with_probabilities(np.roll(later.values, 1, axis=0))
    assert 5000 < learned(simulate(2000), settings, alike, shuffled)[1][ALL].alarm_at < 5500


def test_the_history_stays_short_and_loses_no_row():
    random, stretches, rows = np.random.default_rng(0), history.empty(), []
    for count in random.integers(1, 900, 100):
        hits = (random.random(count) < 0.9).astype(float)
        stretches = history.extended(stretches, history.entries(hits, hits, hits, len(rows), 0), 40)
        rows += hits.tolist()
    ends = stretches[:, history.THROUGH].astype(int)
    assert (len(stretches), ends[-1]) == (40, len(rows))
    assert stretches[:, history.COVERED].tolist() == [sum(rows[a:b]) for a, b in itertools.pairwise([0, *ends])]
    assert 500 <= history.recent(stretches)[history.ROWS] < 1000 < stretches[0, history.ROWS]
