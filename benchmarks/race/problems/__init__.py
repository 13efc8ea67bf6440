"""The race's problems, with their halves and floors, fixed before any method ran.

Changing a problem voids the curves that are kept for it.
"""

import json
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

from benchmarks.race.problems import synthetic, tables, tuning
from benchmarks.race.problems.base import Half, Instance, Parameters, Point, Problem, UnavailableError
from benchmarks.race.problems.surrogates import NETWORKS, XGBOOST
from benchmarks.race.problems.synthetic import bbob
from benchmarks.race.problems.tables import olympus

__all__ = ["PROBLEMS", "Instance", "Parameters", "Point", "Problem", "UnavailableError"]

# A noisy function's floor is a tenth of its noise.
_noisy_hartmann = partial(synthetic.HARTMANN3.shifted, noise_std=0.1)
_noisy_styblinski = partial(synthetic.styblinski_tang_in(4).shifted, noise_std=5.0)

# Each real problem's optimum and median random point, written by `scales.py`. Their gap is the unit of its regret.
SCALES, REAL_FLOOR = Path(__file__).parent / "scales.json", 0.01
HALVES: tuple[Half, Half] = ("tune", "holdout")
REAL: list[tuple[str, str, Half, Callable[[int], Instance]]] = [
    *(
        (f"{prefix}_{task}", family, half, partial(job.instance, task))
        for prefix, family, job in [("network", "networks", NETWORKS), ("xgboost", "trees", XGBOOST)]
        for task, half in zip(job.tasks.split(), cycle(HALVES))
    ),
    ("direct_arylation", "chemistry", "tune", tables.direct_arylation),
    ("buchwald_a", "chemistry", "tune", partial(olympus, "buchwald_a", 4, "yield", -1)),
    ("redoxmers_ered", "chemistry", "tune", partial(olympus, "redoxmers", 4, "ered", 1)),
    ("buchwald_e", "chemistry", "holdout", partial(olympus, "buchwald_e", 4, "yield", -1)),
    ("mmli_opv", "chemistry", "holdout", partial(olympus, "mmli_opv", 2, "PredictedSO", -1)),
    ("redoxmers_gsol", "chemistry", "holdout", partial(olympus, "redoxmers", 4, "gsol", 1)),
    ("fullerenes", "laboratory", "tune", partial(olympus, "fullerenes", 3, "product", -1)),
    ("p3ht", "laboratory", "tune", partial(olympus, "p3ht", 5, "conductivity", -1, mixture=True)),
    ("photo_pce10", "laboratory", "tune", partial(olympus, "photo_pce10", 4, "degradation", 1, mixture=True)),
    ("crossed_barrel", "laboratory", "holdout", tables.crossed_barrel),
    ("oer_plate", "laboratory", "holdout", partial(olympus, "oer_plate_3496", 6, "overpotential", 1, mixture=True)),
    ("lnp3", "laboratory", "holdout", partial(olympus, "lnp3", 5, "particle_diameter", 1)),
    ("svr_diabetes", "other", "tune", tuning.svr_diabetes),
    ("lda_on_grid", "other", "holdout", tables.lda_on_grid),
    ("boosting_cancer", "other", "holdout", tuning.boosting_cancer),
]

PROBLEMS = {
    problem.name: problem
    for problem in [
        Problem("attractive_sector4", "smooth", "tune", 1e-3, partial(bbob, 6, 4)),
        Problem("sphere20", "smooth", "tune", 1e-2, partial(bbob, 1, 20)),
        Problem("different_powers12", "smooth", "holdout", 1e-3, partial(bbob, 14, 12)),
        Problem("ellipsoid3", "ill-conditioned", "tune", 1e-2, partial(bbob, 10, 3)),
        Problem("bent_cigar6", "ill-conditioned", "holdout", 1e-2, partial(bbob, 12, 6)),
        Problem("rastrigin8", "multimodal", "tune", 1e-2, partial(bbob, 15, 8)),
        Problem("gallagher2", "multimodal", "holdout", 1e-3, partial(bbob, 21, 2)),
        Problem("schaffers10", "multimodal", "holdout", 1e-2, partial(bbob, 17, 10)),
        Problem("branin", "classic", "tune", 1e-4, synthetic.BRANIN.shifted),
        Problem("hartmann6", "classic", "tune", 1e-3, synthetic.HARTMANN6.shifted),
        Problem("rosenbrock4", "classic", "holdout", 1e-3, synthetic.ROSENBROCK4.shifted),
        Problem("noisy_hartmann3", "noisy", "tune", 0.01, _noisy_hartmann),
        Problem("noisy_styblinski4", "noisy", "holdout", 0.5, _noisy_styblinski),
        Problem("mixed_bowls", "mixed", "tune", 1e-3, synthetic.mixed_bowls),
        Problem("categorical_chain", "mixed", "holdout", 0.1, synthetic.categorical_chain),
    ]
} | {
    name: Problem(name, family, half, REAL_FLOOR * (median - optimum), instance, optimum, "real")
    for name, family, half, instance in REAL
    for optimum, median in [json.loads(SCALES.read_text(encoding="utf-8"))[name]]
}
