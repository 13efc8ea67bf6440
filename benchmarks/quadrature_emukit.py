"""Records emukit's errors for benchmarks/quadrature.py: `python -m benchmarks.quadrature_emukit`.

It runs emukit's own loops with their defaults, on an RBF kernel with one lengthscale for each dimension (`ard`) and
with one for all (`isotropic`). Values are divided by the starting design's largest, since emukit does not scale them.
Finished runs are not repeated.
"""

import itertools
import json
import time
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import qmc

from benchmarks.integrands import Integrand, compared

RESULTS = Path(__file__).parent / "results" / "quadrature_emukit.json"
CHECKPOINTS = (25, 50, 100)
SEEDS = 3
VARIANTS = ("ard", "isotropic")


def run(integrand: Integrand, variant: str, seed: int) -> dict[str, Any]:
    import GPy
    from emukit.model_wrappers.gpy_quadrature_wrappers import create_emukit_model_from_gpy_model
    from emukit.quadrature.loop import VanillaBayesianQuadratureLoop, WSABILLoop
    from emukit.quadrature.measures import GaussianMeasure, LebesgueMeasure
    from emukit.quadrature.methods import WSABIL, VanillaBayesianQuadrature

    np.random.seed(seed)
    dimensions, uniform = integrand.dimensions, integrand.prior == "uniform"
    x = integrand.from_unit(qmc.Sobol(dimensions, seed=seed).random(32)[: 4 + 2 * dimensions])
    unwrap = np.exp if integrand.likelihood else np.asarray
    scale = np.abs(unwrap(integrand.function(x))).max()

    def function(points: np.ndarray) -> np.ndarray:
        return unwrap(integrand.function(points))[:, None] / scale

    kernel = GPy.kern.RBF(dimensions, lengthscale=0.3 if uniform else 1.0, ARD=variant == "ard")
    measure = (
        LebesgueMeasure.from_bounds([(0, 1)] * dimensions) if uniform else GaussianMeasure(np.zeros(dimensions), 1.0)
    )
    base = create_emukit_model_from_gpy_model(GPy.models.GPRegression(x, function(x), kernel), measure=measure)
    model = (WSABIL if integrand.likelihood else VanillaBayesianQuadrature)(base, x, function(x))
    loop = (WSABILLoop if integrand.likelihood else VanillaBayesianQuadratureLoop)(model)
    truth, errors, covered = float(unwrap(integrand.truth)) / scale, [], []
    started = time.process_time()
    for evaluations in CHECKPOINTS:
        loop.run_loop(function, evaluations - len(model.X))
        mean, variance = model.integrate()
        errors.append(float(abs(mean / truth - 1)))
        covered.append(None if variance is None else bool((mean - truth) ** 2 <= 1.96**2 * variance))
    return {"errors": errors, "covered": covered, "seconds": time.process_time() - started}


def key(integrand: Integrand, variant: str, seed: int) -> str:
    # In one dimension the variants are the same.
    return f"{integrand.name}/{integrand.dimensions}/{variant if integrand.dimensions > 1 else 'ard'}/{seed}"


def main() -> None:
    warnings.simplefilter("ignore")
    runs = json.loads(RESULTS.read_text())["runs"] if RESULTS.exists() else {}
    versions = {name: version(name) for name in ("emukit", "GPy", "numpy", "scipy")}
    for seed, variant, integrand in itertools.product(range(SEEDS), VARIANTS, compared()):
        if (name := key(integrand, variant, seed)) not in runs:
            runs[name] = run(integrand, variant, seed)
            RESULTS.write_text(json.dumps({"versions": versions, "runs": runs}) + "\n")
            print(name, runs[name], flush=True)


if __name__ == "__main__":
    main()
