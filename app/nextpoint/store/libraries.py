"""Definitions as they are stored. Every request reads its experiment's row, so a library is kept beside it.

In the stored JSON a library's values and descriptors give way to their digest. A process reads each one once.
"""

import threading
from array import array
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, ForeignKey, LargeBinary, insert, select
from sqlalchemy.orm import Mapped, mapped_column

from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import CategoricalParameter
from nextpoint.store.base import Base, Id

# The definitions with libraries that a process keeps take about this many bytes together.
KEPT_BYTES = 2**28
BYTES_PER_VALUE = 250


class LibraryRow(Base):
    __tablename__ = "libraries"

    experiment_id: Mapped[int] = mapped_column(Id, ForeignKey("experiments.id", ondelete="CASCADE"), primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes] = mapped_column(LargeBinary)
    """A line of JSON with the values and the descriptors' names, then each descriptor's numbers as doubles."""


class _WithLibraries(str):
    """Stored JSON that carries its whole definition, so that a row which has been read never needs the database."""

    definition: Definition


_parsed = lru_cache(maxsize=1_024)(Definition.model_validate_json)
_kept: dict[str, _WithLibraries] = {}
"""The latest used last."""
_lock = threading.Lock()


def parse_definition(text: str) -> Definition:
    """Of text from `as_text` or `loaded`."""
    return text.definition if isinstance(text, _WithLibraries) else _parsed(text)


def as_text(definition: Definition) -> str:
    if not definition.libraries:
        return definition.model_dump_json()
    left_out = {index: {"values", "descriptors"} for index in definition.libraries}
    fields = definition.model_dump(mode="json", exclude={"parameters": left_out})
    for index, library in definition.libraries.items():
        fields["parameters"][index]["library"] = library.digest
    return _keep(to_json(fields).decode(), definition)


def store(connection: Connection, experiment_id: int, definition: Definition) -> None:
    """Those of its libraries that the experiment lacks. Earlier definitions keep theirs."""
    for library in definition.libraries.values():
        key = {"experiment_id": experiment_id, "digest": library.digest}
        if not connection.scalar(select(LibraryRow.digest).filter_by(**key)):
            connection.execute(insert(LibraryRow), key | {"content": b"".join(library.packed())})


def loaded(connection: Connection, experiment_id: int, text: str) -> str:
    """Stored JSON, ready for `parse_definition`."""
    if '"library":' not in text:
        return text
    if known := _kept.get(text):
        return _keep(text, known.definition)
    fields, digests = from_json(text), {}
    for index, parameter in enumerate(fields["parameters"]):
        if digest := parameter.pop("library", None):
            digests[index] = digest
            query = select(LibraryRow.content).filter_by(experiment_id=experiment_id, digest=digest)
            parameter |= _unpacked(connection.execute(query).scalar_one())
    definition = Definition.model_validate(fields)
    for index, library in definition.libraries.items():
        vars(library)["digest"] = digests[index]
    return _keep(text, definition)


def _unpacked(content: bytes) -> dict[str, Any]:
    start = content.index(b"\n") + 1
    values, names = from_json(content[:start])
    numbers, size = array("d"), len(values)
    numbers.frombytes(memoryview(content)[start:])
    descriptors = {name: numbers[index * size : (index + 1) * size] for index, name in enumerate(names)}
    return {"values": values, "descriptors": descriptors}


def _keep(text: str, definition: Definition) -> str:
    whole = _WithLibraries(text)
    whole.definition = definition
    with _lock:
        is_new = _kept.pop(text, None) is None
        _kept[text] = whole
        while is_new and len(_kept) > 1 and sum(map(_bytes, _all_kept())) > KEPT_BYTES:
            del _kept[next(iter(_kept))]
    return whole


def _all_kept() -> list[CategoricalParameter]:
    return list({id(each): each for text in _kept.values() for each in text.definition.libraries.values()}.values())


def _bytes(library: CategoricalParameter) -> int:
    return library.size * (BYTES_PER_VALUE + 8 * len(library.descriptors or ()))
