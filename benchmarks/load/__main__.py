"""python -m benchmarks.load {crowd,faults,speed,scale,schema}. Exits with 1 when a promise is broken."""

import signal
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Annotated, get_args

import numpy as np
import typer

from benchmarks.load import crowd, faults, latency, scale, schema
from benchmarks.load.deployment import AS_SHIPPED, DatabaseKind, deploy, throwaway_postgres
from benchmarks.markdown import print_table
from benchmarks.race.problems import PROBLEMS
from benchmarks.server import wait_for_rest

PROBLEM = "hartmann6"
QUICK_WORKERS, QUICK_TRIALS = 16, 300
SLOW_WORKERS = 256

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, add_completion=False)
Workers = Annotated[int, typer.Option(min=1, max=1_024)]


def _conclude(violations: Iterable[str]) -> None:
    if found := list(violations):
        raise SystemExit("\n".join(["Broken promises:", *found]))


def _percentiles(values: Iterable[float], levels: Iterable[float], digits: int = 1) -> str:
    values = list(values)
    return " / ".join(f"{np.percentile(values, level):.{digits}f}" for level in levels) if values else "none"


@app.command("crowd")
def run_crowd(workers: Workers = 64) -> None:
    """Workers start together on an empty experiment: on SQLite, and on two replicas over PostgreSQL."""
    problem = PROBLEMS[PROBLEM].instance(0)
    spaces = {
        "Hartmann-6, max_trials 256": (problem.true_value, {"parameters": problem.parameters, "max_trials": 256}),
        "16 x 16 grid, until exhausted": (crowd.bowl, {"parameters": crowd.grid(16)}),
    }
    rows, violations = [], []
    layouts: dict[DatabaseKind, int] = {"sqlite": 1, "postgres": 2}
    for kind, replicas in layouts.items():
        with deploy(kind, replicas=replicas) as deployment:
            for label, (function, definition) in spaces.items():
                outcome = crowd.run(deployment, workers, function, **definition)
                sources = Counter(trial.source for trial in outcome.stored.trials)
                rows.append([kind, replicas, label, sources.total(), sources["fallback"], len(outcome.violations)])
                violations += outcome.violations
    print_table(f"{workers} workers", ["database", "replicas", "space", "trials", "fallbacks", "violations"], rows)
    _conclude(violations)


@app.command("faults")
def run_faults(
    database: DatabaseKind = "postgres",
    count: Annotated[int, typer.Option(min=1, max=1_000)] = 100,
    workers: Workers = 8,
    seed: int = 0,
) -> None:
    """Faults under load. PostgreSQL comes with two replicas and two Dask workers, SQLite with one server."""
    many = database == "postgres"
    with deploy(database, replicas=2 if many else 1, dask_workers=2 if many else 0) as deployment:
        outcome = faults.run(deployment, faults=count, workers=workers, seed=seed)
    trials = outcome.trials
    figures = {
        "acknowledged results": outcome.acknowledged,
        "completed trials": sum(trial.state == "completed" for trial in trials),
        "abandoned trials": sum(trial.state == "abandoned" for trial in trials),
        "retried points": sum(trial.retry_of is not None for trial in trials),
        "fallbacks": sum(trial.source == "fallback" for trial in trials),
        "violations": len(outcome.violations),
    }
    counted = {f"faults: {kind}": number for kind, number in sorted(outcome.faults.items())}
    print_table(f"{count} faults on {database}", ["", "count"], list((counted | figures).items()))
    _conclude(outcome.violations)


