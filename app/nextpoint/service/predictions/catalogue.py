"""Uploads, calibrators and conformal predictors by name, and the versions of the last two."""

import uuid
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import select

from nextpoint.errors import Conflict, NotFound
from nextpoint.service import paging
from nextpoint.service.paging import PageRequest
from nextpoint.service.predictions import blobs
from nextpoint.service.scopes import Scope
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.calibrators import Calibrator, CalibratorSummary
from nextpoint.spec.predictions.conformal import ConformalPredictor, ConformalSummary
from nextpoint.spec.predictions.uploads import HIDDEN_SOURCE, Source, Stored, Upload
from nextpoint.store.database import Transaction
from nextpoint.store.predictions import ArtifactRow, VersionRow

Full = TypeVar("Full", bound=Stored)

_CONTENTS = ("version", "blob_id", "summary", "state_json", "details")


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
        raise NotFound(f"There is no {self.noun} {name!r}. GET /v1/{self.key} lists those that there are.")

    def lock(self, tx: Transaction, name: str) -> None:
        tx.lock_key(f"{self.key} {name}")

    def read(self, tx: Transaction, name: str, scope: Scope) -> Full:
        row = self.row(tx, name)
        return self.full(**_identity(row), **_shown_summary(row, scope), **row.details)

    def page(self, tx: Transaction, page: PageRequest, scope: Scope) -> dict[str, Any]:
        query = select(ArtifactRow).where(ArtifactRow.collection == self.key, scope.condition(tx, ArtifactRow.name))
        rows: list[ArtifactRow]
        rows, cursor = paging.fetch(tx, query, ArtifactRow.name, page)
        listed = [self.listed(**_identity(row), **_shown_summary(row, scope)) for row in rows]
        return {self.key: listed, "next": cursor}

    def check_free(self, tx: Transaction, name: str) -> None:
        if self._find(tx, name):
            raise Conflict(f"The {self.noun} {name!r} exists. Choose another name, or allow it to be replaced.")

    def publish(self, tx: Transaction, name: str, draft: Draft, blob_id: int | None, replace: bool = True) -> Full:
        self.lock(tx, name)
        if not replace:
            self.check_free(tx, name)
        if blob_id is not None:
            blobs.hold(tx, blob_id)
        row = self._find(tx, name) or ArtifactRow(
            collection=self.key, name=name, uid=str(uuid.uuid4()), version=0, created_at=tx.now
        )
        row.version = self._make_room(tx, row)
        row.updated_at, row.blob_id, row.state_json = tx.now, blob_id, draft.state_json
        row.summary = {field: value for field, value in draft.fields.items() if field in self.listed.model_fields}
        row.details = {field: value for field, value in draft.fields.items() if field not in row.summary}
        tx.add(row)
        tx.flush()
        return self.full(**_identity(row), **draft.fields)

    def publish_over(self, tx: Transaction, name: str, draft: Draft, blob_id: int, basis: Source) -> Full | None:
        """None, and nothing changes, if the name no longer holds what the draft was made from."""
        self.lock(tx, name)
        row = self.row(tx, name)
        if (row.uid, row.version) == (basis.uid, basis.version):
            return self.publish(tx, name, draft, blob_id)
        blobs.release(tx, blob_id)
        return None

    def remove(self, tx: Transaction, name: str) -> None:
        self.lock(tx, name)
        row = self.row(tx, name)
        kept = tx.scalars(select(VersionRow.blob_id).where(VersionRow.artifact_id == row.id))
        for blob_id in {row.blob_id, *kept}:
            blobs.release(tx, blob_id)
        tx.delete(row)
        tx.flush()

    def _make_room(self, tx: Transaction, row: ArtifactRow) -> int:
        """Lets go of what a new version displaces, and gives that version's number."""
        blobs.release(tx, row.blob_id)
        return row.version + 1

    def _find(self, tx: Transaction, name: str) -> ArtifactRow | None:
        return tx.scalar(select(ArtifactRow).where(ArtifactRow.collection == self.key, ArtifactRow.name == name))


