"""Stored fits made ready to answer. A replica keeps those in use, and checks them in the database at every call."""

from collections import OrderedDict
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sqlalchemy import BigInteger, bindparam, func, select

from nextpoint.service.predictions import blobs
from nextpoint.service.predictions.catalogue import Fits
from nextpoint.service.predictions.states import FitState, parse_fit
from nextpoint.store import monitoring
from nextpoint.store.database import Transaction
from nextpoint.store.predictions import ArtifactRow, VersionRow
from nextpoint_client.offline.fit import Fit
from nextpoint_client.offline.predictor import Predictor, Stratum
from nextpoint_client.offline.scores import Settings

if TYPE_CHECKING:
    from nextpoint.service.context import Service

MOST_KEPT, MOST_KEPT_BYTES = 512, 2**28
DOUBLES = "<f8"

_HEAD = select(VersionRow.id, VersionRow.created_at, VersionRow.observed).where(
    ArtifactRow.collection == bindparam("collection"),
    ArtifactRow.name == bindparam("name"),
    VersionRow.artifact_id == ArtifactRow.id,
    VersionRow.version == func.coalesce(bindparam("number", type_=BigInteger), ArtifactRow.version),
)


class StoredFit(NamedTuple):
    artifact_id: int
    version_id: int
    created_at: float
    """With the id, tells it from any other version, even once a backup has been restored."""
    observed: int
    state: FitState
    fitted: Fit
    current: Fit
    """With the thresholds that labels have moved."""
    has_scores: bool
    size: int
    """Roughly, in bytes."""

    @property
    def version(self) -> int:
        return self.fitted.version


_kept: OrderedDict[tuple[int, float], StoredFit] = OrderedDict()


async def get(
    service: "Service", collection: Fits[Any], name: str, number: int | None = None, with_scores: bool = False
) -> StoredFit:
    head = await service.look_up(_HEAD, {"collection": collection.key, "name": name, "number": number})
    known = _kept.get((head[0], head[1])) if head else None
    if head and known and known.observed == head[2] and (known.has_scores or not with_scores):
        _kept.move_to_end((head[0], head[1]))
        return known
    found = await service.read(load, collection, name, number, with_scores, known)
    _kept[found.version_id, found.created_at] = found
    _kept.move_to_end((found.version_id, found.created_at))
    while len(_kept) > MOST_KEPT or (len(_kept) > 1 and sum(each.size for each in _kept.values()) > MOST_KEPT_BYTES):
        _kept.popitem(last=False)
    return found


def load(
    tx: Transaction,
    collection: Fits[Any],
    name: str,
    number: int | None,
    with_scores: bool = False,
    known: StoredFit | None = None,
) -> StoredFit:
    """`known` spares reading again what cannot have changed."""
    row = collection.version(tx, name, number)
    is_known = known and (known.version_id, known.created_at) == (row.id, row.created_at)
    if known and is_known and (known.has_scores or not with_scores):
        state, fitted, with_scores, size = known.state, known.fitted, known.has_scores, known.size
    else:
        state = parse_fit(row.state_json)
        with_scores = with_scores or state.weighted
        content = blobs.load(tx, row.blob_id) if with_scores and row.blob_id is not None else None
        calibration = state.calibration.model_dump() if state.calibration else None
        fitted = Fit(name, row.version, state.kind, state.classes, calibration, _predictor(state, content))
        size = len(row.state_json) + len(content or b"")
    current = _adapted(tx, row.id, fitted, with_scores) if row.observed else fitted
    return StoredFit(row.artifact_id, row.id, row.created_at, row.observed, state, fitted, current, with_scores, size)


def blob_of(predictor: Predictor) -> np.ndarray:
    """Each stratum's scores, and then any totals."""
    strata = predictor.strata.values()
    arrays = [each.ordered() for each in strata] + [each.totals for each in strata if each.totals is not None]
    return np.concatenate(arrays).astype(DOUBLES, copy=False)


def _predictor(state: FitState, content: bytearray | None) -> Predictor | None:
    if not state.strata:
        return None
    values, strata, start = None if content is None else np.frombuffer(content, DOUBLES), {}, 0
    lengths = state.lengths or [each.rows for each in state.strata.values()]
    length_in_all = sum(lengths)
    for (name, fitted), length in zip(state.strata.items(), lengths, strict=True):
        scores = totals = None
        if values is not None:
            scores = values[start : start + length]
            totals = values[length_in_all:][start : start + length] if state.lengths else None
        strata[name], start = Stratum(fitted.rows, fitted.threshold, scores, totals), start + length
    return Predictor(Settings(**state.settings.for_answers(), weighted=state.weighted), strata)


def _adapted(tx: Transaction, version_id: int, fitted: Fit, with_scores: bool) -> Fit:
    assert fitted.predictor
    strata = dict(fitted.predictor.strata)
    for part in monitoring.adapted_parts(tx, version_id, with_scores=with_scores):
        scores = np.sort(np.frombuffer(part.recent, DOUBLES)) if with_scores else None
        strata[part.name] = Stratum(part.rows, part.threshold, scores, None, part.pressure)
    return replace(fitted, predictor=replace(fitted.predictor, strata=strata))
