"""Chromium's EventSource, on a replica that runs no job, while workers die and replicas are replaced."""

import sys

import pytest

from elements_cron import Cron
from tests.inapp.stream_app import Chapters
from tests.support.browser import chromium

APP = "tests.inapp.stream_app:app"


@pytest.mark.parametrize("way", ["database_url", "pgbouncer_url"])
async def test_a_browser_is_left_with_each_event_once_and_in_order(request, way, processes, db):
    url = request.getfixturevalue(way)
    env = {"DATABASE_URL": url, "ELEMENTS_LEASE": 2, "ELEMENTS_DRAIN_TIMEOUT": 0}
    await db.execute("create table gates (name text); insert into gates values ('a')")
    async with Cron(database_url=url).connect():
        job_id = await Chapters().schedule()
    replica, worker = processes.uvicorn(APP, env=env), processes.elements("worker", APP, env=env)
    async with chromium() as browser:
        page = await browser.new_page()
        page.set_default_timeout(60_000)
        await page.goto(f"{(await replica.ready(60)).url}/{job_id}")
        await page.wait_for_function("kept.at(-1)?.[1] == 'b1'")

        worker.kill()
        worker = processes.elements("worker", APP, env=env)
        await page.wait_for_function("resets == 1 && kept.at(-1)[1] == 'b1'")
        await db.execute("insert into gates values ('b')")
        await page.wait_for_function("kept.at(-1)[1] == 'c1'")

        for old in (replica, worker):  # A deploy. The open stream must not keep the replica alive.
            old.terminate()
            await old.exited(20)
        await db.execute("insert into gates values ('c')")
        processes.elements("worker", APP, env=env)
        processes.start([sys.executable, *replica.argv[1:]], env)
        await page.wait_for_function("source.readyState == EventSource.CLOSED")
        kept, resets, opened, ended = await page.evaluate("[kept, resets, opened, ended]")
    assert [data for _, data in kept] == [each for c in "abc" for each in (f"chapter\n\n{c}", f"{c}1", f"{c}2")]
    assert (resets, opened, ended) == (2, 2, "succeeded")
    assert "Traceback" not in replica.output
