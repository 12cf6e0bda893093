"""Turns and their records, named timers, idempotency keys and versions."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from elements_cron import Job, JobFailed
from elements_cron.jobs.running import triggers
from elements_cron.store import pruning
from elements_cron.store.jobs import journal


async def test_a_failed_turn_runs_again_with_its_wake_and_its_steps(cron, clock, quietly, rows, seen):
    down = {2, 3}

    class Invoice(Job, name="turns: invoice", max_attempts=1):
        async def run(self):
            await self.step(seen.append, f"drafted {self.wake.number}")
            keys.append((self.wake, self.context.idempotency_key))
            if self.wake.number in down:
                raise OSError("the bank is down")

    keys, job_id = [], await Invoice().schedule(repeat="monthly", key="k")
    with pytest.raises(ValueError, match="no record that its last turn failed"):
        await cron.jobs.retry(job_id)
    assert len(await quietly("100 days")) == 2
    statuses = "select array_agg(status order by number) from {schema}.job_turns"
    assert (await rows(statuses))[0][0] == ["succeeded", "failed", "failed"]
    down.clear()
    for turn in (None, 2):
        await cron.jobs.retry(job_id, turn=turn)
        await clock.advance()
    record = await cron.jobs.get(job_id)
    assert (record.error, record.run_at) == (None, datetime(2026, 5, 1, tzinfo=UTC))
    await clock.advance("25 days")
    assert seen == [f"drafted {number}" for number in (1, 2, 3, 4)]
    assert keys[3:5] == [keys[2], keys[1]]
    assert len({key for _, key in keys}) == 4
    assert (await rows(statuses))[0][0] == ["succeeded"] * 4
    await clock.advance("20 days")
    await pruning.prune_jobs(cron._lifecycle.connected().reports)
    assert [tuple(row) for row in await rows("select turn, name from {schema}.job_journal")] == [(4, "append")]


async def test_the_idempotency_key_is_never_reused(cron, quietly, rows, seen):
    class Charge(Job, name="turns: charge", backoff="1h"):
        async def run(self):
            seen.append(self.context.idempotency_key)
            raise OSError

    job_id = await Charge().schedule(key="k")
    await quietly("2h")
    await Charge().schedule(key="k", replace=True)
    await quietly("1m")
    await rows("delete from {schema}.jobs")
    await rows("alter table {schema}.jobs alter id restart")
    assert await Charge().schedule() == job_id
    await quietly()
    assert [seen.index(key) for key in seen] == [0, 0, 2, 3]


async def test_named_timers_each_get_their_turns(cron, clock, seen):
    class Planner(Job, name="turns: planner"):
        async def run(self):
            await self.cron("2h", "often", name="a")
            await self.cron_at(when="every day at 4pm", tz="UTC", max_fires=1, name="b")
            await self.cron("3h")
            if not self.wake:
                listed.extend(await self.context.timers())
                return
            seen.append((self.wake.name, self.wake.scheduled_at.hour, self.wake.number))
            keys.add(self.wake.idempotency_key)
            if self.wake.scheduled_at.hour == 20:
                await self.cancel_cron()
                await self.cancel_cron("a")
                await self.cancel_cron("no such timer")

    listed, keys, job_id = [], set(), await Planner().schedule()
    await clock.advance("3 days")
    assert [(timer.name, timer.next_at.hour, timer.reason) for timer in listed] == [
        ("a", 14, "often"),
        (None, 15, None),
        ("b", 16, None),
    ]
    assert seen == [("a", 14, 1), (None, 15, 1), ("a", 16, 2), ("b", 16, 1), (None, 18, 2), ("a", 18, 3), ("a", 20, 4)]
    assert len(keys) == len(seen)
    assert (await cron.jobs.get(job_id)).state == "succeeded"


async def test_a_new_schedule_leaves_the_named_timers_alone(clock, seen):
    class Both(Job, name="turns: both"):
        async def run(self):
            await self.cron("5h", name="own")
            seen.append((self.wake.name, self.wake.scheduled_at.hour))

    await Both().schedule(repeat="every day at 1pm", key="k")
    await clock.advance("2h")
    await Both().schedule(repeat="every day at 8pm", key="k")
    await clock.advance("9h")
    assert seen == [(None, 13), ("own", 18), (None, 20), ("own", 23)]


async def test_only_timers_that_will_fire_count_toward_the_limit(cron, clock, rows, monkeypatch):
    monkeypatch.setattr(triggers, "MOST_TIMERS", 2)

    class Reminders(Job, name="turns: reminders"):
        async def run(self):
            await self.cron("1 day", name="daily")
            if not self.wake or self.wake.name == "daily":
                await self.cron_at(hour=15, tz="UTC", max_fires=1, name=f"once {self.context.now}")
                with pytest.raises(JobFailed, match="2 timers, which is the limit"):
                    await self.cron("1h")

    await Reminders().schedule()
    await clock.advance("6 days")
    assert len(await rows("select 1 from {schema}.job_timers")) == 4


async def test_jitter_moves_the_start_and_not_the_tick(cron, clock, seen):
    class Spread(Job, name="turns: spread"):
        async def run(self):
            seen.append((self.wake.scheduled_at, clock.now - self.wake.scheduled_at))

    start = clock.now
    job_id = await Spread().schedule(repeat="every hour until 2026-01-01", jitter="10m", key="k")
    await clock.advance("2 days")
    assert [tick for tick, _ in seen] == [start + timedelta(hours=n) for n in range(1, 12)]
    assert len({late for _, late in seen}) == 11
    assert all(timedelta(0) <= late <= timedelta(minutes=10) for _, late in seen)
    assert (await cron.jobs.get(job_id)).state == "succeeded"
    with pytest.raises(ValueError, match="has ended"):
        await Spread().schedule(repeat="every hour until 2026-01-01", key="k")


@pytest.mark.parametrize("new", [("1pm", "3h"), ("1pm", None), ("6am", "1h"), ("6am", None)])
@pytest.mark.parametrize("phase", ["between turns", "in a turn", "in a turn, twice"])
async def test_a_tick_that_jitter_has_put_off_outlasts_a_change_of_schedule(cron, clock, seen, phase, new):
    class Invoice(Job, name="turns: put off"):
        async def run(self):
            seen.append(f"{self.wake.scheduled_at:%d %H:%M:%S}")
            if phase != "between turns" and self.wake.scheduled_at.day == 1:
                await self.wait(until=datetime(2026, 1, 2, 13, 0, 2, tzinfo=UTC))

    async def repeat(hour, jitter):
        await Invoice().schedule(repeat=f"every day at {hour}", jitter=jitter, key="1")

    await repeat("1pm", "2h")
    await clock.advance("1 day")
    if phase == "in a turn, twice":
        await repeat("1pm", "4h")
    await clock.advance("1h 1s")
    assert set(seen) == {"01 13:00:00"}
    await repeat(*new)
    await clock.advance("28h")
    assert list(dict.fromkeys(seen)) == ["01 13:00:00", "02 13:00:00", "03 06:00:00" if "6am" in new else "03 13:00:00"]
    assert seen.count("02 13:00:00") == 1


def release(seen, version, steps, fields=None, **defaults):
    async def run(self):
        seen.append(f"v{version} runs a job of v{self.context.version}")
        for name in steps:
            await (self.wait("1h") if name == "wait" else self.step(getattr(str, name), "x"))

    namespace = {"run": run, "__annotations__": fields or {}, "__module__": __name__, **defaults}
    return type("Dunning", (Job,), namespace, name="turns: versions", version=version)


async def test_an_older_worker_leaves_a_newer_job_alone(cron, clock, rows, seen):
    untouched = await release(seen, 1, ["lower"])().schedule(delay="30m")
    written_to = await release(seen, 1, ["lower"])().schedule()
    enqueued_new = await release(seen, 2, ["lower", "wait", "upper"])().schedule(delay="30m")
    await clock.advance()
    release(seen, 1, ["lower"])
    await clock.advance("1 day")
    states = [(await cron.jobs.get(job_id)).state for job_id in (untouched, written_to, enqueued_new)]
    assert states == ["succeeded", "waiting", "pending"]
    release(seen, 2, ["lower", "wait", "upper"])
    await clock.advance()
    assert seen == ["v2 runs a job of v1", "v1 runs a job of v1", "v2 runs a job of v2", "v2 runs a job of v1"]


async def test_a_turn_has_the_version_that_it_began_under(clock, seen):
    await release(seen, 1, [])().schedule(repeat="every 10h", key="k")
    for version in (2, 1):
        release(seen, version, ["wait"])
        await clock.advance("10h")
    assert seen == ["v2 runs a job of v2"] * 2 + ["v1 runs a job of v1"] * 2


async def test_what_a_newer_class_drops_is_named(cron, clock, seen, caplog):
    job_id = await release(seen, 1, ["lower", "wait", "upper"], {"dry_run": bool})(dry_run=True).schedule()
    await clock.advance()
    release(seen, 1, ["lower"], {"note": str}, note="")
    await clock.advance("1h")
    record = await cron.jobs.get(job_id)
    assert record.state == "succeeded"
    for words in ("dry_run", "wait()"):
        assert words in record.warning
        assert words in caplog.text


async def test_large_entries_are_read_a_few_at_a_time(clock, monkeypatch):
    sizes, page = [], journal.results

    async def measured(*args):
        sizes.append(len(entries := await page(*args)))
        return entries

    class Heavy(Job, name="turns: heavy"):
        ballast: str

        async def run(self):
            for letter in "abcdefg":
                assert await self.step(str.__mul__, letter, 900_000) == letter * 900_000
            await self.wait(1)

    monkeypatch.setattr(journal, "results", measured)
    await Heavy(ballast="x").schedule()
    await clock.advance(1)
    assert sizes == [2, 2, 1]


@pytest.mark.parametrize("during", ["nothing", "a step", "a wait"])
async def test_giving_up_inside_a_task_group_is_final(cron, quietly, during):
    async def give_up():
        raise JobFailed("no such card")

    class Grouped(Job, name="turns: grouped", backoff=0):
        async def run(self):
            async with asyncio.TaskGroup() as group:
                group.create_task(give_up())
                if during != "nothing":
                    await (self.step(asyncio.sleep, 60) if during == "a step" else self.wait(60))

    job_id = await Grouped().schedule()
    await quietly("1h")
    record = await cron.jobs.get(job_id)
    assert (record.state, record.attempts, "no such card" in record.error) == ("failed", 1, True)


async def test_an_outcome_that_postgres_refuses_is_recorded_all_the_same(cron, quietly, rows):
    class Refused(Job, name="turns: refused", max_attempts=1):
        good: bool

        async def run(self):
            if not self.good:
                raise OSError("poison")
            return "poison"

    await rows("alter table {schema}.jobs add check (coalesce(error, result) not like '%poison%')")
    good, bad = await Refused(good=True).schedule(), await Refused(good=False).schedule()
    await quietly()
    good, bad = await cron.jobs.get(good), await cron.jobs.get(bad)
    assert (good.state, bad.state) == ("succeeded", "failed")
    assert "Postgres refused" in good.warning
    assert "Postgres refused" in bad.error


async def test_a_timer_outlasts_turns_whose_outcomes_postgres_refuses(cron, quietly, rows):
    class RefusedTurns(Job, name="turns: refused turns", max_attempts=2):
        async def run(self):
            if self.wake.number == 2:
                raise OSError("poison")
            await self.wait(1, reason="poison")
            return "poison" if self.wake.number == 1 else "fine"

    await rows("alter table {schema}.jobs add check (concat(error, result, reason) not like '%poison%')")
    job_id = await RefusedTurns().schedule(repeat="every hour", key="k")
    await quietly("3h 1m")
    turns = await rows("select status from {schema}.job_turns order by number")
    assert [turn["status"] for turn in turns] == ["succeeded", "failed", "succeeded"]
    assert (await cron.jobs.get(job_id)).phase == "between_turns"
