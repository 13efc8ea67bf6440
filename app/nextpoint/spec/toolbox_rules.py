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
    if definition.fidelity or definition.related:
        feature, allowed = ("a `fidelity`", ["auto"]) if definition.fidelity else ("`related`", ["auto", "ei"])
        across = "fidelities" if definition.fidelity else "experiments"
        exact = (
            f"cannot go with {feature}, which needs an exact GP across {across} at its most probable hyperparameters"
        )
        own = "information about the target for each unit of cost" if definition.fidelity else "expected improvement"
        refusals += [
            ("/model/kind", model.kind not in ("auto", "gp"), f"{exact}; leave it out"),
            ("/model/hyperparameters", model.hyperparameters == "slice", f"{exact}; leave it out"),
            (
                "/acquisition/kind",
                acquisition.kind not in allowed,
                f"cannot go with {feature}, under which trials are chosen by {own}; leave it out",
            ),
        ]
    if faults := [Fault(where, detail) for where, refused, detail in refusals if refused]:
        raise Invalid.of(faults)
