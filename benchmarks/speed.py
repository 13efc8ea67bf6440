"""Times the service through real HTTP, beside its peers in process.

suggestion  from a tell to the next suggestion by a model that has seen it
overhead    the part of that which is not the compute process's
ready       an ask whose suggestion is waiting
startup     from starting the server to its first answer
memory      the server and its compute processes together
rounds      latency over a long experiment, alone and beside a busy process

No side's imports are timed, except in `startup` and `rounds`.
The peers use the threads that the environment allows them (OMP_NUM_THREADS).
"""

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from itertools import islice, pairwise, product
from pathlib import Path
from statistics import median

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.markdown import print_table
from benchmarks.race.methods import Method, method_class
from benchmarks.race.problems import Instance, synthetic
from benchmarks.server import ServedExperiment, Server, serve, wait_for_rest

FUNCTIONS = {
    6: synthetic.HARTMANN6.shifted(0),
    20: synthetic.styblinski_tang_in(20).shifted(0),
}
PEERS = ["optuna_gp", "botorch", "ax"]
# From this many observations on, a peer takes many seconds a round.
SLOW_SIZE = 1000
# Stands for the evaluation, during which the server prepares the next suggestion.
READY_PAUSE_SECONDS = 1.0
WINDOW = 25

Optimiser = Method | ServedExperiment


def _import_random(optimiser: Optimiser, function: Instance, size: int) -> None:
    rng = np.random.default_rng(0)
    points = [
        {each["name"]: rng.uniform(each["low"], each["high"]) for each in function.parameters} for _ in range(size)
    ]
    optimiser.add([(point, function.true_value(point)) for point in points])


def _latencies(optimiser: Optimiser, function: Instance) -> Iterator[float]:
    """Seconds from each tell to the next suggestion. The first ask, which fits from cold, is not timed."""
    trials = optimiser.ask(1)
    while True:
        ((trial, point),) = trials.items()
        value = function.true_value(point)
        start = time.perf_counter()
        optimiser.tell(trial, value)
        trials = optimiser.ask(1)
        yield time.perf_counter() - start


def _median_latency(optimiser: Optimiser, function: Instance, size: int, repeats: int) -> float:
    _import_random(optimiser, function, size)
    return median(islice(_latencies(optimiser, function), repeats))


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.1f} ms"


def suggestion(options: argparse.Namespace) -> None:
    rows = []
    for dimensions, size in product(options.dimensions, options.sizes):
        function = FUNCTIONS[dimensions]
        served = []
        for checkout in [None, *options.beside]:
            with serve(checkout) as server:
                wait_for_rest(server)
                experiment = ServedExperiment(server, function.parameters, 0)
                served.append(_median_latency(experiment, function, size, options.repeats))
        ours = served[0]
        row = [dimensions, size, *map(_milliseconds, served)]
        repeats = options.slow_repeats if size >= SLOW_SIZE else options.repeats
        for peer in options.peers:
            with warnings.catch_warnings(action="ignore"):
                theirs = _median_latency(method_class(peer)(function.parameters, 0), function, size, repeats)
            row.append(f"{_milliseconds(theirs)} ({theirs / ours:.1f}x)")
        print(*row, sep=" | ", file=sys.stderr, flush=True)
        rows.append(row)
    header = ["dimensions", "observations", "nextpoint", *(each.name for each in options.beside), *options.peers]
    print_table("Median time from a tell to the next suggestion", header, rows)
    packages = {"nextpoint", *(package for peer in options.peers for package in method_class(peer).packages)}
    print("\n" + ", ".join(f"{package} {version(package)}" for package in sorted(packages)))


def _seconds_in_rounds(server: Server) -> float:
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    wanted = "nextpoint_job_seconds_sum", {"kind": "round"}
    return sum(sample.value for family in families for sample in family.samples if sample[:2] == wanted)


def overhead(options: argparse.Namespace) -> None:
    function, rows = FUNCTIONS[6], []
    for size in options.sizes:
        rows.append([size])
        for checkout in [None, *options.beside]:
            with serve(checkout) as server:
                wait_for_rest(server)
                experiment = ServedExperiment(server, function.parameters, 0)
                _import_random(experiment, function, size)
                latencies, outside = _latencies(experiment, function), []
                next(latencies)
                for _ in range(options.repeats):
                    before = _seconds_in_rounds(server)
                    outside.append(next(latencies) - (_seconds_in_rounds(server) - before))
            rows[-1].append(_milliseconds(median(outside)))
    header = ["observations", "nextpoint", *(each.name for each in options.beside)]
    print_table("Median time from a tell to the next suggestion, outside the compute process", header, rows)


