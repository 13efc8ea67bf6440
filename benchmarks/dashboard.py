"""How soon the dashboard is usable with many trials, and what an open page costs workers.

python -m benchmarks.dashboard
python -m benchmarks.dashboard --against CHECKOUT
"""

import argparse
import os
import shutil
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.markdown import print_table
from benchmarks.server import PATIENCE_SECONDS, ServedExperiment, Server, serve, wait_for_rest

NAMES = [f"x{index}" for index in range(6)]
PARAMETERS = [{"name": name, "type": "float", "low": 0, "high": 1} for name in NAMES]
WORKERS, TRIALS_A_WORKER = 8, 12
TRIAL_SECONDS = 0.1
LAPTOP = {"width": 1440, "height": 900}
# So tall that every chart is in view, and is kept up to date.
TALL = {"width": 1440, "height": 2600}
CHARTS = ".grid:has([data-chart=progress] svg):has([data-chart=cost] svg):has([data-chart=parallel] svg)"

Samples = dict[str, list[float]]


def loss(point: dict[str, float]) -> float:
    return sum((point[name] - 0.3) ** 2 / (index + 1) for index, name in enumerate(NAMES))


def filled(server: Server, count: int, asked_by: int = 0, *, fitted: bool = True) -> ServedExperiment:
    experiment, rng = ServedExperiment(server, PARAMETERS, seed=0), np.random.default_rng(0)
    if not fitted:
        experiment.ask(1)
        # No further round starts.
        with closing(sqlite3.connect(server.process.cmdline()[-1].removeprefix("sqlite:///"))) as database, database:
            database.execute("UPDATE experiments SET round_free_at = 1e12")
    for worker in range(asked_by):
        for trial in experiment.post("/ask", {"count": TRIALS_A_WORKER, "worker": f"w{worker}", "wait": 0})["trials"]:
            experiment.tell(trial["id"], loss(trial["parameters"]))
    rows = rng.random((count - asked_by * TRIALS_A_WORKER, len(NAMES))).tolist()
    experiment.add([(point, loss(point)) for point in (dict(zip(NAMES, row, strict=True)) for row in rows)])
    if fitted:
        experiment.get(f"/best?wait={PATIENCE_SECONDS}")
    return experiment


@contextmanager
def fresh_page(browser: Browser, viewport: dict[str, int]) -> Iterator[Page]:
    """With an empty cache."""
    with browser.new_context(viewport=viewport) as context:
        context.set_default_timeout(1000 * PATIENCE_SECONDS)
        yield context.new_page()


def seconds_until(page: Page, start: Callable[[], object], *milestones: tuple[str, str]) -> dict[str, float]:
    began, reached = time.perf_counter(), {}
    start()
    for name, selector in milestones:
        page.wait_for_function("selector => document.querySelector(selector)", arg=selector)
        reached[name] = time.perf_counter() - began
    return reached


def open_pages(browser: Browser, url: str) -> dict[str, float]:
    with fresh_page(browser, LAPTOP) as page:
        overview = ("Overview: state, best and progress", ".tile"), ("Overview: every chart in view", CHARTS)
        reached = seconds_until(page, lambda: page.goto(url), *overview)
    with fresh_page(browser, LAPTOP) as page:
        reached |= seconds_until(page, lambda: page.goto(f"{url}/trials"), ("Trial table", "tbody tr"))
        heading = page.get_by_role("button", name="value", exact=True)
        reached |= seconds_until(page, heading.click, ("Sorting it by the objective", "tr.best:first-child"))
    return reached


def page_times(browser: Browser, url: str, experiment: ServedExperiment, repeats: int) -> None:
    first, later = open_pages(browser, url), []
    for _ in range(repeats):
        # A new trial, so that nothing is served from what the last view left.
        experiment.post("/ask", {"wait": 0})
        later.append(open_pages(browser, url))
    rows = [
        [name, f"{seconds:.2f}", *(f"{pick(each[name] for each in later):.2f}" for pick in (median, max))]
        for name, seconds in first.items()
    ]
    print_table("Seconds until", ["", "First view", f"Median of {repeats} more", "Slowest"], rows)
    with fresh_page(browser, LAPTOP) as page:
        reached = seconds_until(page, lambda: page.goto(f"{url}/why"), ("slices", "[data-chart=slices] svg"))
    print(f"\nThe slices of Why this point took {reached['slices']:.2f} s.")


