"""What slices and contours share: the results near a cut, and the words that say where it runs."""

import math
from collections.abc import Collection

from nextpoint.charts import parts
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import counted
from nextpoint.spec.base import ABSENT, Point
from nextpoint.spec.charts import Cut, Record, Story

MOST_RESULTS = 120
# A result this far from a cut, in shares of the other parameters' ranges, is drawn at a third of its strength.
NEAR = 0.3


class Surroundings:
    def __init__(self, story: Story, cut: Cut) -> None:
        self.rulers = {each.name: Ruler.of_parameter(each) for each in story.definition.parameters}
        self._unordered = {each.name for each in story.definition.parameters if each.type == "categorical"}
        self.story, self._viewpoint, self._metric = story, cut.viewpoint, cut.metric
        told = parts.results(story.records, cut.metric)
        self.known = [record for record in told if (record.revision or 0) <= cut.viewpoint.revision]
        self._gaps = [self._squared_gaps(record.parameters) for record in self.known]
        self._totals = [sum(gaps.values()) for gaps in self._gaps]

    def nearest(self, free: Collection[str]) -> list[tuple[Record, float]]:
        """The results closest to the cut along the `free` parameters, each with an opacity that fades with distance."""
        squares = [
            (total - sum(gaps[name] for name in free), index)
            for index, (gaps, total) in enumerate(zip(self._gaps, self._totals, strict=True))
        ]
        closest = sorted(squares)[:MOST_RESULTS]
        return [(self.known[index], 0.14 + 0.81 * math.exp(-square / NEAR**2)) for square, index in closest]

    def _squared_gaps(self, point: Point) -> dict[str, float]:
        gaps = {}
        for name, ruler in self.rulers.items():
            here, there = (ruler.position(each.get(name, ABSENT)) for each in (self._viewpoint.anchor, point))
            if here is None or there is None or name in self._unordered:
                gaps[name] = NEAR**2 * (here != there)
            else:
                gaps[name] = (ruler.share(here) - ruler.share(there)) ** 2
        return gaps

    def scale(self, wanted: str) -> str:
        """The results decide between linear and logarithmic, as in every other chart."""
        values = [record.values[self._metric] for record in self.known]
        return "log" if Ruler.of_values("", values or [0], wanted).log else "linear"

    def note(self) -> str:
        viewpoint, known = self._viewpoint, counted(len(self.known), "result")
        if viewpoint.looks_back:
            return f"Through trial {viewpoint.trial}, with the {known} known when it was chosen."
        return f"Through trial {viewpoint.trial}, with all {known}."
