"""Starts servers and compute processes by forking an interpreter that has done their imports, which take seconds.

They are separate processes that run the real code. But a parent's child is only a stand-in for one, and all share
one hash seed and one import path. A test of such things takes `Server(fresh=True)`.
"""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

FOLDER = Path(__file__).parent
STAND_IN = ("-I", "-S", str(FOLDER / "stand_in.py"))


@contextmanager
def preloaded():
    """The interpreter's arguments in place of `-m nextpoint`, and in place of a compute process's."""
    with ExitStack() as stack:
        # pytest's own folders can be too long for a socket's path.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="nextpoint-"))
        for kind in ("server", "compute"):
            with socket.create_server(f"{folder}/{kind}", family=socket.AF_UNIX) as listener:
                command = [sys.executable, "-m", f"{__name__}.template", kind, folder]
                template = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=listener, cwd=FOLDER.parents[1])
            stack.enter_context(template)
        yield (*STAND_IN, f"{folder}/server"), (*STAND_IN, f"{folder}/compute")


def real_process(pid):
    """The process itself, or the one that it stands in for."""
    process = psutil.Process(pid)
    while STAND_IN[-1] in (command := process.cmdline()):
        note = Path(f"{command[command.index(STAND_IN[-1]) + 1]}-{pid}")
        if forked := note.exists() and note.read_text():
            return psutil.Process(int(forked))
        time.sleep(0.03)
    return process
