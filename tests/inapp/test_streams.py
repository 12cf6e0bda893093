"""`emit` and `stream`, on the harness. test_stream_replicas.py has real processes and a browser."""

import asyncio
from contextlib import aclosing, suppress

import httpx2
import pytest
from fastapi import Request

from elements_cron import Job, JobFailed, sql, step, transaction
from elements_cron.jobs.streams import writer
from elements_cron.store import pruning
from elements_cron.testing import harness
from tests.support.waiting import eventually
from tests.values.child_app import Does


def obeyed(events):
    """The data that a reader is left with."""
    kept = []
    for event in events:
        if event.kind == "reset":
            kept = [each for each in kept if each.id <= event.data]
        elif event.kind == "data":
            kept.append(event)
    return [event.data for event in kept]


@pytest.fixture
def follow(cron, clock):
    """Runs a job to its end beside a reader that keeps up with each attempt. Returns the events that it got."""

    async def follow(job, between=None):
        job_id, events = await job.schedule(), []

        async def read():
            async for event in cron.jobs.stream(job_id):
                events.append(event)

        reading = asyncio.create_task(read())
        newest = cron._lifecycle.connected().database.query("select max(last_id) from {schema}.job_events")
        for _ in range(20):
            with suppress(OSError):
                await clock.advance("30s")
            [(last_id,)] = await sql(newest)
            await eventually(lambda: events and events[-1].id >= last_id)  # noqa: B023
            if (await cron.jobs.get(job_id)).finished_at:
                break
            if between:
                await between(job_id)
        await asyncio.wait_for(reading, 20)
        assert obeyed([event async for event in cron.jobs.stream(job_id)]) == obeyed(events)
        stored = [event.id for event in events if event.kind != "progress"]
        assert stored == sorted(set(stored))
        return events

    return follow


def failing(times):
    left = [times]

    def fail():
        if left[0]:
            left[0] -= 1
            raise OSError("cut short")

    return fail


async def test_a_replay_emits_nothing_again_even_if_its_data_differs(follow):
    passes = []

    class Exports(Job):
        async def run(self):
            passes.append(None)
            for page in range(3):
                await self.context.emit([page, len(passes)])
                await self.step(self.render, page)
                await self.wait("1m")
            await self.context.progress(3, total=3)

        def render(self, page):
            self.context.emit_sync(f"page\n{page}")

    events = await follow(Exports())
    assert [event[1:] for event in events] == [
        *(("data", data) for page in range(3) for data in ([page, page + 1], f"page\n{page}")),
        ("progress", {"done": 3, "total": 3, "note": None}),
        ("end", {"state": "succeeded"}),
    ]


async def test_what_a_failed_try_sent_is_taken_back_and_no_more(follow):
    in_step, in_run = failing(2), failing(1)

    class Flaky(Job, name="streams: flaky", backoff="40s"):
        async def run(self):
            await self.context.emit("start")
            await self.step(self.words)
            await self.context.emit("after")
            in_run()

        @step(atomic=True)
        async def words(self):
            await self.context.emit("one")
            in_step()
            await self.context.emit("two")

    events = await follow(Flaky())
    assert [event.data if event.kind == "data" else event.kind for event in events] == [
        *("start", "one", "reset", "one", "reset", "one", "two", "after", "reset", "after", "end")
    ]
    assert obeyed(events) == ["start", "one", "two", "after"]


async def test_a_reset_keeps_the_events_of_steps_that_ran_beside_the_failed_one(follow):
    fail, first_has_emitted = failing(1), asyncio.Event()

    class Branches(Job, name="streams: branches", backoff="40s"):
        async def run(self):
            await asyncio.gather(*map(self.branch, "ab"))
            await self.wait("1m")

        async def branch(self, name):
            await self.step(self.work, name)
            await self.context.emit(f"{name} is saved")

        async def work(self, name):
            if name == "b":
                await first_has_emitted.wait()
            await self.context.emit(name)
            first_has_emitted.set()
            if name == "a":
                await asyncio.sleep(0.05)
                fail()

    assert sorted(obeyed(await follow(Branches()))) == ["a", "a is saved", "b", "b is saved"]


async def test_a_replay_that_takes_a_shorter_way_still_sends_its_last_event(follow):
    polls = []

    class Polls(Job, name="streams: polls"):
        async def run(self):
            await self.context.emit("started")
            while polls.append(None) or len(polls) < 4:
                await self.wait("1m")
            await self.context.emit("done")

    assert obeyed(await follow(Polls())) == ["started", "done"]


async def test_a_replace_starts_the_stream_again(follow):
    class Drafts(Job, name="streams: drafts"):
        text: str

        async def run(self):
            await self.context.emit(self.text)
            await self.wait("1m" if self.text == "new" else "1h")

        def schedule(self):
            return super().schedule(key="k", replace=True)

    once = [Drafts(text="new")]
    events = await follow(Drafts(text="old"), lambda _: once.pop().schedule() if once else asyncio.sleep(0))
    assert obeyed(events) == ["new"]


