"""Tables and plots of saved runs."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.markdown import print_table
from benchmarks.race.curves import Runs
from benchmarks.race.problems import PROBLEMS
from benchmarks.race.statistics import compare, evaluations_to_match, regret

GROUPINGS = {"half": "half", "family": "family", "problem": "name"}
PLOTS_PER_ROW, MATCHED_AT = 5, 50


def print_ratios(label: str, runs: dict[str, Runs], problems: list[str], *, batch: int, at: int, by: list[str]) -> None:
    title = f"Regret of {label} over each, {at} evaluations, {batch} at once"
    _print(title, partial(compare, batch=batch, at=at), label, runs, problems, by)


def print_evaluations(label: str, runs: dict[str, Runs], problems: list[str], *, batch: int, by: list[str]) -> None:
    title = f"Evaluations that {label} needs to reach what each reaches in {MATCHED_AT}, {batch} at once"
    _print(title, partial(evaluations_to_match, batch=batch, at=MATCHED_AT), label, runs, problems, by)


def _print(
    title: str, statistic: Callable[..., object], label: str, runs: dict[str, Runs], problems: list[str], by: list[str]
) -> None:
    """A column per other label, and a row per group of problems."""
    groups = defaultdict(list, {"all": problems})
    for grouping in by:
        for name in problems:
            groups[getattr(PROBLEMS[name], GROUPINGS[grouping])].append(name)
    others = [other for other in runs if other != label]
    cells = {group: [statistic(runs[label], runs[other], of) for other in others] for group, of in groups.items()}
    if rows := [[group, *(cell or "" for cell in row)] for group, row in cells.items() if any(row)]:
        print_table(title, ["", *others], rows)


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
