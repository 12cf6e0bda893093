"""What each release stored opens whole, and what was written against it keeps working."""

import json
import sys
from dataclasses import asdict
from datetime import UTC, datetime
from uuid import UUID, uuid5

import pytest

from elements_cron import Cron, parse_schedule
from tests.release.releases import KEPT, LAST, RELEASES
from tests.support.apps import runs, until_runs
from tests.support.waiting import eventually

CHARGED = ["drafted", "charged 39.80 by 2200"]
FIRST_TURN = ["first edition, turn 1, same key: True"]
# By job: its state once all that is owed has been done, and all that it ever did, before the dump and since.
FINISHED = {
    "sent": ("succeeded", ['ünï "quoted"']),
    "delayed": ("succeeded", ["hello"]),
    "far off": ("pending", []),
    "asleep": ("succeeded", CHARGED),
    "asleep for long": ("waiting", ["drafted"]),
    "backing off": ("succeeded", CHARGED),
    "running": ("succeeded", CHARGED),
    "replacement": ("succeeded", CHARGED),
    "polling": ("succeeded", ["woke to poll"]),
    "one-shot": ("succeeded", ["day 15, 00:30"]),
    "between turns": ("waiting", FIRST_TURN),
    "mid-turn": ("waiting", FIRST_TURN),
    "cancelled": ("cancelled", []),
    "cancelled asleep": ("cancelled", ["drafted"]),
    "cancelled running": ("cancelled", ["drafted"]),
    "cancelled timer": ("cancelled", []),
    "failed": ("failed", ["drafted"]),
}
RETRIED = {
    "cancelled": ("succeeded", ["hello"]),
    "cancelled asleep": ("succeeded", CHARGED),
    "cancelled running": ("succeeded", CHARGED),
    "cancelled timer": ("waiting", FIRST_TURN),
    "failed": ("succeeded", CHARGED),
}
ASSEMBLED = "['in flight 0.0', 'in flight 1.0', 'in flight 1.1'], same key: True"
BOOKS = ["good after [], same key: True", "fine after ['good', 'bad'], same key: True"]
# The same for what only the dump of schema 9 has.
WORKSHOP = {
    "awaiting": ("waiting", []),
    "in flight": ("succeeded", [ASSEMBLED]),
    "in flight 1.1": ("succeeded", ["in flight 1.1, same key: True"]),
    "blamed": ("failed", []),
    "at the bench": ("succeeded", ["one, same key: True"]),
    "held": ("succeeded", ["one, same key: True"]),
    "over the rate": ("pending", []),
    "alarms": ("waiting", ["woke for soon"]),
    "books": ("waiting", BOOKS),
    "conversation": ("waiting", ["I have seen 1.", "looked up 7", "I have seen 2."]),
    "jittered": ("waiting", FIRST_TURN),
}
WORKSHOP_STEERED = {
    "awaiting": ("succeeded", ["['taken', 'late', 'unread'], same key: True"]),
    "blamed": ("succeeded", ["['blamed 0.0', 'blamed 0.1'], same key: True"]),
    "blamed 0.0": ("succeeded", ["blamed 0.0, same key: True"]),
    "books": (
        "waiting",
        [*BOOKS, "bad after ['good'], same key: True", "unread after ['good', 'bad', 'fine'], same key: True"],
    ),
}
STORIES = """
    select fields ->> 'ref', state, array(select what from effects where ref = fields ->> 'ref' order by id)
    from elements.jobs
"""
# What the docs name, and the tables that an upgrade has no reason to touch.
UNCHANGED = [
    "select id, name, fields, queue, key, idempotency_key, created_at, finished_at, error from elements.jobs",
    "select id, job_id, attempt, status, error, gave_up, failed_at, worker from elements.job_errors",
    "select job_id, position, kind, name, until from elements.job_journal where job_id < 21",
    "select result from elements.job_journal where kind = 'step' and result is not null and job_id < 21",
    "select to_jsonb(runs) - 'dismissed_at' from elements.cron_runs runs",
    *(f"table elements.cron_{name}" for name in ("tasks", "requests", "actions")),
]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: f"schema {release.schema_version}")


async def until_stories(db, expected):
    found = {}

    async def told():
        found.update({ref: (state, effects) for ref, state, effects in await db.fetch(STORIES) if ref in expected})
        return found == expected

    await eventually(told, 60, lambda: {ref: story for ref, story in found.items() if story != expected[ref]})


@each_release
async def test_the_dump_opens_whole(database_url, db, release):
    async def tables():
        return [sorted(map(str, await db.fetch(query))) for query in UNCHANGED]

    await release.restore(database_url)
    before = await tables()
    async with (cron := Cron(database_url=database_url)).connect():
        records = json.loads(json.dumps([asdict(record) for record in await cron.jobs.list()], default=str))
    assert all(before) and await tables() == before
    as_released = json.loads(await db.fetchval("table job_records"))
    for old in as_released:
        if old["state"] == "running":  # It runs again, and that uses no attempt.
            old |= {"state": "pending", "attempts": old["attempts"] - 1} | (
                {"phase": "stopping"} if "phase" in old else {}
            )
        elif old.get("phase") == "held":  # Until a worker has sorted it again.
            old["phase"] = "queued"
    assert [{key: new[key] for key in old} for new, old in zip(records, as_released, strict=True)] == as_released
    assert not await db.fetch("select 1 from elements.cron_schedules where description like '%2999%'")


