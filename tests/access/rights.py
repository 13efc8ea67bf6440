"""Who may call each route, written out by hand, and a walk that holds a server to it."""

from contextlib import closing
from typing import NamedTuple

from nextpoint.service import access
from nextpoint.store.database import Database
from tests.api.calls import X

ROLES = ["read", "runner", "worker", "admin"]
IMAGES = ["png", "svg", "json"]
E, U, C, P = "/v1/experiments/{name}", "/v1/predictions/{name}", "/v1/calibrators/{name}", "/v1/conformal/{name}"
D = "/dashboard/experiments/{name}"

PUBLIC = [
    *["GET /", "GET /docs", "GET /openapi.json", "GET /static/vega.js", "GET /static", "GET /static/swagger"],
    *["GET /healthz", "GET /readyz", "GET /metrics", "GET /dashboard/visitor"],
]
EXPERIMENT_LISTS = ["GET /v1/experiments", "GET /dashboard/experiments"]
CREATE, IMPORT = "POST /v1/experiments", "POST /v1/experiments:import"
FROM_TABLES = ["POST /v1/experiments:propose", "POST /v1/experiments:import-table"]
NEEDS = {
    "read": [
        *EXPERIMENT_LISTS,
        *[f"GET {E}{end}" for end in ("", "/trials", "/trials/{id}", "/curves", "/queue", "/export")],
        *[f"GET {E}/{end}" for end in ("best", "model", "model/state", "importance", "optimum", "integral")],
        *[f"POST {E}/predict", f"POST {E}/acquisition"],
        *[f"GET {D}", f"GET {D}/trials", f"GET {D}/charts/{{chart}}"],
        *["GET /v1/predictions", f"GET {U}", f"GET {U}/calibration", f"POST {U}/preview"],
        *["GET /v1/calibrators", f"GET {C}", f"POST {C}/apply", f"POST {C}/evaluate"],
        *["GET /v1/conformal", f"GET {P}", f"POST {P}/predict", f"POST {P}/evaluate"],
        *[f"GET {E}/charts/{{chart}}.{image}" for image in IMAGES],
        *[f"GET {start}.{image}" for start in (f"{U}/reliability", f"{C}/reliability") for image in IMAGES],
        *[f"GET {P}/coverage.{image}" for image in IMAGES],
        *[f"GET {P}/coverage", *[f"GET {fit}/{end}" for fit in (C, P) for end in ("versions", "export")]],
        "POST /v1/bootstrap",
    ],
    "runner": [
        f"POST {P}/observe",
        CREATE,
        f"POST {E}/ask",
        *[f"POST {E}/trials/{{id}}/{end}" for end in ("tell", "report", "heartbeat")],
    ],
    "worker": [
        *[IMPORT, f"POST {E}/observations", f"PATCH {E}/trials/{{id}}", f"POST {E}/queue", f"DELETE {E}/queue/{{id}}"],
        *FROM_TABLES,
        *[f"PUT {U}", f"PUT {C}", f"PUT {P}", f"POST {U}/rows", f"POST {C}/rollback", f"POST {P}/rollback"],
    ],
    "admin": [
        f"PUT {E}/parameters/{{parameter:path}}/candidates",
        f"PATCH {E}",
        f"DELETE {E}",
        f"DELETE {U}",
        f"DELETE {C}",
        f"DELETE {P}",
    ],
}
GUARDED = {route: role for role, routes in NEEDS.items() for route in routes}


class Rights(NamedTuple):
    role: str
    experiment: str | None = None
    scopes: tuple[str, ...] = ()


def new_token(server, name, *rights):
    with closing(Database(server.database)) as database, database.write() as tx:
        return access.create_token(tx, name, *rights)


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def call(http, route, name, headers):
    """A request that gets as far as the check of rights, and then finds nothing or is invalid, so changes nothing."""
    method, path = route.split()
    query, body = {}, {"unknown": 1}
    impossible = {"weights": {"x": 1}, "op": ">=", "bound": 3}
    definition = {"name": name, "parameters": [X], "parameter_constraints": [impossible]}
    if route == CREATE:
        body = definition
    elif route == IMPORT:
        archive = {"format": "nextpoint-experiment", "version": 1, "created_at": 0, "trials": []}
        query, body = {"name": name}, archive | {"definitions": [definition | {"name": "elsewhere"}]}
    elif route in FROM_TABLES:
        query = {"name": name}
    elif route in (f"PUT {U}", f"POST {U}/preview"):
        query = {"decimal": "neither"}
    path = path.replace(":path", "").format(name=name, id=0, chart="progress", parameter="x")
    return http.request(method, path, params=query, json=body, headers=headers)


def is_allowed(route, rights, is_own_name):
    if ROLES.index(rights.role) < ROLES.index(GUARDED[route]):
        return False
    if rights.experiment:
        return route in EXPERIMENT_LISTS or ("/experiments" in route and is_own_name)
    return not rights.scopes or is_own_name or not ("{name}" in route or route in (CREATE, IMPORT, *FROM_TABLES))


def walk(http, secret, rights, own, others, routes=GUARDED):
    """The calls that were not answered as they should be. Nothing exists under the names."""
    wrong = []
    for route in routes:
        for name in (*own, *others):
            reply = call(http, route, name, bearer(secret))
            if reply.status_code not in ((200, 404, 422) if is_allowed(route, rights, name in own) else (403,)):
                wrong.append((rights, route, name, reply.status_code, reply.text))
    return wrong
