"""How a conformal predictor does on labelled rows."""

import numpy as np

from nextpoint.spec.predictions.conformal import ConformalEvaluation, Coverage
from nextpoint.spec.predictions.scores import Interval
from nextpoint.uncertainty.conformal.predictor import Predictor, rows_by_stratum
from nextpoint.uncertainty.conformal.thresholds import guarantee
from nextpoint.uncertainty.conformal.verdict import Tally, judge
from nextpoint.uncertainty.data import Classification, Predictions, rows_by_name
from nextpoint.uncertainty.sampling import binomial_interval


def evaluate(predictor: Predictor, data: Predictions, version: int, notices: list[str]) -> ConformalEvaluation:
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
    alpha, conditional = predictor.settings.alpha, predictor.settings.conditional
    target = guarantee(alpha, 0, None).lower
    tallies = {
        name: Tally(predictor.strata[name], len(rows), int((~covered[rows]).sum()))
        for name, rows in rows_by_stratum(data, conditional).items()
        if name in predictor.strata
    }
    holds_overall, failing = judge(tallies, alpha)
    holds = holds_overall and not failing
    failing = failing if conditional else []
    summary = f"{overall.coverage:.1%} of {len(data):,} rows are covered"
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
        by_class=by(data.truth, data.classes) if data.classes else None,
        by_size=by(sizes, [str(size) for size in range(len(data.classes) + 1)]) if data.classes else None,
        by_group=None if data.groups is None else by(data.groups, data.group_names),
        notices=notices,
    )
