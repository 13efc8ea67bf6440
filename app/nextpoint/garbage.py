"""Keeping the garbage collector away from objects that it would walk in vain."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def long_lived() -> Iterator[None]:
    """For imports and other set-up whose objects last as long as the process.

    Collections would slow the imports by a third, and each later full one would walk every module for 100 ms.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def uncollected() -> Iterator[None]:
    """For work that makes millions of objects and no cycles, which collections would walk again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
