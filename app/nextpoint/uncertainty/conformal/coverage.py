"""How a conformal predictor does on labelled rows."""

import numpy as np

from nextpoint.spec.predictions.conformal import ConformalEvaluation, Coverage
from nextpoint.spec.predictions.scores import Interval
from nextpoint.uncertainty.conformal.predictor import EVERY_ROW, Predictor
from nextpoint.uncertainty.conformal.thresholds import guarantee
from nextpoint.uncertainty.data import Classification, Predictions, rows_by_name
from nextpoint.uncertainty.sampling import SIGNIFICANCE, binomial_interval


def evaluate(predictor: Predictor, data: Predictions, version: int, notices: list[str]) -> ConformalEvaluation:
    from scipy.stats import betabinom  # Slow to import, and fitting does without it.

    if isinstance(data, Classification):
        members = predictor.sets(data)
        covered, sizes = data.at_truth(members), members.sum(axis=1)
    else:
        covered, sizes = predictor.covers(data), np.diff(predictor.intervals(data))[:, 0]

    def coverage(rows: np.ndarray | slice) -> Coverage:
        hits, size = covered[rows], sizes[rows].mean()
        lower, upper = binomial_interval(hits.sum(), len(hits))
        return Coverage(
            rows=len(hits),
            coverage=hits.mean(),
            interval=Interval(lower=float(lower), upper=float(upper)),
            mean_size=size if np.isfinite(size) else None,
        )

    def by(codes: np.ndarray, names: list[str]) -> dict[str, Coverage]:
        return {name: coverage(rows) for name, rows in rows_by_name(codes, names).items()}

    overall = coverage(slice(None))
    fitted_rows = sum(stratum.rows for stratum in predictor.strata.values())
    target = guarantee(predictor.settings.alpha, fitted_rows, None).lower
    # Over several strata, the pooled rank is close enough, and errs towards "holds".
    rank = predictor.strata[EVERY_ROW].rank if EVERY_ROW in predictor.strata else target * (fitted_rows + 1)
    # For exchangeable rows the number covered is beta-binomial, since the threshold was itself drawn (Vovk 2012).
    holds = overall.coverage >= target or bool(
        betabinom.pmf(np.arange(covered.sum() + 1), len(data), rank, fitted_rows + 1 - rank).sum() > SIGNIFICANCE
    )
    verdict = "in keeping with" if holds else "too few for"
    advice = "" if holds else " The data has probably shifted: fit again on recent rows."
    return ConformalEvaluation(
        **dict(overall),
        version=version,
        target=target,
        holds=holds,
        summary=f"{overall.coverage:.1%} of {len(data):,} rows are covered, {verdict} the promised "
        f"{100 * target:g}%.{advice}",
        empty_sets=int((sizes == 0).sum()),
        crossed=0 if isinstance(data, Classification) else data.crossed,
        by_class=by(data.truth, data.classes) if data.classes else None,
        by_size=by(sizes, [str(size) for size in range(len(data.classes) + 1)]) if data.classes else None,
        by_group=None if data.groups is None else by(data.groups, data.group_names),
        notices=notices,
    )
