import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from benchmarks.load.deployment import children, deploy, metric
from tests.api.calls import Calls
from tests.servers import wait_until


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT])
def test_a_stopping_server_answers_waiting_asks_and_ends_even_a_frozen_child(sent):
    with deploy("sqlite", fresh=True, compute_processes=1) as deployment, ThreadPoolExecutor() as threads:
        (server,) = deployment.servers
        experiment = Calls(server)
        (child,) = wait_until(lambda: children(server.process))
        child.suspend()
        waiting = threads.submit(experiment.one, wait=600)
        wait_until(lambda: metric(server, "nextpoint_waiting_asks"))

        server.process.send_signal(sent)
        assert waiting.result()["source"] == "fallback"
        # A test run in the background ignores SIGINT, and so does the server once it has stopped.
        ignored = signal.getsignal(sent) is signal.SIG_IGN
        assert server.process.wait(60) in ([0] if ignored else [-sent, 128 + sent])
        assert not child.is_running()
        assert "Traceback" not in server.log.read_text()


def test_a_killed_server_leaves_no_child():
    with deploy("sqlite", fresh=True, warm_up=True) as deployment:
        (server,) = deployment.servers
        orphans = wait_until(lambda: children(server.process))
        server.kill()
        wait_until(lambda: all(map(has_ended, orphans)))
