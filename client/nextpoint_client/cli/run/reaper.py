"""Kills the commands of a `nextpoint run` that was itself killed. It runs as a script, on the standard library alone.

Each line of input adds (`123`) or removes (`-123`) a process group. Input ends when the parent does, however it ends.
"""

import os
import signal
import sys
from contextlib import suppress

if __name__ == "__main__":
    groups: set[int] = set()
    for group in map(int, sys.stdin):
        groups = groups | {group} if group > 0 else groups - {-group}
    for group in groups:
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
