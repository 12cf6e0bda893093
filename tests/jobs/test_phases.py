"""A job's life on real Postgres, against a small model of the table in docs/jobs.md."""

import json
import random
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import uuid4

import asyncpg
import pytest

from elements_cron import Job, JobFailed
from elements_cron.jobs.errors import Suspension
from elements_cron.jobs.working.settling import settle
from elements_cron.runtime.runs.ending import SHUTDOWN, SUCCEEDED, Ending, failure
from elements_cron.store import sandbox
from elements_cron.store.jobs import attempts
from elements_cron.store.jobs.attempts import CLAIMED, Request, claimed_job
from elements_cron.store.jobs.phases import Move, Phase
from elements_cron.store.leases import Claimant
from tests.support.apps import register_worker
from tests.support.processes import REPOSITORY

HOUR = timedelta(hours=1)
LEASE = timedelta(milliseconds=1)
FINISHED = ("succeeded", "failed", "cancelled")


class Subject(Job, name="phases: subject", max_attempts=2, backoff=0):
    value: int

    async def run(self): ...


@dataclass
class Model:
    key: str
    value: int
    due: datetime
    phase: str
    attempts: int = 0
    leased: bool = False
    change: tuple | None = None
    next_turn: datetime | None = None  # Set while a turn is under way.
    failed_turns: int = 0  # Those that have not been retried.
    reruns: int = 0  # Those that have, and wait for the turn that is under way.

    @property
    def recurs(self):
        return self.key.startswith("hourly")

    def replace(self, value, due):
        if self.phase == "between_turns":
            self.value = value
        elif self.recurs or self.leased:
            self.change = (value, due)
        else:
            self.value, self.due, self.phase, self.attempts, self.change = value, due, "queued", 0, None

    def start(self, now):
        if self.phase == "between_turns":
            self.next_turn = next_hour(now)
        self.attempts += self.phase != "sleeping"
        self.phase, self.leased = "running", True

    def end(self, how, now):
        self.leased = False
        if self.phase != "running":
            if self.phase == "queued" and self.change and not self.recurs:
                self.replace(*self.change)
            return
        if how == "wait":
            self.phase, self.due = "sleeping", now + HOUR / 2
        elif how == "shut down":
            self.phase, self.attempts = "queued", self.attempts - 1
        elif how in ("raise", "die") and self.attempts < 2:
            self.phase, self.due = "queued", now
        else:
            self.phase = "succeeded" if how == "return" else "failed"
        if self.recurs and self.phase in FINISHED:
            self.failed_turns += self.phase == "failed"
            self.value = (self.change or [self.value])[0]
            self.phase, self.due, self.attempts = "between_turns", self.next_turn, 0
            self.change = self.next_turn = None
            self.rerun(now)
        elif self.change and not self.recurs:
            self.replace(*self.change)

    def rerun(self, now):
        if self.phase == "between_turns" and self.reruns:
            self.phase, self.next_turn, self.due, self.reruns = "queued", self.due, now, self.reruns - 1

    def retry(self, now):
        if self.phase not in FINISHED:
            self.failed_turns, self.reruns = self.failed_turns - 1, self.reruns + 1
            self.rerun(now)
        elif self.recurs and not self.next_turn:
            self.phase = "between_turns"
        else:
            self.phase, self.attempts, self.due = "queued", 0, max(self.due, now)
            if self.change and not self.recurs:
                self.replace(*self.change)


def next_hour(now):
    return now.replace(minute=0, second=0, microsecond=0) + HOUR


