"""Building blocks of every request and reply."""

import json
import math
from enum import Enum
from typing import Annotated, Any, ClassVar, Final, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from nextpoint.spec import limits

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"


class Input(BaseModel):
    """A request body. Unknown fields are refused, so that a typo never passes silently."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    def changed(self, **changes: Any) -> Self:
        """Validated anew, but for the models in its fields, which are shared."""
        fields = {name: value for name in self.model_fields_set if (value := getattr(self, name)) is not ABSENT}
        return self.model_validate(fields | changes)


class Reply(BaseModel):
    """A reply body. Every field is always sent, so the schema marks those with defaults as required too."""

    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)

    status_code: ClassVar[int] = 200


class Page(Reply):
    next: str | None = None
    """The `cursor` of the next page, or null on the last."""


def examples(*bodies: dict[str, Any]) -> ConfigDict:
    """Model configuration that shows these bodies in the OpenAPI schema."""
    return ConfigDict(json_schema_extra={"examples": list(bodies)})


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("text may not hold a NUL character")
    return text


def _whole(value: Any) -> Any:
    # JSON does not tell 3.0 from 3.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _scalar(value: Any) -> Any:
    # One message in place of one for each member of the union.
    if not isinstance(value, bool | int | float | str):
        raise ValueError("must be a number, a string or a boolean")
    if isinstance(value, str):
        if len(value) > limits.TEXT:
            raise ValueError(f"text may have at most {limits.TEXT} characters")
        return _storable(value).encode().decode()
    if abs(value) > limits.BOUND or math.isnan(value):
        raise ValueError(f"must be a finite number within ±{limits.BOUND:g}")
    return value


def _value(value: Any, *, depth: int = 0) -> Any:
    if value is None or (type(value) is float and abs(value) <= limits.BOUND):
        return value
    if isinstance(value, bool | int | float | str):
        return _scalar(value)
    if not isinstance(value, list):
        raise ValueError("must be a number, a string, a boolean, null or a list of those")
    if depth == limits.LIST_DEPTH:
        raise ValueError(f"lists may nest at most {limits.LIST_DEPTH} deep")
    items = [_value(item, depth=depth + 1) for item in value[: limits.TEXT]]
    if len(json.dumps(items, ensure_ascii=False)) > limits.TEXT:
        raise ValueError(f"a list may take at most {limits.TEXT} characters as JSON")
    return items


def _depth(value: JsonValue) -> int:
    if isinstance(value, dict | list):
        return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
    return 0


def _small_json(value: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if _depth(value) > limits.METADATA_DEPTH:
        raise ValueError(f"metadata may nest at most {limits.METADATA_DEPTH} deep")
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False)
    except ValueError:
        raise ValueError("metadata may not hold NaN or infinity; send them as text") from None
    if len(text.encode()) > limits.METADATA_BYTES:
        raise ValueError(f"metadata may take at most {limits.METADATA_BYTES} bytes as JSON")
    return value


Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Label = Annotated[str, Field(min_length=1, max_length=limits.LABEL), AfterValidator(_storable)]
Text = Annotated[str, Field(max_length=limits.TEXT), AfterValidator(_storable)]
Flag = Annotated[bool, Field(strict=True)]
# A plain `float` would take NaN, "nan" and true.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Bound = Annotated[Number, Field(ge=-limits.BOUND, le=limits.BOUND)]
Probability = Annotated[Number, Field(gt=0, lt=1)]
Wait = Annotated[Number, Field(ge=0, le=limits.WAIT_SECONDS)]
WHOLE = BeforeValidator(_whole)
"""Goes last in `Annotated[int, Field(strict=True, ...), WHOLE]`: takes 3 and 3.0, refuses true and "3"."""
Integer = Annotated[int, Field(strict=True, ge=-limits.INTEGER, le=limits.INTEGER), WHOLE]
Natural = Annotated[int, Field(strict=True, ge=0, le=limits.INTEGER), WHOLE]
Positive = Annotated[int, Field(strict=True, ge=1, le=limits.INTEGER), WHOLE]

Value = bool | int | float | str | list[Any] | None
"""Only a choice can be a list or None."""
Point = dict[str, Value]
"""Parameter values by name, in the user's units. Inactive conditional parameters are absent."""


class Absent(Enum):
    """Stands for the value of a parameter that a point lacks, since None is a value."""

    ABSENT = "absent"


ABSENT: Final = Absent.ABSENT

Scalar = Annotated[bool | int | float | str, BeforeValidator(_scalar)]
ValueInput = Annotated[Value, BeforeValidator(_value)]
PointInput = Annotated[dict[Label, ValueInput], Field(max_length=limits.PARAMETERS)]
Expected = Annotated[
    dict[Label, JsonValue],
    Field(description="Fields as you last read them. If one has changed since, the reply is 409 and nothing is saved."),
]
Metadata = Annotated[dict[str, JsonValue], AfterValidator(_small_json)]
