"""Hypervolume after a fixed number of trials. Finished runs are saved, and not run again."""

import argparse
import time
import warnings
from importlib.metadata import version
from itertools import product
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.goals import saved
from benchmarks.goals.problems import PROBLEMS
from benchmarks.markdown import print_table

METHODS = {
    "nextpoint": "ours:InProcess",
    "ax": "peers:Ax",
    "optuna_gp": "peers:OptunaGP",
    "optuna_tpe": "peers:OptunaTPE",
}
TRIALS = 60


def _run(method_name: str, problem_name: str, seed: int) -> saved.Run:
    problem, kind = PROBLEMS[problem_name], resolve_name(f"{__package__}.{METHODS[method_name]}")
    method, rows = kind(problem, seed), []
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        for _ in range(TRIALS):
            values = problem.evaluate(method.ask())
            method.tell(values)
            rows.append([float(f"{value:.7g}") for value in values.values()])
    return {
        "cpu_seconds": round(time.process_time() - start, 1),
        "versions": {package: version(package) for package in kind.packages},
        "values": rows,
    }


def _cell(runs: list[saved.Run], trials: int) -> str:
    return saved.estimate([PROBLEMS[run["problem"]].hypervolume(run["values"][:trials]) for run in runs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help=f"to run, of {', '.join(METHODS)}; give none for the report alone")
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--data", type=Path, default=saved.FOLDER, help="the folder of saved runs")
    parser.add_argument("--at", type=int, default=TRIALS, help="report after this many trials")
    options = parser.parse_args()
    paths = {method: options.data / f"{method}.jsonl" for method in METHODS}
    for seed, problem, method in product(options.seeds, options.problems, options.methods):
        if saved.lacks(paths[method], problem, seed):
            saved.add(paths[method], problem, seed, _run(method, problem, seed))
    rows = [
        [problem, *(_cell(saved.runs(path, problem), options.at) for path in paths.values())]
        for problem in options.problems
    ]
    print_table(f"Hypervolume after {options.at} trials: mean ± standard error (seeds)", ["problem", *METHODS], rows)


if __name__ == "__main__":
    main()
