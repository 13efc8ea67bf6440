"""Which features work together. The rest is refused when an experiment is created or edited."""

from collections.abc import Callable
from typing import NamedTuple

from nextpoint.errors import Fault, Invalid
from nextpoint.spec.definition import Definition
from nextpoint.spec.fidelity_rules import check_fidelity
from nextpoint.spec.goal_rules import check_goals
from nextpoint.spec.integrals import check_integrable
from nextpoint.spec.libraries import check_libraries
from nextpoint.spec.method_rules import check_method
from nextpoint.spec.methods import MODEL_KINDS

ENTROPY_SEARCHES = ("entropy_search", "predictive_entropy_search", "max_value_entropy_search")
POINTWISE = ("auto", "ei", "expected_loss", "pi", "lcb", "random", "grid")


class Feature(NamedTuple):
    pointer: str
    is_used: Callable[[Definition], object]


FEATURES = {
    "several objectives": Feature("/objectives", lambda it: it.objectives[1:]),
    "an objective's `target`, `low` or `high`": Feature(
        "/objectives", lambda it: any({each.target, each.low, each.high} != {None} for each in it.objectives)
    ),
    "a `target`": Feature("/objectives", lambda it: any(each.target is not None for each in it.objectives)),
    "an acquisition that draws functions or looks ahead": Feature(
        "/acquisition/kind", lambda it: it.acquisition.kind not in POINTWISE
    ),
    "outcome constraints": Feature("/outcome_constraints", lambda it: it.outcome_constraints),
    "parameter constraints": Feature("/parameter_constraints", lambda it: it.parameter_constraints),
    "`forbidden`": Feature("/forbidden", lambda it: it.forbidden),
    "`at_most`": Feature("/at_most", lambda it: it.at_most),
    "early stopping": Feature("/early_stopping", lambda it: it.early_stopping),
    "`evaluation_price`": Feature("/evaluation_price", lambda it: it.evaluation_price),
    "`fidelity`": Feature("/fidelity", lambda it: it.fidelity),
    "`related`": Feature("/related", lambda it: it.related),
    "a chosen acquisition": Feature("/acquisition/kind", lambda it: it.acquisition.kind != "auto"),
    "an entropy search": Feature("/acquisition/kind", lambda it: it.acquisition.kind in ENTROPY_SEARCHES),
    "a model other than `gp`": Feature("/model/kind", lambda it: it.model.kind not in ("auto", "gp")),
    "the `neural` model": Feature("/model/kind", lambda it: it.model.kind == "neural"),
    "a plug-in model": Feature("/model/kind", lambda it: it.model.kind not in MODEL_KINDS),
    "a `kernel`": Feature("/model/kernel", lambda it: it.model.kernel != "auto"),
    "a Matérn `kernel`": Feature("/model/kernel", lambda it: it.model.kernel.startswith("matern")),
    "`slice`": Feature("/model/hyperparameters", lambda it: it.model.hyperparameters == "slice"),
    "`integral`": Feature("/integral", lambda it: it.integral),
}

REFUSED: list[tuple[list[str], str, str]] = [
    (["an entropy search"], "several objectives", "it seeks one optimum, and several objectives have a front"),
    (["an acquisition that draws functions or looks ahead"], "a `target`", "the distance from a target is not normal"),
    (["the `neural` model", "a plug-in model"], "`related`", "other experiments enter through a GP's kernel"),
    (["a `kernel`"], "the `neural` model", "a network has no kernel to choose"),
    (["a `kernel`", "`slice`"], "a plug-in model", "the package builds and fits its own model"),
    (["several objectives"], "`integral`", "an integral has one objective; tell other metrics beside it"),
    (
        ["parameter constraints", "`forbidden`", "`at_most`"],
        "`integral`",
        "an integral covers its whole prior; tell zero where they are broken",
    ),
    (
        [
            "an objective's `target`, `low` or `high`",
            "outcome constraints",
            "early stopping",
            "`evaluation_price`",
            "`fidelity`",
            "`related`",
            "a chosen acquisition",
        ],
        "`integral`",
        "it steers an optimisation and has no meaning for an integral",
    ),
    (
        ["a model other than `gp`", "a Matérn `kernel`", "`slice`"],
        "`integral`",
        "the integral is in closed form for one GP with the `se` kernel",
    ),
]
"""Each of the first features is refused with the second, for this reason. docs/combinations.md shows the table."""


def check_combination(definition: Definition) -> None:
    """Raises Invalid with the reason."""
    faults = [
        Fault(FEATURES[name].pointer, f"{name} cannot go with {other}: {reason}. Leave it out")
        for names, other, reason in REFUSED
        for name in names
        if FEATURES[name].is_used(definition) and FEATURES[other].is_used(definition)
    ]
    if faults:
        raise Invalid.of(faults)
    check_libraries(definition)
    check_method(definition)
    if definition.integral:
        check_integrable(definition)
    check_goals(definition)
    check_fidelity(definition)
