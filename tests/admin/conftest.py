from contextlib import AsyncExitStack

import httpx2
import pytest

from elements_cron import App


@pytest.fixture
def app(database_url):
    return App(database_url=database_url, dev=True, worker=False)


@pytest.fixture
async def visit():
    """Makes a client for an app's `/_elements/`."""
    async with AsyncExitStack() as stack:

        async def client(app, address="127.0.0.1", **options):
            transport = httpx2.ASGITransport(app, client=(address, 50000))
            options.setdefault("base_url", "http://localhost/_elements/")
            return await stack.enter_async_context(httpx2.AsyncClient(transport=transport, **options))

        yield client
