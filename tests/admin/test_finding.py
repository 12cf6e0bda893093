"""Searching jobs, grouping their failures, and acting on many."""

import re
import traceback
from contextlib import suppress
from datetime import UTC, datetime

import psycopg
import pytest

from elements_cron import Job, JobFailed
from elements_cron.admin.web import jobs as routes
from elements_cron.store.jobs import search
from elements_cron.testing import harness
from tests.support.apps import serving

PAGE = {"accept": "text/html"}
MIDNIGHT = datetime(2031, 3, 3, tzinfo=UTC)
HISTORY = """
    insert into elements.jobs (name, queue, fields, phase, state, run_at, created_at, finished_at, keep_until)
    select $1, 'default', jsonb_build_object('n', n), replace($2, 'pending', 'queued'), $2, now(), now(),
           case when $2 <> 'pending' then now() end, case when $2 <> 'pending' then now() + interval '1 day' end
    from generate_series(1, $3) n
"""


class FoundCharge(Job, queue="billing"):
    customer: dict = {}  # noqa: RUF012
    fault: str = ""

    async def run(self):
        if self.fault:
            raise JobFailed(self.fault)


class FoundMail(FoundCharge, queue="mail"): ...


async def run_all(clock):
    while True:
        with suppress(JobFailed):
            return await clock.advance()


async def found(client, **filters):
    return [job["id"] for job in (await client.get("cron/jobs", params=filters)).json()["jobs"]]


async def test_a_search_finds_what_people_know_of_a_job(app, visit):
    async with harness(app, MIDNIGHT) as clock:
        client = await visit(app)
        zoe = await FoundCharge(customer={"people": [{"name": 'Zoë "Z" O\\Neil', "seats": 4711}]}).schedule()
        declined = await FoundCharge(fault="Card DECLINED, 100% sure").schedule(key="Order_A")
        await run_all(clock)
        await clock.advance("3h")
        mail = await FoundMail(customer={"name": "zoey"}).schedule(delay="1 day")
        for filters, expected in [
            ({"q": " ZOË "}, [zoe]),
            ({"q": "zo"}, [mail, zoe]),
            ({"q": '"ZOEY"'}, [mail]),
            ({"q": '"zoe"'}, []),
            ({"q": 'ë "z" o\\n'}, [zoe]),
            ({"q": "4711"}, [zoe]),
            ({"q": "people"}, []),
            ({"q": f"#{mail}"}, [mail]),
            ({"q": "order_a"}, [declined]),
            ({"q": "dmail"}, [mail]),
            ({"q": "declined, 100%"}, [declined]),
            ({"q": "%"}, [declined]),
            ({"q": "z.e"}, []),
            ({"q": "zo", "state": "Succeeded"}, [zoe]),
            ({"q": "zo", "name": "FoundMail"}, [mail]),
            ({"queue": "billing"}, [declined, zoe]),
            ({"since": "2h"}, [mail]),
            ({"until": "2031-03-03 02:00+01:00", "state": "failed"}, [declined]),
            ({"name": " foundMAIL ", "since": "Yesterday", "until": "2031-3-3"}, [mail]),
            ({"queue": "Billing ", "until": "2031-03-02"}, []),
            ({"queue": "Billing ", "since": "2031-03-03", "until": "2031-03-03 01:00"}, [declined, zoe]),
            ({"q": "", "name": "", "since": ""}, [mail, declined, zoe]),
        ]:
            assert await found(client, **filters) == expected, filters
        await app.cron.jobs.retry(declined)
        assert await found(client, q="declined, 100", state="pending") == [declined]
        assert await found(client, q="JobFailed") == [declined]  # It is only in an earlier attempt's error.
        assert [job.id for job in await app.cron.jobs.list(FoundCharge, search="zoË", until="1h")] == [zoe]
        for query in ("since=soon", "since=2031-02-30", "since=1h&until=2h", "q=%00", f"q={'x' * 1001}", "parent=x"):
            assert (await client.get(f"cron/jobs?{query}")).status_code == 400, query


