"""Regret on Hartmann-6 hidden in 100 dimensions. Runs that are saved are not repeated."""

import argparse
from contextlib import nullcontext
from pathlib import Path
from statistics import median

from benchmarks.markdown import print_table
from benchmarks.methods.common import KEPT, configured, kept_run, regret
from benchmarks.methods.problems import HIDDEN, ROTATED
from benchmarks.race import curves
from benchmarks.race.methods import method_class
from benchmarks.race.methods.ablations import with_slot

OURS = ["auto", "auto_without_trust_region", "saas", "embedding"]
PEERS = ["ax", "optuna_gp", "optuna_tpe", "random"]
STAGES = [50, 75, 100, 150]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for nextpoint's runs; the peers' are kept in the repository")
    parser.add_argument("--run", nargs="*", choices=OURS + PEERS, default=OURS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rotated", action="store_true")
    options = parser.parse_args()
    problem, rows = ROTATED if options.rotated else HIDDEN, []
    for label in OURS + PEERS:
        folder = options.folder if label in OURS else KEPT
        if label in options.run:
            model, _, ablated = label.partition("_without_")
            kind = configured(model={"kind": model}) if label in OURS else method_class(label)
            with with_slot("optimiser", trust_region=False) if ablated else nullcontext():
                for seed in range(options.seeds):
                    kept_run(folder, label, kind, problem, seed, STAGES[-1])
        runs = [run for key, run in sorted(curves.load([folder], label).items()) if key[0] == problem.name]
        if runs:
            reached = min(len(run.values) for run in runs)
            medians = [median(regret(run, problem, stage) for run in runs) for stage in STAGES if stage <= reached]
            cells = [f"{each:.2g}" for each in medians] + [""] * (len(STAGES) - len(medians))
            last = ", ".join(f"{regret(run, problem, reached):.2g}" for run in runs)
            # A run that reaches the floor ends there, and is padded.
            seconds = sum(run.cpu_seconds for run in runs) / sum(len(set(run.values)) for run in runs)
            rows.append([label, *cells, f"{last} (at {reached})", f"{seconds:.2f}"])
    print_table(f"Median regret on {problem.name}", ["method", *map(str, STAGES), "each seed", "seconds"], rows)


if __name__ == "__main__":
    main()
