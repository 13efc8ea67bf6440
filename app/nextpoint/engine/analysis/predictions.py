"""The models that a reading starts from, and their predictions."""

from dataclasses import replace
from itertools import islice

from nextpoint.engine import penalties
from nextpoint.engine.analysis.conformal import Correction
from nextpoint.engine.design import LEAST_RESULTS
from nextpoint.engine.method import resolve
from nextpoint.engine.models.fitted import Models
from nextpoint.engine.quadrature import Quadrature
from nextpoint.errors import Conflict
from nextpoint.spec.base import Point
from nextpoint.spec.readings import Prediction
from nextpoint.spec.work import Snapshot, part

LEVEL = 0.9
"""Of the intervals shown with suggestions and recommendations."""


def search_models(snapshot: Snapshot, *, refit: bool = False) -> Models:
    """They take a penalty for a failed trial."""
    snapshot = penalties.as_failures(_without_unmeasured(snapshot))
    return Models(snapshot, resolve(snapshot.definition, snapshot.history), refit=refit)


def _without_unmeasured(snapshot: Snapshot) -> Snapshot:
    """While some objectives have enough results for a model, the search leaves out the metrics that have too few."""
    definition, completed = snapshot.definition, snapshot.history.completed

    def is_known(metric: str) -> bool:
        return (
            len(list(islice((trial for trial in completed if metric in trial.values), LEAST_RESULTS))) == LEAST_RESULTS
        )

    objectives = [each for each in definition.objectives if is_known(each.name)]
    if not objectives or all(map(is_known, definition.required_metrics)):
        return snapshot
    known = {
        "objectives": objectives if objectives[1:] else [objectives[0].model_copy(update={"threshold": None})],
        "outcome_constraints": [each for each in definition.outcome_constraints if is_known(each.metric)],
    }
    return replace(snapshot, definition=definition.changed(**known))


def reading_models(snapshot: Snapshot, *, refit: bool = False) -> Models:
    """They hold every result, but for penalties that fall at random, which would spoil every prediction."""
    if penalties.as_failures(snapshot) is not snapshot:
        search = search_models(snapshot, refit=refit)
        if search.fails_at_random:
            return search
    return models_with_penalties(snapshot, refit=refit)


def models_with_penalties(snapshot: Snapshot, *, refit: bool = False) -> Models:
    snapshot = replace(snapshot, state=part(snapshot.state, penalties.STATE) or snapshot.state)
    return Models(snapshot, resolve(snapshot.definition, snapshot.history), refit=refit)


def readable_models(snapshot: Snapshot, *, for_search: bool = False) -> Models:
    """Raises Conflict when there is no model to read."""
    definition = snapshot.definition
    if definition.integral:
        raise Conflict(f"Experiment {definition.name!r} integrates, and this is for optimisation. See GET /integral.")
    models = search_models(snapshot) if for_search else reading_models(_without_unmeasured(snapshot))
    for metric in models.definition.required_metrics:
        if (count := len(models.results.get(metric, ()))) < LEAST_RESULTS:
            needs = f"This needs {LEAST_RESULTS} results for {metric!r}, and there are {count}."
            raise Conflict(f"{needs} Tell more first.")
    return models


def predict(snapshot: Snapshot, points: list[Point], level: float) -> list[dict[str, Prediction]] | None:
    """By metric, for each point. None before the first result."""
    if snapshot.definition.integral:
        return Quadrature(snapshot).predict(points, level)
    models = reading_models(snapshot)
    return predictions(models, points, level) if models.results else None


def predictions(models: Models, points: list[Point], level: float) -> list[dict[str, Prediction]]:
    rows, correction = models.space.encode(points), Correction(models.history.completed)
    columns = [correction.apply(metric, outcome.forecast(rows), level) for metric, outcome in models.outcomes.items()]
    return [dict(zip(models.outcomes, each, strict=True)) for each in zip(*columns, strict=True)]
