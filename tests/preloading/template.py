"""`template.py KIND FOLDER` forks a process for each stand-in. Its standard output is the socket that they connect to.

It imports nothing until the first one comes, and ends when its standard input does.
"""

import marshal
import os
import select
import signal
import socket
import sys
import threading
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from tests.preloading import STAND_IN

# Besides the engine: what its first gradient imports, and what the jobs of the other lanes do.
COMPUTE_MODULES = [
    "nextpoint.engine.jobs",
    "torch.fx.experimental.symbolic_shapes",
    "nextpoint.service.exchange.storing_jobs",
    "nextpoint.service.predictions.upload_jobs",
    "nextpoint.service.views.stories",
    "altair",
]


def load(kind, folder):
    """The function that a forked process runs."""
    from nextpoint.garbage import long_lived

    with long_lived():
        if kind == "server":
            import_module("nextpoint.api.server")
            import_module("nextpoint.space")
            import_module("nextpoint.compute.pool").ARGUMENTS = (*STAND_IN, f"{folder}/compute")
            return import_module("nextpoint.cli").main
        warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
        for module in COMPUTE_MODULES:
            import_module(module)
        return import_module("nextpoint.compute.process").main


def next_stand_in(listener):
    if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
        os._exit(0)
    return listener.accept()[0]


def take_over(stand_in):
    """Returns in a new process, in the stand-in's place. This one stays behind to relay signals and the exit status."""
    _, streams, *_ = socket.recv_fds(stand_in, 1, 3)
    with stand_in.makefile("rb", buffering=0) as request:
        pid, sys.argv, environment, folder = marshal.load(request)
    if child := os.fork():
        Path(f"{sys.argv[0]}-{pid}").write_text(str(child))
        threading.Thread(target=relay_signals, args=(stand_in, child)).start()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with suppress(OSError):
            stand_in.send(bytes([status % 256]))
        os._exit(0)
    stand_in.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)


def relay_signals(stand_in, child):
    with suppress(OSError):
        while number := stand_in.recv(1):
            os.kill(child, number[0])
    with suppress(ProcessLookupError):
        os.kill(child, signal.SIGKILL)


def reap(*_):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def serve(kind, folder):
    """Returns only in the forked processes."""
    with socket.socket(fileno=os.dup(1)) as listener:
        os.dup2(2, 1)
        stand_in = next_stand_in(listener)
        main = load(kind, folder)
        signal.signal(signal.SIGCHLD, reap)
        while os.fork():
            stand_in.close()
            stand_in = next_stand_in(listener)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        take_over(stand_in)
    except (EOFError, OSError):  # It was killed while it waited.
        os._exit(0)
    return main


if __name__ == "__main__":
    serve(*sys.argv[1:])()
