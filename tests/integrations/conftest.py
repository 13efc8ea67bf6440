"""Other people's tools, for real. `make test-integrations` installs them and runs these tests."""

import os
import re

import pytest

from nextpoint import Client
from tests.distributions import ROOT

# Nothing leaves this machine.
os.environ |= {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("NEXTPOINT_URL", server.url)
    with Client() as connected:
        yield connected


@pytest.fixture
def example():
    """The manual's Python snippet that holds this word."""
    snippets = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/integrations.md").read_text(), re.DOTALL | re.M)
    return lambda word: next(snippet for snippet in snippets if word in snippet)
