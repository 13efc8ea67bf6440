"""What the race needs of a method."""

from typing import ClassVar, Protocol

from benchmarks.race.problems import Parameters, Point


class Method(Protocol):
    """An ask/tell minimiser at its defaults."""

    packages: ClassVar[tuple[str, ...]]
    """Whose versions are recorded with its curves."""

    def __init__(self, parameters: Parameters, seed: int) -> None: ...

    def ask(self, count: int) -> dict[int, Point]:
        """Up to `count` points to run at once, by trial number."""

    def tell(self, trial: int, value: float) -> None: ...

    def add(self, results: list[tuple[Point, float]]) -> None:
        """Import results that were not asked for."""
