"""An upload's arrays, to and from a blob."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nextpoint.service.predictions import blobs
from nextpoint.service.predictions.catalogue import UPLOADS
from nextpoint.service.predictions.states import ArrayLayout, UploadState
from nextpoint.spec.predictions.uploads import Reading, Source
from nextpoint.store.database import Database
from nextpoint.uncertainty.data import Classification, Predictions, Regression, fingerprint

_database = cache(Database)


class Loaded(NamedTuple):
    data: Predictions
    state: UploadState
    source: Source


def save(data: Predictions, reading: Reading, path: Path) -> UploadState:
    layouts = {}
    with path.open("wb") as file:
        # Doubles first, so that every array is aligned.
        for name, array in sorted(data.arrays().items(), key=lambda item: -item[1].itemsize):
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
    data: Predictions
    if state.kind == "regression":
        data = Regression(**fields, group_names=state.group_names)
    else:
        data = Classification(**fields, **state.model_dump(include={"kind", "classes", "are_logits", "group_names"}))
    return Loaded(data, state, Source(name=row.name, uid=row.uid, version=row.version))
