"""What the page says of a job is what happened."""

import threading
from contextlib import suppress
from datetime import UTC, datetime

from elements_cron import App, Job, JobFailed, Limit
from elements_cron.testing import harness
from tests.support.apps import QUICK, serving, until_job
from tests.support.waiting import eventually

PAGE = {"accept": "text/html"}
MIDNIGHT = datetime(2031, 3, 3, tzinfo=UTC)
FAULTS = set()
RELEASE = threading.Event()


class ShownPart(Job, limits=[Limit(rate="1/1h")]):
    async def run(self) -> int:
        return 21


class ShownWhole(Job):
    async def run(self) -> dict[str, int]:
        await self.step(abs, -1)
        await self.context.progress(1, 3, "counted")
        await self.wait(signal="paid")
        return {"sum": sum(await self.context.gather([ShownPart(), ShownPart()]))}


class ShownMonthly(Job):
    async def run(self):
        if self.wake.number in FAULTS:
            raise JobFailed(f"no tax table {self.wake.number}")


class ShownChat(Job):
    async def run(self):
        await self.context.remember({"said": [{"role": "user", "text": "<b>hello"}, 7], "secret": "hunter2"})
        await self.context.remember(["hunter2"])
        await self.cron_at(hour=9, minute=0, tz="UTC", max_fires=1, reason="call <Ann>", name="once")
        await self.cron(3600, reason="watch the deploy", name="hourly")


class ShownOneOff(Job):
    async def run(self):
        await self.cron_at(hour=9, minute=0, tz="UTC", max_fires=1)


class ShownOddity(Job):
    async def run(self) -> list[float]:
        await self.wait(signal="odd")
        await self.wait(signal="odd")
        return [float("inf")]


class ShownSlow(Job, timeout=0.05):
    def run(self):
        RELEASE.wait(60)


async def page_of(client, path):
    response = await client.get(f"cron/jobs{path}", headers=PAGE)
    assert response.status_code == 200
    return response.text


async def test_a_job_says_what_it_waits_for_and_then_what_happened(app, visit):
    async with harness(app, MIDNIGHT) as clock:
        client, whole = await visit(app), await ShownWhole().schedule()
        await clock.advance("1m")
        job = (await client.get(f"cron/jobs/{whole}")).json()["job"]
        assert (job["phase"], job["waits_for"]["signals"], job["progress"]["done"]) == ("sleeping", ["paid"], 1)
        for path in ("", f"/{whole}"):
            page = await page_of(client, path)
            assert ("Waits for the signal “paid”" in page, "1 of 3" in page, " 9000" in page) == (True, True, False)

        await app.cron.jobs.signal(whole, "paid", {"amount": 90})
        await clock.advance("1m")
        page = await page_of(client, "")
        assert ("Waits for 1 child." in page, "Held back by the limit" in page) == (True, True)
        assert len((await client.get(f"cron/jobs?parent={whole}&state=pending")).json()["jobs"]) == 1

        await clock.advance("2h")
        story = (await client.get(f"cron/jobs/{whole}")).json()
        assert (story["job"]["result"], story["children"]) == ({"sum": 42}, {"succeeded": 2})
        kinds = [event["kind"] for event in story["timeline"]]
        assert kinds == ["enqueued", "step", "signal", "sent", "gather", "attempt"]
        assert (story["timeline"][2]["at"][11:19], story["timeline"][2]["ended_at"][11:19]) == ("00:00:00", "00:01:00")
        assert "&#34;sum&#34;: 42" in await page_of(client, f"/{whole}")


async def test_odd_and_long_values_break_no_page(app, visit):
    async with harness(app) as clock:
        client, job_id = await visit(app), await ShownOddity().schedule()
        for data in ("a\0b", "x" * 100_000, "unread"):
            await app.cron.jobs.signal(job_id, "odd", data)
        for _ in range(2):
            assert len(await page_of(client, f"/{job_id}")) < 20_000
            story = (await client.get(f"cron/jobs/{job_id}")).json()
            await clock.advance()
        assert (story["job"]["state"], story["journal"][0]["signal"]["data"]) == ("succeeded", "a\0b")


