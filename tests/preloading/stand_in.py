"""`stand_in.py SOCKET ARGUMENTS...` hands its streams to a forked process, passes signals on, and ends as that does."""

import marshal
import os
import signal
import socket
import sys

with socket.socket(socket.AF_UNIX) as template:
    template.connect(sys.argv[1])
    socket.send_fds(template, [b"\0"], [0, 1, 2])
    folder = os.getcwd()  # noqa: PTH109  pathlib is slow to import.
    template.sendall(marshal.dumps((os.getpid(), sys.argv[1:], dict(os.environ), folder)))
    for passed in (signal.SIGINT, signal.SIGTERM):
        signal.signal(passed, lambda number, _: template.send(bytes([number])))
    (status,) = template.recv(1)
os._exit(status)
