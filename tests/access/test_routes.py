"""Every route, against every role and every kind of scope."""

import hashlib
from contextlib import closing

from fastapi.routing import iter_route_contexts
from sqlalchemy import text

from nextpoint.api.app import create_app
from nextpoint.service.context import Service
from nextpoint.settings import Settings
from nextpoint.store.database import Database
from tests.access.rights import GUARDED, PUBLIC, ROLES, Rights, call, new_token, walk
from tests.servers import Server
from tests.store.releases import load


def test_every_route_holds_every_role_to_its_scope(server, name):
    with closing(Database(server.database)) as database:
        app = create_app(Service(Settings(), database))
    served = {
        f"{method} {route.path}"
        for route in iter_route_contexts(app.routes)
        for method in set(route.methods or ["GET"]) - {"HEAD"}
    }
    assert served == {*GUARDED, *PUBLIC}, "Say in tests/access/rights.py who may call a new route."

    own, other = f"{name}-a", f"{name}.a"
    kinds = [
        (Rights("", None, ()), [own], []),
        (Rights("", own, ()), [own], [other]),
        (Rights("", None, (f"{name}-*", f"{name}_data")), [own, f"{name}_data"], [other]),
    ]
    for role in ROLES:
        for index, (kind, *names) in enumerate(kinds):
            rights = kind._replace(role=role)
            assert walk(server.http, new_token(server, f"{name}-{role}-{index}", *rights), rights, *names) == []


def test_the_releases_tokens_keep_exactly_their_rights(database_url, tmp_path):
    record = load("0002", database_url, tmp_path)
    tokens = {f"np_{role}{held}": Rights(role, held) for role in ("read", "worker", "admin") for held in (None, "own")}
    add = text("INSERT INTO tokens (name, digest, role, experiment, created_at) VALUES (:n, :d, :role, :experiment, 0)")
    with closing(Database(database_url)) as database, database.write() as tx:
        for secret, rights in tokens.items():
            tx.execute(add, {"n": secret, "d": hashlib.sha256(secret.encode()).hexdigest(), **rights._asdict()})
    with Server(database_url, tmp_path, require_token=True) as server:
        assert {call(server.http, route, "own", {}).status_code for route in GUARDED} == {401}
        for secret, rights in (tokens | {record["token"]: Rights("admin")}).items():
            assert walk(server.http, secret, rights, ["own"], ["other"] if rights.experiment else []) == []
