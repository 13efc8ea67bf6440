"""The bootstrap, from a request to its result."""

import math

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.bootstrap import BootstrapRequest, BootstrapResult, FamilyName
from nextpoint.uncertainty.bootstrap import resampling, statistics
from nextpoint.uncertainty.bootstrap.credible import credible_interval
from nextpoint.uncertainty.bootstrap.families import FAMILIES, fit_family
from nextpoint.uncertainty.bootstrap.resampling import Draw
from nextpoint.uncertainty.bootstrap.statistics import Statistic
from nextpoint_client.offline.data import Predictions

# docs/benchmarks/predictions.md gives the coverage on either side of this.
FEW_ROWS = 30


def bootstrap(request: BootstrapRequest, compared: tuple[Predictions, Predictions] | None = None) -> BootstrapResult:
    """`compared` are the uploads that `request.predictions` names."""
    family: FamilyName = request.family or ("bernoulli" if request.statistic == "proportion" else "normal")
    if compared:
        columns, statistic = statistics.score_difference(*compared, request.score)
    else:
        columns = np.array([sample for sample in (request.data, request.paired) if sample is not None])
        statistic = statistics.of_samples(request, family)
    rows = columns.shape[1]
    limits.check_resampling(rows, request.resamples)
    if not FAMILIES[family].allows(columns).all():
        raise Invalid.at("data", detail=f"the {family} family needs values that are {FAMILIES[family].support}")

    # A resample can lack a statistic, as one of equal values lacks a correlation. Those are counted below.
    with np.errstate(all="ignore"):
        estimates = statistic(columns[:, None, :])[:, 0]
        if not np.isfinite(estimates).all():
            raise Invalid.at("data", detail=f"the {request.statistic} cannot be estimated: the values vary too little")
        random = np.random.default_rng(request.seed)
        if request.method == "parametric":
            draw, targets = _parametric(request, family, columns, random, estimates)
        else:
            draw, targets = resampling.from_rows(columns, random), estimates
        # Pairs are drawn from a bivariate normal, in which neither a correlation nor a difference has an acceleration.
        needs_scores = (request.method, request.interval, len(columns)) == ("parametric", "bca", 1)
        recorded = _with_sufficient(statistic, family, float(np.median(columns))) if needs_scores else statistic
        replicates, sufficient = np.split(
            resampling.replicate(recorded, draw, request.resamples, rows), [len(estimates)]
        )
        kept = (np.abs(replicates) < limits.MAGNITUDE**2).all(axis=0)
        defined = replicates[:, kept]
        if defined.shape[1] < 2:
            raise Invalid.at("data", detail=f"too few values: hardly any resample has a {request.statistic}")
        if request.interval == "percentile":
            skews = None
        elif request.method == "parametric":
            skews = resampling.parametric_accelerations(defined, sufficient[:, kept])
        else:
            skews = resampling.jackknife_accelerations(statistic, columns, random)
        results = [
            resampling.summarise(estimates[i], targets[i], each, request.level, None if skews is None else skews[i])
            for i, each in enumerate(defined)
        ]

    notices = []
    if left_out := request.resamples - defined.shape[1]:
        notices.append(f"{left_out:,} resamples had no {request.statistic} and were left out.")
    if results[0].lower == results[0].upper:
        notices.append("The resamples hardly differ, so the interval understates the uncertainty.")
    elif request.method == "parametric" and not results[0].lower <= results[0].estimate <= results[0].upper:
        notices.append(f"The estimate lies outside the interval: the {family} family may not suit the data.")
    notices += _too_few_rows(request, rows)
    names = FAMILIES[family].parameters if request.statistic == "parameters" else None
    has_posterior = request.statistic in ("mean", "proportion")
    return BootstrapResult(
        **dict(results[0]),
        **request.model_dump(include={"statistic", "method", "interval", "level", "resamples"}),
        family=family if names or request.method == "parametric" else None,
        rows=rows,
        parameters=dict(zip(names, results, strict=True)) if names else None,
        credible=credible_interval(columns[0], request.family, request.prior, request.level) if has_posterior else None,
        notices=notices,
    )


def _too_few_rows(request: BootstrapRequest, rows: int) -> list[str]:
    if request.quantile is not None:
        # No resample's quantile lies beyond the sample's ends, and the true one may.
        needed = math.ceil(
            math.log1p(-request.level) / math.log1p(-max(min(request.quantile, 1 - request.quantile), 1e-16))
        )
        if rows < needed:
            return [
                f"The {request.quantile:g} quantile may well lie beyond all {rows:,} values, so the interval cannot "
                f"be trusted. It takes at least {needed:,}."
            ]
    if rows < FEW_ROWS:
        return [f"With only {rows} values, a bootstrap interval tends to hold the truth less often than its level."]
    return []


def _with_sufficient(statistic: Statistic, family: FamilyName, centre: float) -> Statistic:
    """The statistic's outputs, and then the family's sufficient statistics."""
    terms = FAMILIES[family].sufficient
    return lambda x: np.vstack([statistic(x), *(term.mean(axis=1) for term in terms(x[0], centre))])


def _parametric(
    request: BootstrapRequest, name: FamilyName, columns: np.ndarray, random: np.random.Generator, estimates: np.ndarray
) -> tuple[Draw, np.ndarray]:
    """Draws from the fitted family, and the statistic's true value in it."""
    rows = columns.shape[1]
    if len(columns) == 2:
        mean, covariance = columns.mean(axis=1), np.cov(columns, ddof=0)
        return lambda count: np.moveaxis(
            random.multivariate_normal(mean, covariance, (count, rows), check_valid="ignore"), 2, 0
        ), estimates
    fitted = fit_family(name, columns, request.estimator, request.prior)[:, 0]
    distribution = FAMILIES[name].distribution(*fitted)
    if not (np.isfinite(fitted).all() and np.isfinite(distribution.std())):
        raise Invalid.at("data", detail=f"the {name} family cannot be fitted: the values vary too little or too much")
    targets = {
        "mean": distribution.mean,
        "proportion": distribution.mean,
        "median": distribution.median,
        "std": distribution.std,
        "quantile": lambda: distribution.ppf(request.quantile),
        "parameters": lambda: fitted,
    }
    return lambda count: distribution.rvs((1, count, rows), random).astype(float), np.atleast_1d(
        targets[request.statistic]()
    )
