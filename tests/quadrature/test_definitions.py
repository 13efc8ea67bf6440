import pytest

from nextpoint.errors import Invalid
from nextpoint.spec.combinations import check_combination
from nextpoint.spec.definition import Definition
from tests.engine.driver import floats

X = floats(1)[0]


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"parameters": [X, {"name": "k", "type": "int", "low": 1, "high": 3}]}, "/parameters/1"),
        ({"parameters": [{"name": "k", "type": "categorical", "values": ["a", "b"]}]}, "/parameters/0"),
        ({"parameters": [X | {"step": 0.1}]}, "/parameters/0"),
        ({"parameters": [X | {"high": 0}]}, "/parameters/0"),
        ({"parameters": floats(21)}, "/parameters"),
        ({"objectives": [{"name": "a"}, {"name": "b"}]}, "/objectives"),
        ({"parameter_constraints": [{"weights": {"x0": 1}, "op": "<=", "bound": 0.5}]}, "/parameter_constraints"),
        ({"outcome_constraints": [{"metric": "m", "op": "<=", "bound": 0.5}]}, "/outcome_constraints"),
        ({"fidelity": {"parameter": "x0", "target": 1}}, "/fidelity"),
        ({"related": ["other"]}, "/related"),
        ({"early_stopping": {"kind": "median"}}, "/early_stopping"),
        ({"evaluation_price": 1}, "/evaluation_price"),
        ({"acquisition": {"kind": "ei"}}, "/acquisition/kind"),
        ({"model": {"kind": "neural"}}, "/model/kind"),
        ({"model": {"kernel": "matern52"}}, "/model/kernel"),
        ({"model": {"hyperparameters": "slice"}}, "/model/hyperparameters"),
    ],
)
def test_what_an_integral_cannot_honour_is_named(fields, pointer):
    with pytest.raises(Invalid) as raised:
        check_combination(Definition(**{"name": "f", "parameters": [X], "integral": {}} | fields))
    assert [fault.pointer for fault in raised.value.faults] == [pointer]
