"""Work on uploads, done in a compute process."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nextpoint.errors import Invalid
from nextpoint.service.predictions import arrays, classes, parsing
from nextpoint.service.predictions.catalogue import Draft
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.scores import ReportOptions, Scores
from nextpoint.spec.predictions.uploads import LabelledOptions, Reading, RowId, Source, UploadOptions
from nextpoint.tables.names import listed, plain_label
from nextpoint.tables.table import check_size
from nextpoint.uncertainty.report import report
from nextpoint_client.offline.data import Classification, Predictions


def read(source: Path, options: UploadOptions, blob: Path) -> Draft:
    try:
        rows, numbers, reading = parsing.read_upload(source, options)
    finally:
        # Arrow would otherwise keep as much memory as the file took, which later jobs cannot use.
        pa.default_memory_pool().release_unused()
    return _draft(rows.data, rows.ids, numbers, reading, blob)


def append(database_url: str, name: str, body: bytes, options: LabelledOptions, blob: Path) -> tuple[Draft, Source]:
    """The longer upload, and the one that it was made from. A row whose id is there already is left out."""
    old = arrays.load(database_url, name)
    (new, new_ids, notices), numbers, dropped = parsing.read_more(body, options, old.state)
    ids = old.ids()
    if new_ids is not None:
        fresh = _first_of_each(new_ids, ids or [])
        if repeated := len(new) - len(fresh):
            notices.append(f"{repeated:,} rows were left out, since their ids were there already.")
        new, numbers, new_ids = new.take(np.array(fresh, int)), numbers[fresh], [new_ids[row] for row in fresh]
    if ids is not None or new_ids is not None:
        ids = (ids or [None] * len(old.data)) + (new_ids or [None] * len(new))
    data = _joined(old.data, new)
    changes = {"rows": len(data), "dropped": old.fields["dropped"] + dropped, "groups": data.group_names or None}
    reading = Reading(**old.fields | changes | {"notices": notices})
    return _draft(data, ids, np.concatenate([old.numbers(), numbers]), reading, blob), old.source


def score(database_url: str, name: str, options: ReportOptions) -> Scores:
    return report(arrays.load(database_url, name).data, options)


def _draft(data: Predictions, ids: list[RowId] | None, numbers: np.ndarray, reading: Reading, blob: Path) -> Draft:
    return Draft(reading.model_dump(mode="json"), arrays.save(data, ids, numbers, reading, blob).model_dump_json())


def _first_of_each(ids: list[RowId], known: list[RowId]) -> list[int]:
    seen, rows = {plain_label(str(each)) for each in known if each is not None}, []
    for row, each in enumerate(ids):
        if each is None or (key := plain_label(str(each))) not in seen:
            rows.append(row)
            seen.update(() if each is None else [key])
    return rows


def _joined(old: Any, new: Any) -> Predictions:
    """Of `new`, only the arrays that `old` has."""
    if lacking := sorted(old.arrays().keys() - new.arrays().keys()):
        raise Invalid(f"The upload has {listed(lacking)}, and these rows do not. Add them, or name their columns.")
    check_size(len(old) + len(new), len(old.classes or [0]))
    if isinstance(old, Classification) and old.are_logits != new.are_logits:
        old, new = (each.with_probabilities(each.probabilities) for each in (old, new))
    if old.groups is not None:
        spelled = classes.group_names(old.group_names + new.group_names)[0][len(old.group_names) :]
        classes.check_names(names := sorted({*old.group_names, *spelled}), "groups", limits.GROUPS)
        old = replace(old, group_names=names, groups=classes.match(old.group_names, names)[old.groups])
        new = replace(new, groups=classes.match(spelled, names)[new.groups])
    both = {name: np.concatenate([array.T, new.arrays()[name].T], axis=-1).T for name, array in old.arrays().items()}
    return replace(old, **both)
