"""A library: a categorical parameter with more values than a column each could serve, told apart by descriptors."""

from nextpoint.errors import Invalid
from nextpoint.spec import limits
from nextpoint.spec.base import Reply
from nextpoint.spec.definition import Definition


class Candidates(Reply):
    """What a table has given a parameter."""

    parameter: str
    count: int
    descriptors: list[str]
    notices: list[str]
    """What was skipped or assumed."""


def check_libraries(definition: Definition) -> None:
    """Raises Invalid with the reason."""
    numbers = 0
    for index, library in definition.libraries.items():
        if not library.descriptors:
            detail = f"at most {limits.CHOICES:,} values without `descriptors`, which say what values are alike"
            raise Invalid.at("parameters", index, "values", detail=detail)
        if (numbers := numbers + library.size * len(library.descriptors)) > limits.LIBRARY_NUMBERS:
            detail = f"values times descriptors may be at most {limits.LIBRARY_NUMBERS:,}; keep the most telling ones"
            raise Invalid.at("parameters", index, "descriptors", detail=detail)


def without_descriptors(definition: Definition) -> Definition:
    """As replies show it. A library's descriptors could take a hundred megabytes."""
    if not definition.libraries:
        return definition
    parameters = list(definition.parameters)
    for index, library in definition.libraries.items():
        parameters[index] = library.model_copy(update={"descriptors": None})
    return definition.model_copy(update={"parameters": parameters})


def with_descriptors(sent: Definition, stored: Definition) -> Definition:
    """A library that comes back as a reply showed it keeps its descriptors."""
    known, parameters = {each.name: each for each in stored.libraries.values()}, list(sent.parameters)
    for index, library in sent.libraries.items():
        if not library.descriptors and (old := known.get(library.name)) and old.values == library.values:
            parameters[index] = library.changed(descriptors=old.descriptors)
    return sent.changed(parameters=parameters) if sent.libraries else sent
