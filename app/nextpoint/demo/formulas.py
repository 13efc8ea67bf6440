"""Experiments whose results come from a formula."""

import math
import random

from nextpoint_client import Client

POINTS = [(-1.0, -0.4), (-0.6, 0.1), (-0.2, 0.0), (0.2, 0.9), (0.6, 0.7), (1.0, 1.5)]
NOISE = 0.6


def design_beam(client: Client) -> None:
    """A steel cantilever, one metre long, with a kilonewton at its tip."""

    def beam(width_mm: float, height_mm: float, wall_mm: float) -> dict[str, float]:
        inner_width, inner_height = width_mm - 2 * wall_mm, height_mm - 2 * wall_mm
        inertia = (width_mm * height_mm**3 - inner_width * inner_height**3) / 12
        return {
            "mass_kg": 7.85e-3 * (width_mm * height_mm - inner_width * inner_height),
            "deflection_mm": 1e3 * 1e9 / (3 * 210e3 * inertia),
            "stress_mpa": 1e6 * height_mm / 2 / inertia,
        }

    sizes = {"width_mm": (20, 60), "height_mm": (25, 70), "wall_mm": (1.5, 6)}
    client.create_experiment(
        "cantilever-beam",
        [{"name": name, "type": "float", "low": low, "high": high} for name, (low, high) in sizes.items()],
        objectives=[{"name": "mass_kg"}, {"name": "deflection_mm"}],
        outcome_constraints=[{"metric": "stress_mpa", "op": "<=", "bound": 235}],
        max_trials=24,
        seed=0,
    ).optimize(beam, worker="solver", progress=False)


def integrate_evidence(client: Client) -> None:
    """The evidence for a straight line through six noisy points."""

    def log_likelihood(slope: float, intercept: float) -> float:
        squares = sum((y - slope * x - intercept) ** 2 for x, y in POINTS)
        return -squares / (2 * NOISE**2) - len(POINTS) * math.log(NOISE * math.sqrt(2 * math.pi))

    client.create_experiment(
        "line-evidence",
        [{"name": name, "type": "float", "prior": {"kind": "normal"}} for name in ("slope", "intercept")],
        objectives=[{"name": "log_likelihood"}],
        integral={"method": "wsabi_l", "log_values": True},
        max_trials=24,
        seed=0,
    ).optimize(log_likelihood, worker="sampler", progress=False)


def start_reaction(client: Client) -> None:
    """Leaves three trials running, to be told from the dashboard's forms."""
    solvents, rng = {"ethanol": 0.75, "toluene": 1.0, "water": 0.45}, random.Random(0)

    def reaction(temperature_c: float, hours: float, solvent: str) -> float:
        rate = 0.5 * math.exp((temperature_c - 70) / 18)
        decay = 0.04 * math.exp((temperature_c - 70) / 11)
        share = (1 - math.exp(-rate * hours)) * math.exp(-decay * hours)
        return round(max(100 * solvents[solvent] * share + rng.gauss(0, 1.5), 0), 1)

    experiment = client.create_experiment(
        "simulated-reaction",
        [
            {"name": "temperature_c", "type": "int", "low": 30, "high": 110},
            {"name": "hours", "type": "float", "low": 0.5, "high": 12, "step": 0.5},
            {"name": "solvent", "type": "categorical", "values": list(solvents)},
        ],
        objectives=[{"name": "yield_percent", "direction": "maximize"}],
        max_trials=30,
        seed=0,
    )
    experiment.optimize(reaction, 14, worker="bench", progress=False)
    experiment.ask(3, worker="bench")
