"""A program written against a release keeps working, whether or not its client is upgraded with the server.

Each archive in `released/` is a release's client, so that the test needs no Git history:

    git archive -o VERSION.zip COMMIT:app nextpoint/__init__.py nextpoint/errors.py nextpoint/client
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import nextpoint
import nextpoint_client

RELEASED = Path(__file__).parent / "released"
CLIENTS = {"0.1.0": RELEASED / "0.1.0.zip", "today": Path(nextpoint_client.__file__).parents[1]}


@pytest.mark.parametrize("version", CLIENTS)
def test_a_program_written_against_the_release_runs(server, name, version):
    command = [sys.executable, RELEASED / "program.py", server.url, name]
    path = os.pathsep.join([str(CLIENTS[version]), str(Path(nextpoint.__file__).parents[1])])
    ran = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert Path(ran.stdout.strip()).is_relative_to(CLIENTS[version])
