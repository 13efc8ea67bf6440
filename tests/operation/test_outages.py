"""A database that goes away and a disk that fills: 503, nothing half stored, and no restart needed."""

import sys

import psutil
import pytest

from benchmarks.load.deployment import deploy
from tests.api.calls import Calls, checked
from tests.preloading import real_process
from tests.servers import wait_until

ROWS = {"classes": ["a", "b"], "labels": ["a", "b"] * 20_000, "probabilities": [[0.7, 0.3], [0.4, 0.6]] * 20_000}


def refused(response):
    assert response.headers["retry-after"]
    return checked(response, 503)["detail"]


def test_service_resumes_when_postgres_is_back(postgres_binaries):
    with deploy("postgres") as deployment:
        (server,) = deployment.servers
        experiment = Calls(server)
        told, open_trial = experiment.ask(count=2, wait=0)["trials"]
        experiment.tell(told, 1.0)
        deployment.postgres.stop()

        tell = f"{experiment.path}/trials/{open_trial['id']}/tell"
        assert "database is unavailable" in refused(server.http.post(tell, json={"value": 2}))
        refused(server.http.post(f"{experiment.path}/ask"))
        refused(server.http.get(experiment.path))
        refused(server.http.get("/readyz"))
        checked(server.http.get("/healthz"))

        deployment.postgres.start()
        checked(server.http.get("/readyz"))
        experiment.tell(open_trial, 2.0)
        assert [trial["values"] for trial in experiment.trials()] == [{"value": 1.0}, {"value": 2.0}]
        lapsing = experiment.one(wait=0, lease_seconds=0.05)
        wait_until(lambda: experiment.get(f"/trials/{lapsing['id']}")["state"] == "abandoned")


@pytest.mark.skipif(sys.platform != "linux", reason="limits the file sizes of a running process")
def test_service_resumes_when_the_disk_has_room():
    with deploy("sqlite") as deployment:
        (server,) = deployment.servers
        experiment = Calls(server)
        trial = experiment.one(wait=0)
        process = real_process(server.process.pid)
        roomy = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (0, roomy[1]))

        refused(server.http.post(f"{experiment.path}/trials/{trial['id']}/tell", json={"value": 1}))
        assert "disk is full" in refused(server.http.put("/v1/predictions/full", json=ROWS))
        assert experiment.counts() == {"running": 1}

        process.rlimit(psutil.RLIMIT_FSIZE, roomy)
        experiment.tell(trial, 2.0)
        assert experiment.counts() == {"completed": 1}
        checked(server.http.get("/v1/predictions/full"), 404)
