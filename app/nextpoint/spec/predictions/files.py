"""Options for reading a table file, shared by every route that takes one."""

from typing import Literal

from nextpoint.spec.base import Input, Label

Format = Literal["csv", "xlsx", "parquet", "json", "jsonl", "npz"]
DecimalMark = Literal["point", "comma"]


class FileOptions(Input):
    """Needed only where a file is ambiguous; the error then names the option."""

    sheet: Label | None = None
    """The sheet of a workbook."""
    decimal: DecimalMark | None = None
    """The decimal mark. The other mark then groups thousands."""
    encoding: Label | None = None
    """The encoding of a text file, such as `cp1252`."""
