"""The two apps of docs/adopting.md, as the page gives them, under uvicorn and beside a worker."""

import re
import sys
from urllib.parse import unquote, urlsplit

import httpx2
import pytest
from django.db.backends.postgresql.features import DatabaseFeatures

from elements_cron import Cron
from tests.support.postgres import postgres_binaries
from tests.support.processes import REPOSITORY
from tests.support.waiting import eventually

needs_djangos_postgres = pytest.mark.skipif(
    postgres_binaries().major < DatabaseFeatures.minimum_database_version[0], reason="Django needs a newer Postgres"
)

# Each order with an even id breaks this rule at the commit, after its job has been enqueued.
ORDERS = """
    create table shop_order (id serial primary key, receipt_sent boolean not null);
    create function refuse() returns trigger language plpgsql as $$ begin raise 'even'; end $$;
    create constraint trigger odd after insert on shop_order initially deferred
    for each row when (new.id % 2 = 0) execute function refuse();
"""

DJANGO_PROJECT = {
    "shop/models.py": """
from django.db import models

class Order(models.Model):
    receipt_sent = models.BooleanField(default=False)
""",
    "mysite/urls.py": """
from django.urls import path
from shop.views import place_order

urlpatterns = [path("orders", place_order)]
""",
}

# As a management command would, with no app running. With USE_TZ off, Django drops the offsets of instants.
COMMAND = """
import asyncio, sys
if sys.argv[1] == "psycopg2":
    sys.modules["psycopg"] = None

import django
django.setup()
from datetime import UTC, datetime
from asgiref.sync import async_to_sync
from django.db import connection, connections, transaction
from shop.jobs import SendReceipt, cron

for commit in (False, True):
    with transaction.atomic():
        key = f"{sys.argv[1]} {commit}"
        job_id = SendReceipt(order_id=0).schedule_sync(repeat="every day at 8am", key=key, connection=connection)
        assert cron.jobs.signal_sync(job_id, "paid", {"share": "50%"}, connection=connections["default"])
        repeated = datetime(2031, 11, 2, 7, 30, tzinfo=UTC)  # Chicago's second 01:30.
        other = SendReceipt(order_id=0).schedule_sync(at=repeated, connection=connection)
        assert async_to_sync(cron.jobs.cancel)(other, connection=connection)
        assert async_to_sync(cron.jobs.get)(other, connection=connection).run_at == repeated
        transaction.set_rollback(not commit)

async def view():
    return [await SendReceipt(order_id=0).schedule(connection=each) for each in (connection, connections["default"])]

with transaction.atomic():
    ids = async_to_sync(view)()
    ids += [asyncio.run(SendReceipt(order_id=0).schedule(connection=c)) for c in (connection, connections["default"])]
    assert all(async_to_sync(cron.jobs.get)(job_id, connection=connection) for job_id in ids)
    transaction.set_rollback(True)
assert len(asyncio.run(view())) == 2
assert connection.Database.__name__ == sys.argv[1]
"""


@pytest.fixture
async def project(processes, database_url, db):
    url = urlsplit(database_url)
    login = {"USER": url.username, "PASSWORD": unquote(url.password), "HOST": url.hostname, "PORT": url.port}
    settings = {
        "DATABASES": {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], **login}},
        "INSTALLED_APPS": ["shop"],
        "ROOT_URLCONF": "mysite.urls",
        "ALLOWED_HOSTS": ["127.0.0.1"],
        "SECRET_KEY": "not-a-secret",
        "USE_TZ": False,
        "TIME_ZONE": "America/Chicago",
    }
    files = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", (REPOSITORY / "docs/adopting.md").read_text(), re.DOTALL))
    files |= DJANGO_PROJECT | {"mysite/settings.py": "\n".join(f"{name} = {v!r}" for name, v in settings.items())}
    for name, source in files.items():
        (path := processes.folder / name).parent.mkdir(exist_ok=True)
        path.write_text(source)
    await db.execute(ORDERS)


@pytest.mark.parametrize(
    ("target", "scheme"),
    [("main:app", "+psycopg"), pytest.param("mysite.asgi:application", "", marks=needs_djangos_postgres)],
)
async def test_an_order_and_its_job_commit_together(project, processes, database_url, db, target, scheme):
    env = {"DATABASE_URL": database_url.replace("postgresql", f"postgresql{scheme}"), "ELEMENTS_ADMIN_TOKEN": "token"}
    server = processes.uvicorn(target, env=env)
    processes.elements("worker", target, env=env)
    await server.ready(60)
    options = {"base_url": server.url, "headers": {"Connection": "close"}, "trust_env": False, "timeout": 30}
    async with httpx2.AsyncClient(**options) as client:
        assert [(await client.post("/orders")).status_code for _ in range(3)] == [200, 500, 200]
        await client.post("/_elements/cron/tasks/count_orders/run", headers={"Authorization": "Bearer token"})
    await server.logged("orders: 2")
    await eventually(lambda: db.fetchval("select bool_and(receipt_sent) from shop_order"), 60)
    assert await db.fetchval("select array_agg(fields ->> 'order_id' order by id) from elements.jobs") == ["1", "3"]


@needs_djangos_postgres
async def test_a_management_command_needs_no_running_app(project, processes, database_url, db):
    async with Cron(database_url=database_url).connect():
        pass
    env = {"DJANGO_SETTINGS_MODULE": "mysite.settings"}
    for command in [processes.start([sys.executable, "-c", COMMAND, name], env) for name in ("psycopg", "psycopg2")]:
        assert await command.exited(60) == 0
    stored = "select key, extract(hour from run_at at time zone 'Europe/Berlin') from elements.jobs order by key"
    assert list(map(tuple, await db.fetch(stored)))[:2] == [("psycopg True", 8), ("psycopg2 True", 8)]
    assert await db.fetchval("select count(*) from elements.jobs") == 8
    assert await db.fetchval("select count(*) from elements.job_signals") == 2
