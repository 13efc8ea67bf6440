"""A batch of 8 from 100,000 candidates with 50 descriptors, beside a plain round. Both have 200 results."""

import argparse
import pickle
import resource
import time
from array import array
from statistics import median
from typing import Any

import numpy as np

from benchmarks.markdown import print_table
from nextpoint.engine import jobs
from nextpoint.space import fill
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed, Demand, History, Snapshot

DESCRIPTORS, RESULTS, BATCH = 50, 200, 8


def _loss(x: np.ndarray) -> np.ndarray:
    """Six of the columns matter."""
    return ((x[..., :6] - 0.3) ** 2).sum(axis=-1) + 0.2 * np.sin(6 * x[..., 0] * x[..., 1])


class _Campaign:
    def __init__(self, parameters: list[dict[str, Any]], measure: Any, count: int) -> None:
        definition = Definition.model_validate({"name": "library", "parameters": parameters, "seed": 0})
        self._measure, self._count, self._snapshot = measure, count, Snapshot(definition, History())
        self._tell(fill(definition, [], RESULTS - count))

    def _tell(self, points: list[Any]) -> None:
        self._snapshot.history.completed.extend(Completed(each, {"value": self._measure(each)}) for each in points)

    def round(self) -> float:
        """CPU seconds, with the copy that a compute process gets."""
        start = time.process_time()
        answer = jobs.suggest(pickle.loads(pickle.dumps(self._snapshot)), [Demand(self._count)])
        seconds = time.process_time() - start
        assert {each.source for each in answer.suggestions[0]} == {"model"}
        self._snapshot = Snapshot(self._snapshot.definition, self._snapshot.history, answer.state)
        self._tell([each.parameters for each in answer.suggestions[0]])
        return seconds

    @property
    def best(self) -> float:
        return min(trial.values["value"] for trial in self._snapshot.history.completed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    jobs.warm_up()
    table = np.random.default_rng(0).random((options.candidates, DESCRIPTORS))
    losses, floats = _loss(table), [{"name": f"x{index}", "type": "float", "low": 0, "high": 1} for index in range(6)]
    molecule = {"name": "molecule", "type": "categorical", "values": [f"m{index}" for index in range(len(table))]}
    molecule["descriptors"] = {f"d{index}": array("d", column.tobytes()) for index, column in enumerate(table.T)}
    library = _Campaign([molecule], lambda point: float(losses[int(point["molecule"][1:])]), BATCH)
    del molecule
    plain = _Campaign(floats, lambda point: float(_loss(np.array(list(point.values())))), 1)
    # The first round of each starts cold.
    cold, *warm = [(plain.round(), library.round()) for _ in range(1 + options.rounds)]
    typical = tuple(map(median, zip(*warm, strict=True)))
    rows = [
        [name, f"{one:.3f}", f"{batch:.2f}", f"{batch / one:.1f}"]
        for name, (one, batch) in (("cold", cold), ("warm", typical))
    ]
    print_table("CPU seconds", ["round", "plain", "library", "ratio"], rows)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10:.0f} MiB.")
    print(f"The best found ranks {(losses <= library.best).sum()} of {len(table):,}.")


if __name__ == "__main__":
    main()
