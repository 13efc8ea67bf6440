"""Running transactions off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from nextpoint.service import idempotency
from nextpoint.service.idempotency import Once
from nextpoint.spec.base import Reply
from nextpoint.store.database import READERS, Database, Transaction

T = TypeVar("T")


class Transactions:
    """Readers and writers have threads of their own, so that neither can crowd out the other."""

    def __init__(self, database: Database, committed: Callable[[Transaction], None]) -> None:
        self.database = database
        self._committed = committed
        self._readers = ThreadPoolExecutor(READERS, "read")
        self._writers = ThreadPoolExecutor(database.writers, "write")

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

        result, tx = await asyncio.get_running_loop().run_in_executor(self._writers, run)
        self._committed(tx)
        return result

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._writers.shutdown()
        self.database.close()
