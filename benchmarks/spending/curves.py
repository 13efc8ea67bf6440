"""Regret at equal epochs on lcbench's learning curves: `early_stopping: auto` beside Optuna's TPE and its pruners.

python -m benchmarks.spending.curves auto hyperband median
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import optuna

from benchmarks.markdown import print_table
from benchmarks.race.problems import PROBLEMS, Point
from benchmarks.race.problems.surrogates import NETWORKS
from benchmarks.race.statistics import geometric_mean
from benchmarks.spending.saving import saved
from benchmarks.spending.study import Study

EPOCHS = 52
BUDGETS = (5 * EPOCHS, 10 * EPOCHS)

Trained = tuple[int, float | None]
"""A trial's epochs, and its last loss if it ran to the end. Only such a loss counts, for every method."""
Curve = Callable[[Point], list[float]]


def ours(curve: Curve, seed: int, *, stops: bool) -> Iterator[Trained]:
    study = Study(
        NETWORKS.parameters, seed=seed, early_stopping={"kind": "auto", "max_step": EPOCHS} if stops else None
    )
    while True:
        (point,) = study.ask()
        epochs = study.train(point, losses := curve(point))
        yield epochs, losses[-1] if epochs == EPOCHS else None


def tpe(curve: Curve, seed: int, *, pruner: Callable[[], optuna.pruners.BasePruner]) -> Iterator[Trained]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # Hyperband draws its brackets from the study's name.
    study = optuna.create_study(study_name=str(seed), sampler=optuna.samplers.TPESampler(seed=seed), pruner=pruner())
    while True:
        trial = study.ask()
        suggest = {"int": trial.suggest_int, "float": trial.suggest_float}
        point = {
            p["name"]: suggest[p["type"]](p["name"], p["low"], p["high"], log=p["log"]) for p in NETWORKS.parameters
        }
        *early, last = curve(point)
        for epoch, loss in enumerate(early, 1):
            trial.report(loss, epoch)
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                yield epoch, None
                break
        else:
            study.tell(trial, last)
            yield EPOCHS, last


METHODS: dict[str, Callable[[Curve, int], Iterator[Trained]]] = {
    "auto": partial(ours, stops=True),
    "none": partial(ours, stops=False),
    "hyperband": partial(tpe, pruner=partial(optuna.pruners.HyperbandPruner, min_resource=1, max_resource=EPOCHS)),
    "median": partial(tpe, pruner=optuna.pruners.MedianPruner),
}


def run(method: str, task: str, seed: int) -> list[Trained]:
    def curve(point: Point) -> list[float]:
        return NETWORKS.losses(task, [point | {"epoch": epoch} for epoch in range(1, EPOCHS + 1)]).tolist()

    trials, found = METHODS[method](curve, seed), list[Trained]()
    while sum(epochs for epochs, _ in found) <= BUDGETS[-1] - EPOCHS:
        found.append(next(trials))
    return found


def log_regrets(name: str, trials: list[Trained]) -> np.ndarray:
    """Within each budget, scaled as in the race."""
    problem, (epochs, losses) = PROBLEMS[name], np.array(trials, dtype=float).T
    best = np.array([np.nanmin(losses[epochs.cumsum() <= budget]) for budget in BUDGETS])
    return np.log(np.maximum(best - problem.best_known, problem.floor) / (100 * problem.floor))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+", choices=METHODS, help="the first is compared with the others")
    parser.add_argument("--half", choices=["tune", "holdout"], default="holdout")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, help="keeps each run, and skips those that it already has")
    options = parser.parse_args()
    folder = options.out or Path(tempfile.mkdtemp(prefix="nextpoint-"))
    names = [name for name, each in PROBLEMS.items() if each.family == "networks" and each.half == options.half]
    logs, rows = {}, []
    for method in options.methods:
        runs = {
            (name, seed): saved(folder / method / f"{name} {seed}.json", run, method, name.partition("_")[2], seed)
            for seed in range(options.seeds)
            for name in names
        }
        logs[method] = np.array(
            [[log_regrets(name, runs[name, seed]) for seed in range(options.seeds)] for name in names]
        )
        ratios = logs[options.methods[0]] - logs[method]
        rows.append([method, f"{np.mean([len(each) for each in runs.values()]):.0f}"])
        rows[-1] += [f"{each:.3f}" for each in np.exp(logs[method].mean(axis=(0, 1)))]
        rows[-1] += [str(geometric_mean(each.tolist())) if rows[1:] else "" for each in np.moveaxis(ratios, -1, 0)]
    header = ["Method", "Trials", *(f"{kind} at {budget}" for kind in ("Regret", "Ratio") for budget in BUDGETS)]
    print_table(f"Scaled regret by epochs spent, and that of {options.methods[0]} over each", header, rows)


if __name__ == "__main__":
    main()
