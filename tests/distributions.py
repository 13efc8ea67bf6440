"""Environments of their own, in which the two distributions are installed as a user would install them."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from tests.api.calls import X

ROOT = Path(__file__).parents[1]
WORKER = """
import importlib.util, sys
import nextpoint_client

assert not any(map(importlib.util.find_spec, ["nextpoint", "torch", "numpy", "pydantic", "rich"]))
experiment = nextpoint_client.Client().create_experiment(**nextpoint_client.read_definition(sys.argv[1]))
best = experiment.optimize(lambda x: abs(x), 2)
assert best.observed.finished_at >= experiment.status().created_at
"""


class Environment:
    def __init__(self, folder, python=sys.executable):
        self.folder = folder
        subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
        (self.packages,) = folder.glob("lib/*/site-packages")
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.variables["PATH"] = f"{folder}/bin:{os.environ['PATH']}"

    def run(self, program, *words, code=0, **variables):
        command = [self.folder / "bin" / program, *map(str, words)]
        ran = subprocess.run(command, env=self.variables | variables, cwd=self.folder, capture_output=True, text=True)
        assert ran.returncode == code, ran.stdout + ran.stderr
        return ran.stdout + ran.stderr

    def install(self, *words, code=0):
        pip = Path(find_spec("pip").origin).with_name("__pip-runner__.py")
        return self.run("python", pip, "install", "--no-cache-dir", "--disable-pip-version-check", *words, code=code)

    def borrow(self, paths):
        """Links in what is installed here already, in place of a download."""
        for path in paths:
            (self.packages / path.name).symlink_to(path)

    def check_light_worker(self, server, name):
        """In Python and on the command line, where the command tells its own trial."""
        definition = self.folder / "definition.toml"
        parameter = ", ".join(f"{key} = {value!r}" for key, value in X.items())
        definition.write_text(f"name = '{name}'\nparameters = [{{{parameter}}}]\nacquisition.kind = 'random'")
        assert "2/2 best value=" in self.run("python", "-c", WORKER, definition, NEXTPOINT_URL=server.url)
        tell = ["nextpoint", "tell", name, "{trial}", "-9", "--metadata", "x={x}"]
        printed = self.run("nextpoint", "run", name, "--trials", 1, "--", *tell, NEXTPOINT_URL=server.url)
        assert "value=-9 (trial 2)" in printed
        assert "install nextpoint" in self.run("nextpoint", "serve", code=2)
