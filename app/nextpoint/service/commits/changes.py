"""Waking the requests that wait on an experiment. They hold no thread, connection or transaction meanwhile."""

import asyncio
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from nextpoint.store import experiments
from nextpoint.store.database import Transaction

DELETED = -1
_NONE = -2


class Watch:
    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._seen = self._latest = self._demand_id = _NONE
        self._event = asyncio.Event()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    async def next_change(self, seen: int, demand_id: int = _NONE) -> None:
        """Returns once the experiment's signal is no longer `seen`, or the time is up."""
        self._seen, self._demand_id = seen, demand_id
        with suppress(TimeoutError):
            async with asyncio.timeout(self.seconds_left):
                while self._latest in (_NONE, self._seen) and self.seconds_left > 0:
                    self._event.clear()
                    await self._event.wait()
        self._latest = self._demand_id = _NONE

    def tell(self, signal: int, passed_over: Collection[int]) -> None:
        if self._demand_id in passed_over and signal == self._seen + 1:
            self._seen = signal
        self._latest = signal
        self._event.set()

    def end(self) -> None:
        """Cuts the wait short."""
        self._deadline = time.monotonic()
        self._event.set()


class Changes:
    def __init__(self) -> None:
        self._watches: dict[str, set[Watch]] = {}
        self._closed = False

    @property
    def watched(self) -> list[str]:
        return list(self._watches)

    @contextmanager
    def watch(self, name: str, seconds: float) -> Iterator[Watch]:
        watch = Watch(0 if self._closed else seconds)
        self._watches.setdefault(name, set()).add(watch)
        try:
            yield watch
        finally:
            self._watches[name].remove(watch)
            if not self._watches[name]:
                del self._watches[name]

    def announce(self, signals: dict[str, int], passed_over: Collection[int] = ()) -> None:
        for name, signal in signals.items():
            for watch in self._watches.get(name, ()):
                watch.tell(signal, passed_over)

    def close(self) -> None:
        """Ends every wait, now and later, so that the server can stop."""
        self._closed = True
        for watches in self._watches.values():
            for watch in watches:
                watch.end()


def current_signals(tx: Transaction, names: Collection[str]) -> dict[str, int]:
    return dict.fromkeys(names, DELETED) | experiments.signals(tx, names)
