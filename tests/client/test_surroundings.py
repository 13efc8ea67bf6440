"""What may stand at a client's address: TLS, a proxy, or a server that is not nextpoint."""

import json
import subprocess
import time

import pytest

from nextpoint import Client, errors
from nextpoint.client import Unreachable
from tests.servers import installed, nginx

FOREIGN = {
    "listed": (404, {"title": "No such page", "errors": [{"code": 7}]}),
    "mapped": (422, {"detail": "Bad name", "errors": {"name": ["is short"]}}),
    "array": (400, [1]),
    "broken": (403, None),
    "closed": (503, {"title": "Closed for the night"}),
}
NEXTPOINTS = {"detail": "The database is unavailable", "errors": []}


class Slept(Exception):
    pass


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    def answer(path, status, body):
        text = "<html>" if body is None else json.dumps(body)
        return f"location /{path}/ {{ return {status} '{text}'; }}"

    site = "default_type application/problem+json; add_header Retry-After 3600 always;"
    site += "".join(answer(path, *reply) for path, reply in (FOREIGN | {"ours": (503, NEXTPOINTS)}).items())
    site += 'location /header/ { return 200 \'{"seen": "$http_authorization"}\'; }'
    with nginx(tmp_path_factory.mktemp("elsewhere"), site) as url:
        yield url


@pytest.fixture
def no_long_sleep(monkeypatch):
    def sleep(seconds, real=time.sleep):
        if seconds > 5:
            raise Slept
        real(seconds)

    monkeypatch.setattr(time, "sleep", sleep)


@pytest.mark.parametrize("path", FOREIGN)
def test_another_servers_refusal_is_named_as_such_and_not_waited_out(elsewhere, path, no_long_sleep):
    status, body = FOREIGN[path]
    with Client(f"{elsewhere}/{path}", connect_seconds=0.1) as client, pytest.raises(errors.NextpointError) as refusal:
        client.experiments()
    assert refusal.value.status == status
    assert refusal.value.detail.endswith("is it a nextpoint server?")
    if isinstance(body, dict):
        assert body.get("detail", body.get("title")) in refusal.value.detail


def test_a_long_wait_is_announced_before_it_begins(elsewhere, no_long_sleep, caplog):
    with Client(f"{elsewhere}/ours") as client, pytest.raises(Slept):
        client.experiments()
    assert caplog.messages == ["The database is unavailable. Trying again for 600 s."]


@pytest.mark.parametrize(("token", "sent"), [("np_secret", "Bearer np_secret"), (None, "Basic bWU6cHc=")])
def test_a_password_in_the_address_is_sent_only_without_a_token(elsewhere, token, sent, monkeypatch):
    monkeypatch.delenv("NEXTPOINT_TOKEN", raising=False)
    with Client(elsewhere.replace("://", "://me:pw@") + "/header", token) as client:
        assert client.transport.json("GET", "/v1") == {"seen": sent}


def test_ssl_cert_file_names_whom_to_trust(server, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "-x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([installed("openssl"), "req", *options.split(), "-keyout", key, "-out", certificate], check=True)
    site = f"ssl_certificate {certificate}; ssl_certificate_key {key}; ssl_protocols TLSv1.3;"

    def health():
        with Client(url, connect_seconds=0) as client:
            return client.transport.json("GET", "/healthz")

    with nginx(tmp_path, f"{site} location / {{ proxy_pass {server.url}; }}", tls=True) as url:
        with pytest.raises(Unreachable, match="name its certificate in SSL_CERT_FILE"):
            health()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert health() == {"status": "ok"}
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
        with pytest.raises(errors.Invalid, match="SSL_CERT_FILE does not name a file"):
            health()