def cpu_seconds(process: psutil.Process) -> float:
    total = 0.0
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:2])
    return total


def chart_times(browser: Browser, server: Server, experiment: ServedExperiment) -> list[float]:
    """Seconds until the charts are drawn, and the CPU seconds of the server and of the page's thread."""
    experiment.post("/ask", {"wait": 0})
    with fresh_page(browser, LAPTOP) as page:
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        wait_for_rest(server)
        before = cpu_seconds(server.process)
        (seconds,) = seconds_until(page, lambda: page.goto(address(server, experiment)), ("", CHARTS)).values()
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        return [seconds, cpu_seconds(server.process) - before, metrics["TaskDuration"]]


def compare(browser: Browser, checkout: Path, trials: int, repeats: int) -> None:
    """In turns, after one view each that starts their processes. These charts need no model, so none is fitted."""
    os.environ.update(NEXTPOINT_WARM_UP="false", NEXTPOINT_RESERVE="0", NEXTPOINT_COMPUTE_PROCESSES="1")
    with serve(checkout) as theirs, serve() as ours:
        sides = [(server, filled(server, trials, asked_by=WORKERS, fitted=False)) for server in (theirs, ours)]
        times = np.array([[chart_times(browser, *side) for side in sides] for _ in range(repeats + 1)])[1:]
    names = "Every chart in view is drawn", "The server's CPU", "The page's CPU"
    rows = [
        [name, f"{before:.2f}", f"{now:.2f}", f"{now / before:.2f}"]
        for name, before, now in zip(names, *np.median(times, axis=0), strict=True)
    ]
    print_table(f"Seconds, median of {repeats}", ["", checkout.name, "This version", "Ratio"], rows)


def address(server: Server, experiment: ServedExperiment) -> str:
    return f"{str(server.http.base_url).rstrip('/')}/#/experiments/{experiment.name}"


def work(experiment: ServedExperiment, label: str, wait: float, seconds: float, samples: Samples) -> None:
    until = time.perf_counter() + seconds
    while (began := time.perf_counter()) < until:
        (trial,) = experiment.post("/ask", {"wait": wait, "worker": "timed"})["trials"]
        samples[f"{label}: ask, " + ("fresh model" if wait else "no wait")].append(time.perf_counter() - began)
        time.sleep(TRIAL_SECONDS)
        began = time.perf_counter()
        experiment.tell(trial["id"], loss(trial["parameters"]))
        samples[f"{label}: tell"].append(time.perf_counter() - began)


def worker_times(server: Server, browser: Browser, url: str, big: ServedExperiment, seconds: float) -> None:
    """Without a viewer, with one, with one, and without, so that a drift favours neither."""
    samples: dict[bool, Samples] = {False: defaultdict(list), True: defaultdict(list)}
    for tab in (None, "", "/why", None):
        small, kept = filled(server, 50), samples[tab is not None]
        with fresh_page(browser, TALL) as page, ThreadPoolExecutor() as threads:
            if tab is not None:
                page.goto(url + tab)
                page.wait_for_selector(".chart svg")
            jobs = [(big, "Watched", 0), (small, "Other", PATIENCE_SECONDS)]
            list(threads.map(lambda job, kept=kept: work(*job, seconds, kept), jobs))

    def figures(times: list[float]) -> str:
        return " / ".join(f"{1000 * value:.0f}" for value in np.percentile(times, [50, 95])) + f" (n = {len(times)})"

    rows = [[name, figures(times), figures(samples[True][name])] for name, times in sorted(samples[False].items())]
    print_table("Workers' milliseconds, median / 95th percentile", ["", "No page open", "Page open"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=8, help="of each of the four phases of workers")
    parser.add_argument("--against", type=Path, help="a checkout of another version, to time the charts beside")
    arguments = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        if arguments.against:
            compare(browser, arguments.against, arguments.trials, arguments.repeats)
            return
        with serve() as server:
            wait_for_rest(server)
            big = filled(server, arguments.trials, asked_by=WORKERS)
            page_times(browser, address(server, big), big, arguments.repeats)
            if arguments.seconds:
                worker_times(server, browser, address(server, big), big, arguments.seconds)


if __name__ == "__main__":
    main()
