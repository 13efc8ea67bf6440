"""Tables and plots of saved runs."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.markdown import print_table
from benchmarks.race.curves import Runs
from benchmarks.race.problems import PROBLEMS
from benchmarks.race.statistics import compare, regret

GROUPINGS = {"half": "half", "family": "family", "problem": "name"}
PLOTS_PER_ROW = 5


def print_ratios(label: str, runs: dict[str, Runs], problems: list[str], *, batch: int, at: int, by: list[str]) -> None:
    """One label's regret over each other's: a column per label, a row per group of problems."""
    groups = defaultdict(list, {"all": problems})
    for grouping in by:
        for name in problems:
            groups[getattr(PROBLEMS[name], GROUPINGS[grouping])].append(name)
    others = [other for other in runs if other != label]
    ratios = {
        group: [compare(runs[label], runs[other], members, batch=batch, at=at) for other in others]
        for group, members in groups.items()
    }
    rows = [[group, *(ratio or "" for ratio in row)] for group, row in ratios.items() if any(row)]
    if rows:
        print_table(f"Regret of {label} over each, {at} evaluations, {batch} at once", ["", *others], rows)


def _longest(runs: Runs, problem: str, batch: int) -> set[tuple[str, int, int]]:
    lengths = {key: len(run.values) for key, run in runs.items() if (run.problem, run.batch) == (problem, batch)}
    return {key for key, length in lengths.items() if length == max(lengths.values())}


def plot(runs: dict[str, Runs], problems: list[str], *, batch: int, path: Path) -> None:
    """A panel per problem: each label's geometric mean regret, over the seeds that all have run in full."""
    from matplotlib.figure import Figure

    rows = -(-len(problems) // PLOTS_PER_ROW)
    figure = Figure(figsize=(3 * PLOTS_PER_ROW, 2.4 * rows + 0.6), layout="constrained")
    legend = {}
    for place, name in enumerate(problems, 1):
        keys = {label: _longest(saved, name, batch) for label, saved in runs.items()}
        shared = set.intersection(*[found for found in keys.values() if found] or [set()])
        axes = figure.add_subplot(rows, PLOTS_PER_ROW, place, yscale="log")
        axes.set_title(f"{name} ({PROBLEMS[name].half}, n={len(shared)})", fontsize=10)
        for colour, label in enumerate(runs):
            if curves := [regret(runs[label][key]) for key in shared & keys[label]]:
                mean = np.exp(np.log(curves).mean(axis=0))
                (legend[label],) = axes.step(np.arange(1, len(mean) + 1), mean, f"C{colour}", where="post")
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=len(runs))
    figure.supxlabel(f"evaluations, {batch} at once")
    figure.supylabel("regret")
    figure.savefig(path, dpi=90)
