"""Uploads, calibrators and conformal predictors by name."""

import uuid
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import bindparam, select

from nextpoint.errors import NotFound
from nextpoint.service import paging
from nextpoint.service.paging import PageRequest
from nextpoint.service.predictions import blobs
from nextpoint.service.predictions.states import Fit, parse_fit
from nextpoint.service.scopes import Scope
from nextpoint.spec.predictions.calibrators import Calibrator, CalibratorSummary
from nextpoint.spec.predictions.conformal import ConformalPredictor, ConformalSummary
from nextpoint.spec.predictions.uploads import HIDDEN_SOURCE, Stored, Upload
from nextpoint.store.database import Transaction
from nextpoint.store.predictions import ArtifactRow

Full = TypeVar("Full", bound=Stored)

# Built once, since every `predict` runs it.
_STATE = select(ArtifactRow.version, ArtifactRow.state_json, ArtifactRow.blob_id).where(
    ArtifactRow.collection == bindparam("collection"), ArtifactRow.name == bindparam("name")
)


class Draft(NamedTuple):
    """An artifact that has been computed, and is yet to be given its name."""

    fields: dict[str, Any]
    state_json: str


@dataclass(frozen=True)
class Collection(Generic[Full]):
    key: str
    """As in the route."""
    noun: str
    full: type[Full]
    listed: type[Stored]

    def row(self, tx: Transaction, name: str) -> ArtifactRow:
        if row := self._find(tx, name):
            return row
        raise self._absent(name)

    def read(self, tx: Transaction, name: str, scope: Scope) -> Full:
        row = self.row(tx, name)
        return self.full(**_identity(row), **_shown_summary(row, scope), **row.details)

    def fit(self, tx: Transaction, name: str, with_scores: bool = False) -> Fit:
        row = tx.connection().execute(_STATE, {"collection": self.key, "name": name}).first()
        if row is None:
            raise self._absent(name)
        return Fit(row.version, parse_fit(row.state_json), blobs.load(tx, row.blob_id) if with_scores else None)

    def page(self, tx: Transaction, page: PageRequest, scope: Scope) -> dict[str, Any]:
        query = select(ArtifactRow).where(ArtifactRow.collection == self.key, scope.condition(tx, ArtifactRow.name))
        rows: list[ArtifactRow]
        rows, cursor = paging.fetch(tx, query, ArtifactRow.name, page)
        listed = [self.listed(**_identity(row), **_shown_summary(row, scope)) for row in rows]
        return {self.key: listed, "next": cursor}

    def publish(self, tx: Transaction, name: str, draft: Draft, blob_id: int | None) -> Full:
        tx.lock_key(f"{self.key} {name}")
        if blob_id is not None:
            blobs.hold(tx, blob_id)
        row = self._find(tx, name) or ArtifactRow(
            collection=self.key, name=name, uid=str(uuid.uuid4()), version=0, created_at=tx.now
        )
        blobs.release(tx, row.blob_id)
        row.version, row.updated_at, row.blob_id, row.state_json = row.version + 1, tx.now, blob_id, draft.state_json
        row.summary = {field: value for field, value in draft.fields.items() if field in self.listed.model_fields}
        row.details = {field: value for field, value in draft.fields.items() if field not in row.summary}
        tx.add(row)
        return self.full(**_identity(row), **draft.fields)

    def remove(self, tx: Transaction, name: str) -> None:
        tx.lock_key(f"{self.key} {name}")
        row = self.row(tx, name)
        blobs.release(tx, row.blob_id)
        tx.delete(row)

    def _find(self, tx: Transaction, name: str) -> ArtifactRow | None:
        return tx.scalar(select(ArtifactRow).where(ArtifactRow.collection == self.key, ArtifactRow.name == name))

    def _absent(self, name: str) -> NotFound:
        return NotFound(f"There is no {self.noun} {name!r}. GET /v1/{self.key} lists those that there are.")


def _identity(row: ArtifactRow) -> dict[str, Any]:
    return {field: getattr(row, field) for field in Stored.model_fields}


def _shown_summary(row: ArtifactRow, scope: Scope) -> dict[str, Any]:
    """A fit may have been made, with a wider token, on an upload outside the scope."""
    source = row.summary.get("predictions")
    return row.summary | {"predictions": HIDDEN_SOURCE} if source and not scope.covers(source["name"]) else row.summary


UPLOADS = Collection("predictions", "upload", Upload, Upload)
CALIBRATORS = Collection("calibrators", "calibrator", Calibrator, CalibratorSummary)
CONFORMAL = Collection("conformal", "conformal predictor", ConformalPredictor, ConformalSummary)
