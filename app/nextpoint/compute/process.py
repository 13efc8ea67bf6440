"""A compute process: runs one job at a time, and ends the moment that its parent goes."""

import os
import pickle
import signal
import struct
import sys
import threading
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name
from queue import SimpleQueue
from typing import Any, BinaryIO

from nextpoint.errors import NextpointError, full_disk
from nextpoint.garbage import long_lived

LENGTH = struct.Struct("!Q")
# Enough to give way, and not so much that a busy machine starves the job.
NICENESS = 5


class ComputeError(Exception):
    """A job raised an unexpected error, ran past its deadline, or lost its process."""


class JobLost(ComputeError):
    """The job ran past its deadline or lost its process, so another try may succeed."""


def frame(message: Any) -> bytes:
    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(payload)) + payload


def prepare(warm_up: str) -> None:
    """Runs a job that mostly imports."""
    # What the libraries warn each other of as they load is nothing that an operator can act on.
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
    with long_lived():
        resolve_name(warm_up)()


def giving_way(job: str, *arguments: Any) -> Any:
    """Runs a long job at a lower priority, so that requests and short jobs go first where cores are few.

    A priority cannot be raised again, so this takes a thread with one of its own, which only Linux has.
    """
    if sys.platform != "linux":
        return resolve_name(job)(*arguments)
    with ThreadPoolExecutor(1, initializer=os.nice, initargs=(NICENESS,)) as thread:
        return thread.submit(resolve_name(job), *arguments).result()


def _receive(requests: BinaryIO, jobs: SimpleQueue[bytes]) -> None:
    # A thread of its own, so that a killed server is noticed in the middle of a job too.
    while header := requests.read(LENGTH.size):
        jobs.put(requests.read(LENGTH.unpack(header)[0]))
    os._exit(0)


def _run(payload: bytes) -> bytes:
    try:
        job, arguments = pickle.loads(payload)
        return frame((resolve_name(job)(*arguments), None))
    except NextpointError as error:
        return frame((None, error))
    except Exception as error:
        if refusal := full_disk(error):
            return frame((None, refusal))
        failure = ComputeError(f"{type(error).__name__}: {error}")
        failure.add_note(traceback.format_exc())
        return frame((None, failure))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which stops its children in order.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # NumPy looks at standard input as it loads, and on Windows would wait there behind our pending read.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # A library's print must not land among the replies.
    jobs: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_receive, args=(requests, jobs), daemon=True).start()
    while True:
        replies.write(_run(jobs.get()))
        replies.flush()
