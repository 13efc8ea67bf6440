"""A tuning worker that writes down everything that the server has acknowledged."""

import http.client
import json
import os
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Post = Callable[[str, Json], Json]
EXPERIMENTS = "/v1/experiments"


class Connection:
    """One kept-alive connection with no retries. It takes a quarter of httpx's CPU time, which the server shares."""

    def __init__(self, port: int) -> None:
        self._http = http.client.HTTPConnection("127.0.0.1", port, timeout=180)

    def post(self, path: str, body: Json) -> Json:
        return self.request("POST", path, json.dumps(body).encode(), {"Idempotency-Key": uuid.uuid4().hex})

    def request(self, method: str, path: str, body: bytes | None = None, headers: Json | None = None) -> Json:
        self._http.request(method, path, body, headers or {})
        reply = self._http.getresponse()
        text = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path} answered {reply.status}: {text.decode()}")
        return json.loads(text)

    def close(self) -> None:
        self._http.close()


class Journal:
    """Events as JSON lines. Each is one write to the end of the file, so processes share it and a kill loses none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()

    def write(self, kind: str, worker: str, **fields: Any) -> None:
        line = json.dumps({"kind": kind, "worker": worker, "time": time.time(), **fields}) + "\n"
        descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND)
        os.write(descriptor, line.encode())
        os.close(descriptor)

    def read(self, *kinds: str) -> list[Json]:
        lines = self.path.read_text(encoding="utf-8").split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["kind"] in kinds]


@dataclass
class Worker:
    name: str
    post: Post
    journal: Journal
    definition: Json

    @property
    def path(self) -> str:
        return f"{EXPERIMENTS}/{self.definition['name']}"

    def run(self, evaluate: Callable[[Json], float], *, until: float = float("inf"), **ask: Any) -> None:
        """Creates or gets the experiment, and works until it is done or the monotonic clock reaches `until`."""
        self.post(EXPERIMENTS, self.definition)
        while time.monotonic() < until:
            began = time.perf_counter()
            reply = self.post(f"{self.path}/ask", {"worker": self.name, **ask})
            seconds = time.perf_counter() - began
            for trial in reply["trials"]:
                seen = {key: trial[key] for key in ("id", "parameters", "source", "observations_seen")}
                self.journal.write("asked", self.name, seconds=seconds, resume=ask.get("resume", False), **seen)
                self.tell(trial, evaluate(trial))
            if reply["done"]:
                break
            if reply["retry_after"]:
                time.sleep(reply["retry_after"])

    def tell(self, trial: Json, value: float) -> None:
        self._record(f"/trials/{trial['id']}/tell", lambda result: result, value, id=trial["id"])

    def observe(self, point: Json, value: float) -> None:
        self._record("/observations", lambda result: {"observations": [result | {"parameters": point}]}, value)

    def _record(self, route: str, body: Callable[[Json], Json], value: float, **about: Any) -> None:
        """Each result carries a stamp of its own, by which it is found in the database."""
        stamp = uuid.uuid4().hex
        self.journal.write("sending", self.name, stamp=stamp)
        began = time.perf_counter()
        self.post(self.path + route, body({"value": value, "metadata": {"stamp": stamp}}))
        self.journal.write("told", self.name, stamp=stamp, value=value, seconds=time.perf_counter() - began, **about)
