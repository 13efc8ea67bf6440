"""Surrogates and acquisitions that installed packages offer through entry points."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from nextpoint.errors import Conflict

SURROGATES, ACQUISITIONS = "nextpoint.surrogates", "nextpoint.acquisitions"


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    """By kind. Nothing is imported, so the server's own process can check a definition."""
    return {each.name: each for each in entry_points(group=group)}


def load(group: str, kind: str) -> Callable[..., Any]:
    if kind not in installed(group):
        raise Conflict(f"No installed package offers {kind!r} in {group}.")
    return installed(group)[kind].load()
