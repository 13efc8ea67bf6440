"""What is still missed after five batches of 8. Finished runs are saved, and not run again."""

import argparse
import time
import warnings
from importlib.metadata import version
from itertools import product
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from benchmarks.goals import saved
from benchmarks.laboratory.problems import BATCH, BATCHES, KINDS, NAMES, problem
from benchmarks.markdown import print_table
from benchmarks.race.statistics import geometric_mean

METHODS = {"nextpoint": "ours:InProcess", "baybe": "baybe_campaign:BayBE", "ax": "ax_client:Ax"}


def _run(method_name: str, problem_name: str, seed: int) -> saved.Run:
    table, kind = problem(problem_name), resolve_name(f"{__package__}.{METHODS[method_name]}")
    start, rows = time.process_time(), []
    with warnings.catch_warnings(action="ignore"):
        method = kind(table, seed)
        for _ in range(BATCHES):
            results = [(point, table.evaluate(point)) for point in method.ask()]
            method.tell(results)
            rows += [[float(f"{value:.7g}") for value in values.values()] for _, values in results]
    return {
        "cpu_seconds": round(time.process_time() - start, 1),
        "versions": {package: version(package) for package in kind.packages},
        "values": rows,
    }


def _shortfalls(path: Path, name: str, trials: int) -> list[float]:
    return [problem(name).shortfall(run["values"][:trials]) for run in saved.runs(path, name)]


def _ratio(ours: Path, theirs: Path, names: list[str], trials: int) -> str:
    """Their runs are used again where they are the fewer, so the interval then understates their spread."""
    found = [[np.log(_shortfalls(path, name, trials)) for path in (ours, theirs)] for name in names]
    ratios = [list(own - np.resize(other, len(own))) for own, other in found if len(own) and len(other)]
    return str(geometric_mean(ratios)) if ratios else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help=f"to run, of {', '.join(METHODS)}; give none for the report alone")
    parser.add_argument("--problems", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    parser.add_argument("--data", type=Path, default=saved.FOLDER.with_name("laboratory"), help="the saved runs")
    parser.add_argument("--at", type=int, default=BATCH * BATCHES, help="report after this many trials")
    options = parser.parse_args()
    paths = {method: options.data / f"{method}.jsonl" for method in METHODS}
    for seed, name, method in product(options.seeds, options.problems, options.methods):
        if saved.lacks(paths[method], name, seed):
            saved.add(paths[method], name, seed, _run(method, name, seed))
    rows = [
        [name, *(saved.estimate(_shortfalls(path, name, options.at), 2) for path in paths.values())]
        for name in options.problems
    ]
    print_table(f"Missed after {options.at} trials: mean ± standard error (seeds)", ["table", *METHODS], rows)
    ours, *peers = paths.values()
    rows = [[kind, *(_ratio(ours, peer, names, options.at) for peer in peers)] for kind, names in KINDS.items()]
    print_table("What nextpoint misses over what the peer does (95% interval)", ["kind", *list(METHODS)[1:]], rows)


if __name__ == "__main__":
    main()
