"""Records a database for tests/store/released/, with the replies that this release gives from it.

Run `python -m tests.store.record_release` when a release brings a new migration. Never rerun it for a released schema.
"""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from nextpoint.service import access
from nextpoint.store.database import Database
from tests.api.calls import Calls, X, Y, bowl, checked
from tests.servers import Server
from tests.store.releases import RELEASED

ROWS = {"probabilities": [[0.7, 0.2, 0.1], [0.3, 0.3, 0.4]]}
REGRESSION_ROWS = {"mean": [0.5, 2.0], "std": [1.0, 0.3], "lower": [-1.0, 1.5], "upper": [2.0, 2.5]}


def fill_experiments(server):
    parameters = [
        X,
        Y,
        {"name": "layers", "type": "int", "low": 1, "high": 64, "log": True},
        {"name": "batch", "type": "ordinal", "values": [16, 32]},
        {"name": "kind", "type": "categorical", "values": ["é", 1, True]},
        {"name": "drop", "type": "float", "low": 0, "high": 0.5, "step": 0.1, "when": {"kind": ["é"]}},
    ]
    tuning = Calls(server, parameters, name="tuning", max_trials=50, early_stopping={"kind": "median"})
    tuning.run(9)
    reported, failed, abandoned, stopped, _ = tuning.ask(count=5, worker="gpu-1", metadata={"n": [1]})["trials"]
    tuning.post(f"/trials/{reported['id']}/report", step=1, value=4)
    tuning.tell(reported, values={"value": 2, "extra": 3}, sem=0.1, cost=7, parameters={"x": 0.125})
    tuning.tell(failed, state="failed", reason="out of memory")
    tuning.tell(abandoned, state="abandoned")
    tuning.tell(stopped, 5, state="stopped")
    tuning.patch("/trials/1", value=9)
    tuning.patch("/trials/2", state="discarded")
    tuning.patch(max_trials=60)
    tuning.post("/queue", points=[{"x": 0, "y": 1, "layers": 2, "batch": 16, "kind": True}])

    goals = {
        "objectives": [{"name": "a", "threshold": 30}, {"name": "b", "direction": "maximize"}],
        "outcome_constraints": [{"metric": "c", "op": "<=", "bound": 1}],
        "parameter_constraints": [{"weights": {"x": 1, "y": 1}, "op": "<=", "bound": 3}],
    }
    several = Calls(server, name="several", **goals)
    for _ in range(7):
        point = (trial := several.one())["parameters"]
        several.tell(trial, values={"a": bowl(point), "b": point["x"], "c": point["y"]})
    share = {"name": "share", "type": "float", "low": 0.1, "high": 1}
    others = [
        Calls(server, name="related", related=["tuning"]),
        Calls(server, name="integral", integral={"method": "wsabi_l"}),
        Calls(server, name="chosen", model={"kernel": "se"}, acquisition={"kind": "lcb", "kappa": 2}),
        Calls(server, [X, Y, share], name="cheap", fidelity={"parameter": "share", "target": 1}, max_cost=1e6),
    ]
    for calls in others:
        calls.run(7)
    deleted = Calls(server, name="deleted")
    deleted.observe([{"x": 0, "y": 0}])
    checked(server.http.delete(deleted.path), 204)
    routes = ("", "/trials", "/curves", "/queue")
    for calls in (tuning, several, *others):
        calls.get("/model")
    return [("GET", calls.path + route, None) for calls in (tuning, several, *others) for route in routes]


def fill_predictions(server):
    rng = np.random.default_rng(0)
    probabilities, mean = rng.dirichlet([1, 1, 1], 60).round(12), rng.normal(size=60).round(3)
    labels = [str(rng.choice(list("abc"), p=row / row.sum())) for row in probabilities]
    uploads = {
        "classes": {"classes": list("abc"), "labels": labels, "probabilities": probabilities.tolist()},
        "numbers": {"labels": (mean + rng.normal(size=60)).tolist(), "mean": mean.tolist(), "std": [0.5] * 60}
        | {"lower": (mean - 1).tolist(), "upper": (mean + 1).tolist()},
    }
    requests = []

    def put(path, body, use, rows=None):
        checked(server.http.put(path, json=body), 201)
        requests.extend([("GET", path, None), ("POST" if rows else "GET", f"{path}/{use}", rows)])

    for name, body in uploads.items():
        put(f"/v1/predictions/{name}", body, "calibration")
    for upload, rows, methods, scores in FITS:
        for method in methods:
            put(f"/v1/calibrators/{method}", {"predictions": upload, "method": method}, "apply", rows)
        for score in scores:
            put(f"/v1/conformal/{score}", {"predictions": upload, "alpha": 0.2, "score": score}, "predict", rows)

    watched = "/v1/conformal/watched"
    put(watched, {"predictions": "classes", "adapt": True, "remember": True}, "coverage")
    checked(server.http.post(f"{watched}/observe", json=uploads["classes"]))
    requests.extend([("POST", f"{watched}/predict", ROWS | {"ids": [1, 2]}), ("GET", f"{watched}/export", None)])
    return requests


FITS = [
    ("classes", ROWS, ["temperature", "platt", "histogram", "isotonic", "label_smoothing"], ["lac", "aps", "raps"]),
    ("numbers", REGRESSION_ROWS, ["variance_scaling"], ["absolute", "normalized", "cqr"]),
]


def main():
    folder = Path(tempfile.mkdtemp())
    with Server(f"sqlite:///{folder}/nextpoint.db", folder) as server:
        requests = fill_experiments(server) + fill_predictions(server)
        with closing(Database(server.database)) as database, database.write() as tx:
            token = access.create_token(tx, "recorded", "admin")
        replies = [
            [method, path, body, checked(server.http.request(method, path, json=body))]
            for method, path, body in requests
        ]
        archive = checked(server.http.get("/v1/experiments/tuning/export"))
    with closing(sqlite3.connect(folder / "nextpoint.db")) as connection:
        (revision,) = connection.execute("SELECT version_num FROM nextpoint_version").fetchone()
        record = {"dump": "\n".join(connection.iterdump()), "token": token, "replies": replies, "archive": archive}
    RELEASED.mkdir(exist_ok=True)
    (RELEASED / f"{revision}.json.gz").write_bytes(gzip.compress(json.dumps(record).encode(), mtime=0))


if __name__ == "__main__":
    main()
