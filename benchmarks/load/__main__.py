"""python -m benchmarks.load COMMAND. Exits with 1 when a promise is broken."""

import signal
import sys
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any, get_args

import numpy as np
import typer
import uvloop

from benchmarks.load import capacity, crowd, faults, importing, scale, schema
from benchmarks.load.deployment import AS_SHIPPED, DatabaseKind, Deployment, deploy, throwaway_postgres
from benchmarks.markdown import print_table
from benchmarks.race.problems import PROBLEMS
from benchmarks.server import wait_for_rest

PROBLEM = "hartmann6"
QUICK_WORKERS, QUICK_TRIALS = 16, 300

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, add_completion=False)
Workers = Annotated[int, typer.Option(min=1, max=4_096)]
Seconds = Annotated[float, typer.Option(min=1, max=600)]
Databases = Annotated[list[str] | None, typer.Option("--database", help="sqlite or postgres. Left out, both.")]
Beside = Annotated[Path | None, typer.Option(exists=True, help="A checkout of another version, to measure as well.")]


def _conclude(violations: Iterable[str]) -> None:
    if found := list(violations):
        raise SystemExit("\n".join(["Broken promises:", *found]))


def _compare(
    title: str,
    measure: Callable[[Deployment], Coroutine[Any, Any, capacity.Figures]],
    databases: list[str] | None,
    beside: Path | None,
) -> None:
    """A column for each database and version, each from a new server at its defaults."""
    columns = {}
    for kind in get_args(DatabaseKind):
        for checkout in [None, *[beside] * bool(beside)] if kind in (databases or [kind]) else ():
            with deploy(kind, checkout=checkout, **AS_SHIPPED) as deployment:
                assert deployment.token
                wait_for_rest(deployment.servers[0])
                label = f"{kind}, {checkout.name}" if checkout else kind
                columns[label] = uvloop.run(measure(deployment))
                print(label, columns[label], file=sys.stderr)
    rows = [[label, *(column[label] for column in columns.values())] for label in next(iter(columns.values()), ())]
    print_table(title, ["", *columns], rows)


@app.command("throughput")
def run_throughput(
    workers: Workers = 64, seconds: Seconds = 10, databases: Databases = None, beside: Beside = None
) -> None:
    """Trials a second, with instant evaluations."""
    measure = partial(capacity.throughput, workers=workers, seconds=seconds)
    _compare(f"{workers} workers for {seconds:g} s", measure, databases, beside)


@app.command("thousand")
def run_thousand(
    workers: Workers = 1_000, seconds: Seconds = 60, databases: Databases = None, beside: Beside = None
) -> None:
    """Workers whose trials take 10 to 30 s start together."""
    measure = partial(capacity.thousand, workers=workers, seconds=seconds)
    _compare(f"{workers:,} workers for {seconds:g} s", measure, databases, beside)


@app.command("neighbours")
def run_neighbours(
    experiments: Workers = 200, seconds: Seconds = 50, databases: Databases = None, beside: Beside = None
) -> None:
    """Small experiments, alone and beside one with 20,000 results."""
    measure = partial(capacity.neighbours, experiments=experiments, seconds=seconds)
    _compare(f"{experiments} experiments for {seconds:g} s", measure, databases, beside)


@app.command("import")
def run_import(
    rows: Annotated[int, typer.Option(min=1, max=100_000)] = 100_000,
    table: Annotated[bool, typer.Option(help="Send CSV in place of JSON.")] = False,
    databases: Databases = None,
    beside: Beside = None,
) -> None:
    """One large import, while another experiment reports."""
    measure = partial(importing.run, rows=rows, as_table=table)
    _compare(f"An import of {rows:,} results as {'CSV' if table else 'JSON'}", measure, databases, beside)


@app.command("quality")
def run_quality(
    problems: Annotated[list[str] | None, typer.Argument(help="Of the race's, with floats only.")] = None,
    running: Annotated[list[int] | None, typer.Option(min=1, max=1_000, help="Left out, 64 and 256.")] = None,
    seeds: Annotated[int, typer.Option(min=1, max=20)] = 3,
    wait: Annotated[float, typer.Option(min=0, max=600)] = 30,
    database: DatabaseKind = "sqlite",
    beside: Beside = None,
) -> None:
    """Regret after 1,000 trials in a crowd, beside Optuna's TPE with constant_liar."""
    from benchmarks.load import quality

    rows = []
    with ExitStack() as stack:
        checkouts = [None, *[beside] * bool(beside)]
        deployments = [stack.enter_context(deploy(database, checkout=each, **AS_SHIPPED)) for each in checkouts]
        for name, crowd_size in product(problems or [PROBLEM], running or [64, 256]):
            regrets = []
            for seed in range(seeds):
                problem = PROBLEMS[name].instance(seed)
                options = {"running": crowd_size, "trials": 1_000, "seed": seed}
                bests = [uvloop.run(quality.served(each, problem, wait=wait, **options)) for each in deployments]
                regrets.append(np.array([*bests, quality.tpe(problem, **options)]) - problem.optimum)
                print(name, crowd_size, seed, regrets[-1], file=sys.stderr)
            rows.append([name, crowd_size, *(f"{regret:.2g}" for regret in np.median(regrets, axis=0))])
    header = ["problem", "running", *(each.name if each else "nextpoint" for each in checkouts), "TPE"]
    print_table(f"Median regret of {seeds} seeds", header, rows)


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
) -> None:
    """16 workers with instant evaluations, beside Optuna's GPSampler."""
    rows, violations = [], []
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
    if peer_seeds:
        from benchmarks.load import optuna_peer

        with throwaway_postgres() as postgres:
            for seed in range(peer_seeds):
                url = postgres.new_database()
                result = optuna_peer.run(url, PROBLEM, workers=QUICK_WORKERS, trials=QUICK_TRIALS, seed=seed)
                note("Optuna GPSampler, postgres", seed, *result)
    print_table(f"{QUICK_WORKERS} workers, {QUICK_TRIALS} trials", ["method", "seed", "seconds", "regret"], rows)
    _conclude(violations)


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
