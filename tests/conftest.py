import gc
import os
from datetime import UTC, datetime, timedelta

import asyncpg
import psycopg
import pytest

from elements_cron import Cron
from elements_cron.store import sandbox
from elements_cron.store.migrations import scripts
from elements_cron.testing import harness
from tests.support.pgbouncer import PgBouncer
from tests.support.postgres import Cluster, folder_in_memory
from tests.support.processes import Processes, require_program
from tests.support.proxy import Proxy

# With the models' clients and the other libraries loaded, frequent collections take a tenth of a run's CPU time.
gc.set_threshold(20_000)

# Each new backend maps the buffers, and each dropped table or database scans them.
LIGHT = {"shared_buffers": "32MB"}
# The tests in these folders get a copy of the schema, which takes a tenth of the time of installing it.
NOT_ABOUT_INSTALLING = {"admin", "agents", "inapp", "jobs", "runtime", "ticker", "values"}


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    """A developer's own settings must never point a test at their database."""
    for name in list(os.environ):
        if name == "DATABASE_URL" or name.startswith(("ELEMENTS_", "PG")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def cluster():
    with Cluster(folder_in_memory(), settings=LIGHT) as cluster:
        cluster.cheapen_logins()
        yield cluster


@pytest.fixture
def own_cluster():
    """A Postgres that this test may stop or crash."""
    with Cluster(folder_in_memory(), settings=LIGHT) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def superuser(cluster):
    """Starting psql twice for each test would take longer than many of them do."""
    with psycopg.connect(cluster.url, autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def installed(cluster, superuser):
    """The name of a database that has our schema."""
    superuser.execute("create database installed")
    with psycopg.connect(cluster.url_of("installed"), autocommit=True) as connection:
        connection.execute(scripts.script("elements"))
    return "installed"


@pytest.fixture
def database_url(cluster, superuser, installed, request):
    name = cluster.new_database_name()
    template = installed if request.path.parent.name in NOT_ABOUT_INSTALLING else "template1"
    # Since 15, Postgres copies through its log unless told otherwise, which takes three times as long.
    strategy = "strategy file_copy" if superuser.info.server_version >= 150000 else ""
    superuser.execute(f"create database {name} template {template} {strategy}")
    yield cluster.url_of(name)
    superuser.execute(f"drop database if exists {name} with (force)")


@pytest.fixture
async def db(database_url):
    connection = await asyncpg.connect(database_url)
    yield connection
    connection.terminate()


@pytest.fixture
def cron(cluster):
    # The harness makes a schema of its own, which is quicker than a database for each test.
    return Cron(database_url=cluster.url)


@pytest.fixture
def clock_start():
    """Noon UTC on Thursday 1 January 2026."""
    return datetime(2026, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
async def clock(cron, clock_start):
    async with harness(cron, now=clock_start) as clock:
        yield clock


@pytest.fixture
def leap(cron, clock):
    """Moves the clock with nothing running, as in an outage."""

    async def leap(**duration):
        clock._clock.instant += timedelta(**duration)
        await sandbox.move_clock(cron._lifecycle.connected().pool, clock.now)

    return leap


@pytest.fixture
def pgbouncer_url(database_url):
    require_program("pgbouncer")
    with PgBouncer(database_url) as pgbouncer:
        yield pgbouncer.url


@pytest.fixture
def proxy(database_url):
    with Proxy(database_url) as proxy:
        yield proxy


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as processes:
        yield processes


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (processes := getattr(item, "funcargs", {}).get("processes")):
        report.sections += [(f"process {process.pid}", str(process)) for process in processes.started]
    return report
