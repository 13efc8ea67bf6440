"""Starts servers and compute processes by forking an interpreter that has done their imports, which take seconds.

They are separate processes that run the real code. But the process that the caller holds is a stand-in, and all
share one hash seed and one import path. A test of such things takes `Server(fresh=True)`.
"""

import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

FOLDER = Path(__file__).parent
STAND_IN = ("-I", "-S", str(FOLDER / "stand_in.py"))


@contextmanager
def preloaded_server():
    """A command that does what `python -m nextpoint` does."""
    with ExitStack() as stack:
        # pytest's own folders can be too long for a socket's path.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="nextpoint-"))
        for kind in ("server", "compute"):
            with socket.create_server(f"{folder}/{kind}", family=socket.AF_UNIX) as listener:
                command = [sys.executable, "-m", f"{__name__}.template", kind, folder]
                template = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=listener, cwd=FOLDER.parents[1])
            stack.enter_context(template)
        yield sys.executable, *STAND_IN, f"{folder}/server"
