"""Query options for routes that must be quick. FastAPI spends 30 µs on each field of a model, sent or not."""

from typing import Any, TypeVar, get_origin

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

Options = TypeVar("Options", bound=BaseModel)


def declared(model: type[BaseModel]) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    return {
        "parameters": [
            {"name": name, "in": "query", "description": schema.get("description", ""), "schema": schema}
            for name, schema in model.model_json_schema()["properties"].items()
        ]
    }


def parsed(model: type[Options], request: Request) -> Options:
    if not request.scope["query_string"]:
        return model()
    query = request.query_params
    repeats = {name for name in query if get_origin(model.model_fields[name].annotation) is list}
    try:
        return model(**{name: query.getlist(name) if name in repeats else query[name] for name in query})
    except ValidationError as error:
        raise RequestValidationError([{**each, "loc": ("query", *each["loc"])} for each in error.errors()]) from None
