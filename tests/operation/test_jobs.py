"""Model work that hangs, dies or takes long. A suspended process stands for a slow model."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.load.deployment import children, deploy, metric
from tests.api.calls import Calls
from tests.servers import wait_until

POINTS = [{"x": x / 4, "y": (x * x % 7) / 4} for x in range(6)]


def test_a_stuck_experiment_holds_up_no_other_and_is_retried_when_its_process_dies():
    with deploy("sqlite", reserve=0) as deployment, ThreadPoolExecutor() as threads:
        (server,) = deployment.servers
        stuck = Calls(server)
        stuck.one()
        wait_until(lambda: not stuck.get("/model")["stale"])
        for process in (frozen := children(server.process)):
            process.suspend()
        stuck.observe(POINTS)
        waiting = threads.submit(stuck.one)
        wait_until(lambda: metric(server, "nextpoint_waiting_asks"))

        assert stuck.one(wait=0)["source"] == "fallback"
        assert Calls(server).run(6)[-1]["source"] == "model"
        assert not waiting.done()

        for process in frozen:
            process.kill()
        assert waiting.result()["observations_seen"] == len(POINTS)
        assert metric(server, "nextpoint_failed_rounds_total") == 1
