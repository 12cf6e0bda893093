"""`elements.enqueue`."""

import re

import asyncpg
import pytest

from elements_cron import App, Job, JobFailed, sql
from tests.support.apps import serving, until_job
from tests.support.processes import REPOSITORY


class SendWelcome(Job, queue="mail", version=3):
    user_id: int
    language: str = "en"

    async def run(self):
        return [self.user_id, self.language, self.context.version]


@pytest.fixture
def enqueue(cron, clock):
    async def enqueue(arguments):
        return (await sql(cron._lifecycle.connected().database.query(f"select {{schema}}.enqueue({arguments})")))[0][0]

    return enqueue


async def test_the_manuals_trigger_enqueues_with_its_transaction_even_while_no_worker_is_up(database_url, db):
    [trigger] = re.findall(r"```sql\n(create function.*?)```", (REPOSITORY / "docs/jobs.md").read_text(), re.DOTALL)
    app = App(database_url=database_url, worker=True)
    async with serving(app):
        await db.execute(f"create table users (id integer); {trigger}")
    await db.execute("begin; insert into users values (1); rollback; insert into users values (2)")
    [job_id] = await db.fetchval("select array_agg(id) from elements.jobs")
    async with serving(app):
        assert (await until_job(db, job_id, "succeeded"))["queue"] == "mail"
        assert await app.cron.jobs.result(job_id) == [2, "en", 3]


async def test_keys_and_times_work_as_in_schedule(cron, clock, enqueue):
    job_id = await enqueue("""'SendWelcome', '{"user_id": 1}', key => 'k', run_at => '2026-01-01 12:10Z'""")
    assert await SendWelcome(user_id=2).schedule(key="k") == job_id
    await enqueue("""'SendWelcome', '{"user_id": 3}', run_at => '2026-01-01 12:20Z', key => 'k', replace => true""")
    await clock.advance("19m")
    assert (await cron.jobs.get(job_id)).state == "pending"
    await clock.advance("1m")
    assert await cron.jobs.result(job_id) == [3, "en", 3]


@pytest.mark.parametrize(
    ("fields", "named"), [("{}", "user_id"), ('{"user_id": "x"}', "user_id"), ('{"user_id": 1, "lang": "de"}', "lang")]
)
async def test_fields_that_do_not_fit_fail_the_job_and_are_named(cron, clock, enqueue, fields, named):
    job_id = await enqueue(f"'SendWelcome', '{fields}'")
    with pytest.raises(JobFailed, match=rf"(?s)enqueue\(\).*{named}"):
        await clock.advance()
    assert (await cron.jobs.get(job_id)).state == "failed"


async def test_bad_arguments_are_refused(enqueue):
    for arguments, message in {
        "null": "name must",
        "'A', '[1]'": "JSON object",
        "'A', null": "JSON object",
        "'A', jsonb_build_object('a', repeat('x', 1000000))": "1 MB",
        "'A', run_at => 'infinity'": "run_at must",
        "'A', key => ' '": "key must",
        "'A', replace => true": "needs a key",
    }.items():
        with pytest.raises(asyncpg.InvalidParameterValueError, match=message):
            await enqueue(arguments)
