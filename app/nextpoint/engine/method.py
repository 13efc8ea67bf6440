"""Choosing a round's method. Nothing else in the engine picks its parts; docs/method.md gives the reasons."""

import math

import numpy as np

from nextpoint.engine.models.warp import Warp
from nextpoint.spec.definition import Definition
from nextpoint.spec.goal_rules import allowed_ranges
from nextpoint.spec.method import Design, Method, Optimiser, Surrogate, Utility
from nextpoint.spec.method_rules import embeddable
from nextpoint.spec.methods import BASELINES, MODEL_KINDS
from nextpoint.spec.work import History

DESIGN_SIZE, FIDELITY_DESIGN_SIZE = 5, 8
# So many of the design's points come from related experiments.
RELATED_BEST = 4
# The share of each plain float's range that the design keeps to. A front often lies along the edges.
DESIGN_SHARE = 0.6
# Beyond this many results an exact GP takes seconds, and `auto` moves to inducing points. With more metrics than
# FULL_SIZE_METRICS, they share the memory that so many GPs of full size would take.
EXACT_UP_TO, FULL_SIZE_METRICS = 2_000, 4
# The mixing matrix has an entry for each ordered pair of columns. With more columns, no budget pays for them.
MAHALANOBIS_UP_TO = 10
# One of several objectives is warped only once a result lies this many times as far from the best as the median does.
# A warp spreads out the best values, but a front runs through middling ones too.
WILD = 100
# With this many objectives any uncertain corner promises volume, so the search mostly keeps near the front.
MANY_OBJECTIVES = 4
# Unless `dimensions` is set, an embedding starts with this many, and doubles at this many results for each.
FIRST_DIMENSIONS, RESULTS_PER_DIMENSION = 8, 8

ON_HYPERVOLUME = {"auto", "ei", "expected_loss", "pi", "lcb", "thompson"}
WITHOUT_GRADIENT = {"knowledge_gradient", "entropy_search", "predictive_entropy_search", "max_value_entropy_search"}


def resolve(definition: Definition, history: History) -> Method:
    objectives, kind, fidelity = len(definition.objectives), definition.acquisition.kind, bool(definition.fidelity)
    # A baseline's results are read with the default model.
    baseline, kind = (kind, "auto") if kind in BASELINES else (None, kind)
    subspace = _subspace(definition, len(history.completed))
    reads_curves = definition.early_stopping and definition.early_stopping.kind == "auto"
    weights = {
        "feasibility": definition.outcome_constraints,
        "success": history.failed,
        "cost": definition.max_cost or fidelity,
        "fidelity_correlation": fidelity,
        "steps": reads_curves and history.stopped and objectives == 1 and kind == "auto",
        "guesses": any(each.has_guess for each in definition.parameters),
    }
    bounds = history.stopped or any(trial.censored for trial in history.completed)
    prior_terms = {
        "related_experiments": definition.related,
        "censored_results": bounds,
        "partial_curves": reads_curves,
    }
    several = "hypervolume" if kind in ON_HYPERVOLUME else "scalarized"
    return Method(
        design=Design(
            kind=baseline or "sobol",
            size=FIDELITY_DESIGN_SIZE if fidelity else DESIGN_SIZE,
            share=DESIGN_SHARE if objectives == 1 and not fidelity else 1.0,
            related_best=RELATED_BEST if definition.related else 0,
        ),
        surrogate=_surrogate(definition, history),
        prior_terms=[name for name, applies in prior_terms.items() if applies],
        utility=Utility(kind=kind, objectives="one" if objectives == 1 else several),
        weights=[name for name, applies in weights.items() if applies],
        optimiser=Optimiser(
            kind="derivative_free" if kind in WITHOUT_GRADIENT else "gradient",
            trust_region=kind == "auto" and not (fidelity or subspace or 1 < objectives < MANY_OBJECTIVES),
            subspace=subspace,
            fidelity_levels=fidelity,
        ),
    )


def _surrogate(definition: Definition, history: History) -> Surrogate:
    model = definition.model
    room = EXACT_UP_TO * min(math.sqrt(FULL_SIZE_METRICS / len(definition.required_metrics)), 1)
    is_large = len(history.completed) > room
    kind = model.kind if model.kind != "auto" else "sparse_gp" if is_large else "gp"
    is_built_in = kind in MODEL_KINDS
    has_kernel = is_built_in and kind != "neural"
    ordered = sum(each.type != "categorical" and each.size != 1 for each in definition.parameters)
    terms = {
        "quadratic_trend": kind == "gp",
        "mahalanobis": kind == "gp" and ordered <= MAHALANOBIS_UP_TO,
        "fidelity_bias": is_built_in and definition.fidelity,
    }
    return Surrogate(
        kind=kind,
        kernel=("matern52" if model.kernel == "auto" else model.kernel) if has_kernel else None,
        terms=[name for name, applies in terms.items() if applies],
        warped=[metric for metric in definition.required_metrics if _is_warped(definition, history, metric)],
        hyperparameters="slice" if model.hyperparameters == "slice" else "map",
        inducing_points=kind == "sparse_gp" or (is_large and kind != "gp" and is_built_in),
    )


def _is_warped(definition: Definition, history: History, metric: str) -> bool:
    """A metric with one bound is warped like an objective, so that a few wild violations do not swamp the rest."""
    if all(metric != each.name for each in definition.objectives):
        return not all(map(math.isfinite, allowed_ranges(definition)[metric]))
    if any(metric == each.name and each.target is not None for each in definition.objectives):
        return False
    if len(definition.objectives) == 1:
        return True
    values = np.array([trial.values[metric] for trial in history.completed if metric in trial.values])
    return len(values) > 0 and Warp.of(values, definition.sign_of(metric)).widest > WILD


def _subspace(definition: Definition, results: int) -> int | None:
    if definition.model.kind != "embedding":
        return None
    dimensions = FIRST_DIMENSIONS
    while results >= RESULTS_PER_DIMENSION * dimensions:
        dimensions *= 2
    return definition.model.dimensions or min(dimensions, len(embeddable(definition)))


def acquisition_name(method: Method) -> str:
    """As `GET /model` gives it."""
    if method.design.kind != "sobol":
        return method.design.kind
    if method.utility.kind != "auto":
        return method.utility.kind
    if method.utility.objectives == "hypervolume":
        return "log_ehvi"
    if method.optimiser.fidelity_levels:
        return "information_per_cost"
    return "constrained_log_ei" if "feasibility" in method.weights else "log_ei"
