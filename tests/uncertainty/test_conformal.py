from dataclasses import replace

import numpy as np
import pytest
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor
from pytest import approx
from scipy.stats import betabinom
from sklearn.linear_model import LinearRegression, LogisticRegression

from nextpoint.spec.predictions.conformal import ConformalSettings
from nextpoint.uncertainty.conformal import predictor
from nextpoint.uncertainty.conformal.coverage import evaluate
from nextpoint.uncertainty.conformal.guarantees import rows_needed
from nextpoint.uncertainty.conformal.verdict import Tally, judge
from nextpoint_client.offline.data import Regression
from nextpoint_client.offline.thresholds import rank_of, split
from tests.uncertainty.samples import classifier, multiclass, regressor


def fit(data, **settings):
    return predictor.fit(data, ConformalSettings(**settings))


@pytest.mark.parametrize(
    ("rows", "alpha", "rank", "threshold"),
    [(19, 0.1, 18, 18), (9, 0.1, 9, 9), (8, 0.1, 9, np.inf), (149, 0.18, 123, 123)],
)
def test_ranks_are_exact(rows, alpha, rank, threshold):
    assert (rank_of(rows, alpha), split(np.arange(1.0, rows + 1), alpha)) == (rank, threshold)


@pytest.mark.parametrize("alpha", [0.1, 0.05, 0.18, 0.3, 0.001, 0.9])
def test_rows_needed_is_the_fewest_that_are_bounded(alpha):
    needed = rows_needed(alpha)
    assert split(np.zeros(needed), alpha) == 0
    assert split(np.zeros(needed - 1), alpha) == np.inf


@pytest.mark.parametrize("score", ["lac", "aps", "raps", "absolute", "normalized", "cqr"])
def test_coverage_lies_between_the_bounds(score):
    """A rank off by one either way would leave them."""
    rows, repeats, new_rows = 14, 600, 100
    size = repeats * (rows + new_rows)
    is_set = score in ("lac", "aps", "raps")
    data = classifier(size, temperature=2) if is_set else regressor(size, scale=2)
    covered = []
    for start in range(0, size, rows + new_rows):
        fitted = fit(data.take(slice(start, start + rows)), score=score, alpha=0.25)
        new = data.take(slice(start + rows, start + rows + new_rows))
        if is_set:
            covered.append(new.at_truth(fitted.sets(new)).mean())
        else:
            lower, upper = fitted.intervals(new).T
            covered.append(np.mean((lower <= new.labels) & (new.labels <= upper)))
    assert np.mean(covered) == approx(12 / 15, abs=3 * np.std(covered) / repeats**0.5)
    assert 0.75 <= np.mean(covered) <= 0.75 + 1 / (rows + 1)


@pytest.mark.parametrize("score", ["aps", "raps"])
def test_coverage_holds_one_row_at_a_time(score):
    fitted, new = fit(classifier(5000), score=score), classifier(2000, seed=1)
    covered = [fitted.sets(new.take(slice(row, row + 1)))[0, new.labels[row]] for row in range(len(new))]
    assert np.mean(covered) == approx(0.9, abs=0.022)


def test_agreement_with_mapie():
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 3))
    classes, values = (x + random.gumbel(size=x.shape)).argmax(axis=1), x.sum(axis=1) + random.normal(size=900)
    train, held, new = slice(300), slice(300, 599), slice(599, None)

    model = LogisticRegression().fit(x[train], classes[train])
    peer = SplitConformalClassifier(model, confidence_level=0.875).conformalize(x[held], classes[held])
    fitted = fit(multiclass(model.predict_proba(x[held]), classes[held]), alpha=0.125)
    assert (fitted.sets(multiclass(model.predict_proba(x[new]))) == peer.predict_set(x[new])[1][:, :, 0]).mean() > 0.995

    line = LinearRegression().fit(x[train], values[train])
    peer = SplitConformalRegressor(line, confidence_level=0.875).conformalize(x[held], values[held])
    fitted = fit(Regression(labels=values[held], mean=line.predict(x[held])), alpha=0.125)
    assert fitted.intervals(Regression(mean=line.predict(x[new]))) == approx(peer.predict_interval(x[new])[1][:, :, 0])


def test_a_certain_row_does_not_get_every_class():
    sets = fit(classifier(500, 3), score="aps").sets(multiclass([[0, 1, 0]] * 200))
    assert not sets[:, [0, 2]].any()
    assert 0.8 < sets[:, 1].mean() < 0.97


def test_raps_gives_smaller_sets_than_aps_and_both_repeat_with_their_seed():
    data, new = classifier(2000, 30), classifier(2000, 30, seed=1)
    aps, raps = fit(data, score="aps"), fit(data, score="raps", penalty=0.05)
    assert raps.sets(new).sum() < aps.sets(new).sum()
    assert (aps.sets(new) == fit(data, score="aps").sets(new)).all()
    assert (aps.sets(new) != fit(data, score="aps", seed=1).sets(new)).any()


