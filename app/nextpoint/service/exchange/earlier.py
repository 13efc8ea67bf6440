"""Finding the finished trial that a row repeats, in time that grows with the rows and not with their square."""

import bisect
import json
import math
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

from nextpoint.service.exchange.comparing import DIGITS_SHOWN, Content
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import identity, is_number
from nextpoint.spec.points import point_key
from nextpoint.store.tables import TrialRow

_CANDIDATES = 32
_FIELDS = ("state", "parameters", "values", "sem", "cost", "censored", "unmeasured")


class Result(NamedTuple):
    trial: TrialRow
    content: Content
    own_id: str | None


class EarlierResults:
    """Every result that the trials hold or have held. A trial is `taken` by one row, so replicates are counted."""

    def __init__(self, definition: Definition, trials: list[TrialRow], id_column: str | None) -> None:
        self.taken: set[int] = set()
        self._results = []
        self._numbered: set[int] = set()
        for trial in trials:
            fields = {name: getattr(trial, name) for name in _FIELDS}
            kept = [cell for name, cell in trial.user_metadata.items() if name.lower() == (id_column or "id").lower()]
            self._numbered.update([trial.id] if kept else [])
            self._results += [
                Result(trial, Content.of(definition, each), comparable_id(str(kept[0])) if kept else None)
                for each in (fields, *trial.corrections)
                if each["state"] in ("completed", "failed", "stopped")
            ]

    def of_trial(self, trial: TrialRow) -> Iterator[Result]:
        return self._free(self._by_trial.get(trial.id))

    def with_own_id(self, own_id: str | None) -> Iterator[Result]:
        return self._free(self._by_own_id.get(comparable_id(own_id)) if own_id else None)

    def has_own_id(self, trial: TrialRow) -> bool:
        return trial.id in self._numbered

    def identical(self, content: Content, metadata: Mapping[str, Any]) -> Iterator[Result]:
        return self._free(self._by_everything.get(_everything(content, metadata)))

    def near(self, content: Content) -> Iterator[Result]:
        """Those whose settings and objectives may differ by rounding alone, the nearest first."""
        return self._nearest(content, self._by_place, self._places)

    def at_settings_of(self, content: Content) -> Iterator[Result]:
        return self._nearest(content._replace(required={}), self._by_settings, self._places_of_settings)

    @cached_property
    def has_blanks(self) -> bool:
        return any(result.content.unmeasured for result in self._results)

    def _nearest(self, content: Content, groups: dict[float, deque[Result]], places: list[float]) -> Iterator[Result]:
        place, reach = _place(content), (len(content.point) + len(content.required)) * 10.0 ** (1 - DIGITS_SHOWN)
        middle = bisect.bisect(places, place)
        around = places[max(middle - _CANDIDATES, 0) : middle + _CANDIDATES]
        nearest = sorted((abs(each - place), each) for each in around if abs(each - place) <= reach)
        return islice(chain.from_iterable(self._free(groups[each]) for _, each in nearest), _CANDIDATES)

    def _free(self, results: deque[Result] | None) -> Iterator[Result]:
        while results and results[0].trial.id in self.taken:
            results.popleft()
        return islice((each for each in results or () if each.trial.id not in self.taken), _CANDIDATES)

    def _grouped(self, key: Callable[[Result], Hashable]) -> dict[Any, deque[Result]]:
        groups: dict[Any, deque[Result]] = defaultdict(deque)
        for result in self._results:
            if result.trial.id not in self.taken:
                groups[key(result)].append(result)
        return groups

    @cached_property
    def _by_trial(self) -> dict[int, deque[Result]]:
        return self._grouped(lambda result: result.trial.id)

    @cached_property
    def _by_own_id(self) -> dict[str | None, deque[Result]]:
        return self._grouped(lambda result: result.own_id)

    @cached_property
    def _by_everything(self) -> dict[str, deque[Result]]:
        return self._grouped(lambda result: _everything(result.content, result.trial.user_metadata))

    @cached_property
    def _by_place(self) -> dict[float, deque[Result]]:
        return self._grouped(lambda result: _place(result.content))

    @cached_property
    def _places(self) -> list[float]:
        return sorted(self._by_place)

    @cached_property
    def _by_settings(self) -> dict[float, deque[Result]]:
        return self._grouped(lambda result: _place(result.content._replace(required={})))

    @cached_property
    def _places_of_settings(self) -> list[float]:
        return sorted(self._by_settings)


def comparable_id(text: str) -> str:
    """A spreadsheet saves 007 as 7."""
    return text.lstrip("0") or "0"


def _everything(content: Content, metadata: Mapping[str, Any]) -> str:
    parts = content.state, point_key(content.point), content.required, sorted(content.optional.items()), metadata
    return json.dumps(parts, sort_keys=True)


def _place(content: Content) -> float:
    """One number for a result, which rounding its cells hardly moves: a sum of their logarithms, weighted by name."""

    def share(thing: object) -> float:
        return zlib.crc32(repr(thing).encode()) / 2**32

    return math.fsum(
        share((name, value > 0)) * (1 + math.log(abs(value) or 1))
        if is_number(value)
        else share((name, isinstance(value, list) or identity(value)))
        for name, value in chain(content.point.items(), content.required.items())
    )
