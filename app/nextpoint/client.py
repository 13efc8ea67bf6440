"""`nextpoint.client` is `nextpoint_client` under another name, and so is each module in it."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

import nextpoint_client

if TYPE_CHECKING:
    from nextpoint_client import *  # noqa: F403


class _Aliases(MetaPathFinder, Loader):
    """Without this, Python would load a second copy of each module, with classes of its own."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name.startswith(f"{__name__}.") and find_spec(_real(name)):
            return ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_real(module.__name__))


def _real(name: str) -> str:
    return nextpoint_client.__name__ + name.removeprefix(__name__)


sys.meta_path.insert(0, _Aliases())
sys.modules[__name__] = nextpoint_client
