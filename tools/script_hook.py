"""Keeps the `nextpoint` script through an upgrade from 0.1.0, whose full package owned it.

The script is the light package's. But pip installs that first, and then removes the old full package with its script.
So where the installed full package has the script, the new one writes it again.
"""

import site
from importlib.metadata import distributions
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class ScriptHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        # An isolated build has these folders taken off its path.
        installed = distributions(name="nextpoint", path=[*site.getsitepackages(), site.getusersitepackages()])
        owns_script = any(each.entry_points.select(group="console_scripts") for each in installed)
        metadata["scripts"] = {"nextpoint": "nextpoint_client.cli:main"} if owns_script else {}
