"""An upload's arrays, to and from a blob."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from nextpoint.service.predictions import blobs
from nextpoint.service.predictions.catalogue import UPLOADS
from nextpoint.service.predictions.states import ArrayLayout, UploadState
from nextpoint.spec.predictions.uploads import Reading, RowId, Source
from nextpoint.store.database import Database
from nextpoint.uncertainty.fingerprint import fingerprint
from nextpoint_client.offline.data import Classification, Predictions, Regression

_database = cache(Database)


class Loaded(NamedTuple):
    data: Predictions
    state: UploadState
    source: Source
    fields: dict[str, Any]
    """Of its reply."""
    id_text: np.ndarray | None
    """The bytes of a JSON list, which few jobs need to parse."""
    uneven_numbers: np.ndarray | None

    def ids(self) -> list[RowId] | None:
        return None if self.id_text is None else from_json(self.id_text.tobytes())

    def numbers(self) -> np.ndarray:
        """Each row's, in the file that it came from."""
        if self.uneven_numbers is None:
            return np.arange(len(self.data)) + (self.state.first_row or 1)
        return self.uneven_numbers


def save(data: Predictions, ids: list[RowId] | None, numbers: np.ndarray, reading: Reading, path: Path) -> UploadState:
    arrays, layouts = data.arrays(), {}
    if ids is not None:
        arrays["id_text"] = np.frombuffer(to_json(ids), np.uint8)
    if (np.diff(numbers) != 1).any():
        arrays["uneven_numbers"] = numbers.astype(np.int32)
    with path.open("wb") as file:
        # Doubles first, so that every array is aligned.
        for name, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize):
            layouts[name] = ArrayLayout(start=file.tell(), dtype=array.dtype.str, shape=list(array.shape))
            file.write(np.ascontiguousarray(array.T).data)
    return UploadState(
        kind=data.kind,
        classes=data.classes,
        columns=reading.columns,
        fingerprint=fingerprint(data),
        are_logits=isinstance(data, Classification) and data.are_logits,
        group_names=data.group_names,
        arrays=layouts,
        first_row=int(numbers[0]),
    )


def load(database_url: str, name: str) -> Loaded:
    """For compute processes, which read the database themselves."""
    with _database(database_url).read() as tx:
        row = UPLOADS.row(tx, name)
        state, content = UploadState.model_validate_json(row.state_json), blobs.load(tx, row.blob_id)
    fields: dict[str, Any] = {
        name: np.ndarray(layout.shape, layout.dtype, content, layout.start, order="F")
        for name, layout in state.arrays.items()
    }
    id_text, numbers = fields.pop("id_text", None), fields.pop("uneven_numbers", None)
    data: Predictions
    if state.kind == "regression":
        data = Regression(**fields, group_names=state.group_names, level=row.summary.get("level"))
    else:
        data = Classification(**fields, **state.model_dump(include={"kind", "classes", "are_logits", "group_names"}))
    return Loaded(data, state, Source(name=row.name, uid=row.uid, version=row.version), row.summary, id_text, numbers)