async def test_a_reader_goes_on_after_any_id_and_past_the_end_of_a_job_that_is_retried(cron, clock):
    fail = failing(1)

    class Counts(Job, name="streams: counts", max_attempts=1):
        def run(self):
            fail()
            for number in range(20_000):
                self.context.emit_sync(number)

    job_id = await Counts().schedule()
    with pytest.raises(OSError):
        await clock.advance()
    [end] = [event async for event in cron.jobs.stream(job_id)]
    assert end[1:] == ("end", {"state": "failed"})
    await cron.jobs.retry(job_id)
    await clock.advance()
    events = [event async for event in cron.jobs.stream(job_id, after=end.id)]
    assert obeyed(events) == list(range(20_000))
    assert [event async for event in cron.jobs.stream(job_id, after=events[12_345].id)] == events[12_346:]


async def test_a_child_process_can_emit(follow):
    assert obeyed(await follow(Does(what="emit"))) == [0, 1, 2]


async def test_a_thousand_readers_share_a_connection_and_a_stalled_one_holds_up_nobody(cron, clock):
    class Chatty(Job, name="streams: chatty"):
        async def run(self):
            await self.context.emit("first")
            await self.wait("1m")
            await self.context.emit("second")

    async def read():
        async with aclosing(cron.jobs.stream(job_id)) as events:
            started.append(await anext(events))
            return [event.kind async for event in events]

    job_id, started = await Chatty().schedule(), []
    await clock.advance()
    [(since,)] = await sql("select clock_timestamp()")
    async with aclosing(cron.jobs.stream(job_id)) as stalled:
        await anext(stalled)
        readers = asyncio.gather(*(read() for _ in range(1000)))
        await eventually(lambda: len(started) == 1000)
        opened = "select count(*) from pg_stat_activity where backend_start > $1 and backend_type = 'client backend'"
        assert await sql(opened, since) == [(1,)]
        await clock.advance("1m")
        assert await readers == [["data", "end"]] * 1000


@pytest.mark.parametrize(
    ("data", "message"),
    [({1}, "would not come back from JSON"), ("x" * 100_000, "limit is 100 kB"), ("x" * 400, "this turn's events")],
    ids=["not JSON", "large event", "large stream"],
)
async def test_a_bad_event_fails_the_job_and_says_why(clock, monkeypatch, data, message):
    monkeypatch.setattr(writer, "MOST_TURN_BYTES", 1000)

    class Emits(Job, name="streams: emits"):
        async def run(self):
            for _ in range(3):
                await self.context.emit(data)
                await self.wait(1)

    await Emits().schedule()
    with pytest.raises(JobFailed, match=message):
        await clock.advance("1m")


async def test_a_stream_that_could_never_be_read_is_refused(cron, clock):
    with pytest.raises(LookupError, match="no job 7"):
        await anext(cron.jobs.stream(7))
    with pytest.raises(ValueError, match="after="):
        cron.jobs.stream(7, after="3")
    async with transaction():
        with pytest.raises(RuntimeError, match="Move it out"):
            cron.jobs.stream(7)


async def test_events_are_pruned_with_their_job_or_turn_and_ids_never_go_back(cron, clock):
    class Daily(Job, name="streams: daily", retention="1h"):
        async def run(self):
            if self.wake is None or self.wake.number < 3:
                await self.context.emit("tick")

    await Daily().schedule()
    recurring, runtime = await Daily().schedule(repeat="every day", key="k"), cron._lifecycle.connected()
    await clock.advance("5 days")
    await pruning.prune_jobs(runtime.reports, runtime.settings.retention)
    assert await sql(runtime.database.query("select job_id, last_id from {schema}.job_events")) == [(recurring, 2)]


async def test_server_sent_events_keep_text_as_data_and_end_for_good(api, cron):
    text = "a\r\n\r\nevent: end\ndata: b\u2028\0"

    class Sends(Job, name="streams: sends"):
        async def run(self):
            await self.context.emit(text)
            await self.context.emit(None)

    @api.get("/{job_id}")
    def events(job_id: int, request: Request):
        return cron.jobs.stream_response(job_id, request)

    async with harness(api) as clock, httpx2.AsyncClient(transport=httpx2.ASGITransport(api)) as client:

        def get(job_id, last=""):
            return client.get(f"http://test/{job_id}", headers={"Last-Event-ID": last})

        job_id = await Sends().schedule()
        await clock.advance()
        first = 'id: 1\r\nevent: data\r\ndata: "a\\r\\n\\r\\nevent: end\\ndata: b\u2028\\u0000"'
        rest = ["id: 2\r\nevent: data\r\ndata: null", 'id: 3\r\nevent: end\r\ndata: {"state": "succeeded"}', ""]
        assert (await get(job_id)).text.split("\r\n\r\n") == ["retry: 1000", first, *rest]
        assert (await get(job_id, "1")).text.split("\r\n\r\n")[1:] == rest
        asked = [(job_id, "3"), (job_id, "-1"), (job_id + 1, ""), (10**30, "")]
        assert [(await get(*each)).status_code for each in asked] == [204, 400, 404, 404]
