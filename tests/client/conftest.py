import pytest

from nextpoint import Client


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected
