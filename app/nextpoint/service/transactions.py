"""Running transactions off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from nextpoint.errors import Unavailable
from nextpoint.service import idempotency
from nextpoint.service.idempotency import Once
from nextpoint.spec.base import Reply
from nextpoint.store.database import BUSY_SECONDS, READERS, Database, Transaction

T = TypeVar("T")
# One holds the experiment's lock, and the next is ready for it.
WRITES_AT_ONCE = 2


class Transactions:
    """Readers and writers have threads of their own, so that neither can crowd out the other."""

    def __init__(self, database: Database, committed: Callable[[Transaction], None]) -> None:
        self.database = database
        self._committed = committed
        self._readers = ThreadPoolExecutor(READERS, "read")
        self._writers = ThreadPoolExecutor(database.writers, "write")
        self._lines: WeakValueDictionary[str | None, asyncio.Semaphore] = WeakValueDictionary()

    async def read(self, step: Callable[..., T], *arguments: Any) -> T:
        """`step(tx, *arguments)` on one consistent view."""

        def run() -> T:
            with self.database.read() as tx:
                return step(tx, *arguments)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    async def write(self, step: Callable[..., T], *arguments: Any, once: Once | None = None, durable: bool = True) -> T:
        """`step(tx, *arguments)`, committed. With `once`, its Reply is kept too, and a repeat raises Replay."""

        def run() -> tuple[T, Transaction]:
            with self.database.write(durable=durable) as tx:
                if once:
                    idempotency.replay_if_served(tx, once)
                result = step(tx, *arguments)
                if once and isinstance(result, Reply):
                    idempotency.remember(tx, once, result)
            return result, tx

        async with self._place_in_line(_subject(*arguments)):
            result, tx = await asyncio.get_running_loop().run_in_executor(self._writers, run)
        self._committed(tx)
        return result

    @asynccontextmanager
    async def _place_in_line(self, subject: str | None) -> AsyncIterator[None]:
        """Each experiment has a line of its own, so that a busy or locked one cannot take every thread."""
        line = self._lines.setdefault(subject, asyncio.Semaphore(WRITES_AT_ONCE))
        try:
            async with asyncio.timeout(BUSY_SECONDS):
                await line.acquire()
        except TimeoutError:
            raise Unavailable(
                f"The database has been busy or silent for {BUSY_SECONDS} s. Try again shortly."
            ) from None
        try:
            yield
        finally:
            line.release()

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._writers.shutdown()
        self.database.close()


def _subject(first: object = None, *_: object) -> str | None:
    """What a step writes to. Its first argument is that thing's name, or has it."""
    return first if isinstance(first, str) else getattr(first, "name", None)
