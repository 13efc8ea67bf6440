"""schemathesis against a live server: no 5xx, and no reply that the OpenAPI schema does not allow."""

import random
import subprocess
import sys
from collections.abc import Sequence

from benchmarks.load.deployment import Deployment
from benchmarks.load.worker import EXPERIMENTS

NAME = "filled"
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]
# A made-up name only ever finds 404, so every path names things that exist.
CONFIGURATION = f"""
[parameters]
"path.name" = "{NAME}"
"""


def fill(deployment: Deployment) -> None:
    """An experiment with a model and running trials, an upload, a calibrator and a conformal predictor."""
    http, rng = deployment.servers[0].http, random.Random(0)
    parameters = [
        {"name": "lr", "type": "float", "low": 1e-5, "high": 0.1, "log": True},
        {"name": "layers", "type": "int", "low": 1, "high": 8},
        {"name": "optimizer", "type": "categorical", "values": ["adam", "sgd"]},
    ]
    experiment = {"name": NAME, "parameters": parameters, "objectives": [{"name": "loss"}], "max_trials": 100}
    http.post(EXPERIMENTS, json=experiment).raise_for_status()
    trials = http.post(f"{EXPERIMENTS}/{NAME}/ask", json={"count": 20, "wait": 0}).json()["trials"]
    for trial in trials[10:]:
        http.post(f"{EXPERIMENTS}/{NAME}/trials/{trial['id']}/tell", json={"value": rng.random()}).raise_for_status()
    chances = [rng.random() for _ in range(200)]
    rows = {
        "classes": ["cat", "dog"],
        "labels": ["cat" if rng.random() < chance else "dog" for chance in chances],
        "probabilities": [[chance, 1 - chance] for chance in chances],
    }
    for name in (NAME, "validation", "test"):  # The last two are named by the schema's examples.
        http.put(f"/v1/predictions/{name}", json=rows).raise_for_status()
    for kind in ("calibrators", "conformal"):
        http.put(f"/v1/{kind}/{NAME}", json={"predictions": NAME}).raise_for_status()


def run(deployment: Deployment, *, examples: int, seed: int, options: Sequence[str] = ()) -> bool:
    """Whether it found nothing. Deleting comes last, so that the other requests have something to work on."""
    fill(deployment)
    (deployment.folder / "openapi.json").write_bytes(deployment.servers[0].http.get("/openapi.json").content)
    (deployment.folder / "schemathesis.toml").write_text(CONFIGURATION)
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", "--url", deployment.servers[0].url),
        *("--checks", ",".join(CHECKS), "--max-examples", str(examples), "--seed", str(seed), "--no-shrink"),
        *("--request-timeout", "300", "--suppress-health-check", "all", "--warnings", "off", *options),
    ]
    passes = [["--exclude-method", "DELETE"], ["--include-method", "DELETE"]]
    codes = [subprocess.run([*command, *methods], cwd=deployment.folder).returncode for methods in passes]
    return not any(codes)
