"""Letting requests that come at the same time share one read."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def settle(answer: asyncio.Future[Any], outcome: Any) -> None:
    """With a result or an error, unless nobody waits for it any longer."""
    if not answer.done():
        (answer.set_exception if isinstance(outcome, Exception) else answer.set_result)(outcome)


class Batches(Generic[Item, Answer]):
    """Runs one batch at a time. An item joins the next, so its answer is never from before it came."""

    def __init__(self, run: Callable[[list[Item]], Awaitable[Sequence[Answer | Exception]]]) -> None:
        self._run = run
        self._next: list[tuple[Item, asyncio.Future[Answer]]] = []
        self._task: asyncio.Task[None] | None = None

    async def submit(self, item: Item) -> Answer:
        answer = asyncio.get_running_loop().create_future()
        self._next.append((item, answer))
        self._task = self._task or asyncio.create_task(self._work_off(), context=contextvars.Context())
        return await answer

    async def _work_off(self) -> None:
        while batch := self._next:
            self._next = []
            try:
                outcomes = await self._run([item for item, _ in batch])
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, answer), outcome in zip(batch, outcomes, strict=True):
                settle(answer, outcome)
        self._task = None
