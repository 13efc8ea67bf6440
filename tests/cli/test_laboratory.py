"""The manual's campaign runs as printed."""

import csv
import io
import shlex
from pathlib import Path

from tests.test_readme import snippets

PAGE = "docs/laboratory.md"


def test_the_campaign_goes_from_a_sheet_to_a_recommendation(nextpoint):
    for file, language in (("old.csv", "csv"), ("coupling.yaml", "yaml")):
        Path(file).write_text(snippets(PAGE, language)[0])
    create, observe, ask, *rest = (shlex.split(line)[1:] for line in "".join(snippets(PAGE, "sh")[:2]).splitlines())
    nextpoint(*create)
    assert "<5" in nextpoint(*observe).out
    plan = list(csv.DictReader(io.StringIO(nextpoint(*ask[:-2], "--wait", 100).out.removeprefix("\ufeff"))))
    assert len(plan) == 8 and len({row["temperature"] for row in plan}) == 1
    assert ("water", "NaH") not in [(row["solvent"], row["base"]) for row in plan]
    with Path(ask[-1]).open("w", newline="") as file:
        writer = csv.DictWriter(file, plan[0])
        writer.writeheader()
        writer.writerows(row | {"yield": 30 + float(row["hours"])} for row in plan)
    _, told, best = (nextpoint(*words).out for words in rest)
    assert "yield=" in told and "purity=96" in told
    assert "recommended" in best and best.count("solvent=DMF") == 2

    last = nextpoint("ask", "coupling", "--json").json["trials"][0]["id"]
    told = nextpoint("tell", "coupling", last, "yield=>99", "purity=null", "--json").json
    assert (told["values"], told["censored"], told["unmeasured"]) == ({"yield": 99}, {"yield": "above"}, ["purity"])
    assert "yield=<1" in nextpoint("correct", "coupling", last, "yield=<1").out
    assert "is far from" in nextpoint("correct", "coupling", last, "purity=0.9").err


def test_candidates_come_from_a_file(nextpoint, create):
    experiment = create({"name": "mol/ecule", "type": "categorical", "values": [1]})
    Path("table.csv").write_text("id;mass;smiles\n1;16,04;C\n2;30,07;CC\n")
    ran = nextpoint("candidates", experiment.name, "mol/ecule", "table.csv")
    assert "2 candidates" in ran.out and "smiles" in ran.err
    (parameter,) = experiment.status().parameters
    assert (parameter["values"], parameter["descriptors"]) == ([1, 2], {"mass": [16.04, 30.07]})
    assert "value=<5" in nextpoint("tell", experiment.name, experiment.ask(wait=0).trials[0].id, "<5").out
