"""A token with a scope does its team's work, and is shown nothing of anyone else's."""

import json
import random
import re
from contextlib import closing
from types import SimpleNamespace

import httpx
import optuna
import pytest
from sqlalchemy import literal, select

from nextpoint import Client, NextpointSampler
from nextpoint.cli import main
from nextpoint.errors import Forbidden
from nextpoint.service.scopes import Scope
from nextpoint.spec.base import NAME_PATTERN
from nextpoint.store.database import Database
from tests.access.rights import IMAGES, C, P, U, bearer, new_token
from tests.api.calls import Calls, X, Y, checked
from tests.predictions.routes import Routes, fresh

POINTS = [{"x": x / 2, "y": y} for x in range(-2, 2) for y in (-1, 1)]


def rows(seed):
    rng = random.Random(seed)
    chances = [rng.random() for _ in range(60)]
    return {"labels": [int(rng.random() < chance) for chance in chances], "probabilities": chances}


@pytest.fixture(scope="module")
def team(server):
    """A scoped admin. A wider token has tied some of its team's things to others, whose names hold `secret`."""
    own, secret = fresh(), fresh()
    routes = Routes(server)
    for seed, owner in enumerate((own, secret)):
        routes.upload(rows(seed), name=f"{owner}-rows")
        routes.calibrator({"name": f"{owner}-rows"}, name=f"{owner}-map", method="platt")
        routes.conformal({"name": f"{owner}-rows"}, name=f"{owner}-sets")
        Calls(server, name=f"{owner}-old").observe(POINTS)
    routes.calibrator({"name": f"{secret}-rows"}, name=f"{own}-lent", method="platt")
    routes.conformal({"name": f"{secret}-rows"}, name=f"{own}-lent")
    Calls(server, name=f"{own}-new", related=[f"{own}-old", f"{secret}-old"]).observe(POINTS)
    headers = bearer(new_token(server, own, "admin", None, [f"{own}-*"]))
    with httpx.Client(base_url=server.url, headers=headers, timeout=120) as http:
        yield SimpleNamespace(http=http, own=own, secret=secret)


def naming(own, upload, calibrator, experiment):
    """For each field that names something, a request on the team's own things: its query and its body."""
    on_upload, definition = {"predictions": upload}, {"name": f"{own}-made", "parameters": [X, Y]}
    related = definition | {"related": [experiment]}
    archive = {"format": "nextpoint-experiment", "version": 1, "created_at": 0, "trials": []}
    compared = {"predictions": [f"{own}-rows", upload], "score": "brier", "statistic": "difference", "resamples": 100}
    after_calibrator = {"predictions": f"{own}-rows", "calibrator": calibrator}
    return {
        ("POST /v1/experiments", "name"): ("", {}, definition | {"name": experiment}),
        ("POST /v1/experiments", "related"): ("", {}, related),
        ("POST /v1/experiments:import", "name"): ("", {"name": experiment}, archive | {"definitions": [definition]}),
        ("POST /v1/experiments:import", "related"): ("", {}, archive | {"definitions": [related]}),
        ("POST /v1/experiments:propose", "name"): ("", {"name": experiment}, None),
        ("POST /v1/experiments:import-table", "name"): ("", {"name": experiment}, None),
        ("PATCH /v1/experiments/{name}", "related"): ("new", {}, {"related": [experiment]}),
        ("POST /v1/bootstrap", "predictions"): ("", {}, compared),
        (f"PUT {C}", "predictions"): ("made", {}, on_upload),
        (f"POST {C}/apply", "predictions"): ("map", on_upload, None),
        (f"POST {C}/evaluate", "predictions"): ("map", {}, on_upload),
        (f"PUT {P}", "predictions"): ("made", {}, on_upload),
        (f"PUT {P}", "calibrator"): ("made", {}, after_calibrator),
        (f"POST {P}/predict", "predictions"): ("sets", on_upload, None),
        (f"POST {P}/evaluate", "predictions"): ("sets", {}, on_upload),
        **{(f"GET {P}/coverage.{image}", "predictions"): ("sets", on_upload, None) for image in IMAGES},
        **{
            (f"GET {U}/reliability.{each}", "calibrator"): ("rows", {"calibrator": calibrator}, None) for each in IMAGES
        },
    }


def fields_that_name(node, schemas, field=None):
    if isinstance(node, list):
        return {found for each in node for found in fields_that_name(each, schemas, field)}
    if not isinstance(node, dict) or node.get("in") == "path":
        return set()
    if node.get("pattern") == NAME_PATTERN:
        return {field}
    if "$ref" in node:
        return fields_that_name(schemas.pop(node["$ref"].rpartition("/")[2], None), schemas, field)
    inner = node.get("properties") or {node["name"] if "in" in node else field: list(node.values())}
    return {found for name, each in inner.items() for found in fields_that_name(each, schemas, name)}


