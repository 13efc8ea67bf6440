"""What earlier experiments save on the real tuning tasks, and what unrelated ones and very many of them cost.

python -m benchmarks.spending.history earlier unrelated cold speed
"""

import argparse
import statistics
import tempfile
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.markdown import print_table
from benchmarks.race import curves
from benchmarks.race.problems import PROBLEMS, Point, Problem
from benchmarks.race.statistics import compare, evaluations_to_match
from benchmarks.spending.saving import saved
from benchmarks.spending.study import Study
from nextpoint.space import Space
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed, Relative

FAMILIES = ("networks", "trees")
TASKS = [each for each in PROBLEMS.values() if each.family in FAMILIES]
EARLIER_TASKS, EARLIER_RESULTS, VERY_MANY = 15, 50, 200

Results = list[tuple[Point, float]]


def optimised(problem: Problem, relatives: list[Relative], seed: int, budget: int, enough: float = -np.inf) -> Study:
    instance = problem.instance(seed)
    study = Study(instance.parameters, relatives, seed=seed, related="auto" if relatives else [])
    while len(study.history.completed) < budget:
        (point,) = study.ask()
        study.tell(point, value := float(instance.true_value(point)))
        if value <= enough:
            break
    return study


def _results(problem: Problem, seed: int) -> Results:
    return [
        (each.parameters, each.values["value"])
        for each in optimised(problem, [], seed, EARLIER_RESULTS).history.completed
    ]


def _relative(name: str, problem: Problem, results: Results) -> Relative:
    definition = Definition.model_validate({"name": name, "parameters": problem.instance(0).parameters})
    return Relative(definition, [Completed(point, {"value": value}) for point, value in results])


def earlier(problem: Problem, seed: int, folder: Path) -> list[Relative]:
    """A finished run of the default on each other task of the family. Each seed loses a tenth of their results."""
    found, rng = [], np.random.default_rng(seed)
    for index, other in enumerate(each for each in TASKS if each.family == problem.family):
        if other is not problem:
            results = saved(folder / "earlier" / f"{other.name}.json", _results, other, 10_000 + index)
            found.append(_relative(other.name, other, [each for each in results if rng.random() >= 0.1]))
    return found


def unrelated(problem: Problem, seed: int, count: int = EARLIER_TASKS) -> list[Relative]:
    """Random smooth functions on the same space, each at random points."""
    space, found = Space(_relative("any", problem, []).definition), []
    for index in range(count):
        rng = np.random.default_rng([seed, index, TASKS.index(problem)])
        rows = space.sample(EARLIER_RESULTS, rng)
        waves = rng.normal(0, 4 / np.sqrt(space.width), (space.width, 8))
        values = np.cos(rows @ waves + rng.uniform(0, 2 * np.pi, 8)).sum(axis=1).tolist()
        found.append(_relative(f"unrelated-{index}", problem, list(zip(space.decode(rows), values, strict=True))))
    return found


def run(problem: Problem, relatives: list[Relative], seed: int, budget: int) -> curves.Run:
    """It ends early at the floor, since its regret can then change no more."""
    study = optimised(problem, relatives, seed, budget, enough=(problem.best_known or 0) + problem.floor)
    values = [trial.values["value"] for trial in study.history.completed]
    values += [min(values)] * (budget - len(values))
    return curves.Run(problem.name, seed, 1, None, sum(study.seconds), {"nextpoint": version("nextpoint")}, values)


def speed(folder: Path) -> None:
    """Rounds on the same results, in turns, with and without relatives."""
    rows = []
    for problem in (next(each for each in TASKS if each.family == family) for family in FAMILIES):
        relatives = earlier(problem, 0, folder) + unrelated(problem, 0, VERY_MANY - EARLIER_TASKS)
        parameters = problem.instance(0).parameters
        studies = [Study(parameters, seed=0), Study(parameters, relatives, seed=0, related="auto")]
        for index, (point, value) in enumerate(
            saved(folder / "earlier" / f"{problem.name}.json", _results, problem, 10_000)
        ):
            for study in studies:
                study.tell(point, value)
                if index >= 10 and index % 2:
                    study.ask()
        plain, helped = (statistics.median(study.seconds[1:]) for study in studies)
        rows.append(
            [
                problem.family,
                *(f"{1000 * each:.0f}" for each in (plain, helped)),
                f"{helped / plain:.2f}",
                f"{studies[1].seconds[0]:.1f}",
            ]
        )
    print_table("A round", ["Tasks", "ms alone", f"ms with {VERY_MANY}", "Ratio", "First round, s"], rows)


def report(names: list[str], folders: list[Path]) -> None:
    def runs(label: str, length: int = 0) -> curves.Runs:
        """A shorter run is taken to gain nothing more up to `length`."""
        found = curves.load(folders, label).items()
        return {key: replace(it, values=it.values + it.values[-1:] * (length - len(it.values))) for key, it in found}

    rows = []
    for family in (*FAMILIES, "both"):
        chosen = [name for name in names if family in ("both", PROBLEMS[name].family)]
        reach = [
            evaluations_to_match(runs(each, 50), runs("ax"), chosen, batch=1, at=50)
            for each in ("earlier", "unrelated", "cold")
        ]
        ratios = [
            compare(runs(each), runs("cold"), chosen, batch=1, at=at)
            for each, at in [("earlier", 10), ("unrelated", 10), ("unrelated", 25)]
        ]
        rows.append([family, *(each or "" for each in reach + ratios)])
    header = ["Tasks", "Earlier", "Unrelated", "Cold", "Earlier at 10", "Unrelated at 10", "Unrelated at 25"]
    print_table("Evaluations to reach Ax at 50, and regret over a cold start's", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="to run, of earlier, unrelated, cold and speed")
    parser.add_argument("--half", choices=["tune", "holdout"], default="holdout")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--budget", type=int, default=25)
    parser.add_argument("--out", type=Path, help="keeps each run, and skips those that it already has")
    parser.add_argument("--data", type=Path, default=curves.KEPT, help="the folder of Ax's curves")
    options = parser.parse_args()
    folder, tasks = (
        options.out or Path(tempfile.mkdtemp(prefix="nextpoint-")),
        [each for each in TASKS if each.half == options.half],
    )
    cases = {"earlier": partial(earlier, folder=folder), "unrelated": unrelated, "cold": lambda *_: []}
    with threadpool_limits(1):
        for case in (each for each in options.cases if each != "speed"):
            done = {key for key, each in curves.load([folder], case).items() if len(each.values) >= options.budget}
            for seed, problem in ((seed, each) for seed in range(options.seeds) for each in tasks):
                if (problem.name, seed, 1) not in done:
                    curves.save(folder, case, run(problem, cases[case](problem, seed), seed, options.budget))
        if "speed" in options.cases:
            speed(folder)
    report([each.name for each in tasks], [options.data, folder])


if __name__ == "__main__":
    main()
