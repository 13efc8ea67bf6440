"""Remembering a conformal predictor's answers by id, until their labels come."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from nextpoint.errors import Invalid, TooLarge
from nextpoint.service.predictions.catalogue import CONFORMAL
from nextpoint.service.predictions.fits import StoredFit
from nextpoint.spec import limits as general_limits
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.conformal import Memory, PredictOptions
from nextpoint.spec.predictions.uploads import RowId
from nextpoint.store import monitoring
from nextpoint.store.database import Transaction
from nextpoint.tables.names import plain_label, quoted
from nextpoint.uncertainty.conformal.answered import record
from nextpoint_client.offline.data import Predictions
from nextpoint_client.offline.rows import NewRows

ToKeep = list["Kept"]


class Kept(NamedTuple):
    row_id: str
    group_name: str | None
    answer: bytes | None
    """None for an id whose label has been counted."""


def key_of(row_id: RowId) -> str | None:
    """The same for 7, "7" and "7.0", since a label often comes by another way than the row did."""
    if row_id is None:
        return None
    if len(key := plain_label(str(row_id))) > general_limits.LABEL:
        raise Invalid(f"The id {quoted(key)} is longer than {general_limits.LABEL} characters.")
    return key


def group_names(data: Predictions) -> Sequence[str | None]:
    return [None] * len(data) if data.groups is None else [data.group_names[code] for code in data.groups.tolist()]


def check_size(data: Predictions, action: str) -> None:
    most = min(limits.OBSERVED_ROWS, limits.OBSERVED_CELLS // len(data.classes or [0]))
    if len(data) > most:
        raise TooLarge(f"At most {most:,} such rows can be {action} in one call. Send them in parts.")


def to_keep(fit: StoredFit, rows: NewRows, options: PredictOptions, *, may_write: bool) -> ToKeep | None:
    """Adds a notice to `rows` if any answer will not be remembered."""
    if not may_write:
        rows.notices.append("These answers are not remembered, since that needs a token with the role runner.")
        return None
    keys = [key_of(each) for each in rows.ids or ()]
    places = {key: place for place, key in enumerate(keys) if key is not None}
    if left_out := len(rows.data) - len(places):
        rows.notices.append(f"{left_out:,} of these answers are not remembered, since that needs an id of their own.")
    if not places:
        return None
    check_size(rows.data, "remembered")
    assert fit.fitted.predictor
    data, current = fit.current.calibrated(rows.data), fit.current.seeded(options.seed)
    packed, groups = (
        record(fit.fitted.predictor, current, data, options.alpha, fit.observed).packed(),
        group_names(data),
    )
    return [Kept(key, groups[place], packed[place].tobytes()) for key, place in places.items()]


def keep(tx: Transaction, name: str, fit: StoredFit, answers: ToKeep) -> None:
    """Without `remember`, the ids of labels are still kept for the usual time, so that each counts once."""
    CONFORMAL.lock(tx, name)
    span = fit.state.settings.memory or Memory()
    rows: list[dict[str, Any]] = [each._asdict() | {"version": fit.version} for each in answers]
    monitoring.keep_answers(tx, fit.artifact_id, fit.version_id, rows, span.seconds, span.rows)
