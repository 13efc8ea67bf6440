"""Bayesian quadrature beside Monte Carlo, Sobol and emukit, and how often its interval holds the truth.

    python -m benchmarks.quadrature [error | coverage]

emukit's errors are read from results/quadrature_emukit.json, which benchmarks/quadrature_emukit.py records.
"""

import argparse
import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from benchmarks import integrands, quadrature_emukit
from benchmarks.integrands import Integrand
from benchmarks.markdown import print_table
from benchmarks.quadrature_emukit import CHECKPOINTS
from nextpoint.engine import jobs
from nextpoint.spec.definition import Definition
from nextpoint.spec.integrals import Estimate
from nextpoint.spec.work import Completed, Demand, History, Snapshot

SEEDS = 5
SAMPLING_SEEDS = 200
# The width of the intervals was chosen on seeds 101 to 156.
COVERAGE_SEEDS = (1001, 1002)
COVERAGE_BATCH = 4
STOP_AT = 0.02


class Step(NamedTuple):
    estimate: Estimate
    converged: bool
    seconds: float


def integrate(integrand: Integrand, method: str, seed: int, batch: int = 1, budget: int = 100) -> Iterator[Step]:
    """Runs the engine as the service does, and gives the estimate after each round."""
    prior = {"low": 0, "high": 1} if integrand.prior == "uniform" else {"prior": {"kind": "normal"}}
    parameters = [{"name": f"x{index}", "type": "float", **prior} for index in range(integrand.dimensions)]
    integral = {"method": method, "log_values": integrand.likelihood, "relative_error": STOP_AT}
    definition = Definition.model_validate({"name": "f", "parameters": parameters, "integral": integral, "seed": seed})
    history, state = History(), {}
    while len(history.completed) <= budget:
        started = time.process_time()
        answer = jobs.suggest(Snapshot(definition, history, state), [Demand(batch)], refit=True)
        seconds, state = time.process_time() - started, answer.state
        if reasons := {suggestion.fallback_reason for suggestion in answer.suggestions[0]} - {None}:
            raise RuntimeError(reasons)
        if state["history"]:
            yield Step(Estimate(**state["history"][-1]), answer.converged, seconds)
        for suggestion in answer.suggestions[0]:
            (value,) = integrand.function(np.array([list(suggestion.parameters.values())]))
            history.completed.append(Completed(suggestion.parameters, {"value": float(value)}))


def error(integrand: Integrand, estimate: Estimate) -> float:
    """Relative to the truth."""
    if not integrand.likelihood:
        return abs((estimate.mean or 0) / integrand.truth - 1)
    return 1.0 if estimate.log_mean is None else abs(math.expm1(estimate.log_mean - integrand.truth))


def holds(integrand: Integrand, estimate: Estimate) -> bool:
    lower, upper = (
        (estimate.log_lower, estimate.log_upper) if integrand.likelihood else (estimate.lower, estimate.upper)
    )
    return upper is not None and (lower is None or lower <= integrand.truth) and integrand.truth <= upper


def sampling_errors(integrand: Integrand, draw: Callable[[int], np.ndarray]) -> np.ndarray:
    """The median error of a plain average at each checkpoint."""
    errors = []
    for seed in range(SAMPLING_SEEDS):
        values = integrand.function(integrand.from_unit(draw(seed)))
        ratios = np.exp(values - integrand.truth) if integrand.likelihood else values / integrand.truth
        errors.append([abs(ratios[:count].mean() - 1) for count in CHECKPOINTS])
    return np.median(errors, axis=0)