@app.command("speed")
def run_speed(
    seeds: Annotated[int, typer.Option(min=1, max=20)] = 3,
    peer_seeds: Annotated[int, typer.Option(min=0, max=20, help="Optuna takes about a minute for each.")] = 1,
    seconds: Annotated[float, typer.Option(min=5, max=600, help="How long the slow workers run.")] = 30,
) -> None:
    """16 workers with instant evaluations, beside Optuna's GPSampler; then 256 with evaluations of 5 s."""
    rows, violations, outcomes = [], [], {}
    instances = [PROBLEMS[PROBLEM].instance(seed) for seed in range(max(seeds, peer_seeds))]

    def note(method: str, seed: int, taken: float, best: float) -> None:
        rows.append([method, seed, f"{taken:.1f}", f"{best - (instances[seed].optimum or 0):.2g}"])
        print(*rows[-1], file=sys.stderr)

    for kind in get_args(DatabaseKind):
        with deploy(kind, **AS_SHIPPED) as deployment:
            for seed, instance in enumerate(instances[:seeds]):
                wait_for_rest(deployment.servers[0])
                definition = {"parameters": instance.parameters, "max_trials": QUICK_TRIALS, "seed": seed}
                quick = crowd.run(deployment, QUICK_WORKERS, instance.true_value, **definition)
                note(f"nextpoint, {kind}", seed, quick.seconds, min(row.score for row in quick.stored.trials))
                violations += quick.violations
            wait_for_rest(deployment.servers[0])
            outcomes[kind] = latency.run(deployment, workers=SLOW_WORKERS, seconds=seconds, seed=0)
            violations += outcomes[kind].violations
    columns = [_latency_figures(outcome) for outcome in outcomes.values()]
    figures = [[label, *(column[label] for column in columns)] for label in columns[0]]
    print_table(f"{SLOW_WORKERS} workers for {seconds:g} s", ["", *outcomes], figures)
    if peer_seeds:
        from benchmarks.load import optuna_peer

        with throwaway_postgres() as postgres:
            for seed in range(peer_seeds):
                url = postgres.new_database()
                result = optuna_peer.run(url, PROBLEM, workers=QUICK_WORKERS, trials=QUICK_TRIALS, seed=seed)
                note("Optuna GPSampler, postgres", seed, *result)
    print_table(f"{QUICK_WORKERS} workers, {QUICK_TRIALS} trials", ["method", "seed", "seconds", "regret"], rows)
    _conclude(violations)


def _latency_figures(outcome: latency.Outcome) -> dict[str, object]:
    return {
        "trials": len(outcome.tell_seconds),
        "tell, ms: p50 / p99 / most": _percentiles(np.multiply(outcome.tell_seconds, 1000), (50, 99, 100), 0),
        "ask, ms: p50 / p99 / most": _percentiles(np.multiply(outcome.ask_seconds, 1000), (50, 99, 100), 0),
        "fallbacks": f"{outcome.fallback_share:.1%}",
        "model's age, s: p50 / p99": _percentiles(outcome.model_ages, (50, 99)),
        "results that it lacked: p50 / p99": _percentiles(outcome.results_behind, (50, 99), 0),
    }


@app.command("scale")
def run_scale(database: DatabaseKind = "sqlite") -> None:
    """1,000 experiments and 100,000 trials, beside a tenth of that."""
    counts = (100, 1_000)
    with ExitStack() as stack:
        deployments = [stack.enter_context(deploy(database, reserve=0)) for _ in counts]
        for deployment, count in zip(deployments, counts, strict=True):
            scale.fill(deployment, count)
        small, large = scale.measure(deployments, counts)
        memory = [scale.resident_megabytes(deployment) for deployment in deployments]
    figures = {f"{kind}, median ms": [1000 * np.median(side[kind]) for side in (small, large)] for kind in small}
    figures |= {f"{label}, MB": [side[index] for side in memory] for index, label in enumerate(["server", "compute"])}
    rows = [[label, f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}"] for label, (few, many) in figures.items()]
    print_table(database, ["", *(f"{count * scale.TRIALS_EACH:,} trials" for count in counts), "ratio"], rows)


@app.command("schema", context_settings={"ignore_unknown_options": True})
def run_schema(
    options: Annotated[list[str] | None, typer.Argument(help="Passed on to schemathesis.")] = None,
    database: DatabaseKind = "sqlite",
    examples: Annotated[int, typer.Option(min=1, max=1_000, help="Random requests for each operation.")] = 20,
    seed: int = 0,
) -> None:
    """schemathesis on the OpenAPI schema."""
    with deploy(database) as deployment:
        passed = schema.run(deployment, examples=examples, seed=seed, options=options or ())
        _conclude(deployment.failures() + ["schemathesis found the faults above"] * (not passed))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped then too.
    app()