class Trial:
    def __init__(self, cron, now, seed):
        self.cron, self.now, self.random = cron, now, random.Random(seed)
        self.pool = cron._lifecycle.connected().pool
        self.models, self.tokens, self.seen = {}, {}, set()

    def holder(self, key):
        return next((id for id, job in self.models.items() if job.key == key and job.phase not in FINISHED), None)

    def some_job(self):
        return self.random.choice(list(self.models)[-5:] + [id for id in self.models if self.models[id].recurs][-2:])

    async def enqueue(self):
        key, value = self.random.choice(["a", "b", "c", "d", "hourly 1", "hourly 2"]), self.random.randrange(10**6)
        delay, replace = self.random.choice([0, 0, 1]) * HOUR / 3, self.random.random() < 0.7
        options, due, phase = {"delay": delay, "replace": replace}, self.now + delay, "queued"
        if key.startswith("hourly"):
            options, due, phase, replace = {"repeat": "every hour"}, next_hour(self.now), "between_turns", True
        job_id = await Subject(value=value).schedule(key=key, **options)
        if (holder := self.holder(key)) is None:
            assert job_id not in self.models
            self.models[job_id] = Model(key, value, due, phase)
        else:
            assert job_id == holder
            if replace:
                self.models[holder].replace(value, due)

    async def claim(self):
        token = uuid4()
        claimed = (await self.exchange(token, wanted=100)).claimed
        due = {
            id: job
            for id, job in self.models.items()
            if job.phase in ("queued", "sleeping", "between_turns") and job.due <= self.now and not job.leased
        }
        assert {job.id: json.loads(job.fields)["value"] for job in claimed} == {id: due[id].value for id in due}
        for job_id, job in due.items():
            job.start(self.now)
            self.tokens[job_id] = token

    async def end(self):
        if not self.tokens:
            return
        job_id, how = self.random.choice(list(self.tokens)), self.random.choice(list(self.endings()))
        token = self.tokens.pop(job_id)
        if how == "die":
            await self.pass_time(2 * LEASE)
            token = uuid4()
            await self.pool.fetch("update {schema}.jobs set token = $2 where id = $1", job_id, zombie := uuid4())
            claimant, alive = Claimant(token, "reaper", LEASE), list(self.tokens.values())
            taken = await attempts.take_abandoned(self.pool, self.worker_id, claimant, alive)
            assert [job.id for job, *_ in taken] == [job_id]
            assert not await self.write(job_id, zombie, SUCCEEDED), "a dead worker's outcome was taken"
        assert await self.write(job_id, token, self.endings()[how]) == (self.models[job_id].phase == "running")
        self.models[job_id].end(how, self.now)

    async def cancel(self):
        job = self.models[job_id := self.some_job()]
        assert await self.cron.jobs.cancel(job_id) == (job.phase not in FINISHED)
        job.phase = job.phase if job.phase in FINISHED else "cancelled"

    async def retry(self):
        job = self.models[job_id := self.some_job()]
        await self.pool.fetch("update {schema}.job_turns set unresolved = false where status = 'missed'")
        failed_turn = job.phase not in FINISHED and job.failed_turns
        if failed_turn or (job.phase in ("failed", "cancelled") and not self.holder(job.key)):
            await self.cron.jobs.retry(job_id)
            job.retry(self.now)
        else:
            with pytest.raises(ValueError, match=f"Job {job_id}"):
                await self.cron.jobs.retry(job_id)

    async def pass_time(self, length=None):
        self.now += length or self.random.choice([0.1, 0.6, 2.5]) * HOUR
        await sandbox.move_clock(self.pool, self.now)

    def endings(self):
        return {
            "return": SUCCEEDED,
            "raise": failure(OSError()),
            "give up": failure(JobFailed()),
            "wait": Ending("waiting", None, Suspension(self.now + HOUR / 2, None, False)),
            "shut down": SHUTDOWN,
            "die": Ending("lost", "It died.", died=True),
        }

    async def write(self, job_id, token, ending):
        job = claimed_job((await self.pool.fetch(f"select {CLAIMED} from {{schema}}.jobs j where id = $1", job_id))[0])
        outcome = settle(job, str(token), ending, Subject.__job_options__, timedelta(days=30), str(token))
        self.seen.add(outcome["move"])
        if ending is SUCCEEDED:
            outcome["result"] = "null"
        return job_id in (await self.exchange(uuid4(), outcomes=[(job_id, outcome)])).written

    async def exchange(self, token, outcomes=(), wanted=0):
        request = Request(
            outcomes, [], wanted, has_limits=False, bookmarks={}, listen=False, insist=False, upkeep=False
        )
        return await attempts.exchange(
            self.pool, self.worker_id, Claimant(token, "model", LEASE), request, repeated=False
        )

    async def compare(self):
        for record in await self.cron.jobs.list(limit=20):
            job = self.models[record.id]
            phase = "stopping" if job.leased and job.phase != "running" else job.phase
            assert (record.phase, record.attempts) == (phase, job.attempts), record
            assert record.fields["value"] == (job.change or [job.value])[0], record
            assert job.phase in FINISHED or record.run_at == job.due, record
            self.seen.add(phase)


@pytest.mark.parametrize("seed", range(3))
async def test_postgres_agrees_with_the_model(cron, clock, seed):
    trial = Trial(cron, clock.now, seed)
    trial.worker_id = await register_worker(trial.pool, Subject)
    await trial.enqueue()
    moves = [trial.enqueue, trial.claim, trial.end, trial.cancel, trial.retry, trial.pass_time]
    for move in trial.random.choices(moves, [4, 4, 6, 1.5, 3, 1.5], k=400):
        await move()
        await trial.compare()
    assert trial.seen == {*Phase, *Move} - {Phase.HELD, Move.LINGER, Move.LEAVE}


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("state = 'pending'", "phase = 'running', state = 'running'"),
        ("state = 'pending'", "phase = 'paused', state = 'paused'"),
        ("state = 'pending'", "phase = 'sleeping'"),
        ("state = 'pending'", "phase = 'held'"),
        ("state = 'pending'", "state = 'succeeded', finished_at = now()"),
        ("phase = 'cancelled', state = 'cancelled', finished_at = now()", "state = 'pending'"),
        ("state = 'pending'", "finished_at = now()"),
    ],
)
async def test_what_the_table_lacks_is_refused(rows, first, then):
    await Subject(value=1).schedule()
    await rows(f"update {{schema}}.jobs set {first}")
    with pytest.raises(asyncpg.CheckViolationError):
        await rows(f"update {{schema}}.jobs set {then}")


def test_the_manual_names_every_phase_and_move():
    table = (REPOSITORY / "docs/jobs.md").read_text().partition("## A job's life")[2].partition("\n## ")[0]
    assert set(re.findall(r"`(\w+)`", table)) >= {*Phase, *Move}