async def test_a_long_search_says_how_far_it_looked_and_goes_on(app, db, visit, monkeypatch):
    monkeypatch.setattr(routes, "SEARCH_SECONDS", 0)
    async with serving(app):
        client = await visit(app)
        oldest = await FoundCharge(customer={"name": "needle"}).schedule(key="needle")
        await db.execute(HISTORY, "Hay", "succeeded", 1200)
        answer = (await client.get("cron/jobs?q=needle")).json()
        assert (answer["jobs"], answer["stopped_early"], answer["looked_at"]) == ([], True, 500)
        assert [job["id"] for job in answer["exact"]] == [oldest]
        assert "Looked at 500 jobs" in (await client.get("cron/jobs?q=needle", headers=PAGE)).text
        while answer["next_before"]:
            answer = (await client.get(f"cron/jobs?q=needle&before={answer['next_before']}")).json()
        assert [job["id"] for job in answer["jobs"]] == [oldest]
        assert [job.id for job in await app.cron.jobs.list(search="NEEDLE")] == [oldest]


class Explaining:
    def __init__(self, db):
        self.db, self.pages = db, 0

    async def fetch(self, template, *args):
        query = template.replace("{schema}", "elements")
        plan = await self.db.fetchval(f"explain (analyze, buffers, format json) {query}", *args)
        self.pages += sum(int(re.search(rf'"Shared {kind} Blocks": (\d+)', plan)[1]) for kind in ("Hit", "Read"))
        return await self.db.fetch(query, *args)


async def test_a_name_or_a_state_reads_no_more_of_a_long_history(app, db):
    async with serving(app):
        pass
    for name, state, jobs in [("Old", "failed", 3), ("Old", "succeeded", 4000), ("Old", "pending", 2)]:
        await db.execute(HISTORY, name, state, jobs)
    await db.execute(HISTORY, "New", "succeeded", 30_000)
    await db.execute("analyze elements.jobs")
    assert await db.fetchval("select relpages from pg_class where oid = 'elements.jobs'::regclass") > 500
    for name in (None, "Old", "New", "Unknown"):
        for state in (None, "pending", "running", "failed", "succeeded"):
            for before in (None, 2000):
                session, wanted = Explaining(db), search.JobFilter(name=name, state=state, before=before)
                query = """
                    select id from elements.jobs where name = coalesce($1, name) and state = coalesce($2, state)
                    and id < coalesce($3, id + 1) order by id desc limit 50
                """
                expected = [row[0] for row in await db.fetch(query, name, state, before)]
                assert (await search.find(session, wanted, 50)).ids == expected
                assert session.pages < 60, wanted


def trace_of(error):
    try:
        raise error from KeyError("cause")
    except Exception:
        return traceback.format_exc()


async def test_errors_of_one_cause_are_of_one_kind(app, db):
    async with serving(app):
        pass
    timeout = "It ran for longer than its timeout of 5 seconds.\n\n" + trace_of(RuntimeError())
    for error, kind in [
        (trace_of(ValueError("no customer 4711 at 10.0.0.8:443\nmore")), "ValueError: no customer # at #:#"),
        (trace_of(OSError(111, "refused")), "ConnectionRefusedError: [Errno 111] refused"),
        (trace_of(OSError("HTTP 503 for ann@example.com, cus_N4ffr9")), "OSError: HTTP 503 for #, #"),
        (trace_of(OSError("row fedcbafe-0b1c-4c0e-9a57-3b8e5d2f41c9 in s3")), "OSError: row # in s3"),
        (trace_of(ExceptionGroup("several", [OSError("inner")])), "OSError: inner"),
        (timeout, "It ran for longer than its timeout of # seconds."),
        ("Its worker died.", "Its worker died."),
    ]:
        assert await db.fetchval("select elements.error_kind($1)", error) == kind


