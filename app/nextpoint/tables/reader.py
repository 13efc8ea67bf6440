"""The one reader of uploaded files. The format is told from the content, never from a name."""

import gzip
import io
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import chardet

from nextpoint.errors import Invalid, NextpointError
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.tables import layout
from nextpoint.tables.arrays import read_npz, read_parquet
from nextpoint.tables.delimited import read_delimited
from nextpoint.tables.documents import looks_like_json, read_json
from nextpoint.tables.names import quoted
from nextpoint.tables.table import Table, check_bytes

_FORMATS = "Send CSV, TSV, xlsx, Parquet, JSON, JSON Lines or npz, with or without gzip."
_REFUSED = {
    tuple(bytes([0x80, version]) for version in range(2, 6)): "a pickle, which is never loaded",
    (b"\x93NUMPY",): "a single NumPy array, which names no columns (numpy.savez names them)",
    (b"\xd0\xcf\x11\xe0",): "an old or password-protected Excel workbook",
    (b"\x1f\x8b",): "compressed twice",
}
# Among all known encodings, a table's few words are too little to choose by.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5"),
)


def read_table(
    source: Path | bytes,
    options: FileOptions | None = None,
    *,
    expected: Collection[str] = (),
    aside: Collection[str] = (),
) -> Table:
    """Read a file of any supported format, or raise `Invalid` or `TooLarge` with the cause.

    `expected` are column names that the caller hopes for: they help to find the sheet and the header.
    `aside` names arrays in JSON or npz that are not columns, such as a list of classes.
    """
    options = options or FileOptions()
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as sent:
        check_bytes(sent.seek(0, io.SEEK_END), limits.FILE_BYTES, "The file")
        with _decompressed(sent) as file:
            table = _read(file, options, expected, aside)
    layout.drop_unnamed(table, expected)
    if not len(table) or not table.columns:
        raise Invalid("The file has no rows of data. Send a table with a header and at least one row.")
    table.decimal = options.decimal
    return table


def _opening(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    return start


@contextmanager
def _decompressed(file: IO[bytes]) -> Iterator[IO[bytes]]:
    if not _opening(file).startswith(b"\x1f\x8b"):
        yield file
        return
    with tempfile.TemporaryFile() as plain, gzip.GzipFile(fileobj=file) as packed:
        try:
            while piece := packed.read(2**20):
                plain.write(piece)
                check_bytes(plain.tell(), limits.DECOMPRESSED_BYTES, "Once decompressed, the file")
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Invalid(f"The gzip file is damaged or cut short: {error}.") from None
        yield plain


def _read(file: IO[bytes], options: FileOptions, expected: Collection[str], aside: Collection[str]) -> Table:
    start = _opening(file)
    for openings, what in _REFUSED.items():
        if start.startswith(openings):
            raise Invalid(f"The file is {what}. {_FORMATS}")
    if start.startswith(b"PAR1\x15"):
        with _damage_reported("Parquet"):
            return read_parquet(file)
    if start.startswith(b"PK\x03\x04"):
        with _damage_reported("xlsx or npz"):
            return _read_zip(file, options, expected, aside)
    data, notices = _as_utf8(file.read(), options.encoding)
    table = read_json(data, aside) if looks_like_json(data) else read_delimited(data, expected)
    table.notices += notices
    return table


@contextmanager
def _damage_reported(format: str) -> Iterator[None]:
    try:
        yield
    except NextpointError:
        raise
    # The libraries answer a damaged file with errors of every type, from KeyError to zlib's.
    except Exception as error:
        raise Invalid(f"The file cannot be read as {format}, and may be damaged or cut short: {error}") from error


def _read_zip(file: IO[bytes], options: FileOptions, expected: Collection[str], aside: Collection[str]) -> Table:
    with zipfile.ZipFile(file) as archive:
        # zipfile reads no more of a member than its stated size.
        names, size = archive.namelist(), sum(member.file_size for member in archive.infolist())
    file.seek(0)
    if "xl/workbook.xml" in names:
        from nextpoint.tables.workbook import read_workbook  # openpyxl is slow to import.

        check_bytes(size, limits.WORKBOOK_BYTES, "Once decompressed, the workbook")
        return read_workbook(file, options.sheet, expected)
    if all(name.endswith(".npy") for name in names):
        check_bytes(size, limits.DECOMPRESSED_BYTES, "Once decompressed, the file")
        return read_npz(file, aside)
    raise Invalid(f"The file is a zip archive, but neither xlsx nor npz. {_FORMATS}")


def _as_utf8(data: bytes, stated: str | None) -> tuple[bytes, list[str]]:
    encoding = (
        stated or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    )
    try:
        data = data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise Invalid(f"{quoted(encoding)} is not a known encoding. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise Invalid(
            f"Line {line} is not {encoding} text. Name the file's encoding, as in encoding=cp1252. {_FORMATS}"
        ) from None
    if stated or encoding.lower().startswith(("utf", "ascii")):
        return data, []
    return data, [f"The text was read as {encoding}. If names look wrong, set encoding=."]
