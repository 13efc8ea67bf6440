"""Starting up among other systems' habits."""

import subprocess
import sys

import pytest

from nextpoint.api.app import create_app
from nextpoint.cli.server import load_settings
from nextpoint.errors import Invalid
from nextpoint.service.context import Service
from nextpoint.store.database import Database
from tests.api.calls import Calls
from tests.servers import Server

# What Windows lacks of Python's library, and what its registry may say of our files.
LIKE_WINDOWS = """
import mimetypes, os, signal, sys
for name in ("SIGHUP", "SIGKILL", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGPIPE"):
    delattr(signal, name)
del os.killpg, os.getpgid, os.setsid
for suffix in (".js", ".css", ".svg", ".html"):
    mimetypes.add_type("text/plain", suffix)
from nextpoint.cli import main
main()
"""


def test_the_server_needs_no_unix_signal_and_knows_its_own_files_types(tmp_path):
    server = Server(f"sqlite:///{tmp_path}/nextpoint.db", tmp_path, reserve=0)
    server.program = [sys.executable, "-c", LIKE_WINDOWS]
    files = {"/": "text/html", "/static/main.js": "text/javascript", "/static/base.css": "text/css"}
    files |= {"/static/icon.svg": "image/svg+xml", "/static/swagger/swagger-ui-bundle.js": "text/javascript"}
    with server:
        assert {path: server.http.head(path).headers["content-type"].partition(";")[0] for path in files} == files
        assert Calls(server).one(wait=0)["id"] == 0


def test_run_says_that_it_needs_unix():
    program = LIKE_WINDOWS.replace("main()", "os.name = 'nt'; main(['run', 'any', '--', 'true'])")
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.count("\n")) == (1, 1)
    assert "needs Linux or macOS" in ended.stderr


def test_the_port_that_kubernetes_sets_for_a_service_is_not_ours(monkeypatch):
    monkeypatch.setenv("NEXTPOINT_PORT", "tcp://10.0.0.1:80")
    assert (load_settings().port, load_settings(port=9000).port) == (8000, 9000)
    monkeypatch.setenv("NEXTPOINT_PORT", "eighty")
    with pytest.raises(Invalid, match="NEXTPOINT_PORT"):
        load_settings()


@pytest.mark.parametrize(("typed", "meant"), [("/", ""), ("tools/bo", "/tools/bo"), ("/tools/bo/", "/tools/bo")])
def test_a_root_path_may_be_typed_with_or_without_its_slashes(typed, meant):
    assert load_settings(root_path=typed).root_path == meant


@pytest.mark.parametrize("typed", ["https://example.com/bo", "/a b", "/bo?x", "/bo/.."])
def test_a_root_path_that_is_no_plain_path_is_refused(typed):
    with pytest.raises(Invalid, match="NEXTPOINT_ROOT_PATH: give only a path"):
        load_settings(root_path=typed)


def test_a_root_path_may_not_begin_one_of_the_servers_own(tmp_path):
    service = Service(load_settings(root_path="/dashboard"), Database(f"sqlite:///{tmp_path}/unused.db"))
    with pytest.raises(Invalid, match="own /dashboard/visitor starts with /dashboard"):
        create_app(service)
