"""Public data sets with known answers, kept outside the project."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("NEXTPOINT_SHARED_DATA", Path(__file__).parents[2] / "shared" / "data"))


def shared_file(name):
    """The path of one data file. Skips the calling test when it is absent."""
    path = FOLDER / name
    if not path.exists():
        pytest.skip(f"{name} is not in {FOLDER}; set NEXTPOINT_SHARED_DATA to its folder")
    return path
