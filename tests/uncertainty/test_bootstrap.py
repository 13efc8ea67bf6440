import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

from benchmarks.coverage import CASES, coverage
from nextpoint.errors import Invalid
from nextpoint.spec.predictions.bootstrap import BootstrapRequest
from nextpoint.uncertainty.bootstrap import bootstrap
from nextpoint.uncertainty.report import report
from tests.uncertainty.samples import classifier, regressor

RANDOM = np.random.default_rng(0)
SKEWED = RANDOM.gamma(2, 1.5, 60)
RELATED = SKEWED + RANDOM.normal(size=60)
SHARES = RANDOM.beta(2, 5, 60)
COUNTS = RANDOM.poisson(4, 60)
FLIPS = np.array([1] * 7 + [0] * 13)


def run(data, paired=None, **fields):
    return bootstrap(BootstrapRequest(data=list(map(float, data)), paired=paired and list(paired[0]), **fields))


@pytest.mark.parametrize("interval", ["percentile", "bca"])
@pytest.mark.parametrize(
    ("fields", "statistic"),
    [
        ({"statistic": "mean"}, np.mean),
        ({"statistic": "median"}, np.median),
        ({"statistic": "std"}, lambda x, axis: np.std(x, ddof=1, axis=axis)),
        ({"statistic": "quantile", "quantile": 0.3}, lambda x, axis: np.quantile(x, 0.3, axis=axis)),
        ({"statistic": "correlation", "paired": [RELATED]}, lambda x, y, axis: stats.pearsonr(x, y, axis=axis)[0]),
        ({"statistic": "difference", "paired": [RELATED]}, lambda x, y, axis: np.mean(x - y, axis=axis)),
    ],
)
def test_agreement_with_scipy(fields, statistic, interval):
    samples = (SKEWED, *fields.get("paired", []))
    found = run(SKEWED, interval=interval, resamples=5000, **fields)
    # The same seed draws the same resamples.
    peer = stats.bootstrap(samples, statistic, paired=True, method=interval, n_resamples=5000, rng=0)
    assert found.estimate == approx(statistic(*samples, axis=0))
    assert found.standard_error == approx(peer.standard_error)
    assert (found.lower, found.upper) == approx(peer.confidence_interval)
    assert sum(found.histogram.counts) == 5000 == found.resamples


def test_bca_on_many_rows_agrees_with_the_full_jackknife():
    data = np.random.default_rng(1).lognormal(0, 1.5, 1500)
    found, peer = run(data, interval="bca"), stats.bootstrap((data,), np.mean, n_resamples=2000, rng=0)
    assert (found.lower, found.upper) == approx(peer.confidence_interval, abs=0.1 * found.standard_error)


def test_the_parametric_bootstrap_has_the_textbook_errors():
    unit = SKEWED.std() / 60**0.5
    assert run(SKEWED, method="parametric").standard_error == approx(unit, rel=0.05)
    assert run(SKEWED, method="parametric", statistic="median").standard_error == approx(1.24 * unit, rel=0.05)
    rate = run(SKEWED, method="parametric", statistic="parameters", family="exponential", resamples=20_000)
    assert rate.bias == approx(rate.estimate / 59, rel=0.15)
    r = run(SKEWED, [RELATED], method="parametric", statistic="correlation")
    assert r.standard_error == approx((1 - r.estimate**2) / 59**0.5, rel=0.12)


@pytest.mark.parametrize("rows", [8, 30])
def test_the_parametric_bca_interval_is_the_exact_one_for_a_scale(rows):
    """These have a pivot, and BCa is right to the second order. The jackknife's acceleration is off by up to 20%."""

    def ends(statistic, family):
        found = run(data, statistic=statistic, family=family, method="parametric", interval="bca", resamples=100_000)
        return found.parameters["log_std"] if family == "lognormal" else found

    data = SKEWED[:rows]
    mean = 2 * data.sum() / stats.chi2(2 * rows).ppf([0.975, 0.025])
    spread = np.sqrt(rows * np.log(data).var() / stats.chi2(rows - 1).ppf([0.975, 0.025]))
    for found, exact, tolerance in [
        (ends("mean", "exponential"), mean, 0.02),
        (ends("parameters", "exponential"), 1 / mean[::-1], 0.02),
        (ends("parameters", "lognormal"), spread, 0.02 if rows == 30 else 0.15),
    ]:
        assert [found.lower, found.upper] == approx(exact, rel=tolerance)


@pytest.mark.parametrize("case", ["mean, exponential", "correlation, normal 0.7"])
def test_every_interval_covers_on_simulated_samples(case):
    found = coverage(CASES[case], rows=40, samples=120, resamples=400, level=0.8)
    assert list(found.values()) == approx([0.8] * len(found), abs=2.5 * (0.8 * 0.2 / 120) ** 0.5)


def test_too_few_rows_are_pointed_out():
    assert "at least 299" in run(SKEWED, statistic="quantile", quantile=0.99).notices[-1]
    assert "only 20 values" in run(SKEWED[:20]).notices[-1]
    assert run(SKEWED, statistic="quantile", quantile=0.9).notices == []


