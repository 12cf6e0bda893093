"""A program that uses all that the last release offers: names, arguments, settings, flags and routes.

It prints what it met, a fact to a line. Later releases may add facts, and must keep every one in `kept/surface.txt`.
"""

import asyncio
import dataclasses
import inspect
import json
import os
import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from importlib.metadata import entry_points

import asyncpg
import click
import httpx2
import prometheus_client
from click.testing import CliRunner
from pydantic import BaseModel
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from starlette.applications import Starlette

import elements_cron
from elements_cron import (
    App,
    Cron,
    Job,
    JobFailed,
    ScheduleError,
    SetupError,
    parse_schedule,
    sql,
    sql_sync,
    testing,
    transaction,
)
from tests.support.waiting import eventually

URL = os.environ["DATABASE_URL"]
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
(COMMAND,) = (script.load() for script in entry_points(group="console_scripts", name="elements"))
facts, heard = set(), []


def fact(subject, value):
    facts.add(f"{subject}: {value}")


def values(subject, record, *names):
    for name in names:
        fact(f"{subject}.{name}", getattr(record, name))


def shape(subject, document):
    """The keys of a JSON document, and the type of each value that is not null."""
    if isinstance(document, dict):
        for key, value in document.items():
            fact(subject, f"has {key}")
            shape(f"{subject}.{key}", value)
    elif isinstance(document, list):
        for item in document:
            shape(f"{subject}[]", item)
    elif document is not None:
        fact(subject, "number" if type(document) in (int, float) else type(document).__name__)


