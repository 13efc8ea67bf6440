"""Seconds for a round of the large models on each device, and how far their predictions differ."""

import argparse
import time
from dataclasses import replace
from statistics import median

import numpy as np

from benchmarks.markdown import print_table
from benchmarks.methods.common import configured, random_results
from benchmarks.race.problems import synthetic
from nextpoint.engine import jobs
from nextpoint.spec.work import Demand, Snapshot

FUNCTION = synthetic.styblinski_tang_in(10).shifted(0)


def warm_round(snapshot: Snapshot) -> tuple[float, float]:
    """Seconds for the whole round, and for its fit."""
    start = time.perf_counter()
    answer = jobs.suggest(snapshot, [Demand(1)])
    if answer.model is None:
        raise RuntimeError(answer.suggestions[0][0].fallback_reason)
    return time.perf_counter() - start, answer.model.fit_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", nargs="+", default=["cpu", "cuda"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[20_000, 100_000])
    options = parser.parse_args()
    jobs.warm_up()
    points, truth = zip(*random_results(FUNCTION, 1_000, seed=1), strict=True)
    rows = []
    for size in options.sizes:
        results = random_results(FUNCTION, size)
        for kind in ("sparse_gp", "neural"):
            method = configured(model={"kind": kind})(FUNCTION.parameters, 0)
            method.add(results)
            method.ask(1)
            means = []
            for device in options.devices:
                snapshot = replace(method.snapshot, device=device)
                # The first round on a device pays for starting it.
                whole, fit = map(median, zip(*[warm_round(snapshot) for _ in range(4)][1:], strict=True))
                means.append(np.array([each["value"].mean for each in jobs.predict(snapshot, list(points), 0.9)]))
                error, gap = (np.sqrt(np.mean((means[-1] - other) ** 2)) / np.std(truth) for other in (truth, means[0]))
                rows.append([kind, f"{size:,}", device, f"{whole:.2f}", f"{fit:.2f}", f"{error:.2f}", f"{gap:.0e}"])
    print_table("A warm round", ["model", "results", "device", "round s", "fit s", "error", "gap to the first"], rows)


if __name__ == "__main__":
    main()