def ready(options: argparse.Namespace) -> None:
    function, size = FUNCTIONS[6], min(options.sizes)
    asks, tells = [], []
    with serve() as server:
        wait_for_rest(server)
        experiment = ServedExperiment(server, function.parameters, 0)
        _import_random(experiment, function, size)
        trials = experiment.ask(1)
        for _ in range(options.repeats):
            ((trial, point),) = trials.items()
            value = function.true_value(point)
            start = time.perf_counter()
            experiment.tell(trial, value)
            tells.append(time.perf_counter() - start)
            time.sleep(READY_PAUSE_SECONDS)
            start = time.perf_counter()
            trials = experiment.ask(1)
            asks.append(time.perf_counter() - start)
    rows = [
        [request, _milliseconds(median(seconds)), _milliseconds(max(seconds))]
        for request, seconds in {"ask, suggestion ready": asks, "tell": tells}.items()
    ]
    print_table(f"Single requests at {size} observations", ["request", "median", "slowest"], rows)


def startup(options: argparse.Namespace) -> None:
    seconds = []
    for _ in range(options.slow_repeats):
        with serve() as server:
            seconds.append(server.startup_seconds)
    row = [f"{median(seconds):.2f} s", f"{max(seconds):.2f} s"]
    print_table("Start-up on a new database, to the first answer", ["median", "slowest"], [row])


def memory(options: argparse.Namespace) -> None:
    size = max(options.sizes)

    def work(experiment: ServedExperiment, function: Instance) -> None:
        _median_latency(experiment, function, size, options.slow_repeats)
        # Model reads have a lane of their own, which counts too.
        experiment.post("/predict", {"points": [{each["name"]: each["low"] for each in function.parameters}]})

    rows = []
    for dimensions in options.dimensions:
        function = FUNCTIONS[dimensions]
        with serve() as server, ThreadPoolExecutor(1) as pool:
            working = pool.submit(work, ServedExperiment(server, function.parameters, 0), function)
            peak = server.resident_bytes()
            while wait([working], timeout=0.02).not_done:
                peak = max(peak, server.resident_bytes())
            working.result()
        rows.append([dimensions, size, f"{peak / 1e9:.2f} GB"])
    print_table("Peak resident memory, summed over processes", ["dimensions", "observations", "peak"], rows)


@contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def rounds(options: argparse.Namespace) -> None:
    function = FUNCTIONS[6]
    columns = []
    for neighbour in (nullcontext, _busy_process):
        with serve() as server, neighbour():
            experiment = ServedExperiment(server, function.parameters, 0)
            modelled = (seconds for seconds in _latencies(experiment, function) if experiment.modelled)
            # The first fit also waits for a compute process to start.
            first, *seconds = islice(modelled, options.rounds + 1)
        medians = [median(seconds[start : start + WINDOW]) for start in range(0, len(seconds), WINDOW)]
        step = max((later / earlier for earlier, later in pairwise(medians)), default=1)
        columns.append([*map(_milliseconds, [first, *medians, max(seconds)]), f"{step:.2f}x"])
    windows = [
        f"median of {start + 1} to {min(start + WINDOW, options.rounds)}" for start in range(0, options.rounds, WINDOW)
    ]
    names = ["first fit", *windows, "slowest after the first", "largest rise between medians"]
    rows = list(zip(names, *columns, strict=True))
    print_table("From a tell to the next suggestion, by round", ["", "alone", "beside a busy process"], rows)


PARTS = {part.__name__: part for part in (suggestion, overhead, ready, startup, memory, rounds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--dimensions", nargs="+", type=int, choices=FUNCTIONS, default=list(FUNCTIONS))
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 300, 1000], help="observations")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="give none for nextpoint alone")
    parser.add_argument("--beside", nargs="*", type=Path, default=[], help="checkouts of other versions")
    parser.add_argument("--repeats", type=int, default=11)
    parser.add_argument(
        "--slow-repeats", type=int, default=3, help=f"for start-up, memory, and peers from {SLOW_SIZE} on"
    )
    parser.add_argument("--rounds", type=int, default=300)
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
