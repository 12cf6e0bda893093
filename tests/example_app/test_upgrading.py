"""A database that the first release of the CRM made, with its timers armed, serves this one."""

import subprocess

import httpx2

from elements_cron import sql
from tests.release.releases import FIRST
from tests.support.apps import serving
from tests.support.processes import REPOSITORY
from tests.support.waiting import eventually


async def test_its_rows_and_timers_carry_on(app, processes, database_url, db, monkeypatch):
    env = FIRST.environment(DATABASE_URL=database_url)
    archive = subprocess.check_output(["git", "-C", REPOSITORY, "archive", f"{FIRST.commit}:example_app"])
    subprocess.run(["tar", "-x", "-C", processes.folder], input=archive, check=True)
    old = processes.elements("worker", "index:app", env=env)
    await old.logged("is ready", 60)
    await eventually(lambda: db.fetchval("select bool_and(state in ('waiting', 'succeeded')) from elements.jobs"))
    old.terminate()
    await old.exited()

    await db.execute("update crm.reps set zone = lower(zone)")  # That release kept a zone as it was typed.
    monkeypatch.setenv("ELEMENTS_WORKER", "on")
    await db.execute("update elements.jobs set run_at = now() where name in ('SendMorningEmail', 'ChaseProposal')")
    browser = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://crm.test")
    async with serving(app), browser:
        assert (await browser.get("/")).text.count("<td>Imaginary Ironworks</td>") == 1
        assert "every day at 08:00" in (await browser.get("/reps/1")).text
        form = {"schedule": "mondays at 9am", "zone": "europe/london"}
        assert (await browser.post("/reps/1/mail/schedule", data=form)).status_code == 303
        assert (await browser.post("/reps/2/mail/now")).status_code == 303
        sent = "select count(*) >= 6 from crm.deliveries where subject similar to '%(follow-ups|proposal)%'"
        await eventually(lambda: db.fetchval(sent), 30)
        assert not await sql("select 1 from elements.job_errors")
