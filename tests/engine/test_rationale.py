"""The recorded reason agrees with the choice, also when other trials are pending."""

from collections import deque

from pydantic import TypeAdapter

from nextpoint.spec.rationale import Rationale
from tests.engine.driver import Study, branin

PARAMETERS = [
    {"name": "x", "type": "float", "low": -5, "high": 10},
    {"name": "y", "type": "int", "low": 0, "high": 15},
    {"name": "kind", "type": "categorical", "values": ["a", "b"]},
]


def test_in_a_parallel_run_each_point_is_at_the_peak_of_its_recorded_acquisition():
    study, running, chosen = Study(PARAMETERS), deque(), []
    while len(chosen) < 25:
        pending = list(study.history.pending)
        running.extend(study.ask())
        (suggestion,) = study.round.suggestions[0]
        if why := suggestion.rationale:
            chosen.append(TypeAdapter(Rationale).validate_python(why))
            assert why["pending"] == len(pending) == 3
            assert not why["lines"] or why["lines"]["y"]["pending"] == [point["y"] for point in pending]
        if len(running) == 4:
            point = running.popleft()
            study.tell(point, branin(point) + 3 * (point["kind"] == "b"))
    assert {"global", "local"} <= {why["search"] for why in chosen}
    maximised = [why for why in chosen if why["lines"] and not why["spaced"]]
    assert len(maximised) >= 15 and sum(why["worth"] < 50 for why in maximised) <= 1
    assert sum(0 in why["lines"]["x"]["worth"] for why in maximised) > len(maximised) / 2
