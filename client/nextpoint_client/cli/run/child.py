"""One run of a user's command, with everything that it starts."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

# Time to save a checkpoint between SIGTERM and SIGKILL.
GRACE_SECONDS = 5
POLL_SECONDS = 0.05
CHUNK_BYTES = 2**16
TAIL_BYTES = 1_500
# No result is this long, and output without line breaks must not fill the memory.
LINE_BYTES = 2**20


class Reaper:
    """The handle on reaper.py."""

    def __enter__(self) -> Reaper:
        script = str(Path(__file__).with_name("reaper.py"))
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", script], stdin=subprocess.PIPE, bufsize=0, start_new_session=True
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def send(self, group: int) -> None:
        assert self._process.stdin
        self._process.stdin.write(b"%d\n" % group)


class Child:
    """Leaving the `with` block ends the command's whole process group."""

    def __init__(self, words: list[str], environment: Mapping[str, str], reaper: Reaper) -> None:
        self.error_tail = b""
        self._reaper = reaper
        self._pending = b""
        self._process = subprocess.Popen(
            words,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        reaper.send(self._process.pid)
        self._pipes = selectors.DefaultSelector()
        for pipe, echo in ((self._process.stdout, sys.stdout), (self._process.stderr, sys.stderr)):
            assert pipe
            self._pipes.register(pipe, selectors.EVENT_READ, echo.buffer)

    def __enter__(self) -> Child:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._signal(signal.SIGTERM)
            deadline = time.monotonic() + GRACE_SECONDS
            while self._signal(0) and time.monotonic() < deadline:
                self._read(POLL_SECONDS)
                self._process.poll()
        finally:
            self._signal(signal.SIGKILL)
            self._pipes.close()
            self._process.__exit__(None, None, None)
            self._reaper.send(-self._process.pid)

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode

    def lines(self, interrupted: Callable[[], bool]) -> Iterator[str]:
        """Standard output, which is also passed on, until the command exits or `interrupted` is true."""
        while self._process.poll() is None:
            if interrupted():
                return
            yield from self._read(POLL_SECONDS)
        # What it left in the background may hold the pipes open, so the end of its output cannot be waited for.
        for _ in range(LINE_BYTES // CHUNK_BYTES):
            yield from self._read(0)
        yield self._pending.decode(errors="replace")

    def _read(self, seconds: float) -> list[str]:
        lines: list[bytes] = []
        for key, _ in self._pipes.select(seconds):
            chunk = os.read(key.fd, CHUNK_BYTES)
            if not chunk:
                self._pipes.unregister(key.fileobj)
                continue
            key.data.write(chunk)
            key.data.flush()
            if key.fileobj is self._process.stderr:
                self.error_tail = (self.error_tail + chunk)[-TAIL_BYTES:]
            else:
                *lines, pending = (self._pending + chunk).replace(b"\r", b"\n").split(b"\n")
                self._pending = pending[:LINE_BYTES]
        return [line.decode(errors="replace") for line in lines]

    def _signal(self, number: int) -> bool:
        """False when nothing is left of the group."""
        # macOS refuses a signal to a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)
            return True
        return False
