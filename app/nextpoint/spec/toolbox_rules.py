"""Which surrogates and acquisitions work with which experiments."""

from nextpoint.errors import Fault, Invalid
from nextpoint.spec.definition import Definition

# A parameter with this few values would round away the direction that it is tied to.
COARSE = 12


def embeddable(definition: Definition) -> list[str]:
    """The parameters that `embedding` ties together: fine numbers that no condition or constraint names."""
    named = {name for parameter in definition.parameters for name in parameter.when or ()}
    named |= {name for rule in definition.parameter_constraints for name in rule.weights}
    return [
        parameter.name
        for parameter in definition.parameters
        if parameter.type != "categorical"
        and (parameter.size is None or parameter.size > COARSE)
        and not parameter.when
        and parameter.name not in named
    ]


def check_toolbox(definition: Definition) -> None:
    """Raises Invalid, naming each setting that cannot be honoured."""
    model, acquisition, tied = definition.model, definition.acquisition, len(embeddable(definition))
    refusals: list[tuple[str, object, str]] = [
        (
            "/acquisition/kappa",
            acquisition.kappa is not None and acquisition.kind != "lcb",
            "only `lcb` has a kappa; choose that kind or leave kappa out",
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
        ("/model/kernel", model.kind == "neural" and model.kernel != "auto", "`neural` has no kernel; leave it out"),
    ]
    if feature := _own_method(definition):
        reason = f"an experiment with {feature} has a method of its own"
        refusals += [
            ("/model/kind", model.kind not in ("auto", "gp"), f"{reason}, which needs `auto` or `gp`"),
            ("/model/hyperparameters", model.hyperparameters == "slice", f"{reason}, which needs `auto` or `map`"),
            ("/acquisition/kind", acquisition.kind != "auto", f"{reason}, so `{acquisition.kind}` would go unused"),
        ]
    if faults := [Fault(where, detail) for where, refused, detail in refusals if refused]:
        raise Invalid.of(faults)


def _own_method(definition: Definition) -> str | None:
    features = {
        "a `fidelity`": definition.fidelity,
        "`max_cost`": definition.max_cost,
        "`related`": definition.related,
    }
    return next((feature for feature, present in features.items() if present), None)
