"""What needs a Python process of its own: Django's settings, a script's children, and late annotations."""

import sys
from urllib.parse import unquote, urlsplit

import pytest

from tests.drivers.test_adopting import needs_djangos_postgres
from tests.support.apps import until_job

MAIN = """
if __name__ == "__main__":
    import asyncio
    from elements_cron.testing import harness

    async def main():
        async with harness(cron) as clock:
            async def result(job):
                job_id = await job.schedule()
                await clock.advance()
                return await cron.jobs.result(job_id)
            await check(clock, result)

    asyncio.run(main())
    print("checked")
"""


@pytest.fixture
def run(processes, database_url):
    async def run(source, *argv):
        (processes.folder / "script.py").write_text(source + MAIN)
        process = processes.start([sys.executable, *(argv or ["script.py"])], {"DATABASE_URL": database_url})
        assert await process.exited(90) == 0
        assert "checked" in process.output

    return run


POOLS = """
import multiprocessing, os, sys
from concurrent.futures import ProcessPoolExecutor
from elements_cron import Cron, Job

cron, wrapped = Cron(), []

@cron.around
def in_the_child(run):
    wrapped.append([run.kind, run.name, run.job.method, os.getpid()])
    yield

def double(n):
    return 2 * n

class Pools(Job, process=True):
    method: str

    def run(self):
        with ProcessPoolExecutor(1, multiprocessing.get_context(self.method)) as pool:
            is_wrapped = wrapped[-1] == ["job", "Pools", self.method, os.getpid()]
            return [pool.submit(double, 21).result(), sys.flags.optimize, sys.argv[1:], is_wrapped]

async def check(clock, result):
    for method in ("spawn", "forkserver"):
        if (found := await result(Pools(method=method))) != [42, 1, ["--fast"], True] or wrapped:
            sys.exit(str(found))
"""


@pytest.mark.parametrize("way", [["script.py"], ["-m", "script"]], ids=" ".join)
async def test_a_scripts_child_has_its_flags_arguments_and_middleware_and_can_start_pools(run, way):
    await run(POOLS, "-O", *way, "--fast")


DJANGO = """
import asyncio, django
from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import connection
from elements_cron import Cron, Job, sql

settings.configure(DATABASES={"default": DATABASE})
django.setup()
cron, held = Cron(), []

def backend():
    with connection.cursor() as cursor:
        cursor.execute("select pg_backend_pid()")
        held.append(connection.connection)  # So that it is not closed by being collected.
        return cursor.fetchone()[0]

class Threaded(Job):
    def run(self):
        return backend()

class Apart(Threaded, process=True):
    pass

class Awaited(Job):
    async def run(self):
        return await sync_to_async(backend)()

class Stepped(Job):
    async def run(self):
        return await self.step(backend)

cron("every hour", "task", lambda: sync_to_async(backend)())

async def check(clock, result):
    for job in (Threaded(), Apart(), Awaited(), Stepped()):
        for _ in range(2):
            await sql("select pg_terminate_backend($1, 5000)", await result(job))
    await clock.advance("1h")
    assert len(held) == 7 and all(each.closed for each in held)
"""


@needs_djangos_postgres
async def test_no_kind_of_run_is_left_with_a_django_connection_that_postgres_dropped(run, database_url):
    url = urlsplit(database_url)
    database = {"USER": url.username, "PASSWORD": unquote(url.password), "HOST": url.hostname, "PORT": url.port}
    database |= {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:]}
    await run(f"DATABASE = {database | {'CONN_MAX_AGE': None, 'CONN_HEALTH_CHECKS': True}!r}\n{DJANGO}")


REHEARSED = """
import asyncio, os
from contextlib import nullcontext
from typing import Annotated
from fastapi import Depends, FastAPI, Request
from elements_cron import Cron, Job

(cron := Cron(worker=True)).attach(app := FastAPI(lifespan=lambda _: nullcontext({"db": "db"})))

def get_db(request: Request):
    yield request.state.db
    print("committed")

class Sleeps(Job):
    async def run(self, db: Annotated[str, Depends(get_db)]):
        await self.step(len, db)
        if "RETURN_EARLY" not in os.environ:
            await self.wait("1 day")
"""


async def test_a_rehearsal_opens_dependencies_and_lets_none_commit(processes, database_url, db):
    (processes.folder / "index.py").write_text(REHEARSED)
    env = {"DATABASE_URL": database_url}
    await processes.elements("worker", "index:app", env=env).logged("is ready", 60)
    await until_job(db, await db.fetchval("select elements.enqueue('Sleeps')"), "waiting")
    same, changed = (
        processes.elements("jobs", "check", "--replay", env=env | {"RETURN_EARLY": early, "COLUMNS": 200})
        for early in (None, 1)
    )
    assert [await same.exited(60), await changed.exited(60)] == [0, 1]
    assert "It returns before" in changed.output
    assert "committed" not in same.output + changed.output


LATE = """
from typing import TYPE_CHECKING, Annotated
from fastapi import Depends
from pydantic import BaseModel
from elements_cron import Cron, Job

if TYPE_CHECKING:
    from decimal import Decimal
    from elements_cron import Tick
    from sqlalchemy import orm

cron, seen = Cron(), []

def get_db() -> orm.Session:
    return "db"

@cron("every hour")
def task(when: Tick, db: Annotated[orm.Session, Depends(get_db)], rate: Decimal | None = None):
    seen.append((when.name, db, rate))

async def total(rate: Decimal | None) -> list[int]:
    return [1]

class Ship(Job):
    address: Address

    async def run(self, db: Annotated[orm.Session, Depends(get_db)]) -> Address:
        seen.append((await self.step(total, None), db))
        return self.address

class Address(BaseModel):
    city: str

async def check(clock, result):
    assert await result(Ship(address={"city": "Bern"})) == Address(city="Bern")
    await clock.advance("1h")
    assert seen == [([1], "db"), ("task", "db", None)]
"""


async def test_annotations_may_name_later_classes_and_imports_for_type_checkers(run):
    await run("from __future__ import annotations\n" * (sys.version_info < (3, 14)) + LATE)
