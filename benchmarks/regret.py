"""Checks that speed is not bought with worse suggestions. Exits with 1 when one is missed.

Over ten seeds and 50 evaluations, nextpoint's regret must be no worse than the stock BoTorch loop's on Branin
and Hartmann-6, and below random search's on the LDA table. nextpoint runs afresh; the peers' curves are kept.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.markdown import print_table
from benchmarks.race import curves
from benchmarks.race.methods import method_class
from benchmarks.race.problems import PROBLEMS, UnavailableError
from benchmarks.race.runner import Job, run, run_missing
from benchmarks.race.statistics import compare, regret

PEER_ON = {"branin": "botorch", "hartmann6": "botorch", "lda_on_grid": "random"}
SEEDS = range(10)
BUDGET = 50


def check(problem: str, folder: Path) -> tuple[list[object], bool]:
    """A row of the table, and whether the check is met."""
    peer = PEER_ON[problem]
    engine = method_class("nextpoint")
    fresh = [run(engine, PROBLEMS[problem], seed=seed, budget=BUDGET) for seed in SEEDS]
    ours = {each.key: each for each in fresh}
    run_missing([Job(peer, peer, problem, seed, 1, BUDGET) for seed in SEEDS], folder)
    theirs = curves.load([folder], peer)
    ratio = compare(ours, theirs, [problem], batch=1, at=BUDGET)
    if ratio is None or ratio.pairs < len(SEEDS):
        raise SystemExit(f"another process is still running {peer} on {problem}; try again when it ends")
    met = ratio.mean < 1 if peer == "random" else ratio.mean <= 1
    medians = [np.median([regret(runs[key])[BUDGET - 1] for key in ours]) for runs in (ours, theirs)]
    return [problem, peer, *(f"{median:.3g}" for median in medians), ratio, "met" if met else "MISSED"], met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PEER_ON, default=list(PEER_ON))
    parser.add_argument("--data", type=Path, default=curves.KEPT, help="where the peers' curves are kept")
    options = parser.parse_args()
    results = []
    for problem in options.problems:
        try:
            results.append(check(problem, options.data))
        except UnavailableError as reason:
            print(f"skipped {problem}: {reason}")
    print_table(
        f"Regret after {BUDGET} evaluations, {len(SEEDS)} seeds",
        ["problem", "peer", "nextpoint's median", "peer's median", "geometric mean ratio (95%)", "check"],
        [row for row, _ in results],
    )
    raise SystemExit(0 if all(met for _, met in results) else 1)


if __name__ == "__main__":
    main()
