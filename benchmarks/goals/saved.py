"""Finished runs, a JSON line each, so that a benchmark resumes and a slow peer runs once."""

import json
from pathlib import Path
from statistics import mean, stdev
from typing import Any

FOLDER = Path(__file__).parents[1] / "results" / "goals"
Run = dict[str, Any]


def runs(path: Path, problem: str) -> list[Run]:
    every = map(json.loads, path.read_bytes().splitlines() if path.exists() else [])
    return [run for run in every if run["problem"] == problem]


def lacks(path: Path, problem: str, seed: int) -> bool:
    return all(run["seed"] != seed for run in runs(path, problem))


def add(path: Path, problem: str, seed: int, run: Run) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        print(json.dumps({"problem": problem, "seed": seed} | run, separators=(",", ":")), file=file)


def estimate(values: list[float], digits: int = 5) -> str:
    """The mean, its standard error, and the number of values."""
    error = f" ± {stdev(values) / len(values) ** 0.5:.2g}" if len(values) > 1 else ""
    return f"{mean(values):.{digits}g}{error} ({len(values)})" if values else ""
