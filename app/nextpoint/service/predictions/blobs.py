"""Arrays in the database. They are written a chunk at a time, so that SQLite's one writer stays free."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import delete, func, insert, select, update

from nextpoint.errors import Conflict, Invalid, NotFound, Unavailable
from nextpoint.service.commits.idempotency import Replay
from nextpoint.store.database import Transaction
from nextpoint.store.predictions import BlobRow, ChunkRow

CHUNK_BYTES = 2**21
WRITING_SECONDS = 3600
"""A blob that no artifact holds by then was left by a crash."""
SWEEP_SECONDS = 5
_CHUNKS_PER_DELETE = 4

Run = Callable[..., Awaitable[Any]]
"""A service's `read` or `write`."""


@asynccontextmanager
async def stored(write: Run, path: Path) -> AsyncIterator[int]:
    """A new blob's id, for a transaction to `hold`. If that is refused, the blob does not wait to expire."""
    blob_id = await _store(write, path)
    try:
        yield blob_id
    except (Conflict, Invalid, NotFound, Replay):
        await write(release, blob_id, durable=False)
        raise


async def _store(write: Run, path: Path) -> int:
    """It is not flushed: the transaction that `hold`s it does that for all."""
    blob_id = await write(_begin, path.stat().st_size, durable=False)
    with path.open("rb") as file:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            await write(_append, blob_id, file.tell() - len(chunk), chunk, durable=False)
    return blob_id


def hold(tx: Transaction, blob_id: int) -> None:
    # A database that crashed in the meantime may have lost chunks that were not flushed.
    written = select(func.coalesce(func.sum(func.length(ChunkRow.content)), 0)).where(ChunkRow.blob_id == blob_id)
    whole = (BlobRow.id == blob_id, BlobRow.expires_at > tx.now, BlobRow.size == written.scalar_subquery())
    if not tx.connection().execute(update(BlobRow).where(*whole).values(expires_at=None)).rowcount:
        raise Unavailable("The data could not be stored whole, so nothing was changed. Send it again.")


def release(tx: Transaction, blob_id: int | None) -> None:
    """A reader that has begun still sees the chunks, whenever they are swept."""
    tx.execute(update(BlobRow).where(BlobRow.id == blob_id).values(expires_at=0))


def load(tx: Transaction, blob_id: int | None) -> bytearray:
    content = bytearray(tx.get_one(BlobRow, blob_id).size)
    chunks = select(ChunkRow.start, ChunkRow.content).where(ChunkRow.blob_id == blob_id)
    for start, chunk in tx.execute(chunks.execution_options(yield_per=4)):
        content[start : start + len(chunk)] = chunk
    return content


async def sweep(read: Run, write: Run) -> None:
    for blob_id in await read(expired):
        while await write(shrink, blob_id, durable=False):
            pass


def expired(tx: Transaction) -> list[int]:
    return list(tx.scalars(select(BlobRow.id).where(BlobRow.expires_at <= tx.now)))


def shrink(tx: Transaction, blob_id: int) -> bool:
    """Deletes a few chunks, or the blob once it has none. True while some of it is left."""
    is_expired = (BlobRow.id == blob_id, BlobRow.expires_at <= tx.now)
    if tx.scalar(select(BlobRow.id).where(*is_expired).with_for_update()) is None:
        return False
    some = select(ChunkRow.start).where(ChunkRow.blob_id == blob_id).limit(_CHUNKS_PER_DELETE)
    if tx.connection().execute(delete(ChunkRow).where(ChunkRow.blob_id == blob_id, ChunkRow.start.in_(some))).rowcount:
        return True
    tx.execute(delete(BlobRow).where(BlobRow.id == blob_id))
    return False


def _begin(tx: Transaction, size: int) -> int:
    tx.add(blob := BlobRow(size=size, expires_at=tx.now + WRITING_SECONDS))
    tx.flush()
    return blob.id


def _append(tx: Transaction, blob_id: int, start: int, chunk: bytes) -> None:
    tx.connection().execute(insert(ChunkRow), {"blob_id": blob_id, "start": start, "content": chunk})
