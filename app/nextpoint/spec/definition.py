"""An experiment's definition: its space, its goals and its methods."""

import math
import operator
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from nextpoint.errors import Invalid
from nextpoint.spec import limits
from nextpoint.spec.base import Bound, Flag, Input, Label, Name, Natural, Number, Point, PointInput, Positive, examples
from nextpoint.spec.exclusions import AtMostRules, Forbidden, check_amounts, check_values, known, matches
from nextpoint.spec.methods import AcquisitionSettings, EarlyStopping, Fidelity, Integral, ModelSettings
from nextpoint.spec.parameters import (
    ROUNDING,
    CategoricalParameter,
    FloatParameter,
    Parameter,
    as_number,
    is_numeric,
    prior_advice,
    shown,
)

IfGiven = Annotated[Bound | None, Field(exclude_if=lambda given: given is None)]


class Objective(Input):
    name: Label = "value"
    direction: Literal["minimize", "maximize", "target"] = "minimize"
    target: IfGiven = None
    """With the direction `target`: the value to get as near to as possible."""
    low: IfGiven = None
    high: IfGiven = None
    """With `low`, what is physically possible. Predictions stay inside, and a result outside is refused."""
    threshold: Number | None = None
    """With several objectives: the worst value of interest, and the hypervolume's reference."""

    @property
    def sign(self) -> float:
        """1 when more is better, else -1. To compare values use `loss`, which knows of a target too."""
        return 1.0 if self.direction == "maximize" else -1.0

    def loss(self, value: Any) -> Any:
        """Of a number or an array, in its units. Less is better."""
        return -self.sign * value if self.target is None else abs(value - self.target)

    def value_with(self, loss: float) -> float:
        """The value that has this loss; of the two beside a target, the greater."""
        return -self.sign * loss if self.target is None else self.target + loss

    @property
    def possible(self) -> tuple[float, float]:
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high

    @model_validator(mode="after")
    def _check(self) -> Self:
        low, high = self.possible
        if (self.direction == "target") != (self.target is not None):
            raise ValueError(f'"direction": "target" and a `target` value go together, but {self.name!r} has only one')
        if low >= high:
            raise ValueError(f"low ({low:g}) must be below high ({high:g}) for {self.name!r}")
        if self.target is not None and not low <= self.target <= high:
            raise ValueError(f"target ({self.target:g}) lies outside low and high for {self.name!r}")
        return self


class ParameterConstraint(Input):
    """sum(weight * parameter) op bound, in the user's units.

    An inactive parameter counts as 0, and a constraint whose parameters are all inactive does not apply.
    """

    weights: Annotated[dict[Label, Bound], Field(min_length=1, max_length=limits.PARAMETERS)]
    op: Literal["<=", ">=", "=="]
    bound: Bound

    def holds(self, point: Point) -> bool:
        terms = [weight * as_number(point[name]) for name, weight in self.weights.items() if name in point]
        if not terms:
            return True
        excess = math.fsum(terms) - self.bound
        slack = ROUNDING * max(abs(self.bound), *map(abs, terms))
        return (self.op == ">=" or excess <= slack) and (self.op == "<=" or excess >= -slack)

    def describe(self) -> str:
        terms = " + ".join(f"{weight:g} * {name}" for name, weight in self.weights.items())
        return f"{terms} {self.op} {self.bound:g}"


class OutcomeConstraint(Input):
    metric: Label
    op: Literal["<=", ">="]
    bound: Number

    def holds(self, values: dict[str, float]) -> bool:
        compare = operator.le if self.op == "<=" else operator.ge
        return self.metric in values and compare(values[self.metric], self.bound)

    def verdict(self, values: dict[str, float], censored: Mapping[str, str]) -> bool | None:
        """None without a value, or when a censored one could lie on either side of the bound."""
        if self.metric not in values:
            return None
        if not (side := censored.get(self.metric)):
            return self.holds(values)
        beyond = values[self.metric] <= self.bound if side == "below" else values[self.metric] >= self.bound
        return (side == "below") == (self.op == "<=") if beyond else None


