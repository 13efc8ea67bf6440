"""Work on uploads, done in a compute process."""

from pathlib import Path

import pyarrow as pa

from nextpoint.service.predictions import arrays, parsing
from nextpoint.service.predictions.catalogue import Draft
from nextpoint.spec.predictions.scores import ReportOptions, Scores
from nextpoint.spec.predictions.uploads import UploadOptions
from nextpoint.uncertainty.report import report


def read(source: Path, options: UploadOptions, blob: Path) -> Draft:
    try:
        data, reading = parsing.read_upload(source, options)
    finally:
        # Arrow would otherwise keep as much memory as the file took, which later jobs cannot use.
        pa.default_memory_pool().release_unused()
    return Draft(reading.model_dump(mode="json"), arrays.save(data, reading, blob).model_dump_json())


def score(database_url: str, name: str, options: ReportOptions) -> Scores:
    return report(arrays.load(database_url, name).data, options)
