"""What several objectives, outcome constraints and early stopping need from the rest of a definition."""

import math

from nextpoint.errors import Invalid
from nextpoint.spec.definition import Definition
from nextpoint.spec.methods import EarlyStopping


def allowed_ranges(definition: Definition) -> dict[str, tuple[float, float]]:
    """For each constrained metric, its least and greatest allowed value. One may be infinite."""
    ranges: dict[str, tuple[float, float]] = {}
    for constraint in definition.outcome_constraints:
        low, high = ranges.get(constraint.metric, (-math.inf, math.inf))
        tighter = (low, min(high, constraint.bound)) if constraint.op == "<=" else (max(low, constraint.bound), high)
        ranges[constraint.metric] = tighter
    return ranges


def check_goals(definition: Definition) -> None:
    """Raises Invalid with the reason."""
    for metric, (low, high) in allowed_ranges(definition).items():
        if low > high:
            raise Invalid.at("outcome_constraints", detail=f"no value of {metric!r} is both >= {low} and <= {high}")
    if definition.early_stopping:
        _check_rule(definition.early_stopping)
    if len(definition.objectives) == 1 and definition.objectives[0].threshold is not None:
        detail = "needs several objectives; to bound a single one, use an outcome constraint"
        raise Invalid.at("objectives", 0, "threshold", detail=detail)


def _check_rule(rule: EarlyStopping) -> None:
    if rule.max_step and rule.max_step <= rule.min_step:
        raise Invalid.at("early_stopping", "max_step", detail="must exceed `min_step`, or no trial could be stopped")
    for setting, kind in {"min_trials": "median", "reduction_factor": "successive_halving"}.items():
        if rule.kind != kind and getattr(rule, setting) != EarlyStopping.model_fields[setting].default:
            raise Invalid.at("early_stopping", setting, detail=f"has no effect on the {rule.kind} rule. Leave it out")
