"""Hatchling, except that an install from source takes the client from the same source.

A wheel requires `nextpoint-client==VERSION+repo`. PyPI takes no such version, so nobody else's package can be fetched
in its place, and the wheel names no path of the machine that built it. Installers resolve a source tree, be it a clone
or a git URL, by the metadata that they ask for before the build. There alone the requirement points at `client/`.
"""

import re
import tempfile
import zipfile
from pathlib import Path

from hatchling.build import build_editable as build_editable
from hatchling.build import build_sdist as build_sdist
from hatchling.build import build_wheel as build_wheel
from hatchling.build import get_requires_for_build_editable as get_requires_for_build_editable

CLIENT = Path(__file__).resolve().parents[1] / "client"


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: dict[str, str] | None = None) -> str:
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(Path(scratch, build_wheel(scratch))) as wheel:
        (name,) = [name for name in wheel.namelist() if name.endswith(".dist-info/METADATA")]
        metadata = Path(wheel.extract(name, metadata_directory))
    requirement = f"nextpoint-client @ {CLIENT.as_uri()}".encode()
    metadata.write_bytes(re.sub(rb"nextpoint-client==\S+", requirement, metadata.read_bytes(), count=1))
    return metadata.parent.name


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel
