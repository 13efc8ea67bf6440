"""The features of a definition, each as the fields that switch it on."""

from itertools import combinations

from nextpoint.errors import Invalid
from nextpoint.spec.combinations import check_combination
from nextpoint.spec.definition import Definition
from tests.api.calls import X, Y

SHARE = {"name": "share", "type": "float", "low": 0.1, "high": 1}
BRANCH = [
    {"name": "kind", "type": "categorical", "values": ["plain", "tilted"]},
    {"name": "tilt", "type": "float", "low": 0, "high": 1, "when": {"kind": ["tilted"]}},
]
RELATIVE = "combinations-relative"
FEATURES = {
    "several objectives": {"objectives": [{"name": "value"}, {"name": "size", "direction": "maximize"}]},
    "outcome constraints": {"outcome_constraints": [{"metric": "latency", "op": "<=", "bound": 0.5}]},
    "conditional parameters": {"parameters": BRANCH},
    "parameter constraints": {"parameter_constraints": [{"weights": {"x": 1, "y": -1}, "op": "<=", "bound": 1}]},
    "early stopping": {"early_stopping": {"kind": "successive_halving"}},
    "`evaluation_price`": {"evaluation_price": 0.01},
    "`max_cost`": {"max_cost": 1000},
    "`fidelity`": {"parameters": [SHARE], "fidelity": {"parameter": "share", "target": 1}},
    "`related`": {"related": [RELATIVE]},
    "a chosen acquisition": {"acquisition": {"kind": "lcb"}},
    "a model other than `gp`": {"model": {"kind": "sparse_gp"}},
    "`slice`": {"model": {"hyperparameters": "slice"}},
    "`integral`": {"integral": {}},
}
VARIANTS = {
    "`auto` stopping": {"early_stopping": {"kind": "auto"}},
    "an objective's `target`, `low` or `high`": {"objectives": [{"name": "size", "low": 0}]},
    "`forbidden`": {"parameters": BRANCH, "forbidden": [{"kind": ["plain"]}]},
    "`at_most`": {"parameters": [SHARE], "at_most": [{"parameters": ["share"], "nonzero": 1}]},
    "a `target`": {"objectives": [{"name": "value", "direction": "target", "target": 1}]},
    "an acquisition that draws functions or looks ahead": {"acquisition": {"kind": "thompson"}},
    "an entropy search": {"acquisition": {"kind": "entropy_search"}},
    "the `neural` model": {"model": {"kind": "neural"}},
    "a plug-in model": {"model": {"kind": "single_task_gp"}},
    "a `kernel`": {"model": {"kernel": "se"}},
    "a Matérn `kernel`": {"model": {"kernel": "matern32"}},
}
PAIRS = list(combinations(FEATURES, 2))


def combined(*features):
    fields = {"parameters": [X, Y]}
    for feature in features:
        for name, value in (FEATURES | VARIANTS)[feature].items():
            held = fields.get(name)
            fields[name] = value if held is None else held + value if isinstance(held, list) else held | value
    return fields


def is_allowed(*features):
    try:
        check_combination(Definition(name="pair", **combined(*features)))
    except Invalid:
        return False
    return True
