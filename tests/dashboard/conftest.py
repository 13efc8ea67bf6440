"""A real Chromium, and an experiment that is full of text that must stay text."""

import math
import os
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.calls import Calls
from tests.dashboard.browsing import CHOICES, KIND, LOSS, PATIENCE, RATE, WORKER
from tests.servers import Server, installed, nginx

PREFIX = "/tools/bo"


@pytest.fixture(scope="session")
def server(server, request, tmp_path_factory):
    """With DASHBOARD_DEPLOYED=1, two replicas on PostgreSQL, which take turns behind a proxy with a path prefix."""
    if not os.environ.get("DASHBOARD_DEPLOYED"):
        yield server
        return
    folder, database = tmp_path_factory.mktemp("deployed"), request.getfixturevalue("postgres").new_database()
    with Server(database, folder, root_path=PREFIX) as first, Server(database, folder, root_path=PREFIX) as second:
        replicas = f"upstream replicas {{ server 127.0.0.1:{first.port}; server 127.0.0.1:{second.port}; }}"
        passing = "proxy_pass http://replicas/; proxy_set_header Host $http_host; proxy_read_timeout 600;"
        site = f"location {PREFIX}/ {{ {passing} }} location / {{ return 418; }}"
        with nginx(folder, site, outside=replicas) as proxy, httpx.Client(base_url=proxy + PREFIX, timeout=120) as http:
            yield SimpleNamespace(url=proxy + PREFIX, http=http)


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, since Playwright keeps an event loop running that other tests would meet."""
    chromium = installed("chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """Fails the test on a console error or warning, and on a request to another host.

    A test that provokes refusals lists their statuses in `page.refusals`, since Chromium logs each. A request
    that it cuts off has the status 0.
    """
    context = browser.new_context(viewport={"width": 1280, "height": 3000})
    page = context.new_page()
    page.set_default_timeout(PATIENCE)
    page.refusals, complaints, origins = [], [], set()
    page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("request", lambda sent: sent.url.startswith("http") and origins.add(sent.url.split("/")[2]))
    yield page
    context.close()
    provoked = [f"status of {status} " if status else "net::ERR_" for status in page.refusals]
    assert [text for text in complaints if not any(each in text for each in provoked)] == []
    assert len(origins) == 1


def loss(point):
    return (math.log10(point[RATE]) + 2.5) ** 2 + (point["constructor"] - 0.3) ** 2 + CHOICES.index(point[KIND]) / 2


@pytest.fixture(scope="session")
def tuned(server):
    """Twelve completed trials with learning curves, and two running."""
    parameters = [
        {"name": RATE, "type": "float", "low": 1e-5, "high": 1, "log": True},
        {"name": "constructor", "type": "float", "low": 0, "high": 1},
        {"name": KIND, "type": "categorical", "values": CHOICES},
    ]
    calls = Calls(server, parameters, objectives=[{"name": LOSS}])
    for index in range(12):
        trial = calls.one(worker=[WORKER, "gpu-2"][index % 2])
        value = loss(trial["parameters"])
        for step in (1, 2):
            calls.post(f"/trials/{trial['id']}/report", step=step, value=value + 1 / step)
        calls.tell(trial, value, cost=index + 1, reason=WORKER, metadata={WORKER: WORKER})
    calls.ask(count=2, worker=WORKER)
    return calls
