import json
from typing import NamedTuple

import pytest

from nextpoint import Client
from nextpoint.cli import main


class Ran(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def nextpoint(server, monkeypatch, capfd, tmp_path):
    """Runs a command in this process, which is quicker than starting one, and checks its exit code."""
    monkeypatch.setenv("NEXTPOINT_URL", server.url)
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        ran = Ran(*capfd.readouterr())
        assert ended.value.code == code, ran
        return ran

    return run


@pytest.fixture
def create(server, name):
    with Client(server.url) as client:
        yield lambda *parameters, **settings: client.create_experiment(name, parameters, seed=0, **settings)
