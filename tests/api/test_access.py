import json
import re
from contextlib import closing

import pytest

from nextpoint.cli import main
from nextpoint.service import access
from nextpoint.store.database import Database
from tests.api.calls import Calls, X, checked
from tests.servers import Server


def bearer(server, name, role, experiment=None):
    with closing(Database(server.database)) as database, database.write() as tx:
        return {"Authorization": f"Bearer {access.create_token(tx, name, role, experiment)}"}


def routes(server):
    """Every operation under /v1, with its path parameters still in braces."""
    paths = server.http.get("/openapi.json").json()["paths"]
    return [(method.upper(), path) for path, methods in paths.items() if path.startswith("/v1") for method in methods]


def status(server, method, path, headers):
    filled = re.sub(r"\{\w+\}", "0", path) + "?name=0" * path.endswith((":propose", ":import-table"))
    return server.http.request(
        method, filled, headers=headers, json={"name": "0", "parameters": [X], "no": 1}
    ).status_code


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(arguments))
    assert not ended.value.code
    return capsys.readouterr().out


def test_tokens_are_made_and_revoked_from_the_command_line(database_url, tmp_path, capsys):
    secret = command(capsys, "token", "create", "ci", "--role", "read", "--database", database_url).strip()
    listed = command(capsys, "token", "list", "--json", "--database", database_url)
    assert [(token["name"], token["role"]) for token in json.loads(listed)["tokens"]] == [("ci", "read")]
    assert all(secret.encode() not in file.read_bytes() for file in tmp_path.glob("nextpoint.db*"))
    with Server(database_url, tmp_path, require_token=True) as server:
        headers = {"Authorization": f"Bearer {secret}"}
        assert {status(server, *route, {}) for route in routes(server)} == {401}
        checked(server.http.get("/v1/experiments", headers=headers))
        command(capsys, "token", "revoke", "ci", "--database", database_url)
        refusal = server.http.get("/v1/experiments", headers=headers)
        assert (refusal.status_code, refusal.headers["www-authenticate"]) == (401, "Bearer")


def test_a_reader_can_change_nothing(server, name):
    headers = bearer(server, name, "read")
    allowed = {route for route in routes(server) if status(server, *route, headers) != 403}
    assert {route for route in routes(server) if route[0] == "GET"} <= allowed
    # Creation checks its body first, since that names the experiment.
    reading = ("/predict", "/apply", "/evaluate", "/acquisition", "/bootstrap", "/preview", "/experiments", ":import")
    assert [path for method, path in allowed if method != "GET" and not path.endswith(reading)] == []
    checked(server.http.post("/v1/experiments", json={"name": name, "parameters": [X]}, headers=headers), 403)


def test_a_worker_can_work_but_not_edit_or_delete(each_server, name):
    headers, path = bearer(each_server, name, "worker"), f"/v1/experiments/{name}"
    checked(each_server.http.post("/v1/experiments", json={"name": name, "parameters": [X]}, headers=headers), 201)
    checked(each_server.http.post(f"{path}/ask", json={"wait": 0}, headers=headers))
    checked(each_server.http.post(f"{path}/trials/0/tell", json={"value": 1}, headers=headers))
    checked(each_server.http.patch(path, json={"paused": True}, headers=headers), 403)
    assert "admin" in checked(each_server.http.delete(path, headers=headers), 403)["detail"]


def test_a_token_held_to_one_experiment_reaches_nothing_else(server, name):
    other = Calls(server)
    headers = bearer(server, name, "admin", name)
    open_routes = {path for method, path in routes(server) if status(server, method, path, headers) != 403}
    assert open_routes <= {"/v1/experiments", "/v1/experiments:import"}
    own = {"name": name, "parameters": [X]}
    checked(server.http.post("/v1/experiments", json=other.definition, headers=headers), 403)
    checked(server.http.post("/v1/experiments", json=own | {"related": [other.name]}, headers=headers), 403)
    checked(server.http.post("/v1/experiments", json=own, headers=headers), 201)
    checked(server.http.patch(f"/v1/experiments/{name}", json={"related": [other.name]}, headers=headers), 403)
    listed = checked(server.http.get("/v1/experiments", headers=headers))["experiments"]
    assert [experiment["name"] for experiment in listed] == [name]


def test_an_idempotency_key_belongs_to_its_caller(server, name):
    experiment = Calls(server)
    for caller in "ab":
        headers = bearer(server, name + caller, "worker") | {"Idempotency-Key": "k"}
        checked(server.http.post(f"{experiment.path}/ask", json={"wait": 0}, headers=headers))
    assert experiment.counts() == {"running": 2}


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "[::1"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:8000"}, 200),
    ],
)
def test_foreign_hosts_and_origins_are_refused(server, headers, expected):
    checked(server.http.get("/v1/experiments", headers=headers), expected)
