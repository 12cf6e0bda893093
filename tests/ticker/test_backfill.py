"""Backfills, and a job that is declared as a task. The clock starts at 2026-01-01 12:00 UTC."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from elements_cron import App, Cron, Job, JobFailed, Tick, sql
from elements_cron.store import pruning
from elements_cron.store.reports import history
from tests.support.apps import runs, serving, until_runs

ticks, down = [], set()


def january(day, hour=9):
    return datetime(2026, 1, day, hour, tzinfo=UTC)


def days():
    return [tick.scheduled_at.day for tick in ticks]


class Billing(Job, name="backfill: billing"):
    async def run(self):
        assert self.context.idempotency_key == self.context.tick.idempotency_key
        ticks.append(self.context.tick)


@pytest.fixture
def cron(cluster, request):
    cron = Cron(database_url=cluster.url)

    def export(tick: Tick):
        if tick.scheduled_at.day in down:
            raise OSError
        ticks.append(tick)

    cron("every day at 10am", "export", getattr(request, "param", export), tz="Europe/Berlin")
    ticks.clear()
    down.clear()
    return cron


async def missed(cron):
    gaps = await history.missed_since(cron._lifecycle.connected().reports, january(1))
    return sum(gap.ticks for gap in gaps)


@pytest.mark.parametrize("cron", [Billing], indirect=True)
async def test_a_job_as_a_task_is_told_each_of_its_days_and_a_repeat_has_the_same_key(cron, clock, leap):
    await leap(days=3)
    await clock.advance()
    await cron.run_now("export", january(3))
    await clock.advance()
    assert days() == [2, 3, 4, 3]
    assert (ticks[1], len({tick.idempotency_key for tick in ticks})) == (ticks[3], 3)
    assert (ticks[0].name, str(ticks[0].scheduled_at.tzinfo), ticks[0].scheduled_at.hour) == (
        "export",
        "Europe/Berlin",
        10,
    )


class Refused(Job, name="backfill: refused"):
    async def run(self):
        ticks.append((self.context.tick.scheduled_at.day, self.context.idempotency_key))
        raise JobFailed

    async def on_failure(self, error):
        ticks.append((self.context.tick.scheduled_at.day, self.context.idempotency_key))


@pytest.mark.parametrize("cron", [Refused], indirect=True)
async def test_on_failure_and_a_fresh_start_have_the_tick_and_keys_of_their_own(cron, clock):
    await clock.advance("1 day", raise_errors=False)
    [job] = await cron.jobs.list(Refused)
    await cron.jobs.retry(job.id, afresh=True)
    await clock.advance(raise_errors=False)
    assert ([day for day, _ in ticks], len(set(ticks))) == ([2] * 4, 4)


async def test_a_backfill_runs_what_has_no_success_once_and_it_is_no_longer_missed(cron, clock, leap):
    down.add(3)
    await clock.advance("1 day")
    with pytest.raises(OSError):
        await clock.advance("1 day")
    down.clear()
    await leap(days=4)
    await clock.advance()
    assert (days(), await missed(cron)) == ([2, 7], 3)
    assert [await cron.backfill("export", january(1), january(5)) for _ in range(2)] == [4, 0]
    await clock.advance()
    assert (days()[2:], await missed(cron)) == ([1, 3, 4, 5], 1)
    await cron.run_now("export", january(4))
    await clock.advance()
    assert await missed(cron) == 1
    assert await cron.backfill("export", january(1), january(31)) == 1
    await clock.advance()
    assert (days()[7:], await missed(cron)) == ([6], 0)


@pytest.mark.parametrize("cron", [Billing], indirect=True)
async def test_again_runs_them_all_under_new_keys(cron, clock):
    await clock.advance("2 days")
    for _ in range(2):
        assert [await cron.backfill("export", january(2), january(3), again=True) for _ in range(2)] == [2, 0]
        await clock.advance()
    assert (days(), len({tick.idempotency_key for tick in ticks})) == ([2, 3] * 3, 6)


async def test_a_backfill_during_an_outage_does_not_double_the_latest_tick(cron, clock, leap):
    await leap(days=4)
    assert await cron.backfill("export", january(4), clock.now) == 2
    await clock.advance("1 day")
    assert (days(), await missed(cron)) == ([4, 5, 6], 2)


async def test_it_does_not_guess_at_ticks_whose_history_is_pruned(cron, clock, monkeypatch):
    monkeypatch.setattr(pruning, "RUNS_ALWAYS_KEPT", 1)
    await clock.advance("5 days")
    await pruning.prune_runs(cron._lifecycle.connected().reports, timedelta(days=2))
    with pytest.raises(ValueError, match=r"pruned.*up to 2026-01-04T09:00"):
        await cron.backfill("export", january(1), january(6))
    assert await cron.backfill("export", january(5), january(6)) == 0
    assert await cron.backfill("export", january(1), january(1)) == 1


async def test_days_under_an_earlier_schedule_are_not_run_again(cron, clock):
    await clock.advance("2 days")
    await sql(
        cron._lifecycle.connected().database.query("select {schema}.cron_register(gen_random_uuid(), 'new', '0', $1)"),
        '[{"name": "export", "description": "every day at 15:00", "phrase": "", "position": 0, "options": {}}]',
    )
    assert await cron.backfill("export", january(2, 0), january(3, 23)) == 0


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (("exprot", january(1), january(2)), LookupError, "Did you mean 'export'"),
        (("export", january(2), january(1)), ValueError, "Swap them"),
        (("export", january(1).date(), january(2)), ValueError, "takes a datetime"),
        (("export", january(1), january(2), "no"), TypeError, "True or False"),
    ],
)
async def test_bad_input_names_the_repair(cron, clock, arguments, error, words):
    with pytest.raises(error, match=words):
        await cron.backfill(*arguments)


async def test_run_now_is_not_taken_for_the_rerun_of_an_older_tick(cron, clock, leap):
    await clock.advance("1 day")
    assert await cron.run_now("export", january(2))
    assert await cron.run_now("export")
    await leap(minutes=1)
    assert not await cron.run_now("export")
    await clock.advance()
    assert [tick.scheduled_at for tick in ticks] == [january(2), january(2), january(2, 12)]


async def test_a_backfill_outlasts_a_restart(app, db):
    gate = asyncio.Event()
    app.cron("every year", "close", gate.wait)
    async with serving(app):
        assert await app.cron.backfill("close", january(1).replace(year=2019), january(1).replace(year=2022)) == 3
        await until_runs(db, "close", "running")
        gate.set()
    async with serving(app):
        await until_runs(db, "close", count=3)
    assert [run["scheduled_at"].year for run in await runs(db, "close")] == [2020, 2021, 2022]


async def test_two_installs_give_one_tick_different_keys_and_an_install_keeps_its_own(database_url, db):
    async def key_of_a_tick():
        app, found = App(database_url=database_url), []
        app.cron("every year", "close", lambda tick: found.append(tick.idempotency_key))
        async with serving(app):
            count = len(await runs(db, "close"))
            await db.execute("delete from elements.cron_actions")
            await app.cron.run_now("close", january(1, 0))
            await until_runs(db, "close", count=count + 1)
        return found[0]

    first, again = await key_of_a_tick(), await key_of_a_tick()
    await db.execute("drop schema elements cascade")
    assert first == again != await key_of_a_tick()


async def test_a_stretch_of_missed_ticks_is_dismissed_whole_and_can_still_be_run(cron, clock, leap):
    await leap(days=4)
    await clock.advance()
    with pytest.raises(ValueError, match="together, and the range has only some"):
        await cron.dismiss("export", january(3))
    assert await cron.dismiss("export", until=january(1)) == 0
    assert ([await cron.dismiss("export") for _ in range(2)], await missed(cron)) == ([3, 0], 0)
    assert await cron.backfill("export", january(2), january(5)) == 3
