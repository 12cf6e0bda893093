import asyncio
from datetime import timedelta

import pytest

from elements_cron import Job, JobFailed, transaction
from elements_cron.store import pruning, sandbox
from elements_cron.store.jobs import controls


@pytest.fixture
def dunning(seen):
    class Dunning(Job, name="signals: dunning", backoff="1h"):
        flaky: bool = False

        async def run(self):
            paid = await self.wait("3 days", signal=["paid", "waived"])
            seen.append(paid and (paid.name, paid.data))
            if self.flaky and self.context.attempt == 1:
                raise OSError
            return paid and paid.sent_at.isoformat()

    return Dunning


async def test_time_runs_out_or_the_signal_comes(cron, clock, dunning, seen):
    unpaid, paid = await dunning().schedule(), await dunning().schedule(key="42")
    await clock.advance("2 days")
    assert await cron.jobs.signal(dunning, "paid", {"b": 6.022e23, "a": "é"}, key="42")
    await clock.advance()
    assert repr(seen) == repr([("paid", {"b": 6.022e23, "a": "é"})])
    assert await cron.jobs.result(paid) == clock.now.isoformat()
    await clock.advance("23 hours")
    assert (await cron.jobs.get(unpaid)).phase == "sleeping"
    await clock.advance("1 hour")
    assert seen[1:] == [None]
    assert not await cron.jobs.signal(paid, "paid")
    assert not await cron.jobs.signal(dunning, "paid", key="42")
    assert not await cron.jobs.signal(10**30, "paid")


async def test_a_replay_sees_the_same_signal(cron, quietly, dunning, seen):
    job_id = await dunning(flaky=True).schedule()
    await cron.jobs.signal(job_id, "other")
    await cron.jobs.signal(job_id, "waived", 1)
    await cron.jobs.signal(job_id, "paid", 2)
    assert len(await quietly("2h")) == 1
    assert seen == [("waived", 1), ("waived", 1)]


async def test_each_is_taken_once_and_in_order(cron, clock, seen):
    class Reader(Job, name="signals: reader"):
        async def run(self):
            while (signal := await self.wait(signal="n")).data is not None:
                await self.step(seen.append, signal.data)

    job_id = await Reader().schedule()
    for number in range(12):
        for _ in range(2):
            assert await cron.jobs.signal(job_id, "n", number, idempotency_key=f"event {number}")
        await clock.advance("400 days" if number % 5 == 4 else 0) if number % 2 == 0 else None
    await cron.jobs.signal(job_id, "n")
    await clock.advance()
    assert seen == list(range(12))
    assert (await cron.jobs.get(job_id)).state == "succeeded"


@pytest.mark.parametrize(("sent_after", "expected"), [(71, ("paid", None)), (73, None)])
async def test_the_deadline_decides_however_late_the_worker_is(cron, clock, dunning, seen, sent_after, expected):
    job_id = await dunning().schedule()
    await clock.advance()
    await sandbox.move_clock(cron._lifecycle.connected().pool, clock.now + timedelta(hours=sent_after))
    await cron.jobs.signal(job_id, "paid")
    await cron.jobs.pause(dunning)
    await clock.advance("9 days")
    assert seen == []
    await cron.jobs.resume(dunning)
    await clock.advance()
    assert seen == [expected]


async def test_one_that_was_rolled_back_was_never_sent(cron, clock, dunning, seen):
    job_id = await dunning().schedule()
    await clock.advance()
    with pytest.raises(ZeroDivisionError):
        async with transaction():
            assert await cron.jobs.signal(job_id, "paid")
            raise ZeroDivisionError
    await clock.advance("3 days")
    assert seen == [None]


async def test_one_that_comes_as_the_job_goes_to_sleep_wakes_it(cron, clock, seen):
    class Racer(Job, name="signals: racer"):
        async def run(self):
            try:
                seen.append((await self.wait(signal="go")).name)
            finally:
                await asyncio.to_thread(cron.jobs.signal_sync, self.context.id, "go")

    await Racer().schedule()
    await clock.advance()
    assert seen == ["go"]


