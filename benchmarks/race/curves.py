"""Finished runs on disk: a JSON Lines file per label, a line per run."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

KEPT = Path(__file__).parent / "curves"


@dataclass(frozen=True)
class Run:
    problem: str
    seed: int
    batch: int
    optimum: float | None
    cpu_seconds: float
    """Spent in the method, without the evaluations."""
    versions: dict[str, str]
    values: list[float]
    """The true value of each point evaluated, in order. Once a run has reached the floor, its best value repeats."""

    @property
    def key(self) -> tuple[str, int, int]:
        return self.problem, self.seed, self.batch


Runs = dict[tuple[str, int, int], Run]


def save(folder: Path, label: str, run: Run) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # One unbuffered append, so that processes sharing a label cannot interleave their lines.
    with (folder / f"{label}.jsonl").open("ab", buffering=0) as file:
        file.write(json.dumps(asdict(run), separators=(",", ":")).encode() + b"\n")


def load(folders: list[Path], label: str) -> Runs:
    """A label's runs by (problem, seed, batch). Of two with one key, the longer counts."""
    paths = [folder / f"{label}.jsonl" for folder in folders]
    lines = [line for path in paths if path.exists() for line in path.read_bytes().splitlines()]
    runs = [Run(**json.loads(line)) for line in lines]
    return {run.key: run for run in sorted(runs, key=lambda run: len(run.values))}
