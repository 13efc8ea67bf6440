"""How a conformal predictor does on labelled rows."""

import numpy as np

from nextpoint.spec.predictions.conformal import ConformalEvaluation, Coverage
from nextpoint.spec.predictions.scores import Interval
from nextpoint.uncertainty.conformal import guarantees
from nextpoint.uncertainty.conformal.answered import of_intervals, of_sets
from nextpoint.uncertainty.conformal.predictor import effective_rows, rows_by_stratum
from nextpoint.uncertainty.conformal.verdict import Tally, judge
from nextpoint.uncertainty.sampling import binomial_interval
from nextpoint_client.offline.data import Classification, Predictions, rows_by_name
from nextpoint_client.offline.predictor import Predictor
from nextpoint_client.offline.scores import band


def measured(rows: int, judged: float, covered: float, mean_size: float | None) -> Coverage:
    """`judged` are the rows that the promise is about. With none, nothing was missed."""
    lower, upper = binomial_interval(covered, judged)
    return Coverage(
        rows=rows,
        coverage=covered / judged if judged else 1,
        interval=Interval(lower=float(lower), upper=float(upper)),
        mean_size=mean_size if mean_size is not None and np.isfinite(mean_size) else None,
    )


def in_words(coverage: float, rows: int, mean_size: float | None, kind: str, *, abstains: bool) -> str:
    if abstains:
        return f"{mean_size:.1%} of {rows:,} rows are answered" + f", {coverage:.1%} of them rightly" * bool(mean_size)
    return f"{coverage:.1%} of {'the labels of ' * (kind == 'multilabel')}{rows:,} rows are covered"


def evaluate(predictor: Predictor, data: Predictions, version: int, notices: list[str]) -> ConformalEvaluation:
    settings = predictor.settings
    if isinstance(data, Classification):
        covered, sizes = of_sets(inside := predictor.sets(data), data.truth, settings)
    else:
        covered, sizes = of_intervals(band(data, settings.score), predictor.limits(data)[:, 0], data.truth)
    is_judged = ~np.isnan(covered)

    def coverage(rows: np.ndarray | slice, shares: np.ndarray = covered) -> Coverage:
        return measured(len(sizes[rows]), is_judged[rows].sum(), np.nansum(shares[rows]), sizes[rows].mean())

    def by(codes: np.ndarray, names: list[str]) -> dict[str, Coverage]:
        return {name: coverage(rows) for name, rows in rows_by_name(codes, names).items()}

    by_class = None
    if data.classes and data.kind == "multilabel":
        columns = zip(data.classes, data.truth.T, inside.T, strict=True)
        by_class = {name: coverage(rows, shares) for name, rows, shares in columns if rows.any()}
    elif data.classes:
        by_class = by(data.truth, data.classes)

    overall = coverage(slice(None))
    alpha, conditional = settings.alpha, settings.conditional
    target, effective, tallies = guarantees.target(alpha), effective_rows(predictor), {}
    for name, rows in rows_by_stratum(data, conditional).items():
        if name in predictor.strata and predictor.strata[name].threshold is not None and is_judged[rows].any():
            fitted_rows = None if settings.abstain else effective.get(name, predictor.strata[name].rows)
            tallies[name] = Tally(fitted_rows, int(is_judged[rows].sum()), int(np.nansum(1 - covered[rows])))
    holds_overall, failing = judge(tallies, alpha)
    holds = holds_overall and not failing
    failing = failing if conditional else []
    summary = in_words(overall.coverage, len(data), overall.mean_size, data.kind, abstains=settings.abstain)
    promised = f"the promised {100 * target:g}%" + (f" in each {conditional}" if conditional else "")
    if failing:
        worst = tallies[failing[0]]
        summary += (
            f", but {1 - worst.misses / worst.rows:.1%} of the {worst.rows:,} in the {conditional} {failing[0]!r}"
        )
    summary += f", {'in keeping with' if holds else 'too few for'} {promised}."
    if len(failing) > 1:
        summary += f" In all, {len(failing):,} fall short."
    return ConformalEvaluation(
        **dict(overall),
        version=version,
        target=target,
        holds=holds,
        failing=failing,
        summary=summary if holds else f"{summary} The data has probably shifted: fit again on recent rows.",
        empty_sets=int((sizes == 0).sum()),
        crossed=0 if isinstance(data, Classification) else data.crossed,
        by_class=by_class,
        by_size=by(sizes, [str(size) for size in range(len(data.classes) + 1)]) if data.classes else None,
        by_group=None if data.groups is None else by(data.groups, data.group_names),
        notices=notices,
    )
