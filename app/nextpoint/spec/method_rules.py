"""What a chosen surrogate or acquisition needs from the rest of a definition."""

from nextpoint.errors import Fault, Invalid
from nextpoint.spec import plugins
from nextpoint.spec.definition import Definition
from nextpoint.spec.methods import ACQUISITION_KINDS, MODEL_KINDS

# A parameter with this few values would round away the direction that it is tied to.
COARSE = 12


def embeddable(definition: Definition) -> list[str]:
    """The parameters that `embedding` ties together: fine numbers that no condition, constraint or fidelity names."""
    named = {name for parameter in definition.parameters for name in parameter.when or ()}
    named |= definition.constrained | {name for combination in definition.forbidden for name in combination}
    named |= {definition.fidelity.parameter} if definition.fidelity else set()
    return [
        parameter.name
        for parameter in definition.parameters
        if parameter.type != "categorical"
        and (parameter.size is None or parameter.size > COARSE)
        and not parameter.when
        and parameter.name not in named
    ]


def check_method(definition: Definition) -> None:
    """Raises Invalid, naming each setting that cannot be honoured."""
    model, acquisition, tied = definition.model, definition.acquisition, len(embeddable(definition))
    refusals: list[tuple[str, object, str]] = [
        (
            "/acquisition/kappa",
            acquisition.kappa is not None and acquisition.kind != "lcb",
            "only `lcb` has a kappa; choose that kind or leave kappa out",
        ),
        (
            "/parameters",
            definition.integral and any(each.has_guess for each in definition.parameters),
            "a `guess` says where an optimum lies, and an integral has none; leave it out",
        ),
        (
            "/fidelity/parameter",
            definition.fidelity and definition.by_name[definition.fidelity.parameter].has_guess,
            "a fidelity has a target, and no best value to guess; leave its `guess` out",
        ),
        (
            "/model/dimensions",
            model.dimensions and model.kind != "embedding",
            "only `embedding` has dimensions; choose that kind or leave them out",
        ),
        (
            "/model/dimensions" if model.dimensions else "/model/kind",
            model.kind == "embedding" and (model.dimensions or 1) > tied,
            f"`embedding` needs a parameter for each dimension, and {tied} can be embedded: floats, and ints or "
            f"ordinals of over {COARSE} values, that are in no condition or constraint",
        ),
    ]
    for where, kind, built_in, group in (
        ("/model/kind", model.kind, MODEL_KINDS, plugins.SURROGATES),
        ("/acquisition/kind", acquisition.kind, ACQUISITION_KINDS, plugins.ACQUISITIONS),
    ):
        if kind not in built_in and kind not in plugins.installed(group):
            kinds = ", ".join([*built_in, *plugins.installed(group)])
            refusals.append((where, True, f"is neither built in nor installed on this server, which has: {kinds}"))
    if faults := [Fault(where, detail) for where, refused, detail in refusals if refused]:
        raise Invalid.of(faults)