async def test_an_outage_is_one_line_and_one_retry(app, visit):
    async with harness(app, MIDNIGHT) as clock:
        client = await visit(app)
        outage = [await FoundCharge(fault=f"no route for tenant {n}").schedule(key=str(n)) for n in range(65)]
        other = await FoundCharge(fault="card declined").schedule()
        await run_all(clock)
        overview = (await client.get("cron")).json()
        assert (overview["verdict"]["text"], len(overview["failed_jobs"])) == ("66 failed jobs", 10)
        groups = (await client.get("cron/jobs?state=failed")).json()["failures"]
        assert [(group["name"], group["jobs"]) for group in groups] == [("FoundCharge", 65), ("FoundCharge", 1)]

        filters = {"state": "failed", "error": groups[0]["kind"]}
        preview = (await client.get("cron/jobs/preview", params=filters)).json()
        assert (preview["matches"], preview["eligible"]) == (65, 65)
        late = await FoundCharge(fault="no route for tenant 99").schedule()
        await run_all(clock)
        await FoundCharge().schedule(key="0", delay="1h")
        confirmed = {name: value for name, value in preview["filters"].items() if value}
        outcome = (await client.post("cron/jobs/retry", params=confirmed)).json()
        assert outcome == {"changed": True, "done": 64, "skipped": 1, "reasons": {"another job has taken its key": 1}}
        assert await found(client, state="failed") == [late, other, outage[0]]
        story = (await client.get(f"cron/jobs/{outage[1]}")).json()
        assert ([error["attempt"] for error in story["errors"]], story["actions"][0]["by"]) == (
            [1],
            "admin at 127.0.0.1",
        )

        outcome = (await client.post("cron/jobs/cancel?q=tenant")).json()
        assert (outcome["done"], outcome["reasons"]) == (64, {"it has failed": 2})
        outcome = await app.cron.jobs.retry_all(FoundCharge, state="cancelled", search="tenant 6", by="ann")
        assert (outcome.done, outcome.skipped) == (6, 0)
        assert (await app.cron.jobs.cancel_all(queue="billing", state="pending")).done == 7


async def test_a_bulk_action_needs_a_filter_and_a_pause_a_real_class(app, visit):
    async with serving(app):
        client = await visit(app)
        job_id = await FoundMail().schedule()
        for query in ("", "?q=&name=", "?q=%20", "?before=99", "?status=pending", "?state=pending&limit=1"):
            assert (await client.post(f"cron/jobs/cancel{query}")).status_code == 400, query
        with pytest.raises(ValueError, match="every job there is"):
            await app.cron.jobs.cancel_all()
        with pytest.raises(TypeError, match="Did you mean 'state'"):
            await app.cron.jobs.cancel_all(FoundMail, stat="failed")
        for action, call in (("retry", app.cron.jobs.retry_all), ("cancel", app.cron.jobs.cancel_all)):
            assert (await client.post(f"cron/jobs/{action}?name=FoundMial")).status_code == 404
            with pytest.raises(LookupError, match="Did you mean 'FoundMail'"):
                await call("FoundMial")
        assert await found(client, state="pending") == [job_id]
        misspelt = await client.post("cron/jobs/pause?name=foundmail")
        assert (misspelt.status_code, "Did you mean 'FoundMail'" in misspelt.json()["error"]) == (404, True)
        assert (await client.post("cron/jobs/pause?name=FoundMail", json={"note": "SMTP"})).json() == {"changed": True}
        assert [(row["name"], row["note"]) for row in (await client.get("cron")).json()["paused"]] == [
            ("FoundMail", "SMTP")
        ]
        assert [(await client.post("cron/jobs/resume?name=FoundMail")).json()["changed"] for _ in "12"] == [True, False]


async def test_a_bulk_action_joins_the_callers_transaction(app, database_url):
    async with serving(app), await psycopg.AsyncConnection.connect(database_url) as connection:
        job_id, jobs = await FoundMail(customer={"share": "100%"}).schedule(), app.cron.jobs
        assert (await jobs.cancel_all(search="100%", since="1h", connection=connection)).done == 1
        assert (await jobs.retry_all(FoundMail, state="cancelled", connection=connection)).done == 1
        assert (await jobs.cancel_all(FoundMail, connection=connection)).done == 1
        await connection.rollback()
        assert (await jobs.get(job_id)).state == "pending"


async def test_plots_count_what_ended_and_how_long_it_waited(app, visit):
    async with harness(app, MIDNIGHT) as clock:
        await app.cron.jobs.pause(FoundMail)
        await FoundMail().schedule()
        await FoundCharge(fault="no").schedule(delay="10m")
        await FoundCharge().schedule(repeat="every 20m", key="k")
        with suppress(JobFailed):
            await clock.advance("10m")
        await clock.advance("20m")
        await app.cron.jobs.resume(FoundMail)
        await clock.advance()
        client = await visit(app)

        async def busy(query):
            periods = (await client.get(f"cron/jobs/activity{query}")).json()["activity"]["periods"]
            return [
                (row["succeeded"], row["failed"], row["waited"]) for row in periods if row["succeeded"] or row["failed"]
            ]

        assert await busy("") == [(0, 1, None), (1, 0, 0), (1, 0, 1800)]
        assert await busy("?name=FoundMail&since=7d") == [(1, 0, 1800)]
