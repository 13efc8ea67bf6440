"""Reading a request's JSON, and saying what is wrong with it."""

import codecs
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_core import from_json

from nextpoint.errors import Fault, Invalid, pointer

_MESSAGES = {
    "extra_forbidden": "is not a known field",
    "missing": "is missing",
    "model_attributes_type": "must be an object of named fields, in braces",
}


def parse_json(body: bytes) -> Any:
    """NaN and infinity get through, so that validation can name their field. The parser bounds the nesting."""
    try:
        return from_json(body.removeprefix(codecs.BOM_UTF8), allow_inf_nan=True)
    except ValueError as error:
        cause = "it nests over 200 deep" if "recursion" in str(error) else error
        raise Invalid.at(detail=f"The body is not valid JSON: {cause}") from None


def invalid(errors: Iterable[Mapping[str, Any]], body: Any) -> Invalid:
    """Pydantic's errors on a body, without their input, which may hold NaN."""
    faults: dict[str, str] = {}
    for error in errors:
        message = _MESSAGES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
        if error["type"] == "missing" and not error["loc"]:
            message = "The request needs a JSON body."
        faults.setdefault(pointer(*_path(error, body)), message)
    return Invalid.of([Fault(*fault) for fault in faults.items()])


def _path(error: Mapping[str, Any], body: Any) -> list[str | int]:
    """The error's place in the body, without the names that pydantic adds for the members of a union."""
    path: list[str | int] = []
    for depth, part in enumerate(error["loc"], start=1):
        if (isinstance(body, dict) and part in body) or (isinstance(body, list) and isinstance(part, int)):
            path.append(part)
            body = body[part]
        elif error["type"] == "missing" and depth == len(error["loc"]):
            path.append(part)
    return path
