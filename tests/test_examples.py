"""Every script in examples/ runs as a user would run it, against the server in NEXTPOINT_URL."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
INTERPRETERS = {".py": sys.executable, ".sh": "sh"}


def beats_the_defaults(output):
    default, tuned = map(float, re.findall(r"(?:defaults|tuned): (\S+)", output))
    return tuned > default


def matches_the_closed_form(output):
    estimated, exact = (re.findall(r"-?\d+\.\d+", line) for line in output.splitlines()[-2:])
    return len(exact) == 4 and list(map(float, estimated)) == pytest.approx(list(map(float, exact)), abs=0.02)


def gains_from_the_relative(output):
    alone, helped = map(float, re.findall(r"(?:alone|helped): (\S+)", output))
    return helped > max(alone, 85)


# What an example must print, beyond printing something and ending well.
CHECKS = {
    "model_evidence.py": matches_the_closed_form,
    "learn_from_related.py": gains_from_the_relative,
    "tune_on_subsets.py": lambda output: float(re.findall(r"all the data: (\S+)", output)[0]) < 0.05,
    "accuracy_against_size.py": lambda output: output.count(" nodes, ") >= 3,
    "calibrate_classifier.py": lambda output: "is underconfident" in output and "calibrator holds" in output,
    "stop_early.py": lambda output: int(output.split()[1]) < 135,
    "tune_sklearn.py": beats_the_defaults,
    "shell_worker.sh": lambda output: output.count(" completed loss=") == 4 and "observed" in output,
}


@pytest.mark.parametrize("script", sorted(path.name for path in EXAMPLES.iterdir() if path.suffix in INTERPRETERS))
def test_example(script, server, tmp_path):
    path = EXAMPLES / script
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    ran = subprocess.run(
        [INTERPRETERS[path.suffix], path],
        cwd=tmp_path,
        env=os.environ | {"NEXTPOINT_URL": server.url, "PATH": search_path},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert CHECKS.get(script, bool)(ran.stdout), ran.stdout