def fitted(data, family, **fields):
    found = run(data, statistic="parameters", family=family, method="parametric", resamples=100, **fields)
    assert all(each.lower < each.upper for each in found.parameters.values())
    return [each.estimate for each in found.parameters.values()]


DISTRIBUTIONS = {
    "normal": (SKEWED, stats.norm),
    "lognormal": (SKEWED, lambda mean, std: stats.lognorm(std, scale=np.exp(mean))),
    "exponential": (SKEWED, lambda rate: stats.expon(scale=1 / rate)),
    "gamma": (SKEWED, lambda shape, rate: stats.gamma(shape, scale=1 / rate)),
    "beta": (SHARES, stats.beta),
    "poisson": (COUNTS, stats.poisson),
    "bernoulli": (FLIPS, stats.bernoulli),
}


@pytest.mark.parametrize("family", DISTRIBUTIONS)
@pytest.mark.parametrize("estimator", ["mle", "map"])
def test_fitted_parameters_are_the_mode(family, estimator):
    data, distribution = DISTRIBUTIONS[family]
    gamma = stats.gamma(3, scale=1 / 2).logpdf

    def log_prior(point):
        if family in ("normal", "lognormal"):
            return gamma(point[1] ** -2) + stats.norm(1, point[1] / 2).logpdf(point[0])
        return stats.beta(3, 2).logpdf(point[0]) if family == "bernoulli" else gamma(point).sum()

    def loss(point):
        model = distribution(*point)
        density = model.logpmf if family in ("poisson", "bernoulli") else model.logpdf
        return -density(data).sum() - (log_prior(point) if estimator == "map" else 0)

    found = fitted(data, family, estimator=estimator, prior={"alpha": 3, "beta": 2, "mean": 1, "weight": 4})
    assert optimize.approx_fprime(found, loss) == approx(0, abs=1e-3)


@pytest.mark.parametrize("family", DISTRIBUTIONS)
def test_the_method_of_moments_matches_them(family):
    data, distribution = DISTRIBUTIONS[family]
    found = fitted(data, family, estimator="moments")
    assert distribution(*found).stats()[: len(found)] == approx((data.mean(), data.var())[: len(found)])


def test_credible_intervals_are_the_conjugate_ones():
    def ends(*data, **fields):
        found = run(*data, resamples=10, **fields).credible
        return approx((found.lower, found.upper))

    assert stats.ttest_1samp(SKEWED, 0).confidence_interval() == ends(SKEWED)
    assert stats.beta(8, 14).interval(0.95) == ends(FLIPS, statistic="proportion") == ends(FLIPS).expected
    assert stats.beta(9, 18).interval(0.9) == ends(FLIPS, prior={"alpha": 2, "beta": 5}, level=0.9)
    assert stats.gamma(COUNTS.sum() + 0.5, scale=1 / 60).interval(0.95) == ends(COUNTS, family="poisson")
    assert tuple(2 * SKEWED.sum() / stats.chi2(120).ppf([0.975, 0.025])) == ends(SKEWED, family="exponential")
    # Normal-gamma: weight 2 + 2, mean (2 * 0 + 4) / 4, shape 1 + 1, rate 1 + (2 + 1 * 4) / 2.
    expected = stats.t(4, 1, (4 / (2 * 4)) ** 0.5).interval(0.95)
    assert expected == ends([1, 3], prior={"alpha": 1, "beta": 1, "mean": 0, "weight": 2})


@pytest.mark.parametrize("score", ["log_loss", "ece", "brier", "rmse", "crps"])
def test_two_models_are_compared_on_the_same_rows(score):
    pair = classifier(1000, temperature=2), classifier(1000)
    if score in ("rmse", "crps"):
        pair = (model := regressor(1000)).__class__(labels=model.labels, mean=model.mean + 1, std=model.std), model
    request = BootstrapRequest(predictions=["a", "b"], score=score, statistic="difference", resamples=200)
    found = bootstrap(request, pair)
    assert found.estimate == approx(getattr(report(pair[0]), score) - getattr(report(pair[1]), score))
    assert 0 < found.lower < found.estimate < found.upper
    with pytest.raises(Invalid, match="same labels"):
        bootstrap(request, (pair[0], pair[1].take(np.arange(1000)[::-1])))


def test_degenerate_data_is_explained():
    assert "hardly differ" in run([0.1] * 5, interval="bca").notices[0]
    assert "left out" in run([1, 2, 3], [[1.0, 3.0, 2.0]], statistic="correlation").notices[0]
    with pytest.raises(Invalid, match="vary too little"):
        run([0.1] * 3, [[1.0, 3.0, 2.0]], statistic="correlation")
    with pytest.raises(Invalid, match="above 0"):
        run([0, 1, 2], family="gamma", method="parametric")
    with pytest.raises(Invalid, match="at most 50,000 resamples"):
        run(range(20_000), resamples=60_000)
