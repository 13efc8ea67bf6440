"""Another tool's search space as nextpoint's parameters, and a trial's point as that tool's values."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from nextpoint_client import limits
from nextpoint_client.choices import identity, label
from nextpoint_client.errors import Invalid
from nextpoint_client.replies import Point

# The share that is left out at each end of a distribution without bounds.
TAIL = 0.001


class Space:
    """Each `key` is the tool's own name for a value. `fields` are the parameter's, its `name` among them."""

    def __init__(self) -> None:
        self.parameters: list[dict[str, Any]] = []
        self._readers: dict[str, tuple[Any, Callable[[Any], Any]]] = {}

    def add(self, key: Hashable, read: Callable[[Any], Any] = lambda value: value, /, **fields: Any) -> None:
        self.parameters.append(fields)
        self._readers[fields["name"]] = key, read

    def add_quantile(self, key: Hashable, quantile: Callable[[float], Any], /, name: str, **fields: Any) -> None:
        """For a distribution that no parameter has: the search is over its quantiles."""
        self.add(key, quantile, name=f"{name} quantile", type="float", low=TAIL, high=1 - TAIL, **fields)

    def add_choice(
        self, key: Hashable, options: Iterable[Any], shown: Iterable[Any] | None = None, /, *, name: str, **fields: Any
    ) -> None:
        """Options may be any objects. The server sees `shown` in their place. Numbers are searched in their order."""
        options = list(options)
        if not options:
            raise Invalid(f"{name} has no values to choose from")
        choices: dict[Hashable, tuple[Any, Any]] = {}
        for index, (option, face) in enumerate(zip(options, options if shown is None else shown)):
            value = label(face)
            if earlier := choices.get(identity(value)):
                if isinstance(value, str) and not isinstance(face, str):
                    value = f"{value} {index}"  # Two lambdas, say.
                elif repr(earlier[0]) != repr(value):
                    value = f"<{value}>"  # To the server 1.0 is 1, but as `max_features` it means all.
            choices.setdefault(identity(value), (value, option))
        pairs = list(choices.values())
        is_ordered = all(type(value) is int or isinstance(value, float) for value, _ in pairs)
        if is_ordered:
            pairs.sort(key=lambda pair: pair[0])
        if is_ordered and len(pairs) > limits.CHOICES:
            bounds = {"type": "int", "low": 0, "high": len(pairs) - 1}
            self.add(key, lambda rank: pairs[rank][1], name=f"{name} rank", **bounds, **fields)
        else:
            kind = {"type": "ordinal" if is_ordered else "categorical", "values": [value for value, _ in pairs]}
            self.add(key, lambda value: choices[identity(value)][1], name=name, **kind, **fields)

    def values(self, point: Point) -> dict[Any, Any]:
        return {key: read(point[name]) for name, (key, read) in self._readers.items() if name in point}
