"""Databases and live servers. The shared servers last the whole run, so give each experiment a name of its own."""

import os
import subprocess
import sys
import uuid

import pytest
import structlog

from nextpoint.garbage import long_lived
from tests.postgres import Postgres, find_binaries
from tests.preloading import preloaded
from tests.servers import Server, missing

# Two test processes share the cores.
for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# By default it draws every frame's locals, which takes a second for each logged error.
structlog.configure([structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)])

DATABASES = ["sqlite", "postgres"]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with long_lived():
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def preloading():
    with preloaded() as (Server.preloaded, compute):
        yield compute


@pytest.fixture
def preloading_on_dask(preloading, monkeypatch):
    """Dask's workers get forked compute processes too."""
    # The first takes seconds, for which the asks of servers that start at once would not wait on a busy machine.
    subprocess.run([sys.executable, *preloading], stdin=subprocess.DEVNULL, check=True)
    script = f"from nextpoint.compute import pool; pool.ARGUMENTS = {preloading}"
    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__PRELOAD", repr([script]))


@pytest.fixture(scope="session")
def postgres_binaries():
    return find_binaries() or missing("PostgreSQL's server", "postgresql")


@pytest.fixture(scope="session")
def postgres(postgres_binaries):
    cluster = Postgres(postgres_binaries)
    yield cluster
    cluster.remove()


@pytest.fixture(params=DATABASES)
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/nextpoint.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The shared server on SQLite."""
    folder = tmp_path_factory.mktemp("sqlite")
    with Server(f"sqlite:///{folder}/nextpoint.db", folder) as running:
        yield running


@pytest.fixture(scope="session")
def postgres_server(postgres, tmp_path_factory):
    with Server(postgres.new_database(), tmp_path_factory.mktemp("postgres")) as running:
        yield running


@pytest.fixture(params=DATABASES)
def each_server(request):
    """The shared server on each kind of database."""
    return request.getfixturevalue("server" if request.param == "sqlite" else "postgres_server")


@pytest.fixture
def name():
    return f"t{uuid.uuid4().hex[:12]}"