def test_no_field_of_any_request_reaches_outside_the_scope(server, team):
    schema = server.http.get("/openapi.json").json()
    fields = {
        (f"{method.upper()} {path}", field)
        for path, operations in schema["paths"].items()
        for method, each in operations.items()
        for field in fields_that_name(
            [each.get("parameters"), each.get("requestBody")], dict(schema["components"]["schemas"])
        )
    }
    assert fields == naming(*"abcd").keys()

    def refusals(owner):
        found = []
        for (route, _), (end, query, body) in naming(team.own, f"{owner}-rows", f"{owner}-map", f"{owner}-old").items():
            method, path = route.format(name=f"{team.own}-{end}").split()
            found.append(checked(team.http.request(method, path, params=query, json=body), 403)["detail"])
        return [detail.replace(owner, "") for detail in found]

    assert refusals(team.secret) == refusals(fresh()), "A refusal must not show whether the thing exists."


def test_no_reply_shows_anything_outside_the_scope(server, team):
    own, new = team.own, f"/v1/experiments/{team.own}-new"
    paths = [
        *[f"/v1/{things}?limit=1000" for things in ("experiments", "predictions", "calibrators", "conformal")],
        *[new, f"{new}/model?wait=100", f"{new}/export", f"/dashboard/experiments/{own}-new"],
        *[f"/v1/calibrators/{own}-lent", f"/v1/calibrators/{own}-lent/reliability.json", f"/v1/conformal/{own}-lent"],
        f"/dashboard/experiments?filter={own}",
    ]
    for path in paths:
        whole, shown = server.http.get(path), team.http.get(path)
        assert (whole.status_code, shown.status_code) == (200, 200)
        assert team.secret in whole.text and team.secret not in shown.text and own in shown.text, path
    assert team.secret not in str(checked(team.http.get(f"{new}/model/state"), 403))
    model = checked(team.http.get(f"{new}/model"))
    assert (list(model["related"]), model["hyperparameters"]) == ([f"{own}-old"], {})
    assert checked(team.http.get(f"/v1/calibrators/{own}-map"))["predictions"]["name"] == f"{own}-rows"
    assert checked(team.http.get("/dashboard/experiments", params={"filter": team.secret}))["matching"] == 0
    assert not re.search(f"{own}|{team.secret}", server.http.get("/metrics").text)

    definition = {"name": f"{own}-new", "parameters": [X, Y]}
    writes = [
        (team.http.post("/v1/experiments", json=definition | {"related": []}), 409),
        (team.http.post("/v1/experiments", json=definition | {"related": [f"{own}-old"]}), 200),
        # The script that created it also joins it, and a wrong guess at the other name is answered alike.
        (team.http.post("/v1/experiments", json=definition | {"related": [f"{own}-old", f"{team.secret}-old"]}), 200),
        (team.http.post("/v1/experiments", json=definition | {"related": [f"{own}-old", "guess"]}), 200),
        *[(team.http.patch(new, json={"max_trials": 9}, headers={"Idempotency-Key": "k"}), 200) for _ in range(2)],
        (team.http.post(f"/v1/experiments:import?name={own}-copy", content=team.http.get(f"{new}/export").text), 201),
    ]
    for reply, status in writes:
        assert team.secret not in json.dumps(checked(reply, status))
    related = checked(server.http.get(new))["related"]
    assert related == [f"{own}-old", f"{team.secret}-old"]

    # Until the next round, what is stored still holds the fit of a relative that has been taken out.
    checked(team.http.patch(new, json={"related": [f"{own}-old"]}))
    assert checked(team.http.get(f"{new}/model/state?wait=0"))["snapshot"]["state"] == {}
    assert checked(team.http.get(f"{new}/export"))["engine_state"] == {}
    assert checked(server.http.get(f"{new}/model/state?wait=0"))["snapshot"]["state"]
    checked(server.http.patch(new, json={"related": related}))


def test_a_token_held_to_one_experiment_still_sees_what_it_learns_from(server, team, name):
    headers = bearer(new_token(server, name, "admin", f"{team.own}-new"))
    related = [f"{team.own}-old", f"{team.secret}-old"]
    edited = server.http.patch(f"/v1/experiments/{team.own}-new", json={"related": related}, headers=headers)
    assert checked(edited)["related"] == related


