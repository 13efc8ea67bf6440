"""Hypervolume after a fixed number of trials. Finished runs are saved, and not run again."""

import argparse
import json
import time
import warnings
from importlib.metadata import version
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from statistics import mean, stdev
from typing import Any

from benchmarks.goals.problems import PROBLEMS
from benchmarks.markdown import print_table

METHODS = {
    "nextpoint": "ours:InProcess",
    "ax": "peers:Ax",
    "optuna_gp": "peers:OptunaGP",
    "optuna_tpe": "peers:OptunaTPE",
}
TRIALS = 60
SAVED = Path(__file__).parents[1] / "results" / "goals"
Run = dict[str, Any]


def _run(method_name: str, problem_name: str, seed: int) -> Run:
    problem, kind = PROBLEMS[problem_name], resolve_name(f"{__package__}.{METHODS[method_name]}")
    method, rows = kind(problem, seed), []
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        for _ in range(TRIALS):
            values = problem.evaluate(method.ask())
            method.tell(values)
            rows.append([float(f"{value:.7g}") for value in values.values()])
    return {
        "problem": problem_name,
        "seed": seed,
        "cpu_seconds": round(time.process_time() - start, 1),
        "versions": {package: version(package) for package in kind.packages},
        "values": rows,
    }


def _saved(path: Path, problem: str) -> list[Run]:
    runs = map(json.loads, path.read_bytes().splitlines() if path.exists() else [])
    return [run for run in runs if run["problem"] == problem]


def _cell(runs: list[Run], trials: int) -> str:
    if not runs:
        return ""
    volumes = [PROBLEMS[run["problem"]].hypervolume(run["values"][:trials]) for run in runs]
    error = f" ± {stdev(volumes) / len(runs) ** 0.5:.2g}" if len(runs) > 1 else ""
    return f"{mean(volumes):.5g}{error} ({len(runs)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help=f"to run, of {', '.join(METHODS)}; give none for the report alone")
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--data", type=Path, default=SAVED, help="the folder of saved runs")
    parser.add_argument("--at", type=int, default=TRIALS, help="report after this many trials")
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    paths = {method: options.data / f"{method}.jsonl" for method in METHODS}
    for seed, problem, method in product(options.seeds, options.problems, options.methods):
        if all(run["seed"] != seed for run in _saved(paths[method], problem)):
            line = json.dumps(_run(method, problem, seed), separators=(",", ":"))
            with paths[method].open("a", encoding="utf-8") as file:
                file.write(line + "\n")
    rows = [
        [problem, *(_cell(_saved(path, problem), options.at) for path in paths.values())]
        for problem in options.problems
    ]
    print_table(f"Hypervolume after {options.at} trials: mean ± standard error (seeds)", ["problem", *METHODS], rows)


if __name__ == "__main__":
    main()
