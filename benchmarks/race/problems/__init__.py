"""The race's problems, with their halves and floors, fixed before any method ran.

Changing a problem voids the curves that are kept for it.
"""

from functools import partial

from benchmarks.race.problems import synthetic, tables, tuning
from benchmarks.race.problems.base import Instance, Parameters, Point, Problem, UnavailableError
from benchmarks.race.problems.synthetic import bbob

__all__ = ["PROBLEMS", "Instance", "Parameters", "Point", "Problem", "UnavailableError"]

# A noisy function's floor is a tenth of its noise.
_noisy_hartmann = partial(synthetic.HARTMANN3.shifted, noise_std=0.1)
_noisy_styblinski = partial(synthetic.styblinski_tang_in(4).shifted, noise_std=5.0)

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
        Problem("direct_arylation", "table", "tune", 0.5, tables.direct_arylation),
        Problem("lda_on_grid", "table", "holdout", 1.0, tables.lda_on_grid),
        Problem("crossed_barrel", "table", "holdout", 0.25, tables.crossed_barrel),
        # Best known: from 840 and 1,800 evaluations of differential evolution. A run that beats one gets the floor.
        Problem("svr_diabetes", "scikit-learn", "tune", 5e-4, tuning.svr_diabetes, best_known=0.476747),
        Problem("boosting_cancer", "scikit-learn", "holdout", 1e-3, tuning.boosting_cancer, best_known=0.081969),
    ]
}
