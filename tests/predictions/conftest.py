import pytest

from tests.predictions.routes import Routes


@pytest.fixture
def api(server):
    return Routes(server)


@pytest.fixture
def each_api(each_server):
    """On each kind of database."""
    return Routes(each_server)
