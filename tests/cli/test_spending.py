"""The commands for integrals, fidelities and relatives."""

import re
from pathlib import Path

import pytest

X = {"name": "x", "type": "float", "low": 0, "high": 1}


def test_integral(nextpoint, create):
    experiment = create(X, integral={})
    assert "no estimate" in nextpoint("integral", experiment.name).err
    for batch in (range(0, 11, 2), range(1, 11, 2)):
        experiment.observe({"parameters": {"x": x / 10}, "values": {"value": x / 5, "x": x / 10}} for x in batch)
        found = experiment.integral()
    assert (found.mean, found.expectations["x"].mean) == pytest.approx((1, 2 / 3), abs=0.01)
    shown = nextpoint("integral", experiment.name).out
    assert float(re.findall(r"^mean +(\S+)", shown, re.MULTILINE)[0]) == pytest.approx(found.mean, rel=1e-5)
    assert "posterior_std" in shown
    lines = nextpoint("integral", experiment.name, "--history").out.splitlines()
    assert [line.split()[0] for line in lines] == ["evaluations", "6", "11"]
    assert nextpoint("integral", experiment.name, "--json").json == found.raw


def test_a_fidelity_and_a_relative_are_shown(nextpoint, create):
    past = create(X)
    past.observe({"parameters": {"x": x / 9}, "value": (x - 3) ** 2} for x in range(10))
    nextpoint("create", write_definition(past.name))
    name = f"{past.name}-next"
    for _ in range(9):
        trial, x, epochs = nextpoint("ask", name, "--template", "{trial} {x} {epochs}").out.split()
        nextpoint("tell", name, trial, (float(x) - 0.3) ** 2, "--cost", epochs)
    status = nextpoint("show", name).out
    assert re.search(rf"fidelity +parameter=epochs target=9\nrelated +{past.name}\n", status)
    model = nextpoint("model", name).out
    assert float(re.findall(rf"related\.{past.name} +(\S+)", model)[0]) > 0.5
    assert re.search(r"fidelity +bias +noise +cost\n9 +0 ", model)


def write_definition(relative):
    text = f"""
    name: {relative}-next
    parameters: [{X}, {{name: epochs, type: int, low: 1, high: 9}}]
    fidelity: {{parameter: epochs, target: 9}}
    related: [{relative}]
    max_cost: 100
    seed: 0
    """
    Path("next.yaml").write_text(text)
    return "next.yaml"
