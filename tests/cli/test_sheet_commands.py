"""`nextpoint import` with a table, and the plan for the bench."""

from pathlib import Path

from nextpoint import Client

STUDY = (
    "number,value,params_lr,params_act,state\n0,0.7,0.001,relu,COMPLETE\n1,0.9,0.01,tanh,COMPLETE\n2,,0.1,relu,FAIL\n"
)


def test_another_tools_export_becomes_an_experiment_to_learn_from(nextpoint, server, name):
    file = Path(f"{name} (1).csv")
    file.write_text(STUDY)
    guessed = nextpoint("import", file, "--json")
    assert (guessed.json["name"], guessed.json["best_values"]) == (f"{name}-1", {"value": 0.7})
    assert 'minimize "value". For another, add --minimize COLUMN or --maximize COLUMN' in guessed.err
    told = nextpoint("import", file, "--name", name, "--maximize", "accuracy", "--json").json
    assert told["best_values"] == {"accuracy": 0.9}
    assert f"run `nextpoint observe {name} FILE`" in nextpoint("import", file, "--name", name, code=1).err
    with Client(server.url) as client:
        client.create_experiment(f"{name}-2", told["parameters"], objectives=told["objectives"], related=[name])


def test_a_dry_run_prints_a_definition_to_edit(nextpoint, name):
    Path("study.csv").write_text(STUDY)
    proposed = nextpoint("import", "study.csv", "--name", name, "--parameter", "lr", "--dry-run")
    assert [each["name"] for each in proposed.json["parameters"]] == ["lr"]
    nextpoint("show", name, code=1)
    Path("definition.json").write_text(proposed.out)
    nextpoint("create", "definition.json")
    assert "3 added" in nextpoint("observe", name, "study.csv").err


def test_a_batchs_sheet_has_its_bookkeeping_only_on_request(nextpoint, create, name):
    create({"name": "id", "type": "float", "low": 0, "high": 1}, objectives=[{"name": "yield"}])
    plan = nextpoint("ask", name, "--count", 2, "--wait", 0, "--csv").out
    assert plan.splitlines()[0] == "trial.id,id,yield,state,asked_at" and len(plan.splitlines()) == 3
    assert nextpoint("trials", name, "--plan").out == plan
    header, row = nextpoint("ask", name, "--wait", 0, "--csv", "--all-columns").out.splitlines()
    assert header == nextpoint("trials", name, "--csv").out.splitlines()[0] and row.startswith("2,running,")
    Path("plan.csv").write_text(plan.replace(",,running", ",<5,running", 1))
    (told,) = nextpoint("observe", name, "plan.csv", "--json").json["trials"]
    assert (told["id"], told["values"], told["censored"]) == (0, {"yield": 5}, {"yield": "below"})
