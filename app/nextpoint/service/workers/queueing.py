"""Points that the user wants run next. One may name only some parameters, and a round then chooses the rest."""

from collections.abc import Sequence
from typing import Any

from nextpoint.errors import Invalid
from nextpoint.service.lifecycle import ledger
from nextpoint.service.suggestions import reserve
from nextpoint.service.workers import fallbacks
from nextpoint.spec import limits
from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition, is_active
from nextpoint.spec.parameters import shown
from nextpoint.spec.points import Path, checked_part, checked_point, point_key
from nextpoint.store.database import Transaction
from nextpoint.store.reserve import Reserve
from nextpoint.store.tables import ExperimentRow, SuggestionRow


def add(
    tx: Transaction,
    experiment: ExperimentRow,
    points: Sequence[tuple[Path, Point]],
    metadata: dict[str, Any],
    *,
    keep_outside: bool = False,
) -> list[SuggestionRow]:
    """Each point comes with its place in the request. A partial one is filled at once, for asks that cannot wait."""
    definition, rows, partial = experiment.definition, list[SuggestionRow](), 0
    for path, point in points:
        given = None
        if point and any(each.name not in point and is_active(each, point) for each in definition.parameters):
            if (partial := partial + 1) > limits.ASK_COUNT:
                raise Invalid.at(*path, detail=f"at most {limits.ASK_COUNT} points at a time may leave parameters out")
            given = _switched_on(definition, checked_part(definition, point, path, keep_outside=keep_outside))
            point = _filled(tx, experiment, given, [row.parameters for row in rows[-limits.ASK_COUNT :]], path) | given
        point = checked_point(definition, point, path, keep_outside=keep_outside)
        rows.append(
            SuggestionRow(experiment.id, point, point_key(point), "queued", user_metadata=metadata, given=given)
        )
    reserve.withdraw(tx, experiment, {row.point_key for row in rows})
    Reserve.of(tx, experiment).add(rows)
    experiment.exhausted = False
    ledger.revise(tx, experiment)
    ledger.signal(tx, experiment)
    return rows


def add_start(tx: Transaction, experiment: ExperimentRow, earlier: Sequence[Point] = ()) -> None:
    """The definition's `start`, but for the points that an earlier one had."""
    queued = set(map(point_key, earlier))
    numbered = enumerate(experiment.definition.start)
    if points := [(("start", index), point) for index, point in numbered if point_key(point) not in queued]:
        add(tx, experiment, points, {})


def _switched_on(definition: Definition, given: Point) -> Point:
    """With the first choices that make its conditional parameters active, where it leaves those open."""
    for parameter in reversed(definition.parents_first):
        if parameter.name in given:
            parents = {name: values[0] for name, values in (parameter.when or {}).items()}
            given = checked_part(definition, parents, ()) | given
    return given


def _filled(tx: Transaction, experiment: ExperimentRow, given: Point, others: list[Point], path: Path) -> Point:
    from nextpoint.space import fill

    found = fallbacks.untried_points(tx, experiment, others, 1, given) or fill(experiment.definition, [], 1, given)
    if not found:
        raise Invalid.at(*path, detail=f"no point with {shown(given)} keeps to the experiment's constraints")
    return found[0]
