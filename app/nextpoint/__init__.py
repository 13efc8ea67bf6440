"""Bayesian optimisation as a service.

The names here are imported on first use, so that the server never loads the client and the client never loads Optuna.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextpoint.embedded import local as local
    from nextpoint.embedded import optimize as optimize
    from nextpoint.engine.export import load_model as load_model
    from nextpoint.errors import NextpointError as NextpointError
    from nextpoint_client import Client as Client
    from nextpoint_client import Experiment as Experiment
    from nextpoint_client import Trial as Trial
    from nextpoint_client import read_definition as read_definition
    from nextpoint_client.optuna import NextpointSampler as NextpointSampler
    from nextpoint_client.optuna import import_study as import_study

_HOMES = {
    "Client": "nextpoint_client",
    "Experiment": "nextpoint_client",
    "Trial": "nextpoint_client",
    "read_definition": "nextpoint_client",
    "NextpointSampler": "nextpoint_client.optuna",
    "import_study": "nextpoint_client.optuna",
    "local": "nextpoint.embedded",
    "optimize": "nextpoint.embedded",
    "load_model": "nextpoint.engine.export",
    "NextpointError": "nextpoint_client.errors",
}


def __getattr__(name: str) -> Any:
    if name in ("client", "errors"):  # Programs write `except nextpoint.errors.NotFound` after `import nextpoint`.
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'nextpoint' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
