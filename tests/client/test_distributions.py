"""The two wheels, without a download. tests/integrations installs them in earnest."""

import site
import zipfile
from email import message_from_bytes
from importlib.metadata import distribution
from pathlib import Path
from unittest import mock

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from tests.distributions import ROOT, Environment


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("wheels"))
    builders = WheelBuilder(str(ROOT)), WheelBuilder(str(ROOT / "client"))
    with mock.patch.object(site, "getsitepackages", list):  # Whatever is installed here.
        return [zipfile.ZipFile(next(each.build(directory=folder, versions=["standard"]))) for each in builders]


def metadata(wheel):
    return message_from_bytes(wheel.read(next(name for name in wheel.namelist() if name.endswith("/METADATA"))))


def needed(requirements):
    """The folders of these distributions, and of all that they need."""
    for each in map(Requirement, requirements or ()):
        if not each.marker or each.marker.evaluate({"extra": ""}):
            installed = distribution(each.name)
            yield from {Path(installed.locate_file(file.parts[0])) for file in installed.files if file.parts[0] != ".."}
            yield from needed(installed.requires)


def test_they_share_no_file_and_no_command(wheels):
    full, light = (set(wheel.namelist()) for wheel in wheels)
    assert not full & light
    assert not any(name.endswith("entry_points.txt") for name in full)
    assert {"hydra_plugins/nextpoint_sweeper.py", "nextpoint_client/py.typed"} <= light


def test_over_a_full_package_that_owns_the_script_the_new_one_writes_it_again(tmp_path, monkeypatch):
    (installed := tmp_path / "nextpoint-0.1.0.dist-info").mkdir()
    monkeypatch.setattr(site, "getsitepackages", lambda: [str(tmp_path)])
    assert not WheelBuilder(str(ROOT)).metadata.core.scripts
    (installed / "entry_points.txt").write_text("[console_scripts]\nnextpoint = nextpoint.cli:main")
    assert WheelBuilder(str(ROOT)).metadata.core.scripts == WheelBuilder(str(ROOT / "client")).metadata.core.scripts


def test_the_full_one_needs_a_version_of_the_light_one_that_pypi_cannot_hold(wheels):
    full, light = map(metadata, wheels)
    assert light["Version"] == full["Version"] + "+repo"
    assert f"nextpoint-client=={light['Version']}" in full.get_all("Requires-Dist")


def test_a_worker_runs_without_torch(wheels, server, name, tmp_path):
    environment = Environment(tmp_path)
    environment.borrow(set(needed(metadata(wheels[1]).get_all("Requires-Dist"))))
    environment.install("--no-index", "--no-compile", wheels[1].filename)
    environment.check_light_worker(server, name)