@each_release
async def test_the_dumps_unfinished_work_finishes(database_url, db, processes, release):
    await release.restore(database_url)
    await db.execute("delete from obstacles")
    env = {"DATABASE_URL": database_url, "ELEMENTS_WORKER": "on", "ELEMENTS_LEASE": 2, "SHOP_BACKOFF": 0.01}
    await processes.uvicorn(f"tests.release.{'workshop' if release is LAST else 'shop'}:app", env=env).ready()
    second_edition = ("waiting", ["second edition, turn 1, same key: True"])
    await until_stories(db, FINISHED | {"rescheduled": second_edition})
    assert await db.fetchval("select array_agg(what) from effects where ref = 'mid-turn, replaced'") == FIRST_TURN

    async with (cron := Cron(database_url=database_url)).connect():
        for job in await cron.jobs.list():
            if job.fields["ref"] in RETRIED:
                await cron.jobs.retry(job.id)
    await until_stories(db, FINISHED | RETRIED)

    if release is LAST:
        await until_stories(db, WORKSHOP)
        async with cron.connect():
            ids = {job.fields["ref"]: job.id for job in await cron.jobs.list()}
            await cron.jobs.signal(ids["awaiting"], "b", "a repeat", idempotency_key="taken once")
            await cron.jobs.signal(ids["awaiting"], "b", "late")
            await cron.jobs.retry(ids["blamed"])
            await cron.jobs.retry(ids["books"], turn=3)
            await cron.jobs.resume("shop.Books")
        await until_stories(db, WORKSHOP | WORKSHOP_STEERED)

    # The run that was killed, the one that was asked for, the years without a replica, and the latest tick.
    await until_runs(db, "archive", count=2)
    archive = await runs(db, "archive")
    assert sorted(run["status"] for run in archive) == ["lost", "missed", "succeeded", "succeeded"]
    assert (datetime(2021, 3, 1, 1, tzinfo=UTC), "ada") in [(r["scheduled_at"], r["requested_by"]) for r in archive]
    gap, *_ = await until_runs(db, "beat", "missed")
    last_kept = max(run["scheduled_at"] for run in await runs(db, "beat") if run["id"] < gap["id"])
    assert (gap["scheduled_at"] - last_kept).total_seconds() == 1
    assert gap["missed_count"] == (gap["missed_until"] - last_kept).total_seconds()
    assert [run["status"] for run in await runs(db, "newsletter")] == ["failed"], "it is still paused"


async def test_a_program_that_uses_the_whole_released_surface_meets_all_of_it(database_url, processes):
    program = processes.start([sys.executable, "-m", "tests.release.surface"], {"DATABASE_URL": database_url})
    assert await program.exited(100) == 0
    assert sorted(set((KEPT / "surface.txt").read_text("utf-8").splitlines()) - set(program.output.splitlines())) == []


async def test_stored_timers_keep_their_meaning_and_the_install_its_keys(database_url, db):
    async def descriptions():
        query = """
            select spec ->> 'description' from elements.job_timers where spec ->> 'reason' = 'BYWEEKNO'
            union all select wake #>> '{timer,description}' from elements.job_turns where job_id = 14 and number = 1
            union all select replacement #>> '{timer,description}' from elements.jobs where id = 14
        """
        return [row[0] for row in await db.fetch(query)]

    rules = [
        "FREQ=YEARLY;BYWEEKNO=20",
        "DTSTART;TZID=Europe/Berlin:20270519T090000 RRULE:FREQ=YEARLY;WKST=SU;INTERVAL=2;BYMONTH=5;BYWEEKNO=-1,20",
        "FREQ=WEEKLY;UNTIL=20400101;BYWEEKNO=20,21;BYHOUR=9 EXDATE;VALUE=DATE:20270518",
        "FREQ=MONTHLY;BYWEEKNO=20;BYSETPOS=2",
        "FREQ=YEARLY;BYWEEKNO=20;BYMONTHDAY=19",
        "FREQ=YEARLY;BYWEEKNO=20;BYDAY=TU",
        "FREQ=DAILY;BYWEEKNO=20",
    ]
    program = f"""if True:
        import datetime, json
        from elements_cron import parse_schedule
        for schedule in map(parse_schedule, {rules!r}):
            ticks = [datetime.datetime(2027, 1, 1, tzinfo=datetime.UTC)]
            ticks += (schedule.next_after(ticks[-1]) for _ in range(9))
            print(json.dumps([schedule.describe(), ticks], default=str))
    """
    released = [json.loads(line) for line in LAST.python("-c", program).splitlines()]
    specs = [{"description": text, "seconds": None, "reason": "BYWEEKNO", "max_fires": None} for text, _ in released]
    timers = {str(n): {"spec": spec, "armed_at": "2027-01-01", "fires": 0} for n, spec in enumerate(specs)}
    await LAST.restore(database_url)
    first = json.dumps({"timer": specs[0]})
    await db.execute("update elements.jobs set timers = $1, replacement = $2 where id = 14", json.dumps(timers), first)
    await db.execute("update elements.job_turns set wake = $1 where job_id = 14", first)
    async with (cron := Cron(database_url=database_url)).connect():
        key = cron._lifecycle.connected().idempotency_key("task archive", datetime(2027, 1, 1, tzinfo=UTC))
    namespace = UUID("6f1c0a52-7d0b-4c0e-9a57-3b8e5d2f41c9")
    assert key == str(uuid5(namespace, "elements\ntask archive\n2027-01-01T00:00:00+00:00"))
    found = []
    for schedule in map(parse_schedule, await descriptions()):
        ticks = [datetime(2027, 1, 1, tzinfo=UTC)]
        ticks += (schedule.next_after(ticks[-1]) for _ in range(9))
        found.append(list(map(str, ticks)))
    assert sorted(found) == sorted(ticks for _, ticks in [*released, released[0], released[0]])
