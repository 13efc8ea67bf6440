"""Recording why a point was chosen, from the very acquisition that chose it."""

import math
from collections.abc import Sequence, Set

import numpy as np

from nextpoint.engine.optim.search import Box, Proposal, evaluate
from nextpoint.space import Space
from nextpoint.space.axes import Array, Axis
from nextpoint.spec.base import Point, Value
from nextpoint.spec.charts import MOST_SLICES
from nextpoint.spec.rationale import Line, Rationale

# Every suggestion pays for these rows, in time and in storage.
ROWS, STEPS = 126, (11, 41)
MOST_PENDING = 8


def rationale(
    proposal: Proposal, name: str, space: Space, point: Point, row: Array, pending: Sequence[Point], tried: Set[bytes]
) -> Rationale:
    """Call it before the point itself is pending."""
    maximised = proposal.acquisition is not None and len(proposal.rows) > 0
    spaced = maximised and not np.allclose(row, proposal.rows[0])
    found = Rationale(
        search=proposal.search, acquisition=name, pending=len(pending), spaced=spaced, worth=None, lines={}
    )
    axes = [axis for axis in space.free if axis.parameter.name in point][:MOST_SLICES]
    if not (maximised and axes):
        return found
    steps = np.linspace(0, 1, np.clip(ROWS // len(axes), *STEPS))
    lines = [_line(space, axis, row, steps, proposal.box) for axis in axes]
    rows = space.snapped(np.vstack([row, *lines]))
    own, *others = space.keys(rows)
    allowed = space.contains(rows) & np.array([True, *(key == own or key not in tried for key in others)])
    allowed[0] = True
    scores = np.full(len(rows), np.nan)
    scores[allowed] = np.nan_to_num(evaluate(proposal.acquisition, rows[allowed]), nan=-1e300, neginf=-1e300)
    shares = np.exp(scores - np.nanmax(scores)).tolist()
    worths = iter(None if math.isnan(share) else round(100 * share) for share in shares)
    found["worth"] = next(worths)
    for axis, line in zip(axes, lines, strict=True):
        parameter, values = axis.parameter.name, axis.decode(line[:, axis.columns])
        near = [each[parameter] for each in pending[-MOST_PENDING:] if parameter in each]
        if not axis.size:
            values, near = _rounded(values, values), _rounded(near, values)
        found["lines"][parameter] = Line(values=values, worth=[next(worths) for _ in values], pending=near)
    return found


def _line(space: Space, axis: Axis, row: Array, steps: Array, box: Box | None) -> Array:
    if box and space.ordered[column := axis.columns.start]:
        low, high = np.clip([box.low[column], box.high[column]], 0, 1)
        block = (low + steps * (high - low))[:, None]
        block = axis.from_indices(axis.indices(block)) if axis.size else block
    else:
        block = axis.spread(steps)
    block = block[np.append(True, np.diff(block, axis=0).any(axis=1))]
    line = np.tile(row, (len(block), 1))
    line[:, axis.columns] = block
    return line


def _rounded(numbers: list[Value], line: list[Value]) -> list[Value]:
    """To a thousandth of the line's least step, which keeps the record short."""
    least = np.diff(np.array(line, dtype=float)).min(initial=np.inf)
    if not 0 < least < np.inf:
        return numbers
    return [round(number, 3 - math.floor(math.log10(least))) for number in np.array(numbers, dtype=float).tolist()]
