"""What a trial found: reconnecting must be cheap, because after an outage every process does it at once."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from elements_cron.store.database import Database
from elements_cron.store.url import DatabaseUrl
from tests.support.proxy import Proxy

ARRAYS = {
    "bool": [True, None],
    "int4": [1, -2],
    "int8": [2**40],
    "float8": [0.5],
    "text": ["a,b"],
    "timestamptz": [datetime(2030, 1, 2, tzinfo=UTC)],
    "interval": [timedelta(seconds=90)],
    "uuid": [uuid4()],
}


async def test_a_new_connection_through_pgbouncer_looks_up_no_types(pgbouncer_url):
    query = "select " + ", ".join(f"${number}::{name}[]" for number, name in enumerate(ARRAYS, 1))
    with Proxy(pgbouncer_url) as proxy:
        connection = await Database(DatabaseUrl.parse(proxy.url), "elements", migrate=None).connect()
        before = proxy.statements
        row = await connection.fetchrow(query, *ARRAYS.values())
        connection.terminate()
    assert list(row) == list(ARRAYS.values())
    assert proxy.statements - before == 1