class Fits(Collection[Full]):
    """A collection that keeps earlier versions."""

    def version(self, tx: Transaction, name: str, number: int | None) -> VersionRow:
        """By default the one in use."""
        row = self.row(tx, name)
        wanted = (VersionRow.artifact_id == row.id, VersionRow.version == (number or row.version))
        if found := tx.scalar(select(VersionRow).where(*wanted).execution_options(populate_existing=True)):
            return found
        listing = f"GET /v1/{self.key}/{name}/versions lists those that are kept"
        raise NotFound(f"The {self.noun} {name!r} has no version {number}. {listing}.")

    def kept_numbers(self, tx: Transaction, name: str, version_id: int) -> set[int]:
        """Of the fit that has this version, which a request has read and relies on."""
        fit_id = select(VersionRow.artifact_id).where(VersionRow.id == version_id).scalar_subquery()
        if numbers := set(tx.scalars(select(VersionRow.version).where(VersionRow.artifact_id == fit_id))):
            return numbers
        raise NotFound(f"The {self.noun} {name!r} was deleted while this request was being read.")

    def read_version(self, tx: Transaction, name: str, scope: Scope, number: int | None) -> Full:
        if number is None:
            return self.read(tx, name, scope)
        found = self.version(tx, name, number)
        return self.full(**_identity(self.row(tx, name), found), **_shown_summary(found, scope), **found.details)

    def versions(self, tx: Transaction, name: str, scope: Scope) -> dict[str, Any]:
        row = self.row(tx, name)
        listed = [self.listed(**_identity(row, each), **_shown_summary(each, scope)) for each in _versions(tx, row)]
        return {"current": row.version, "versions": listed}

    def publish(self, tx: Transaction, name: str, draft: Draft, blob_id: int | None, replace: bool = True) -> Full:
        reply, row = super().publish(tx, name, draft, blob_id, replace), self.row(tx, name)
        contents = {field: getattr(row, field) for field in _CONTENTS}
        tx.add(VersionRow(artifact_id=row.id, created_at=tx.now, observed=0, **contents))
        tx.flush()
        return reply

    def roll_back(self, tx: Transaction, name: str, number: int, scope: Scope) -> Full:
        self.lock(tx, name)
        row, found = self.row(tx, name), self.version(tx, name, number)
        for field in _CONTENTS:
            setattr(row, field, getattr(found, field))
        row.updated_at = tx.now
        tx.flush()
        return self.read(tx, name, scope)

    def _make_room(self, tx: Transaction, row: ArtifactRow) -> int:
        kept = _versions(tx, row)
        # The one that was in use stays, however old, so that this step can be undone.
        for old in [each for each in kept if each.version != row.version][limits.VERSIONS - 1 :]:
            blobs.release(tx, old.blob_id)
            tx.delete(old)
        return kept[0].version + 1 if kept else 1


def _versions(tx: Transaction, row: ArtifactRow) -> list[VersionRow]:
    return list(tx.scalars(select(VersionRow).where(VersionRow.artifact_id == row.id).order_by(-VersionRow.version)))


def _identity(row: ArtifactRow, version: VersionRow | None = None) -> dict[str, Any]:
    fields = {field: getattr(row, field) for field in Stored.model_fields}
    return fields | {"version": version.version, "updated_at": version.created_at} if version else fields


def _shown_summary(row: ArtifactRow | VersionRow, scope: Scope) -> dict[str, Any]:
    """A fit may have been made, with a wider token, on an upload outside the scope."""
    source = row.summary.get("predictions")
    return row.summary | {"predictions": HIDDEN_SOURCE} if source and not scope.covers(source["name"]) else row.summary


UPLOADS = Collection("predictions", "upload", Upload, Upload)
CALIBRATORS = Fits("calibrators", "calibrator", Calibrator, CalibratorSummary)
CONFORMAL = Fits("conformal", "conformal predictor", ConformalPredictor, ConformalSummary)
