"""What a fidelity and related experiments need from the rest of a definition, and from each other."""

from nextpoint.errors import Fault, Invalid, pointer
from nextpoint.spec.definition import Definition
from nextpoint.spec.parameters import ChoiceParameter, Parameter, as_number, is_numeric


def check_fidelity(definition: Definition) -> None:
    """Raises Invalid, naming each part of the definition that cannot go with its fidelity."""
    if not definition.fidelity:
        return
    name, faults = definition.fidelity.parameter, []
    if len(definition.parameters) == 1:
        faults.append(
            Fault("/parameters", f"{name!r} is the fidelity, so there is nothing to optimise; add a parameter")
        )
    fidelity = definition.by_name[name]
    if isinstance(fidelity, ChoiceParameter) and is_numeric(fidelity):
        values = [as_number(value) for value in fidelity.values]
        if values not in (sorted(values), sorted(values, reverse=True)):
            faults.append(Fault("/fidelity/parameter", f"the values of {name!r} must be in order"))
    same = f"{name!r} is the fidelity, and every point must be possible at each of its values"
    for index, parameter in enumerate(definition.parameters):
        if name in (parameter.when or ()):
            faults.append(Fault(pointer("parameters", index, "when", name), same))
    for index, constraint in enumerate(definition.parameter_constraints):
        if name in constraint.weights:
            faults.append(Fault(pointer("parameter_constraints", index, "weights", name), same))
    for field, rules in (
        ("forbidden", definition.forbidden),
        ("at_most", [it.parameters for it in definition.at_most]),
    ):
        faults += [Fault(pointer(field, index), same) for index, names in enumerate(rules) if name in names]
    if faults:
        raise Invalid.of(faults)


def why_unfit(definition: Definition, relative: Definition) -> str | None:
    """Why an experiment could never learn from this relative, if so."""
    if relative.integral:
        return f"{relative.name!r} integrates, so its results say nothing of an optimum"
    if not shared_parameters(definition, relative):
        shared = "one of the same name, that is a number in both or has a choice in common"
        return f"{relative.name!r} shares no parameter with this experiment; it needs {shared}"
    return None


def shared_parameters(definition: Definition, relative: Definition) -> list[str]:
    """The names that mean the same in both. No fidelity is among them: a relative is read at its target."""
    fidelities = [each.fidelity.parameter for each in (definition, relative) if each.fidelity]
    return [
        name
        for name, parameter in definition.by_name.items()
        if name in relative.by_name and name not in fidelities and _are_alike(parameter, relative.by_name[name])
    ]


def _are_alike(mine: Parameter, theirs: Parameter) -> bool:
    """Both are numbers, whatever their ranges, or they have a choice in common."""
    if is_numeric(mine) and is_numeric(theirs):
        return True
    if isinstance(mine, ChoiceParameter) and isinstance(theirs, ChoiceParameter):
        return any(map(mine.allows, theirs.values))
    return False
