"""Running transactions off the event loop. Writes to one experiment queue up, and those that wait share a commit."""

import asyncio
import contextvars
from collections import deque
from collections.abc import AsyncIterator, Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy.exc import IntegrityError

from nextpoint.errors import Unavailable
from nextpoint.service.commits import idempotency
from nextpoint.service.commits.batches import settle
from nextpoint.service.commits.idempotency import Once
from nextpoint.spec.base import Reply
from nextpoint.store import experiments, lookups, replies
from nextpoint.store.database import BUSY_SECONDS, READERS, Database, Transaction

T = TypeVar("T")
# On SQLite every other experiment waits for a group, so it is kept to some tens of milliseconds.
GROUP_SIZE = 128


@dataclass(eq=False)
class _Queued:
    answer: asyncio.Future[Any] = field(init=False, default_factory=asyncio.Future)
    patience: asyncio.TimerHandle | None = field(init=False, default=None)

    def give_up(self) -> None:
        settle(
            self.answer, Unavailable(f"The database has been busy or silent for {BUSY_SECONDS} s. Try again shortly.")
        )


@dataclass(eq=False)
class _Write(_Queued):
    step: Callable[..., Any]
    arguments: tuple[Any, ...]
    once: Once | None
    durable: bool


@dataclass(eq=False)
class _Hold(_Queued):
    released: asyncio.Event = field(default_factory=asyncio.Event)


class Transactions:
    """Readers and writers have threads of their own, so that neither can crowd out the other."""

    def __init__(self, database: Database, committed: Callable[[Transaction], None]) -> None:
        self.database = database
        self._committed = committed
        self._readers = ThreadPoolExecutor(READERS, "read")
        self._writers = ThreadPoolExecutor(database.writers, "write")
        self._queues: dict[Hashable, deque[_Queued]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def read(self, step: Callable[..., T], *arguments: Any) -> T:
        """`step(tx, *arguments)` on one consistent view."""

        def run() -> T:
            with self.database.read() as tx:
                return step(tx, *arguments)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    async def look_up(self, query: lookups.Query, values: Mapping[str, Any]) -> lookups.Cells | None:
        """The first row of a query by an index, of numbers and text alone, for a route that must be quick."""
        direct = self.database.lookups
        try:
            if not self.database.is_postgres:
                return direct.on_sqlite(query, values)
            return await asyncio.get_running_loop().run_in_executor(self._readers, direct.on_postgres, query, values)
        except lookups.Failed:
            return await self.read(lambda tx: tx.link.execute(query, values).first())

    async def write(self, step: Callable[..., T], *arguments: Any, once: Once | None = None, durable: bool = True) -> T:
        """`step(tx, *arguments)`, committed. With `once`, its Reply is kept too, and a repeat raises Replay.

        A step may be rolled back and run again, so it changes nothing outside the transaction.
        """
        return await self._join(_subject(*arguments) or step, _Write(step, arguments, once, durable))

    @asynccontextmanager
    async def holding(self, subject: str) -> AsyncIterator[None]:
        """Takes a turn in the queue for another process, so that later writes wait here and not for its lock."""
        hold = _Hold()
        try:
            await self._join(subject, hold)
            yield
        finally:
            hold.released.set()

    def _join(self, subject: Hashable, queued: _Queued) -> asyncio.Future[Any]:
        loop = asyncio.get_running_loop()
        if subject in self._queues:
            queued.patience = loop.call_later(BUSY_SECONDS, queued.give_up)
        else:
            self._queues[subject] = deque()
            task = loop.create_task(self._work_off(subject), context=contextvars.Context())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._queues[subject].append(queued)
        return queued.answer

    async def _work_off(self, key: Hashable) -> None:
        """A queue takes one thread at a time, so that a busy or locked experiment holds up no other.

        Writes to nothing that has a name queue by their step, and commit one by one.
        """
        queue, subject = self._queues[key], key if isinstance(key, str) else None
        try:
            while queue:
                group: list[_Write] = []
                while queue and len(group) < (GROUP_SIZE if subject else 1):
                    if isinstance(queue[0], _Hold) and group:
                        break
                    queued = queue.popleft()
                    if queued.patience:
                        queued.patience.cancel()
                    if isinstance(queued, _Hold):
                        settle(queued.answer, None)
                        await queued.released.wait()
                    elif isinstance(queued, _Write) and not queued.answer.done():
                        group.append(queued)
                await self._commit(subject, group)
        finally:
            del self._queues[key]

    async def _commit(self, subject: str | None, group: Sequence[_Write], *, is_retry: bool = False) -> None:
        """A group that fails is rolled back and tried in halves, until the write at fault fails alone."""
        if not group:
            return
        try:
            outcomes, tx = await asyncio.get_running_loop().run_in_executor(self._writers, self._run, subject, group)
        except Exception as error:
            # The database's failure is everyone's, and may even have come after the commit.
            if len(group) > 1 and not isinstance(error, Unavailable):
                await self._commit(subject, group[: len(group) // 2])
                await self._commit(subject, group[len(group) // 2 :])
            elif isinstance(error, IntegrityError) and not is_retry:  # As when one key creates two experiments at once.
                await self._commit(subject, group, is_retry=True)
            else:
                for write in group:
                    settle(write.answer, error)
            return
        for write, outcome in zip(group, outcomes, strict=True):
            settle(write.answer, outcome)
        self._committed(tx)

    def _run(self, subject: str | None, group: Sequence[_Write]) -> tuple[list[Any], Transaction]:
        outcomes, new = [], []
        with self.database.write(durable=any(write.durable for write in group)) as tx:
            keys = [write.once.key for write in group if write.once]
            # Either lock waits for a duplicate that is under way on another replica.
            if subject:
                experiments.lock_name(tx, subject)
            elif keys:
                tx.lock_key(keys[0])
            served = replies.find(tx, keys)
            tx.expected_trials = [each for write in group for each in write.arguments[1:2] if type(each) is int]
            for write in group:
                once = write.once
                if once and once.key in served:
                    outcomes.append(idempotency.answer_again(once, served[once.key]))
                    continue
                outcomes.append(reply := write.step(tx, *write.arguments))
                if once and isinstance(reply, Reply):
                    served[once.key] = idempotency.to_keep(once, reply.status_code, reply.model_dump_json().encode())
                    new.append(served[once.key])
            replies.keep(tx, new)
        return outcomes, tx

    async def close(self) -> None:
        await asyncio.gather(*self._tasks)
        self._readers.shutdown(cancel_futures=True)
        self._writers.shutdown()
        self.database.close()


def _subject(first: object = None, *_: object) -> str | None:
    """What a step writes to. Its first argument is that thing's name, or has it."""
    return first if isinstance(first, str) else getattr(first, "name", None)