Parameters = Annotated[list[Parameter], Field(min_length=1, max_length=limits.PARAMETERS)]
Objectives = Annotated[list[Objective], Field(min_length=1, max_length=limits.OBJECTIVES)]
ParameterConstraints = Annotated[list[ParameterConstraint], Field(max_length=limits.CONSTRAINTS)]
OutcomeConstraints = Annotated[list[OutcomeConstraint], Field(max_length=limits.CONSTRAINTS)]
Related = Annotated[
    Annotated[list[Name], Field(max_length=limits.RELATIVES), Tag("names")] | Annotated[Literal["auto"], Tag("auto")],
    Discriminator(
        lambda sent: "auto" if sent == "auto" else "names" if isinstance(sent, list | tuple) else None,
        custom_error_type="related",
        custom_error_message='must be "auto" or a list of names, such as ["old-reactor"] or []',
    ),
]
Tags = Annotated[list[Label], Field(max_length=limits.TAGS)]
Start = Annotated[list[PointInput], Field(max_length=limits.POINTS)]
Amount = Annotated[Number, Field(gt=0)]


class Definition(Input):
    model_config = examples(
        {
            "name": "resnet",
            "parameters": [
                {"name": "lr", "type": "float", "low": 1e-5, "high": 0.1, "log": True},
                {"name": "layers", "type": "int", "low": 1, "high": 8},
                {"name": "optimizer", "type": "categorical", "values": ["adam", "sgd"]},
            ],
            "objectives": [{"name": "loss", "direction": "minimize"}],
            "max_trials": 100,
        }
    )

    name: Name
    parameters: Parameters
    objectives: Objectives = [Objective()]
    parameter_constraints: ParameterConstraints = []
    forbidden: Forbidden = []
    """No suggestion has one of the listed values for every parameter of an entry."""
    at_most: AtMostRules = []
    outcome_constraints: OutcomeConstraints = []
    start: Start = []
    """Points to run first. They are queued once, and the model chooses any parameter that one leaves out."""
    model: ModelSettings = ModelSettings()
    acquisition: AcquisitionSettings = AcquisitionSettings()
    max_trials: Positive | None = None
    """Limits asked trials that are not abandoned. Imports are free."""
    max_cost: Amount | None = None
    """A budget in the units of the told `cost`. Setting it makes the search cost-aware."""
    seed: Natural | None = None
    """Drawn at random when left out."""
    allow_repeats: Flag = False
    """Lets a noisy experiment be asked for a point again."""
    early_stopping: EarlyStopping | None = None
    fidelity: Fidelity | None = None
    related: Related = []
    """Experiments to learn from, or `auto` for every comparable one that the sender may read."""
    integral: Integral | None = None
    """Integrates the one objective instead of optimising it."""
    evaluation_price: Amount | None = None
    """The improvement, in the objective's units, that another evaluation must promise to be worth it."""
    tags: Tags = []
    """Labels to list experiments by. They change nothing in the search, and need not match for a worker to join."""

    @cached_property
    def by_name(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.parameters}

    @cached_property
    def parents_first(self) -> list[Parameter]:
        """The parameters, each after those that its `when` names."""
        order = TopologicalSorter({parameter.name: list(parameter.when or ()) for parameter in self.parameters})
        return [self.by_name[name] for name in order.static_order()]

    @cached_property
    def plain_ranges(self) -> dict[str, tuple[float, float]]:
        """The bounds of the floats that are always active and take any value between them."""
        floats = [each for each in self.parameters if each.type == "float"]
        return {each.name: each.bounds for each in floats if not (each.when or each.step or each.prior)}

    @cached_property
    def required_metrics(self) -> list[str]:
        """The objectives, then the constrained metrics: what every result must hold."""
        names = [objective.name for objective in self.objectives]
        return list(dict.fromkeys(names + [constraint.metric for constraint in self.outcome_constraints]))

    @property
    def libraries(self) -> dict[int, CategoricalParameter]:
        """By their place among the parameters."""
        numbered = enumerate(self.parameters)
        return {index: each for index, each in numbered if each.type == "categorical" and each.size > limits.CHOICES}

    @cached_property
    def constrained(self) -> set[str]:
        """The parameters that a linear constraint or `at_most` names."""
        named = {name for rule in self.parameter_constraints for name in rule.weights}
        return named.union(*(rule.parameters for rule in self.at_most))

    @property
    def named_relatives(self) -> list[str]:
        return [] if self.related == "auto" else self.related

    @property
    def has_rules(self) -> bool:
        """Whether a point within every parameter's range may still be outside the space."""
        return bool(self.parameter_constraints or self.forbidden or self.at_most)

    def admits(self, point: Point) -> bool:
        return all(rule.holds(point) for rule in self.parameter_constraints) and not self.exclusion(point)

    def exclusion(self, point: Point) -> str | None:
        """Why `forbidden` or `at_most` rules out this point, or every point with these values."""
        for combination in self.forbidden:
            if matches(combination, point):
                return f"{shown({name: point[name] for name in combination})} is forbidden"
        return next((f"it breaks {rule.describe()}" for rule in self.at_most if not rule.holds(point)), None)

    def active(self, point: Point) -> Point:
        """The point without the parameters that its own choices switch off, in the definition's order."""
        kept: Point = {}
        for parameter in self.parents_first:
            if parameter.name in point and is_active(parameter, kept):
                kept[parameter.name] = point[parameter.name]
        return {name: kept[name] for name in self.by_name if name in kept}

    def sign_of(self, metric: str) -> float:
        """1 when more of a required metric is better, or safer by its constraint; else -1."""
        signs = [objective.sign for objective in self.objectives if objective.name == metric]
        signs += [1.0 if each.op == ">=" else -1.0 for each in self.outcome_constraints if each.metric == metric]
        return signs[0]

    def is_feasible(self, values: dict[str, float]) -> bool:
        return all(constraint.holds(values) for constraint in self.outcome_constraints)

    def at_target(self, point: Point) -> bool:
        """Whether a result at this point counts: always, unless it is at a lower fidelity."""
        return self.fidelity is None or point.get(self.fidelity.parameter) == self.fidelity.target

    @model_validator(mode="after")
    def _check(self) -> Self:
        # Invalid is no ValueError, so pydantic lets it through with its own pointer.
        _refuse_duplicates("parameters", [parameter.name for parameter in self.parameters])
        _refuse_duplicates("objectives", [objective.name for objective in self.objectives])
        _refuse_duplicates("related", self.named_relatives)
        _refuse_duplicates("tags", self.tags)
        self._check_conditions()
        self._check_constraints()
        self._check_fidelity()
        for index, parameter in enumerate(self.parameters):
            if isinstance(parameter, FloatParameter) and parameter.prior and not self.integral:
                raise Invalid.at("parameters", index, "prior", detail=prior_advice(parameter.name))
        if self.name in self.named_relatives:
            raise Invalid.at("related", detail="an experiment cannot be related to itself")
        return self

    def _check_conditions(self) -> None:
        for index, parameter in enumerate(self.parameters):
            check_values(self.by_name, parameter.when or {}, "when", "parameters", index, "when")
        try:
            _ = self.parents_first
        except CycleError as error:
            raise Invalid.at("parameters", detail=f"`when` runs in a circle: {' > '.join(error.args[1])}") from None

    def _check_constraints(self) -> None:
        for index, constraint in enumerate(self.parameter_constraints):
            for name in constraint.weights:
                path = ("parameter_constraints", index, "weights", name)
                parameter = known(self.by_name, name, *path)
                if not is_numeric(parameter):
                    raise Invalid.at(*path, detail=f"{name!r} must be a float, an int or an ordinal of numbers")
        for index, combination in enumerate(self.forbidden):
            check_values(self.by_name, combination, "forbidden", "forbidden", index)
        for index, rule in enumerate(self.at_most):
            check_amounts(self.by_name, rule, "at_most", index)

    def _check_fidelity(self) -> None:
        if not self.fidelity:
            return
        parameter = known(self.by_name, self.fidelity.parameter, "fidelity", "parameter")
        if parameter.type == "categorical" or parameter.when or parameter.size == 1:
            detail = "a fidelity must be a float, an int or an ordinal, with several values and no `when`"
            raise Invalid.at("fidelity", "parameter", detail=detail)
        if not parameter.allows(self.fidelity.target):
            raise Invalid.at(
                "fidelity", "target", detail=f"must be a value of {parameter.name!r}: {parameter.describe()}"
            )


def is_active(parameter: Parameter, point: Point) -> bool:
    """Whether the parameter's `when` holds, given the values of the active parameters before it."""
    return not parameter.when or matches(parameter.when, point)


def _refuse_duplicates(field: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise Invalid.at(field, detail=f"duplicate name {name!r}; give each its own")
