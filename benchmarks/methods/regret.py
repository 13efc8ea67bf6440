"""Each method's regret beside random search, and its processor seconds for a suggestion at 100 results."""

import argparse
import time
from pathlib import Path
from statistics import median

from benchmarks.markdown import print_table
from benchmarks.methods.common import configured, kept_run, random_results, regret
from benchmarks.race.methods import Method
from benchmarks.race.problems import PROBLEMS, Problem
from nextpoint.engine import jobs
from nextpoint.spec.methods import ACQUISITION_KINDS

NAMES = ["rosenbrock4", "branin", "hartmann6"]
BUDGET = 50
RANDOM_SEEDS = 101
SETTINGS = {
    "auto": {},
    **{kind: {"acquisition": {"kind": kind}} for kind in ACQUISITION_KINDS[1:]},
    "lcb_kappa_2": {"acquisition": {"kind": "lcb", "kappa": 2}},
    **{kernel: {"model": {"kernel": kernel}} for kernel in ("se", "matern32")},
    "slice": {"model": {"hyperparameters": "slice"}},
    **{kind: {"model": {"kind": kind}} for kind in ("sparse_gp", "saas", "embedding", "neural")},
}
SLOWEST = {
    f"{kind} with slice": {"acquisition": {"kind": kind}, "model": {"hyperparameters": "slice"}}
    for kind in ("entropy_search", "max_value_entropy_search")
}


def seconds(kind: type[Method], problem: Problem) -> float:
    """The slowest of three rounds, the first of which fits from cold."""
    instance = problem.instance(0)
    method, times = kind(instance.parameters, 0), []
    method.add(random_results(instance, 100))
    for _ in range(3):
        start = time.process_time()
        ((trial, point),) = method.ask(1).items()
        times.append(time.process_time() - start)
        method.tell(trial, instance.true_value(point))
    return max(times)


def random_regret(problem: Problem, seed: int) -> float:
    instance = problem.instance(seed)
    return min(value for _, value in random_results(instance, BUDGET, seed)) - (instance.optimum or 0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where runs are saved, and taken up again")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="+", choices=[*SETTINGS, *SLOWEST], default=[*SETTINGS, *SLOWEST])
    options = parser.parse_args()
    jobs.warm_up()
    problems = [PROBLEMS[name] for name in NAMES]
    chance = [median(random_regret(problem, seed) for seed in range(RANDOM_SEEDS)) for problem in problems]
    rows = [["random search", *(f"{each:.2g}" for each in chance), ""]]
    for label in options.methods:
        kind, cells = configured(**(SETTINGS | SLOWEST)[label]), [""] * len(problems)
        for index, problem in enumerate(problems if label in SETTINGS else []):
            runs = [kept_run(options.folder, label, kind, problem, seed, BUDGET) for seed in range(options.seeds)]
            found = median(regret(run, problem, BUDGET) for run in runs)
            cells[index] = f"{found:.2g}" + " (no better than random)" * (found >= chance[index])
        rows.append([label, *cells, " / ".join(f"{seconds(kind, problem):.2f}" for problem in problems)])
        print(*rows[-1], flush=True)
    print_table(f"Median regret after {BUDGET} evaluations", ["method", *NAMES, "seconds"], rows)


if __name__ == "__main__":
    main()
