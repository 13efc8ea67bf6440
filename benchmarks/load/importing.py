"""What the largest import costs, and what it does to another experiment's writes."""

import asyncio
import csv
import io
import random
import time
from contextlib import closing, suppress

import psutil
from pydantic_core import to_json

from benchmarks.load.capacity import Figures, definition, random_results
from benchmarks.load.deployment import Deployment
from benchmarks.load.swarm import Link
from benchmarks.load.worker import Json
from benchmarks.server import wait_for_rest

LOOK_SECONDS = 0.1


def _as_csv(results: list[Json]) -> bytes:
    text = io.StringIO()
    rows = ([*each["parameters"].values(), each["value"]] for each in results)
    csv.writer(text).writerows([[*results[0]["parameters"], "value"], *rows])
    return text.getvalue().encode()


def _usage(server: psutil.Process) -> dict[int, tuple[float, int]]:
    """Seconds of CPU and resident bytes, for the server and each of its processes."""
    found = {}
    for process in [server, *server.children()]:
        with suppress(psutil.NoSuchProcess):
            found[process.pid] = sum(process.cpu_times()[:2]), process.memory_info().rss
    return found


async def run(deployment: Deployment, *, rows: int, as_table: bool) -> Figures:
    """From the request to its reply. A process that starts for it counts in full."""
    results = random_results(rows, random.Random(0))
    body = _as_csv(results) if as_table else to_json({"observations": results})
    server = deployment.servers[0]
    process = psutil.Process(server.process.pid)
    with (
        closing(Link(server.port, deployment.token)) as importer,
        closing(Link(server.port, deployment.token)) as other,
    ):
        for name in ("large", "other"):
            await other.post("", definition(name))
        await other.post("/other/ask", {})
        wait_for_rest(server)
        before, began = _usage(process), time.monotonic()
        latest, peak, reports = dict(before), 0, []
        importing = asyncio.create_task(importer.send("/large/observations", body))

        async def report() -> None:
            while not importing.done():
                sent = time.monotonic()
                await other.post("/other/trials/0/report", {"step": len(reports), "value": 1.0})
                reports.append(time.monotonic() - sent)
                await asyncio.sleep(LOOK_SECONDS)

        reporting = asyncio.create_task(report())
        while not importing.done():
            await asyncio.wait([importing], timeout=LOOK_SECONDS)
            latest |= (now := _usage(process))
            peak = max(peak, sum(size for _, size in now.values()))
        seconds = time.monotonic() - began
        await asyncio.gather(importing, reporting)
    cpu = sum(each[0] for each in latest.values()) - sum(each[0] for each in before.values())
    return {
        "seconds": f"{seconds:.1f}",
        "seconds of CPU": f"{cpu:.1f}",
        "rise in memory, MB": f"{(peak - sum(size for _, size in before.values())) / 1e6:,.0f}",
        "another experiment's slowest report, s": f"{max(reports):.2f}",
    }
