"""An experiment on a local file, with no server to start."""

import json
import os
import pickle
import subprocess
import sys

import httpx
import pytest

import nextpoint
from nextpoint.errors import Invalid
from tests.servers import Server, is_listening, wait_until

SCRIPT = """
import json, logging, os, signal, sys
import nextpoint

space = [{"name": "x", "type": "float", "low": -2, "high": 2}]
best = nextpoint.optimize(lambda x: x**2, space, name="bowl", database=sys.argv[1], max_trials=3, worker="me", wait=0)
untouched = not logging.root.handlers and "torch" not in sys.modules
print(json.dumps([best.observed.values, nextpoint.local(sys.argv[1]).transport.url, untouched]), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_killed_script_leaves_no_service_and_a_file_that_serve_opens(tmp_path):
    path = tmp_path / "my runs 100%?.db"
    elsewhere = {"NEXTPOINT_TOKEN": "np_other", "NEXTPOINT_REQUIRE_TOKEN": "1", "NEXTPOINT_DATABASE": "sqlite:///no.db"}
    command = [sys.executable, "-c", SCRIPT, path.name]
    ran = subprocess.run(command, cwd=tmp_path, env=os.environ | elsewhere, capture_output=True, text=True)
    assert ran.stdout, ran.stderr
    best, url, untouched = json.loads(ran.stdout)
    assert untouched and httpx.URL(url).host == "127.0.0.1"
    wait_until(lambda: not is_listening(httpx.URL(url).port))

    with Server(f"sqlite:///{path.rename(tmp_path / 'moved.db')}", tmp_path) as server:
        trials = nextpoint.Client(server.url).experiment("bowl").history("completed")
    assert [trial.worker for trial in trials] == ["me"] * 3
    assert best == {"value": min(trial.parameters["x"] ** 2 for trial in trials)}


def test_clients_of_a_file_share_a_service_until_the_last_is_closed(tmp_path):
    with nextpoint.local(tmp_path / "a.db") as first:
        with nextpoint.local(tmp_path / "a.db") as second, pickle.loads(pickle.dumps(first)) as copy:
            assert first.transport.url == second.transport.url and copy.experiments() == []
        assert first.experiments() == []
    assert not is_listening(httpx.URL(first.transport.url).port)


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("my notes " * 100)
    with pytest.raises(Invalid, match="not a database"):
        nextpoint.local(path)
    assert path.read_text() == "my notes " * 100
    with pytest.raises(Invalid, match="path of a SQLite file"):
        nextpoint.local("sqlite:///a.db")
