"""Linear constraints on numbers that a person wrote down: three parts of 0.333 do sum to 1."""

from decimal import Decimal

from nextpoint.spec.base import Point
from nextpoint.spec.definition import Definition, ParameterConstraint
from nextpoint.spec.parameters import FloatParameter, as_number

# How far one part may be off, as shares of the total. Instruments print more digits than they dispense,
# and 0.3 is more often meant exactly than rounded from 0.34.
LEAST_ERROR, MOST_ERROR = 0.0005, 0.005


def holds_as_written(definition: Definition, rule: ParameterConstraint, point: Point) -> bool:
    """Whether the constraint holds once each float may be off by half a unit of its last digit."""
    if rule.holds(point):
        return True
    numbers = {name: as_number(point[name]) for name, weight in rule.weights.items() if weight and point.get(name)}
    total = max([abs(rule.bound), *(abs(rule.weights[name] * number) for name, number in numbers.items())])
    shifts = {}
    for name, number in numbers.items():
        if isinstance(definition.by_name[name], FloatParameter):
            error = min(abs(rule.weights[name]) * last_digit(number) / 2, MOST_ERROR * total)
            # A limit can be kept to, so it gets no more than the digits explain, and no benefit of a tie.
            error = max(error, LEAST_ERROR * total) if rule.op == "==" else 0.99 * error
            shifts[name] = error / rule.weights[name]
    return all(
        rule.model_copy(update={"op": op}).holds(
            point | {name: numbers[name] + way * by for name, by in shifts.items()}
        )
        for op, way in (("<=", -1), (">=", 1))
        if rule.op in (op, "==")
    )


def last_digit(number: float) -> float:
    """What a unit in the last place is worth: 0.01 for 0.25, and 1 for 300."""
    return 10.0 ** min(int(Decimal(f"{number:.15g}").as_tuple().exponent), 0)
