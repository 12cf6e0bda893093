"""Running an app inside the test's own process, and reading what it recorded."""

from contextlib import asynccontextmanager
from datetime import timedelta
from types import SimpleNamespace
from uuid import uuid4

import asyncpg

from elements_cron.jobs.declaring.limits import rules_of
from elements_cron.store import processes
from elements_cron.store.processes import WorkerClass, WorkerPresence
from elements_cron.store.session import UserSession
from tests.support.waiting import eventually

# Short enough for a test to wait out, and long enough for a busy machine to renew in time.
QUICK = {"lease": 2, "drain_timeout": 2}


@asynccontextmanager
async def serving(app):
    """Runs the lifespan, as uvicorn would."""
    async with app.router.lifespan_context(app):
        yield app


async def runs(db, name=None, status=None):
    query = """
        select * from elements.cron_runs
        where name = coalesce($1, name) and status = coalesce($2, status) order by id
    """
    return await db.fetch(query, name, status)


async def until_runs(db, name, status="succeeded", count=1, timeout=30):
    async def enough():
        found = await runs(db, name, status)
        return found if len(found) >= count else None

    return await eventually(enough, timeout, f"{name!r} has fewer than {count} {status} runs")


async def until_job(db, job_id, state, timeout=30):
    query = "select * from elements.jobs where id = $1 and state = $2"
    return await eventually(lambda: db.fetchrow(query, job_id, state), timeout, f"job {job_id} is not {state}")


async def register_worker(db, *job_classes):
    """For tests that make a worker's statements themselves. Returns its id."""
    options = [job_class.__job_options__ for job_class in job_classes]
    classes = [
        WorkerClass(o.name, o.version, o.priority, rules_of(o.limits, o.name) or None, o.name, o.catch_up)
        for o in options
    ]
    session = UserSession(SimpleNamespace(schema="elements"), db) if isinstance(db, asyncpg.Connection) else db
    await processes.register_worker(
        session, WorkerPresence(worker_id := uuid4(), "test", [], 10, classes), timedelta(1)
    )
    return worker_id


async def rewind(db, interval):
    """As if every replica had been down for this long."""
    await db.execute("update elements.cron_schedules set since = since - $1::interval", interval)
    await db.execute("update elements.cron_tasks set last_tick = last_tick - $1::interval", interval)


def seconds_accounted_for(rows):
    """Each second that an every-second task's history covers, by a run or in a missed row, in order."""
    spans = [(row["scheduled_at"], row["missed_until"] or row["scheduled_at"]) for row in rows]
    return sorted(
        second for first, last in spans for second in range(int(first.timestamp()), int(last.timestamp()) + 1)
    )


def unbroken(seconds):
    return list(seconds) == list(range(int(seconds[0]), int(seconds[0]) + len(seconds)))
