"""Schemathesis makes requests from the OpenAPI schema, valid and not, and holds each reply to it."""

import os
import subprocess
import sys
from pathlib import Path

from nextpoint.spec.definition import Definition
from tests.api.calls import Calls, checked
from tests.servers import Server

SCHEMATHESIS = [
    sys.executable,
    "-m",
    "schemathesis.cli",
    "--config-file",
    Path(__file__).with_name("schemathesis.toml"),
]
# Images are slow to draw, and take the same input as their .json routes.
OPTIONS = os.environ.get("SCHEMATHESIS_OPTIONS", "--exclude-path-regex [.](png|svg)$").split()
ROWS = {"classes": ["a", "b"], "labels": list("aaab" * 10), "probabilities": [[0.9, 0.1], [0.6, 0.4]] * 20}


def test_every_reply_to_a_generated_request_is_as_documented(tmp_path):
    """On a server of its own, since the requests edit what they find."""
    with Server(f"sqlite:///{tmp_path}/nextpoint.db", tmp_path, reserve=0, compute_processes=1) as server:
        (example,) = Definition.model_json_schema()["examples"]
        experiment, _ = Calls(server, **example), Calls(server, name="spare")
        for trial in experiment.ask(count=12, wait=0)["trials"][4:]:
            experiment.tell(trial, trial["parameters"]["layers"])
        for name in ("validation", "spare"):
            checked(server.http.put(f"/v1/predictions/{name}", json=ROWS), 201)
            for fits in ("calibrators", "conformal"):
                checked(server.http.put(f"/v1/{fits}/{name}", json={"predictions": name}), 201)

        command = [*SCHEMATHESIS, "run", f"{server.url}/openapi.json", *OPTIONS]
        assert subprocess.run(command, cwd=tmp_path).returncode == 0
        checked(server.http.get(experiment.path))
        checked(server.http.get("/v1/experiments/spare"), 404)
