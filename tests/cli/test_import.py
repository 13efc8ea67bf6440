"""`nextpoint import` with a table."""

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
