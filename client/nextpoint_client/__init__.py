"""The Python client. It speaks HTTP and imports nothing of the server.

The names here are imported on first use, so that the server, which shares the errors, never loads the rest.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextpoint_client.client import Client
    from nextpoint_client.definitions import read_definition
    from nextpoint_client.errors import NextpointError
    from nextpoint_client.experiment import Experiment
    from nextpoint_client.offline.fit import load_fit as load_fit
    from nextpoint_client.readings import Status
    from nextpoint_client.transport import Unreachable
    from nextpoint_client.trial import Asked, Best, Imported, Trial

__all__ = [
    "Asked",
    "Best",
    "Client",
    "Experiment",
    "Imported",
    "NextpointError",
    "Status",
    "Trial",
    "Unreachable",
    "read_definition",
]

_HOMES = {
    "Asked": "trial",
    "Best": "trial",
    "Client": "client",
    "Experiment": "experiment",
    "Imported": "trial",
    "NextpointError": "errors",
    "Status": "readings",
    "Trial": "trial",
    "Unreachable": "transport",
    "load_fit": "offline.fit",
    "read_definition": "definitions",
}
# As in `nextpoint_client.errors.NotFound`, with no import of the module.
_MODULES = {*_HOMES.values(), "integrals", "link", "predictions", "progress", "replies", "results"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
