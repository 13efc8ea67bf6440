import asyncio
from contextlib import asynccontextmanager

import pytest

from nextpoint.service.context import Service
from nextpoint.settings import Settings
from nextpoint.store.database import Database
from nextpoint.store.migrate import migrate


@pytest.fixture
def replica(database_url, monkeypatch):
    @asynccontextmanager
    async def start(engine):
        monkeypatch.setattr(Service, "_model_runners", lambda *_: [engine])
        database = Database(database_url)
        migrate(database)
        service = Service(Settings(reserve=0, warm_up=False), database)
        async with asyncio.timeout(100), service.running():
            yield service

    return start