def test_the_top_class_replaces_an_empty_set():
    data = classifier(500)
    plain, kept = fit(data, alpha=0.6).sets(data), fit(data, alpha=0.6, keep_top_class=True).sets(data)
    empty = ~plain.any(axis=1)
    assert empty.any()
    assert (kept[~empty] == plain[~empty]).all()
    assert (kept[empty] == (data.values[empty] == data.values[empty].max(axis=1, keepdims=True))).all()


def lopsided(seed):
    """The model is right in group a, and guesses in group b. It shuns class 0."""
    data = classifier(6000, seed=seed, groups=np.arange(6000) % 2, group_names=["a", "b"])
    values = data.values * [0.2, 1, 1, 1]
    values[1::2] = np.roll(values[1::2], 1, axis=0)
    return replace(data, values=values / values.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("conditional", ["class", "group"])
def test_conditional_coverage(conditional):
    def coverages(fitted):
        return [each.coverage for each in getattr(evaluate(fitted, lopsided(1), 1, []), f"by_{conditional}").values()]

    assert min(coverages(fit(lopsided(0)))) < 0.85
    assert all(abs(each - 0.9) < 0.03 for each in coverages(fit(lopsided(0), conditional=conditional)))


@pytest.mark.parametrize("conditional", [None, "class", "group"])
@pytest.mark.parametrize("score", ["lac", "raps"])
def test_a_set_holds_the_classes_whose_p_value_exceeds_alpha(score, conditional):
    fitted = fit(lopsided(0), score=score, conditional=conditional)
    new = lopsided(1)
    p_values = fitted.p_values(new)
    assert ((p_values > 0.1) == fitted.sets(new)).all()
    assert new.at_truth(p_values).mean() == approx(0.5, abs=0.02)


def test_crossed_quantiles_never_give_an_inverted_interval():
    data = regressor(200, scale=0.2)
    crossed = replace(
        data,
        lower=np.where(data.std > 1.8, data.upper, data.lower),
        upper=np.where(data.std > 1.8, data.lower, data.upper),
    )
    fitted = fit(crossed, score="cqr")
    assert fitted == fit(data, score="cqr")
    assert fitted.strata[""].threshold < -0.5
    assert evaluate(fitted, crossed, 1, []).crossed == (data.std > 1.8).sum()
    assert fitted.intervals(Regression(lower=np.array([1.2]), upper=np.array([1.0]))).tolist() == [[1.1, 1.1]]


def test_evaluation_tells_shift_from_chance():
    def holds(seed, scale):
        return evaluate(fit(regressor(100, seed=seed)), regressor(2000, scale, seed + 1000), 1, []).holds

    assert sum(holds(seed, 1) for seed in range(60)) >= 53
    assert not any(holds(seed, 2) for seed in range(10))


def grouped(data, sizes):
    return replace(data, groups=np.repeat(range(len(sizes)), sizes), group_names=list("abcdefghij")[: len(sizes)])


def test_a_group_that_is_never_covered_breaks_the_promise():
    fitted = fit(grouped(regressor(2200), [2000, 200]), conditional="group")
    new = grouped(regressor(2010, seed=1), [2000, 10])
    assert evaluate(fitted, new, 1, []).holds
    found = evaluate(fitted, replace(new, labels=new.labels + 100 * new.groups), 1, [])
    assert (found.holds, found.failing, found.coverage) == (False, ["b"], approx(0.9, abs=0.015))
    assert "but 0.0% of the 10 in the group 'b', too few for the promised 90% in each group" in found.summary


def test_a_class_that_is_never_covered_breaks_only_a_promise_to_classes():
    old, new = classifier(4000), classifier(4000, seed=1)
    kept = (new.labels != 2) | (new.at_truth(new.values) < 0.05)
    new = new.take(np.flatnonzero(kept))
    found = evaluate(fit(old, conditional="class"), new, 1, [])
    assert (found.holds, found.failing, found.by_class["2"].coverage) == (False, ["2"], 0)
    assert evaluate(fit(old), new, 1, []).failing == []


@pytest.mark.parametrize("old, new", [([30] * 10, [100] * 10), ([1000, 20], [5, 1000])], ids=["many", "another mix"])
def test_exchangeable_groups_seldom_raise_an_alarm(old, new):
    def holds(seed):
        fitted = fit(grouped(regressor(sum(old), seed=seed), old), conditional="group")
        return evaluate(fitted, grouped(regressor(sum(new), seed=seed + 1000), new), 1, []).holds

    assert sum(map(holds, range(100))) >= 92


def test_a_slight_shift_in_every_group_shows_in_their_total():
    draws = betabinom(100, 20, 180).rvs((200_000, 7), np.random.default_rng(0)).sum(axis=1)
    most = int(np.quantile(draws, 0.975))

    def verdict(misses):
        return judge({str(group): Tally(199, 100, (misses + group) // 7) for group in range(7)}, 0.1)

    assert (verdict(most), verdict(most + 1)) == ((True, []), (False, []))
