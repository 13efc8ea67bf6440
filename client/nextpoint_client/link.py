"""What an experiment and its trials share: their routes, and the heartbeats of the trials in hand."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from typing import Any

from nextpoint_client.errors import Conflict, NextpointError, NotFound
from nextpoint_client.transport import Transport, log, route

# Three heartbeats in a row may be lost before a lease runs out.
BEATS_PER_LEASE = 4


@dataclass
class _Hold:
    depth: int = 0
    """How many `with` blocks have the trial."""
    released: threading.Event = field(default_factory=threading.Event)


class Link:
    def __init__(self, transport: Transport, name: str) -> None:
        self.transport = transport
        self.name = name
        self._holds: dict[int, _Hold] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_holds": {}}

    def path(self, *segments: str | int) -> str:
        return route("experiments", self.name, *segments)

    def call(self, method: str, *segments: str | int, body: Any = None, **options: Any) -> Any:
        return self.transport.json(method, self.path(*segments), body, **options)

    def hold(self, trial: int, lease_seconds: float | None) -> None:
        """Marks the trial as in hand, and renews its lease in the background until it is let go or released."""
        hold = self._holds.setdefault(trial, _Hold())
        hold.depth += 1
        if hold.depth == 1 and lease_seconds:
            arguments = (trial, lease_seconds / BEATS_PER_LEASE, hold.released)
            threading.Thread(target=self._beat, args=arguments, name=f"heartbeat-{trial}", daemon=True).start()

    def holds(self, trial: int) -> bool:
        return trial in self._holds

    def let_go(self, trial: int) -> None:
        """Undoes one `hold`."""
        if hold := self._holds.get(trial):
            hold.depth -= 1
            if hold.depth == 0:
                self.release(trial)

    def release(self, trial: int) -> None:
        if hold := self._holds.pop(trial, None):
            hold.released.set()

    def _beat(self, trial: int, interval: float, released: threading.Event) -> None:
        while not released.wait(interval):
            try:
                self.call("POST", "trials", trial, "heartbeat", keyed=False, retry_seconds=min(interval, 2))
            except (Conflict, NotFound):
                return
            except NextpointError as error:
                log.info("trial %d missed a heartbeat: %s", trial, error.detail)
