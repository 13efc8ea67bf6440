"""Workers through what goes wrong: slow trials, Ctrl-C, lost replies and restarts."""

import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from benchmarks.load.proxy import Proxy
from nextpoint import Client
from nextpoint.client import Unreachable
from tests.api.calls import X, Y
from tests.servers import Server, wait_until

SLEEPER = """
import signal, sys, time, nextpoint
signal.signal(signal.SIGINT, signal.default_int_handler)
experiment = nextpoint.Client(sys.argv[1]).experiment(sys.argv[2])
def work(**_):
    print(flush=True)
    time.sleep(300)
"""
LOOPS = {
    "optimize": "experiment.optimize(work, wait=0, worker='w', lease_seconds=100)",
    "for": "for trial in experiment.trials(wait=0, worker='w', lease_seconds=100): work()",
}


def start_sleeper(server, name, loop):
    worker = subprocess.Popen([sys.executable, "-c", SLEEPER + LOOPS[loop], server.url, name], stdout=subprocess.PIPE)
    worker.stdout.readline()
    return worker


def test_heartbeats_hold_a_trial_for_longer_than_its_lease(client, name):
    experiment = client.create_experiment(name, [X, Y])
    unattended = experiment.ask(wait=0, lease_seconds=4).trials[0]
    for trial in experiment.trials(1, wait=0, lease_seconds=4):
        wait_until(lambda: time.sleep(0.3) or experiment.trial(unattended.id).state == "abandoned")
        assert experiment.trial(trial.id).lease_expires_at > trial.lease_expires_at
        trial.tell(1.0)
    wait_until(lambda: not any(thread.name == f"heartbeat-{trial.id}" for thread in threading.enumerate()))


@pytest.mark.parametrize("loop", LOOPS)
def test_ctrl_c_abandons_the_trial(server, client, name, loop):
    experiment = client.create_experiment(name, [X, Y])
    with start_sleeper(server, name, loop) as worker:
        worker.send_signal(signal.SIGINT)
    assert [trial.state for trial in experiment.history()] == ["abandoned"]


def test_a_killed_worker_resumes_its_trial(server, client, name):
    experiment = client.create_experiment(name, [X, Y])
    with start_sleeper(server, name, "for") as worker:
        worker.kill()
    assert [trial.tell(1.0).id for trial in experiment.trials(2, worker="w", resume=True, wait=0)] == [0, 1]


def test_a_lost_reply_makes_nothing_twice(server, name):
    with closing(Proxy([server.port])) as proxy, Client(proxy.url, connect_seconds=60) as client:

        def lossy(call, *arguments, **options):
            proxy.to_drop.release(2)
            return call(*arguments, **options)

        experiment = lossy(client.create_experiment, name, [X, Y])
        (trial,) = lossy(experiment.ask, wait=0).trials
        lossy(trial.tell, 1.0)
        lossy(trial.correct, 2.0)
        lossy(experiment.observe, [{"parameters": {"x": 0, "y": 1}, "value": 3}])
        lossy(experiment.enqueue, {"x": 1, "y": 1})
        assert [(each.values["value"], len(each.corrections)) for each in experiment.history()] == [(2, 1), (3, 0)]
        assert len(experiment.queue()) == 1
        lossy(experiment.delete)
        assert proxy.dropped == 13  # The repeated delete is a 404, which the proxy lets through.


def test_a_worker_goes_on_through_a_restart(tmp_path):
    with Server(f"sqlite:///{tmp_path}/nextpoint.db", tmp_path) as server:
        experiment = Client(server.url).create_experiment("restarted", [X, Y], max_trials=3)

        def evaluate(trial, x, y):
            if trial.id == 1:
                server.kill()
                server.launch()
            return trial.id

        for trial in experiment.trials(wait=0):
            trial.tell(evaluate(trial, **trial.parameters))
        assert [trial.values["value"] for trial in experiment.history()] == [0, 1, 2]


def test_a_server_that_never_answered_is_not_waited_for():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(Unreachable, match="nextpoint serve"):
            Client(f"127.0.0.1:{unheard.getsockname()[1]}", connect_seconds=0.1).experiments()
