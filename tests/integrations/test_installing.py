"""Both distributions from wheels, a clone and a git URL. Build tools and the client's needs are downloaded."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.distributions import ROOT, Environment

pytestmark = pytest.mark.timeout(900)
EVERY_MODULE = """
import importlib, pkgutil
import nextpoint_client
from nextpoint_client import replies

for module in pkgutil.walk_packages(nextpoint_client.__path__, "nextpoint_client.", lambda _: None):
    if module.name.split(".")[1] not in ("hydra", "mlflow", "optuna", "ray"):
        importlib.import_module(module.name)
kinds = [replies.Reply]
for kind in kinds:
    kinds += kind.__subclasses__()
    kind.parse({})
"""
SEARCH = """
from sklearn.datasets import load_iris
from sklearn.svm import SVC
from nextpoint_client.sklearn import NextpointSearchCV

print(NextpointSearchCV(SVC(), {"C": [-1, 0.01, 1]}).fit(*load_iris(return_X_y=True)).best_params_)
"""


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source") / "a clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    return folder


@pytest.fixture(scope="module")
def wheels(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    command = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, clone, clone / "client"]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture
def with_torch(tmp_path):
    """Has every library that is installed here, and nothing of nextpoint."""
    environment = Environment(tmp_path)
    environment.borrow(path for path in Path(sysconfig.get_path("purelib")).iterdir() if "nextpoint" not in path.name)
    return environment


def test_the_client_on_the_oldest_python_from_a_git_url(clone, server, name, tmp_path):
    python = os.environ.get("OLDEST_PYTHON") or shutil.which("python3.9") or pytest.skip("set OLDEST_PYTHON to a 3.9")
    environment = Environment(tmp_path, python)
    environment.install(f"git+{clone.as_uri()}#subdirectory=client")
    assert environment.run("python", "--version").startswith("Python 3.9")
    environment.check_light_worker(server, name)
    environment.install("--no-compile", "scikit-learn")
    environment.run("python", "-c", EVERY_MODULE)
    assert "{'C': 1}" in environment.run("python", "-c", SEARCH, NEXTPOINT_URL=server.url)


def test_the_client_from_its_wheel_is_small(wheels, server, name, tmp_path):
    environment = Environment(tmp_path)
    environment.install(*wheels.glob("nextpoint_client-*"))
    assert sum(path.stat().st_size for path in environment.packages.rglob("*") if path.is_file()) < 10e6
    environment.check_light_worker(server, name)


@pytest.mark.parametrize("source", ["wheels", "clone", "editable", "git"])
def test_the_full_package_brings_the_client(request, with_torch, clone, source):
    sources = {"clone": [clone], "editable": ["--editable", clone], "git": [f"git+{clone.as_uri()}"]}
    with_torch.install("--no-compile", *(sources.get(source) or request.getfixturevalue("wheels").iterdir()))
    assert with_torch.run("nextpoint", "token", "create", "first", "--role", "admin").startswith("np_")
    home = with_torch.run("python", "-c", "import nextpoint.client as client; print(client.__file__)")
    assert Path(home.strip()).is_relative_to(with_torch.packages)


@pytest.mark.parametrize("source", ["clone", "git"])
def test_an_upgrade_from_the_first_release_keeps_the_command(with_torch, clone, source):
    with_torch.install("--no-compile", f"git+{clone.as_uri()}@0b9cbdc")
    with_torch.install("--no-compile", clone if source == "clone" else f"git+{clone.as_uri()}")
    assert with_torch.run("nextpoint", "--version").split() != ["nextpoint", "0.1.0"]


def test_the_full_wheel_alone_takes_no_other_package_of_the_clients_name(with_torch, wheels, tmp_path_factory):
    index = tmp_path_factory.mktemp("index")
    (light,) = wheels.glob("nextpoint_client-*")
    shutil.copy(light, index / light.name.replace("+repo", ""))
    refusal = with_torch.install("--no-index", "--find-links", index, *wheels.glob("nextpoint-*"), code=1)
    assert "No matching distribution found for nextpoint-client" in refusal
