"""Tell-to-suggestion time and memory through real HTTP, with many results in 10 dimensions."""

import argparse
import threading
import time
from statistics import median

from benchmarks.markdown import print_table
from benchmarks.methods.common import random_results
from benchmarks.race.problems import synthetic
from benchmarks.server import ServedExperiment, serve, wait_for_rest

FUNCTION = synthetic.styblinski_tang_in(10).shifted(0)


def measure(kind: str, size: int, rounds: int) -> list[str]:
    with serve() as server:
        wait_for_rest(server)
        peak, over = [0], threading.Event()

        def watch() -> None:
            while not over.wait(0.05):
                peak[0] = max(peak[0], server.resident_bytes())

        threading.Thread(target=watch, daemon=True).start()
        experiment = ServedExperiment(server, FUNCTION.parameters, 0, model={"kind": kind})
        experiment.add(random_results(FUNCTION, size))
        trials, times = experiment.ask(1), []
        for _ in range(rounds):
            ((trial, point),) = trials.items()
            start = time.perf_counter()
            experiment.tell(trial, FUNCTION.true_value(point))
            trials = experiment.ask(1)
            times.append(time.perf_counter() - start)
        over.set()
        used = experiment.get("/model")["kind"]
    return [kind, used, f"{size:,}", f"{median(times):.2f}", f"{max(times):.2f}", f"{peak[0] / 1e9:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["auto", "neural"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[2_001, 20_000])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    rows = [measure(kind, size, options.rounds) for kind in options.models for size in options.sizes]
    print_table("Tell to suggestion", ["asked for", "in use", "results", "median s", "slowest s", "peak GB"], rows)


if __name__ == "__main__":
    main()