def compare_errors() -> None:
    peer = json.loads(quadrature_emukit.RESULTS.read_text())
    rows, curves = [], []
    for integrand in integrands.compared():
        size = integrand.dimensions
        random = sampling_errors(integrand, lambda seed, size=size: np.random.default_rng(seed).random((128, size)))
        sobol = sampling_errors(integrand, lambda seed, size=size: qmc.Sobol(size, rng=seed).random(128))
        variants = [
            [peer["runs"][quadrature_emukit.key(integrand, variant, seed)] for seed in range(quadrature_emukit.SEEDS)]
            for variant in quadrature_emukit.VARIANTS
        ]
        # emukit gets whichever kernel does better on this integrand.
        emukit = np.min([np.median([run["errors"] for run in runs], axis=0) for runs in variants], axis=0)
        for method in ("wsabi_l", "wsabi_m") if integrand.likelihood else ("vanilla",):
            runs = [{s.estimate.evaluations: s for s in integrate(integrand, method, seed)} for seed in range(SEEDS)]
            ours = np.median([[error(integrand, run[count].estimate) for count in CHECKPOINTS] for run in runs], axis=0)
            seconds = np.mean([run[count].seconds for run in runs for count in range(91, 101)])
            label, each = [integrand.name, size, method], (ours, random, sobol, emukit)
            ratios = [f"{float(f'{other[-1] / ours[-1]:.2g}'):,g}" for other in (random, emukit)]
            rows.append([*label, *(f"{errors[-1]:.1e}" for errors in each), *ratios, f"{1000 * seconds:.0f}"])
            curves.append([*label, *(" / ".join(f"{value:.0e}" for value in errors[:-1]) for errors in each)])
    header = ["Integrand", "d", "Method", "nextpoint", "Monte Carlo", "Sobol", "emukit"]
    print_table("Relative error at 100 evaluations", [*header, "MC / ours", "emukit / ours", "ms a round"], rows)
    print_table("Relative error at 25 / 50 evaluations", header, curves)
    held = [run["covered"][-1] for run in peer["runs"].values() if run["covered"][-1] is not None]
    print(f"\nemukit's vanilla interval held the truth in {sum(held)} of {len(held)} runs. {peer['versions']}")


def held_out() -> Iterator[tuple[Integrand, str, int]]:
    families = ["oscillatory", "product peak", "corner peak", "gaussian peak", "kink", "step"]
    for seed in COVERAGE_SEEDS:
        for size in range(1, 7):
            yield from ((integrands.genz(family, size, seed), "vanilla", seed) for family in families)
            yield integrands.wave(size, seed), "vanilla", seed
            likelihoods = [
                integrands.mixture(size, seed),
                integrands.logistic(size, seed),
                integrands.heavy_tails(size, seed),
                integrands.regression(size, seed),
                integrands.regression(size, seed, rows=700),
            ]
            for index, integrand in enumerate(likelihoods):
                yield integrand, ("wsabi_l", "wsabi_m")[(index + size + seed) % 2], seed


def measure_coverage() -> None:
    columns = [24, 48, 100, "stop"]
    tally: dict[str, dict[int | str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    widths, met = [], []
    for integrand, method, seed in held_out():
        steps = list(integrate(integrand, method, seed, COVERAGE_BATCH))
        readings: dict[int | str, Estimate] = {step.estimate.evaluations: step.estimate for step in steps}
        widths.append((readings[100].relative_error or math.inf) / error(integrand, readings[100]))
        if stop := next((step.estimate for step in steps if step.converged), None):
            readings["stop"] = stop
            met.append(error(integrand, stop) <= STOP_AT)
        for group in ("all", method, f"d = {integrand.dimensions}", f"family: {integrand.name}"):
            for column in columns:
                if column in readings:
                    tally[group][column].append(holds(integrand, readings[column]))
    rows = [
        [group, *(f"{sum(held)}/{len(held)}" for held in (tally[group][column] for column in columns))]
        for group in sorted(tally)
    ]
    header = ["Integrands", "24 evaluations", "48", "100", f"On converging to {STOP_AT:.0%}"]
    print_table("How often the 95% interval holds the truth", header, rows)
    print(f"\nAt 100 evaluations the median interval reaches {np.median(widths):.0f} times the true error.")
    print(f"{sum(met)} of the {len(met)} runs that converged were within {STOP_AT:.0%} of the truth.")


def main() -> None:
    parts = {"error": compare_errors, "coverage": measure_coverage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    chosen = parser.parse_args().part
    with threadpool_limits(1):
        for name in [chosen] if chosen else parts:
            parts[name]()


if __name__ == "__main__":
    main()