def signature(subject, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            fact(subject, f"takes {parameter.name}=")
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            fact(subject, f"takes {parameter.name} in place {place}")
        if parameter.default is not parameter.empty:
            fact(subject, f"can do without {parameter.name}")


def members(subject, owner, names):
    for name in names.split():
        signature(f"{subject}.{name}", getattr(owner, name))


def flags(subject, command):
    for parameter in command.params:
        for flag in parameter.opts if isinstance(parameter, click.Option) else ():
            fact(subject, f"takes {flag}")
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            flags(f"{subject} {name}", command.get_command(context, name))


async def raises(subject, kind, call):
    try:
        await call()
    except kind:
        fact(subject, f"raises {kind.__name__}")


@asynccontextmanager
async def lifespan(_):
    yield {"greeting": "hello"}


app = App(
    routes=[],
    lifespan=lifespan,
    database_url=URL,
    dev=False,
    schema="surface",
    tz="Europe/Berlin",
    ticker=True,
    worker=True,
    serial=True,
    only="*",
    migrate=True,
    pool_size=5,
    lease="30s",
    poll_interval=30,
    drain_timeout=timedelta(seconds=2),
    retention="90 days",
    admin_token="secret",
    admin_auth=lambda request: request.headers.get("x-staff") == "yes",
)
app.cron.on_finish(heard.append)


class Plain(Job, name="plain", queue="mail", priority=3, max_attempts=2, timeout="1m", backoff=5, retention="7 days"):
    number: int = 0

    def run(self):
        fact("sql_sync", sql_sync("select $1::int + 1 as n", 1)[0]["n"])
        if self.number == 13:
            raise JobFailed("Unlucky.")


class Durable(Job):
    async def run(self):
        await self.cron(3600, reason="hourly")
        fact("step", await self.step(lambda a, b: [a, b], 1, b=2))
        await self.wait("10m", reason="a pause", preserve_worker_affinity=True)
        await self.wait(until=NOON)
        fact("context", (self.context.id > 0, self.context.attempt, self.context.state["greeting"]))
        if self.wake:
            fact("wake", (self.wake.reason, self.wake.scheduled_at.astimezone(UTC), self.wake.number))
            fact("wake.idempotency_key", type(self.wake.idempotency_key).__name__)
            await self.cancel_cron()


class Weekly(Job):
    async def run(self):
        await self.cron_at(minute=0, hour=9, day_of_week="friday", tz="America/New_York", max_fires=1, reason="weekly")
        fact("cron_at", self.wake and self.wake.scheduled_at.astimezone(UTC))


@app.cron("every year on january 2 at 2am", tz="Asia/Tokyo", timeout="5m", atomic=True, serial=False, catch_up="all")
async def yearly(tick):
    fact("tick", (tick.name, tick.state.greeting, await tick.connection.fetchval("select 1")))
    await Plain(number=1).schedule()


def broken():
    Plain(number=2).schedule_sync(delay="1000 days")
    raise RuntimeError("Broken.")


app.cron("0 0 29 2 *", "leap day", broken, max_lateness="1h")


def names():
    for module in (elements_cron, testing):
        for name in module.__all__:
            fact(module.__name__, f"has {name}")
    for function in (parse_schedule, sql, sql_sync, transaction, testing.harness):
        signature(function.__name__, function)
    members("Cron", app.cron, "__call__ attach connect on_finish pause resume run_now")
    members("Cron.jobs", app.cron.jobs, "get list cancel retry")
    members("Job", Plain(), "schedule schedule_sync schedule_many step wait cron cron_at cancel_cron")
    for record in ("FinishedRun", "JobRecord", "Tick", "Wake"):
        signature(record, getattr(elements_cron, record))
    fact("Job's own attributes", sorted(name for name in {*dir(Job)} - {*dir(BaseModel)} if name[0] != "_"))
    flags("elements", COMMAND)


def schedules():
    schedule = parse_schedule("every weekday at 8am", tz="Europe/Berlin")
    fact("describe", schedule.describe())
    fact("next_after", schedule.next_after(NOON))
    members("Schedule", schedule, "describe next_after")
    try:
        parse_schedule("every day at 5")
    except ScheduleError as error:
        fact("ScheduleError is a ValueError", isinstance(error, ValueError))


async def travelling():
    async with testing.harness(app, now=NOON, lifespan=True) as clock:
        ids = await Job.schedule_many([Durable(), Weekly()], delay="1m")
        daily = await Plain().schedule(repeat="every day at 8am", tz="UTC", key="daily")
        await clock.advance("2 days")
        fact("clock.now", clock.now)
        fact("after two days", [(await app.cron.jobs.get(job_id)).state for job_id in ids])
        record = await app.cron.jobs.get(daily)
        values("JobRecord", record, *[field.name for field in dataclasses.fields(record)][1:14])
        values("FinishedRun", next(run for run in heard if run.kind == "task"), "name", "status", "will_retry", "error")


async def enqueueing():
    first = await Plain(number=3).schedule(at=NOON + timedelta(days=9000), key="k", idempotency_key="i")
    fact("replace", await Plain(number=4).schedule(delay="1h", key="k", replace=True) == first)
    fact("list", [job.fields for job in await app.cron.jobs.list(Plain, key="k", state="pending", before=99, limit=5)])
    fact("cancel, twice", [await app.cron.jobs.cancel(first), await app.cron.jobs.cancel(first)])
    fact("retry", await app.cron.jobs.retry(first))
    fact("get, unknown", await app.cron.jobs.get(10**9))
    await raises("cancel, unknown", LookupError, lambda: app.cron.jobs.cancel(10**9))
    await raises("pause, unknown", LookupError, lambda: app.cron.pause("nothing"))
    async with transaction() as connection:
        fact("transaction", isinstance(connection, asyncpg.Connection))
        await Job.schedule_many([Plain()], at=NOON + timedelta(days=9000), connection=connection)
    engine = create_async_engine(URL.replace("postgresql:", "postgresql+asyncpg:"))
    async with AsyncSession(engine) as session:
        rolled_back = await Plain().schedule(connection=session)
    await engine.dispose()
    fact("rolled back", await app.cron.jobs.get(rolled_back))


async def at_rest(runs):
    query = """
        select where (select count(*) from surface.cron_runs where status in ('failed', 'succeeded')) = $1
          and not exists (select from surface.jobs where state = 'running' or state = 'pending' and run_at <= now())
    """
    await eventually(lambda: sql(query, runs), 60)


async def making_history():
    fact("pause", [await app.cron.pause("leap day", by="ada", note="why") for _ in range(2)])
    fact("run_now", await app.cron.run_now("leap day", by="ada", note="why"))
    fact("run_now, a past tick", await app.cron.run_now("yearly", datetime(2021, 1, 1, 17, tzinfo=UTC)))
    failed, asleep = await Plain(number=13).schedule(), await Durable().schedule()
    await at_rest(runs=2)
    for table in ("cron_runs", "job_errors", "jobs"):
        for column in dict((await sql(f"select * from surface.{table}"))[0]):
            if table != "jobs" or column in {field.name for field in dataclasses.fields(elements_cron.JobRecord)}:
                fact(table, f"has {column}")
    return failed, asleep


async def routes(failed, asleep):
    transport = httpx2.ASGITransport(app)
    async with httpx2.AsyncClient(transport=transport, base_url="http://shop/_elements/cron") as client:

        async def ask(method, path, **options):
            response = await client.request(method, path, **options)
            subject = re.sub(r"/\d+", "/ID", f"{method} {path} {options or ''}".strip())
            fact(subject, f"{response.status_code} {response.headers['content-type'].split(';')[0]}")
            if "json" in response.headers["content-type"]:
                shape(subject, response.json())

        await ask("GET", "/health")
        await ask("GET", "/")
        await ask("GET", "/jobs?limit=1&state=failed", headers={"x-staff": "yes"})
        await ask("GET", "/jobs?state=succeeded", auth=("ada", "secret"))
        client.headers["authorization"] = "Bearer secret"
        pages = ["/?q=&page=1", "/tasks/leap%20day?status=failed&before=99&limit=5", "/runs/1?before=99&limit=5"]
        pages += ["/jobs?state=failed&name=plain&before=99&limit=5", f"/jobs/{failed}", f"/jobs/{asleep}"]
        for path in pages:
            await ask("GET", path)
            await ask("GET", path, headers={"accept": "text/html"})
        for path in ("admin.css", "icon.svg"):
            await ask("GET", f"/static/{path}")
        for path in ("/tasks/yearli", "/jobs/999", "/jobs?limit=0", "/tasks/-?name=yearly&format=json"):
            await ask("GET", path)
        await ask("POST", "/tasks/yearly/pause", data={"note": "why"})
        await ask("POST", "/tasks/-/resume?name=yearly", json={"note": "why"})
        await ask("POST", "/tasks/yearly/run", json={"scheduled_at": "2022-01-02T02:00+09:00"})
        for verb in ("retry", "cancel", "retry"):
            await ask("POST", f"/jobs/{asleep}/{verb}")


def commands(failed):
    where = ["--database-url", URL, "--schema", "surface"]
    for *line, located in [
        ("cron", "list", True),
        ("cron", "runs", "leap day", "--status", "failed", "--limit", "5", "--before", "99", True),
        ("cron", "resume", "leap day", "--note", "why", True),
        ("cron", "pause", "leap day", "--note", "why", True),
        ("cron", "run", "yearly", "--at", "2023-01-01 17:00Z", "--note", "why", True),
        ("cron", "pause", "yearli", True),
        ("cron", "explain", "every day at 2:30am", "--tz", "Europe/Berlin", False),
        ("cron", "explain", "every day at 5", False),
        ("jobs", "list", "plain", "--state", "pending", "--key", "k", "--limit", "5", "--before", "99", True),
        ("jobs", "show", failed, True),
        ("jobs", "cancel", failed, True),
        ("jobs", "retry", failed, True),
        ("jobs", "list", "--limit", "0", True),
        ("db", "-sql", "select 1 as one", True),
        ("db", "migrate", True),
        ("db", "migrate", "--sql", True),
    ]:
        subject = " ".join("ID" if word == failed else word for word in ["elements", *line])
        result = CliRunner().invoke(COMMAND, [*map(str, line), "--json", *(where if located else [])])
        fact(subject, f"exits with {result.exit_code}")
        if not result.exit_code:
            shape(subject, json.loads(result.stdout))


async def attaching():
    cron, api = Cron(schema="surface", ticker=False), Starlette()
    cron.attach(api)
    async with cron.connect():
        fact("connect", (await sql("select $1::text as word", "hi"))[0]["word"])
    async with api.router.lifespan_context(api):
        fact("attach", len(await cron.jobs.list(limit=1)))
    await raises("a bad setting", SetupError, lambda: Cron(database_url="mysql://db").connect().__aenter__())


async def main():
    names()
    schedules()
    await travelling()
    async with app.router.lifespan_context(app):
        await enqueueing()
        failed, asleep = await making_history()
        await routes(failed, asleep)
        await at_rest(runs=3)
        await asyncio.to_thread(commands, failed)
        for metric in prometheus_client.REGISTRY.collect():
            for sample in metric.samples if metric.name.startswith("elements_run") else ():
                fact(f"metric {sample.name}", sorted(sample.labels))
    await attaching()
    print(*sorted(facts), sep="\n")


if __name__ == "__main__":
    asyncio.run(main())