async def test_one_that_run_has_yet_to_see_outlasts_a_replace(cron, clock, dunning, seen):
    await dunning().schedule(key="1")
    await clock.advance()
    assert await cron.jobs.signal(dunning, "paid", 90, key="1")
    await dunning().schedule(key="1", replace=True)
    await clock.advance("4 days")
    assert seen == [("paid", 90)]


async def test_a_cancelled_wait_goes_on_after_a_retry(cron, clock, dunning, seen):
    job_id = await dunning().schedule()
    await clock.advance("1 day")
    await cron.jobs.cancel(job_id)
    await cron.jobs.retry(job_id)
    await clock.advance("1 day")
    await cron.jobs.signal(job_id, "paid")
    await clock.advance()
    assert seen == [("paid", None)]


async def test_bad_input(cron, clock, dunning, monkeypatch):
    job_id = await dunning().schedule(key="1")
    for arguments, keywords, message in [
        ((dunning, "paid"), {}, "key="),
        ((job_id, "paid"), {"key": "1"}, "both say"),
        ((job_id, " "), {}, "signal's name"),
        ((job_id, "paid", "x" * 10**6), {}, "1 MB"),
        ((job_id, "paid", {1, 2}), {}, "signal's data"),
        ((dunning, "paid"), {"key": 1}, "str"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            await cron.jobs.signal(*arguments, **keywords)
    monkeypatch.setattr(controls, "MOST_UNREAD_SIGNALS", 3)
    async with transaction():
        for _ in range(3):
            await cron.jobs.signal(job_id, "unheard")
        with pytest.raises(ValueError, match="unread signals"):
            await cron.jobs.signal(job_id, "unheard")
        assert await cron.jobs.get(job_id), "the sender's transaction goes on"

    class Deaf(Job, name="signals: deaf"):
        async def run(self):
            await self.wait(signal=[])

    await Deaf().schedule()
    with pytest.raises(JobFailed, match="names of signals"):
        await clock.advance()


async def test_a_listening_job_has_a_turn_and_a_memory_for_each_signal(cron, clock, quietly, seen):
    class Room(Job, name="signals: room", max_attempts=2, backoff=0):
        async def run(self):
            await self.context.listen("said")
            if not (signal := self.context.signal):
                return
            await self.context.remember(signal.data)
            await self.wait("1m")
            if signal.data == "bad" and not mended:
                raise OSError
            if signal.data == "bye":
                await self.context.listen(None)
            seen.append((signal.data, [memory.data for memory in await self.context.recall(turns=2)]))

    mended, job_id = False, await Room().schedule()
    for word in ("a", "b", "bad", "c"):
        await cron.jobs.signal(job_id, "said", word)
    assert len(await quietly("1 day")) == 2
    assert seen == [("a", []), ("b", ["a"]), ("c", ["b", "bad"])]
    assert (await cron.jobs.get(job_id)).phase == "between_turns"
    mended = True
    await cron.jobs.retry(job_id, turn=4)
    await clock.advance("100 days")
    await pruning.prune_jobs(cron._lifecycle.connected().reports)
    await cron.jobs.signal(job_id, "said", "bye")
    await clock.advance("1m")
    assert seen[3:] == [("bad", ["a", "b"]), ("bye", ["bad", "c"])]
    assert (await cron.jobs.get(job_id)).state == "succeeded"
    assert [(m.turn, m.data) for m in await cron.jobs.recall(job_id)] == list(
        enumerate(["a", "b", "bad", "c", "bye"], 2)
    )


async def test_a_job_that_starts_afresh_forgets_what_it_remembered(cron, clock):
    class Noting(Job, name="signals: noting"):
        note: str

        async def run(self):
            await self.context.remember(self.note)
            await self.wait(signal="never")

    for note in ("old", "new"):
        job_id = await Noting(note=note).schedule(key="k", replace=True)
        await clock.advance()
    assert [memory.data for memory in await cron.jobs.recall(job_id)] == ["new"]
