"""Real servers, started as a user would start them."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.03)
    return value


def missing(program, package):
    """Skips the test, except where every program is meant to be there."""
    give_up = pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip
    give_up(f"{program} is not installed (on Debian: apt-get install {package})")


def installed(program):
    return shutil.which(program) or shutil.which(program, path="/usr/sbin") or missing(program, program)


@contextmanager
def listening(command, port, **options):
    """Runs another program's server."""

    def accepts():
        assert process.poll() is None, f"{command[0]} has ended"
        return is_listening(port)

    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(accepts)
            yield
        finally:
            process.terminate()


@contextmanager
def nginx(folder, site, *, tls=False, outside=""):
    """A reverse proxy's URL. `site` is the inside of its `server` block, and `outside` stands before it."""
    port = free_port()
    scratch = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}} "
        f"http {{ access_log off; {scratch} {outside} "
        f"server {{ listen 127.0.0.1:{port}{' ssl' * tls}; {site} }} }}"
    )
    with listening([installed("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"], port):
        yield f"http{'s' * tls}://127.0.0.1:{port}"


class Server:
    """`nextpoint serve`. Keyword arguments are settings. Compute processes start on first use, to save time.

    Under pytest it is forked, as tests/preloading describes, unless it must be `fresh`.
    """

    preloaded = None

    def __init__(self, database, folder, *, fresh=False, **settings):
        self.program = sys.executable, *(self.preloaded if self.preloaded and not fresh else ("-m", "nextpoint"))
        self.database = database
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"server-{self.port}.log"
        self.settings = {"warm_up": False, "compute_processes": 2, "database": database, "port": self.port} | settings
        self.http = httpx.Client(base_url=self.url, timeout=120, limits=httpx.Limits(max_connections=None))
        self.process = None

    def launch(self):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("NEXTPOINT_")}
        own = {f"NEXTPOINT_{name.upper()}": str(value) for name, value in self.settings.items()}
        with self.log.open("a") as log:
            self.process = subprocess.Popen([*self.program, "serve"], env=inherited | own, stdout=log, stderr=log)

    def start(self):
        self.launch()
        try:
            wait_until(self.answers, 180)
        except AssertionError:
            self.kill()
            raise
        return self

    def answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.http.get("/healthz").status_code == 200
        except httpx.TransportError:
            return False

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()
        wait_until(lambda: not is_listening(self.port))  # A forked server outlives its stand-in by a moment.

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.http.close()
