"""How many evaluations it takes to reach a cold start's final regret, with a similar, unrelated or reversed relative.

python -m benchmarks.spending.transfer
"""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.markdown import print_table
from benchmarks.race.problems import Instance, UnavailableError
from benchmarks.spending.families import FAMILIES
from benchmarks.spending.saving import options, saved
from benchmarks.spending.study import Study
from nextpoint.spec.definition import Definition
from nextpoint.spec.work import Completed, Relative

# How long each kind of run goes on, as a multiple of the cold start's budget.
LENGTHS = {"similar": 1.0, "unrelated": 1.4, "reversed": 1.4}
SOURCE_LENGTH = 1.5

Run = dict[str, Any]


def optimised(instance: Instance, seed: int, evaluations: int, relatives: tuple[Relative, ...] = ()) -> Run:
    study = Study(instance.parameters, relatives, seed=seed)
    for _ in range(evaluations):
        (point,) = study.ask()
        study.tell(point, instance.true_value(point))
    return {
        "results": [(trial.parameters, trial.values["value"]) for trial in study.history.completed],
        "correlation": study.model and study.model.related.get("source"),
        "seconds": study.seconds[-5:],
    }


def runs_of(name: str, seed: int, folder: Path) -> dict[str, Run]:
    """Each relative is a finished run of the default, with a seed of its own."""
    family = FAMILIES[name]
    instances, budget = family.instances(seed), family.evaluations
    own, past_trials = instances["own"], int(SOURCE_LENGTH * budget)
    runs = {"cold": saved(folder / "cold" / f"{seed}.json", optimised, own, seed, budget)}
    for kind, length in LENGTHS.items():
        past = saved(folder / f"{kind} source" / f"{seed}.json", optimised, instances[kind], 10_000 + seed, past_trials)
        definition = Definition.model_validate({"name": "source", "parameters": instances[kind].parameters})
        source = Relative(definition, [Completed(point, {"value": value}) for point, value in past["results"]])
        runs[kind] = saved(folder / kind / f"{seed}.json", optimised, own, seed, int(length * budget), (source,))
    for run in runs.values():
        best = np.minimum.accumulate([value for _, value in run["results"]])
        run["regret"] = np.maximum(best - own.optimum, family.floor)
    return runs


def report(name: str, seeds: list[dict[str, Run]]) -> None:
    curves = {kind: np.exp(np.log([runs[kind]["regret"] for runs in seeds]).mean(axis=0)) for kind in seeds[0]}
    goal, budget, rows = curves["cold"][-1], len(curves["cold"]), []
    for kind, curve in curves.items():
        reached = np.flatnonzero(curve <= goal * (1 + 1e-9))
        count = reached[0] + 1 if len(reached) else None
        correlations = [runs[kind]["correlation"] for runs in seeds]
        rows.append(
            [
                kind,
                count or f"over {len(curve)}",
                f"{count / budget:.2f}" if count else "",
                *(f"{curve[budget // part - 1]:.2g}" for part in (4, 2, 1)),
                "" if kind == "cold" else f"{np.median(correlations):.2f}",
                f"{1000 * np.mean([runs[kind]['seconds'] for runs in seeds]):.0f}",
            ]
        )
    header = ["Relative", "Evaluations", f"Share of {budget}", *(f"Regret at {budget // part}" for part in (4, 2, 1))]
    print_table(name, [*header, "Correlation", "ms a round"], rows)


def main() -> None:
    chosen = options(__doc__, FAMILIES)
    for name in chosen.problems:
        try:
            report(name, [runs_of(name, seed, chosen.out / name) for seed in chosen.seeds])
        except UnavailableError as reason:
            print(f"skipped {name}: {reason}")


if __name__ == "__main__":
    main()
