"""Errors that a user can act on. The API turns each into a problem+json reply."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import ClassVar, NamedTuple


class Fault(NamedTuple):
    """One thing wrong with an input, and where: a JSON pointer such as `/parameters/0/low`."""

    pointer: str
    detail: str


class OutsideSpace(Fault):
    """A point that is sound but not in the space, so that `outside=keep` would let it in."""


def pointer(*path: str | int) -> str:
    """An RFC 6901 JSON pointer."""
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)


class NextpointError(Exception):
    """`detail` names the cause and the way out."""

    status: ClassVar[int] = 500

    def __init__(self, detail: str, faults: Iterable[Fault] = ()) -> None:
        super().__init__(detail)
        self.detail = detail
        self.faults = list(faults)

    if sys.version_info < (3, 11):

        def add_note(self, note: str) -> None:
            self.__notes__ = [*getattr(self, "__notes__", ()), note]


class BadRequest(NextpointError):
    status = 400


class Unauthenticated(NextpointError):
    status = 401


class Forbidden(NextpointError):
    status = 403


class NotFound(NextpointError):
    status = 404


class Conflict(NextpointError):
    status = 409


class TooLarge(NextpointError):
    status = 413


class Invalid(NextpointError):
    status = 422

    @classmethod
    def of(cls, faults: list[Fault], most: int = 5) -> Invalid:
        """An error whose detail spells out the first few faults."""
        named = [f"{fault.pointer}: {fault.detail}" if fault.pointer else fault.detail for fault in faults[:most]]
        if len(faults) > most:
            named.append(f"and {len(faults) - most} more")
        return cls("; ".join(named), faults[:100])

    @classmethod
    def at(cls, *path: str | int, detail: str) -> Invalid:
        return cls.of([Fault(pointer(*path), detail)])


class Busy(NextpointError):
    status = 429


class Unavailable(NextpointError):
    status = 503


@contextmanager
def needing(library: str, extra: str) -> Iterator[None]:
    """Goes around the imports of an extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"install nextpoint or nextpoint-client with its `{extra}` extra"
        raise NextpointError(f"this needs {library}; {advice}") from error
