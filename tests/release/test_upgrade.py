"""The released code itself, from git, meets today's."""

import asyncio
import json
import sys
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx2
import pytest

from elements_cron.store import migrations
from tests.release.releases import LAST, RELEASES
from tests.release.shop_tables import TABLES
from tests.support.apps import runs, seconds_accounted_for, unbroken, until_job
from tests.support.waiting import eventually

SHOP = "tests.release.shop:app"
IN_FLIGHT = """
    select elements.jobs_enqueue(
        'shop.Bill', 'default', '{"ref": "in flight", "trouble": "hang"}',
        null, '0', null, null, null, false, null, null)
"""


async def keep_ordering(server, accepted):
    async with httpx2.AsyncClient(trust_env=False, timeout=30) as client:
        for number in count():
            with suppress(httpx2.HTTPError):
                accepted[f"{number}."] = (await client.post(f"{server.url}/orders/{number}.")).raise_for_status().json()
            await asyncio.sleep(0.05)


async def test_the_last_release_is_still_running_when_todays_code_migrates(database_url, db, processes):
    env = {"DATABASE_URL": database_url, "ELEMENTS_WORKER": "on", "ELEMENTS_ONLY": "beat, shop.*", "ELEMENTS_LEASE": 2}
    beats = "select count(*) from effects where ref = 'beat'"
    await db.execute(f"{TABLES}; insert into obstacles values ('in flight')")
    old, accepted = await processes.uvicorn(SHOP, env=LAST.environment(**env)).ready(), {}
    in_flight = await db.fetchval(IN_FLIGHT)
    ordering = asyncio.create_task(keep_ordering(old, accepted))
    await eventually(lambda: len(accepted) >= 5 and db.fetchval("select true from effects where ref = 'in flight'"))

    await processes.uvicorn(SHOP, env=env).ready()
    assert await migrations.version(db, "elements") == migrations.LATEST
    before = await db.fetchval(beats)
    await eventually(lambda: db.fetchval(f"select ({beats}) >= {before} + 3"))
    ordering.cancel()
    await eventually(
        lambda: db.fetchval("select true from elements.jobs where id = $1 and phase = 'running'", in_flight)
    )
    await db.execute("delete from obstacles")

    assert (await until_job(db, in_flight, "succeeded"))["attempts"] == 1
    for ref, job_ids in accepted.items():
        for job_id in job_ids:
            await until_job(db, job_id, "succeeded")
        done = await db.fetchval("select array_agg(distinct what order by what) from effects where ref = $1", ref)
        assert done == ["charged 39.80 by 2200", "drafted", "hello"]
    assert not await db.fetch("table elements.job_errors")
    async with db.transaction(isolation="repeatable_read"):
        ticks = [row["what"] for row in await db.fetch("select what from effects where ref = 'beat'")]
        history = await runs(db, "beat")
    assert len(ticks) == len(set(ticks)) == sum(run["status"] == "succeeded" for run in history)
    assert unbroken(seconds_accounted_for([run for run in history if run["status"] != "interrupted"]))


IN_THE_FOLDER = """
import asyncio, json
from elements_cron import sql
from tests.release.shop import Mail, app

async def main():
    async with app.cron.connect():
        await Mail(ref="one more").schedule(delay="1h")
        jobs, [(version,)] = await app.cron.jobs.list(), await sql("select max(version) from elements.migrations")
        print(json.dumps([len(jobs), version]))

asyncio.run(main())
"""


@pytest.fixture
def project():
    """Within reach of the user that root runs Postgres as, so that the data stays inside it."""
    with tempfile.TemporaryDirectory(prefix="elements-test-") as folder:
        Path(folder).chmod(0o755)
        yield folder


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.commit)
async def test_a_releases_embedded_folder_opens(project, processes, release):
    async def run(env):
        program = processes.start([sys.executable, "-c", IN_THE_FOLDER], env, cwd=project)
        assert await program.exited(60) == 0
        return json.loads(program.output.splitlines()[-1])

    env = {"ELEMENTS_DATABASE_URL": "embedded"}
    assert await run(release.environment(**env)) == [1, release.schema_version]
    assert await run(env) == [2, migrations.LATEST]
