"""Bounds on files and on the work done with them, each well above real use. docs/files.md lists them."""

from nextpoint.errors import Invalid
from nextpoint_client.offline import MAGNITUDE as MAGNITUDE

FILE_BYTES = 2**30
DECOMPRESSED_BYTES = 2**30
# These two are parsed into Python objects, which take several times the room of the text.
JSON_FILE_BYTES = 2**27
WORKBOOK_BYTES = 2**28
ROWS = 10_000_000
COLUMNS = 16_384
CELLS = 110_000_000
CLASSES = 10_000
GROUPS = 1_000
BINS = 1_000
RESAMPLES = 100_000
RESAMPLED_VALUES = 1_000_000_000
"""Rows times resamples."""
BOOTSTRAP_VALUES = 1_000_000
VERSIONS = 100
"""Of a fit, that are kept besides the one in use."""
# Labels, or answers to remember, are stored in one transaction.
OBSERVED_BYTES = 2**27
OBSERVED_ROWS = 200_000
OBSERVED_CELLS = 10_000_000
REMEMBERED_ROWS = 100_000_000
REMEMBERED_SECONDS = 10 * 365 * 86_400
ROWS_PER_CALL = 1_000
"""A resample of fewer rows costs as much as one of this many."""


def resampled_rows(rows: int, groups: int) -> int:
    """The cost of one resample."""
    return max(rows, ROWS_PER_CALL * groups)


def check_resampling(rows: int, resamples: int, groups: int = 0) -> None:
    most = RESAMPLED_VALUES // resampled_rows(rows, groups)
    if resamples > most:
        raise Invalid.at("resamples", detail=f"these {rows:,} rows allow at most {most:,} resamples")