async def test_each_failed_turn_has_its_error_and_a_retry(app, visit):
    FAULTS.update({1, 3})
    async with harness(app, MIDNIGHT) as clock:
        client, job_id = await visit(app), await ShownMonthly().schedule(repeat="every hour", key="k")
        for _ in range(3):
            with suppress(JobFailed):
                await clock.advance("1h")

        async def failed_turns():
            return [turn["turn"] for turn in (await client.get("cron/jobs?state=failed")).json()["failed_turns"]]

        assert await failed_turns() == [3, 1]
        assert (await client.get("cron")).json()["verdict"]["text"] == "1 failed job"
        for path in ("?state=failed", f"/{job_id}", f"/{job_id}?turn=1"):
            page = await page_of(client, path)
            assert ("no tax table 1" in page, f"/jobs/{job_id}/retry?turn=1" in page) == (True, True)
        FAULTS.clear()
        assert (await client.post(f"cron/jobs/{job_id}/retry?turn=2")).status_code == 409
        assert (await client.post(f"cron/jobs/{job_id}/retry?turn=1")).json() == {"changed": True}
        await clock.advance()
        assert await failed_turns() == [3]
        assert (await client.post("cron/jobs/retry?name=ShownMonthly")).json()["done"] == 1
        await clock.advance()
        assert (await failed_turns(), (await client.get("cron")).json()["verdict"]["level"]) == ([], "ok")
        timeline = (await client.get(f"cron/jobs/{job_id}?turn=1")).json()["timeline"]
        assert [event["what"] for event in timeline] == [
            "Enqueued",
            "Turn 1",
            "Attempt 1",
            "Retried by admin at 127.0.0.1",
        ]
        assert (await client.get(f"cron/jobs/{job_id}?turn=9")).status_code == 404


async def test_a_conversation_and_its_timers_are_text(app, visit):
    async with harness(app, MIDNIGHT) as clock:
        client, chat, one_off = await visit(app), await ShownChat().schedule(), await ShownOneOff().schedule()
        await clock.advance()
        page = await page_of(client, f"/{chat}")
        assert all(text in page for text in ("&lt;b&gt;hello", "call &lt;Ann&gt;", "watch the deploy", "every 1 hour"))
        assert "hunter2" not in page + (await client.get(f"cron/jobs/{chat}")).text
        for path in ("?name=ShownOneOff", f"/{one_off}"):
            page = await page_of(client, path)
            assert ("Fires once" in page, "Repeats" in page) == (True, False)


async def test_a_job_with_no_worker_is_warned_of_everywhere(app, db, visit):
    async with serving(app):
        client, due, later = await visit(app), await ShownWhole().schedule(), await ShownWhole().schedule(delay="1h")
        for path, warned in (("", True), (f"/{due}", True), (f"/{later}", False)):
            assert ("no live worker knows them" in await page_of(client, path)) == warned
        await db.execute(  # As the only worker leaves it when it is killed.
            """update elements.jobs set phase = 'running', state = 'running', attempts = 1, token = gen_random_uuid(),
            worker = 'w:1', started_at = now() where id = $1""",
            due,
        )
        overview = (await client.get("cron")).json()
        assert overview["verdict"]["level"] == "warning"
        assert f"Job {due} (“ShownWhole”) was running on w:1" in overview["warnings"][0]
        assert "has gone silent" in await page_of(client, f"/{due}")


async def test_a_plain_job_is_overdue_and_then_stopping(database_url, db, visit):
    async with serving(app := App(database_url=database_url, dev=True, worker=True, ticker=False, **QUICK)):
        client, job_id = await visit(app), await ShownSlow().schedule()
        try:

            async def warnings():
                return (await client.get("cron")).json()["warnings"]

            assert f"Job {job_id} (“ShownSlow”) is overdue" in (await eventually(warnings))[0]
            await client.post(f"cron/jobs/{job_id}/cancel")
            assert (await client.get(f"cron/jobs/{job_id}")).json()["job"]["phase"] == "stopping"
            assert "has not ended yet" in await page_of(client, "")
        finally:
            RELEASE.set()


async def test_a_jobs_own_warning_is_on_its_page(database_url, db, visit):
    async with serving(app := App(database_url=database_url, dev=True, worker=True, ticker=False, **QUICK)):
        await app.cron.jobs.pause(ShownPart)
        job_id = await ShownPart().schedule()
        await db.execute("""update elements.jobs set fields = '{"dry_run": true}'""")
        await app.cron.jobs.resume(ShownPart)
        await until_job(db, job_id, "succeeded")
        [warning] = (await (await visit(app)).get(f"cron/jobs/{job_id}")).json()["warnings"]
        assert "dry_run" in warning