def test_pages_of_a_list_hold_the_scope_and_no_more(each_server, name):
    inside = [f"{name}_a", f"{name}_b", f"{name}x"]
    for each in (*inside, f"{name}-a", f"{name.upper()}_a", f"{name}xx"):
        Calls(each_server, name=each)
    headers = bearer(new_token(each_server, name, "read", None, [f"{name}_*", f"{name}x"]))
    first = checked(each_server.http.get("/v1/experiments?limit=2", headers=headers))
    last = checked(each_server.http.get(f"/v1/experiments?limit=2&cursor={first['next']}", headers=headers))
    assert sorted(each["name"] for each in first["experiments"] + last["experiments"]) == inside
    assert last["next"] is None


def test_a_pattern_means_the_same_in_python_and_in_each_database(database_url):
    rng, outcomes = random.Random(0), []
    with closing(Database(database_url)) as database, database.read() as tx:
        for _ in range(400):
            name, pattern = ("".join(rng.choices(letters, k=rng.randint(1, 3))) for letters in ("aA_.-", "aA_.***"))
            expected = bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name))
            scope = Scope((pattern,))
            assert scope.covers(name) == tx.scalar(select(scope.condition(tx, literal(name)))) == expected, pattern
            outcomes.append(expected)
    assert 50 < sum(outcomes) < 350


def test_a_team_runs_its_own_experiments_and_fits(server, name):
    def client(role):
        return Client(server.url, new_token(server, f"{name}-{role}", role, None, [f"{name}-*"]))

    with client("admin") as lead, client("runner") as job:
        experiment = job.create_experiment(f"{name}-a", [X], max_trials=1)
        (trial,) = experiment.ask(wait=0).trials
        trial.report(1, 2.0)
        trial.tell(1.0)
        with pytest.raises(Forbidden, match="role worker; this one has runner"):
            experiment.observe([{"parameters": {"x": 0}, "value": 0}])
        lead.experiment(f"{name}-a").edit(max_trials=2)
        assert len(experiment.ask(wait=0).trials) == 1

        lead.predictions.upload(f"{name}-rows", rows(0))
        lead.conformal.fit(f"{name}-sets", f"{name}-rows")
        assert len(job.conformal.predict(f"{name}-sets", {"probabilities": [0.3]}).sets) == 1
        with pytest.raises(Forbidden, match=f"outside this token's scope, which is {name}-"):
            lead.predictions.upload(name, rows(0))
        lead.experiment(f"{name}-a").delete()
        assert job.experiments() == []


def growing(trial):
    return trial.suggest_float("x", 0, 1) + (trial.suggest_float("y", 0, 1) if trial.number else 0)


@pytest.mark.parametrize(("role", "space", "told", "warnings"), [("admin", "xy", 3, 0), ("runner", "x", 2, 2)])
def test_an_optuna_space_grows_with_a_scoped_admin_and_a_runner_goes_on(
    server, name, caplog, role, space, told, warnings
):
    token = new_token(server, name, role, None, [name])
    optuna.create_study(sampler=NextpointSampler(server.url, name, token=token, wait=0)).optimize(growing, n_trials=3)
    experiment = checked(server.http.get(f"/v1/experiments/{name}"))
    assert [each["name"] for each in experiment["parameters"]] == list(space)
    assert (experiment["counts"]["completed"], caplog.text.count("this one has runner")) == (told, warnings)


def token_command(capsys, server, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["token", *arguments, "--database", server.database])
    return ended.value.code, capsys.readouterr()


def test_scopes_are_given_and_listed_on_the_command_line(each_server, name, capsys):
    scopes = ["--scope", "vision-*", "--scope", "shared-data"]
    secret = token_command(capsys, each_server, "create", name, "--role", "runner", *scopes)[1].out.strip()
    visitor = checked(each_server.http.get("/dashboard/visitor", headers=bearer(secret)))
    assert (visitor["role"], visitor["scopes"]) == ("runner", ["vision-*", "shared-data"])
    listed = json.loads(token_command(capsys, each_server, "list", "--json")[1].out)["tokens"]
    assert [token["scopes"] for token in listed if token["name"] == name] == [visitor["scopes"]]
    assert re.search(rf"{name} +runner .* vision-\*,shared-data", token_command(capsys, each_server, "list")[1].out)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--scope", "a,b"], "repeat --scope"),
        (["--scope", ""], "is not a scope"),
        (["--scope", "run-?"], "with * for any run"),
        (["--scope", "a\n"], "is not a scope"),
        (["--scope", "a", "--experiment", "a"], "not both"),
        (["--experiment", "a-*"], "For a pattern, use --scope"),
        (["--experiment", ""], "is not a name"),
        ([f"--scope=a{index}" for index in range(101)], "at most 100"),
    ],
)
def test_an_unclear_scope_makes_no_token(server, name, capsys, options, cause):
    code, printed = token_command(capsys, server, "create", name, *options)
    assert code and cause in printed.err
    assert name not in token_command(capsys, server, "list")[1].out
