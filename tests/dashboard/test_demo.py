"""`nextpoint demo`, and its pages on a phone."""

import os
import subprocess
import sys

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.stats import multivariate_normal

from nextpoint.demo.formulas import NOISE, POINTS
from tests.dashboard.browsing import expect_charts, fits_its_window
from tests.servers import free_port, wait_until

PAGES = {
    "": ("Experiments", []),
    "experiments/cantilever-beam": (
        "cantilever-beam",
        ["pareto", "hypervolume", "progress", "cost", "parallel", "importance", "timeline"],
    ),
    "experiments/line-evidence": ("line-evidence", ["integral", "timeline"]),
    "experiments/spiral-network/trials": ("spiral-network", []),
    "experiments/simulated-reaction/why": ("simulated-reaction", ["slices", "contour", "optimum", "forecasts"]),
    "predictions/spirals-validation": ("spirals-validation", ["reliability", "reliability", "coverage"]),
    "experiments/simulated-reaction/run": ("simulated-reaction", []),
}


@pytest.mark.timeout(900)
def test_the_demo_runs_serves_and_leaves_nothing_behind(page, tmp_path):
    scratch, log, port = tmp_path / "scratch", tmp_path / "log", free_port()
    scratch.mkdir()
    thrifty = {"NEXTPOINT_WARM_UP": "0", "NEXTPOINT_COMPUTE_PROCESSES": "1", "NEXTPOINT_RESERVE": "0"}
    elsewhere = {"NEXTPOINT_DATABASE": f"sqlite:///{scratch}/real.db", "NEXTPOINT_TOKEN": "np_for_another_server"}
    with log.open("w") as output:
        demo = subprocess.Popen(
            [sys.executable, "-m", "nextpoint", "demo", "--port", str(port)],
            env=os.environ | thrifty | elsewhere | {"TMPDIR": str(scratch)},
            stdout=output,
            stderr=output,
        )
    try:
        wait_until(lambda: any(word in log.read_text() for word in ("complete", "error", "Traceback")), 600)
        assert log.read_text().endswith("deletes the database.\n"), log.read_text()
        url = f"http://127.0.0.1:{port}"
        # The evidence of a linear model with normal priors and noise has a closed form.
        assert httpx.get(f"{url}/v1/experiments/line-evidence/integral", timeout=120).json()[
            "log_mean"
        ] == pytest.approx(closed_form_evidence(), abs=0.02)
        page.set_viewport_size({"width": 360, "height": 5000})
        for path, (heading, charts) in PAGES.items():
            page.goto(f"{url}/#/{path}")
            expect(page.locator("h1")).to_have_text(heading)
            expect_charts(page, charts)
            assert fits_its_window(page)
        page.goto("about:blank")
    finally:
        demo.terminate()
        demo.wait(60)
    assert list(scratch.glob("*.db")) == list(scratch.glob("nextpoint-demo-*")) == []


def closed_form_evidence():
    x, y = np.array(POINTS).T
    return multivariate_normal(cov=np.outer(x, x) + 1 + NOISE**2 * np.eye(len(x))).logpdf(y)
