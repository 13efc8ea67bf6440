"""What it costs to reach the default's final quality, with a fidelity or a budget, beside Optuna's Hyperband.

python -m benchmarks.spending.fidelity
"""

from typing import Any

import numpy as np

from benchmarks.markdown import print_table
from benchmarks.race.problems import Point, UnavailableError
from benchmarks.spending import priced
from benchmarks.spending.priced import Priced
from benchmarks.spending.saving import options, saved
from benchmarks.spending.study import Study

PROBLEMS = {"svm_digits": priced.svm_digits, "hartmann": priced.augmented_hartmann, "lda": priced.lda_on_grid}
# The cost-aware search's `max_cost`, as a share of the default's median cost.
BUDGETS = {"svm_digits": 1 / 3, "hartmann": 0.1, "lda": 1.0}
# The recommendation is read each time the cost has grown by this factor.
READ_EVERY = 1.1

Run = dict[str, Any]
"""`curve` holds (cost so far, regret of the answer so far), and `observed` the least regret run at the target."""


def by_default(problem: Priced, seed: int) -> Run:
    return _by_best_observed(Study(problem.parameters, seed=seed, max_trials=problem.evaluations), problem)


def cost_aware(problem: Priced, seed: int, budget: float) -> Run:
    if not problem.fidelity:
        return _by_best_observed(Study(problem.parameters, seed=seed, max_cost=budget), problem)
    fidelity = {"parameter": problem.fidelity["name"], "target": problem.rungs[-1]}
    study = Study([*problem.parameters, problem.fidelity], seed=seed, fidelity=fidelity, max_cost=budget)
    curve: list[tuple[float, float]] = []
    while study.spent < budget:
        (point,) = study.ask()
        study.tell(point, *problem.evaluate(point))
        if study.model and (not curve or study.spent >= min(READ_EVERY * curve[-1][0], budget)):
            curve.append((study.spent, problem.regret(study.recommended())))
    counted = [problem.regret(point) for point in study.history.points() if study.definition.at_target(point)]
    return {"curve": curve, "observed": min(counted, default=np.inf), "seconds": study.seconds}


def _by_best_observed(study: Study, problem: Priced) -> Run:
    curve, best = [], np.inf
    while study.spent < (study.definition.max_cost or np.inf) and study.snapshot.trials_left != 0:
        (point,) = study.ask()
        study.tell(point, *problem.evaluate(problem.at_target(point)))
        curve.append((study.spent, best := min(best, problem.regret(point))))
    return {"curve": curve, "observed": best, "seconds": study.seconds}


def hyperband(problem: Priced, seed: int, budget: float) -> Run:
    """With Optuna's default sampler. Its answer is the best point at the highest fidelity that it has reached."""
    import optuna

    assert problem.fidelity
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.HyperbandPruner(1, 3 ** (len(problem.rungs) - 1), reduction_factor=3)
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(study_name=f"seed {seed}", sampler=sampler, pruner=pruner)
    curve, spent, leader, regret = [], 0.0, (-1, 0.0), np.inf
    while spent < budget:
        trial, paid = study.ask(), 0.0
        point = {each["name"]: _suggested(trial, each) for each in problem.parameters}
        for rung, level in enumerate(problem.rungs):
            value, cost = problem.evaluate(point | {problem.fidelity["name"]: level})
            # In its favour, a rung costs only the increase on the last, as if training could always resume.
            spent, paid = spent + max(cost - paid, 0), max(cost, paid)
            if (rung, -value) > leader:
                leader, regret = (rung, -value), problem.regret(point)
            curve.append((spent, regret))
            trial.report(value, 3**rung)
            if level != problem.rungs[-1] and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, value)
    return {"curve": curve, "observed": regret, "seconds": []}


def _suggested(trial: Any, parameter: Point) -> float:
    if parameter["type"] == "float":
        return trial.suggest_float(parameter["name"], parameter["low"], parameter["high"])
    return parameter["values"][trial.suggest_int(parameter["name"], 0, len(parameter["values"]) - 1)]


def regrets(runs: list[Run], costs: np.ndarray) -> np.ndarray:
    """`runs x costs`: the regret of each run's latest answer."""
    curves = [np.array([(0, np.inf), *run["curve"]]) for run in runs]
    return np.array([curve[np.searchsorted(curve[:, 0], costs, side="right") - 1, 1] for curve in curves])


def cost_to_reach(runs: list[Run], goal: float) -> float:
    """The cost from which the median regret stays at or under the goal."""
    costs = np.unique([0, *(cost for run in runs for cost, _ in run["curve"])])
    behind = np.flatnonzero(np.median(regrets(runs, costs), axis=0) > goal + 1e-12)
    return float(np.r_[costs, np.inf][behind[-1] + 1])


def report(name: str, methods: dict[str, list[Run]]) -> None:
    whole = np.median([run["curve"][-1][0] for run in methods["default"]])
    goal = float(np.median([run["observed"] for run in methods["default"]]))
    rows = []
    for method, runs in methods.items():
        share = cost_to_reach(runs, goal) / whole
        medians = np.median(regrets(runs, whole * np.array([1 / 30, 1 / 10, 1 / 3])), axis=0)
        spent = np.median([run["curve"][-1][0] for run in runs]) / whole
        observed = [run["observed"] for run in runs]
        rounds = [seconds for run in runs for seconds in run["seconds"][90:110] or run["seconds"][-5:]]
        rows.append(
            [
                method,
                f"{share:.3f}" if np.isfinite(share) else "not reached",
                *(f"{each:.2g}" if np.isfinite(each) else "" for each in medians),
                f"{spent:.2f}",
                f"{np.median(observed):.2g}",
                f"{sum(each <= goal + 1e-12 for each in observed)}/{len(runs)}",
                f"{np.median([len(run['seconds'] or run['curve']) for run in runs]):.0f}",
                f"{1000 * np.mean(rounds):.0f}" if rounds else "",
            ]
        )
    header = ["Method", "Cost to reach", "Regret at 1/30", "at 1/10", "at 1/3", "Spent", "Best observed"]
    title = f"{name}: the default ends at a regret of {goal:.2g}, for a cost of {whole:.3g}"
    print_table(title, [*header, "Seeds as good", "Evaluations", "ms a round"], rows)


def main() -> None:
    chosen = options(__doc__, PROBLEMS)
    for name in chosen.problems:
        try:
            problem = PROBLEMS[name]()
        except UnavailableError as reason:
            print(f"skipped {name}: {reason}")
            continue

        def each_seed(method: Any, *arguments: float, name: str = name, problem: Priced = problem) -> list[Run]:
            folder = chosen.out / name / method.__name__
            return [saved(folder / f"{seed}.json", method, problem, seed, *arguments) for seed in chosen.seeds]

        methods = {"default": each_seed(by_default)}
        whole = float(np.median([run["curve"][-1][0] for run in methods["default"]]))
        methods["cost-aware"] = each_seed(cost_aware, BUDGETS[name] * whole)
        if problem.fidelity:
            methods["Hyperband"] = each_seed(hyperband, whole)
        report(name, methods)


if __name__ == "__main__":
    main()
