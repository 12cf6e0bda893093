"""The worker's loop. One statement writes the attempts that have ended and claims jobs for their slots."""

import asyncio
import math
import time
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from elements_cron.errors import Unavailable
from elements_cron.jobs import carrying
from elements_cron.jobs.declaring.generics import watch_for_generics
from elements_cron.jobs.declaring.handlers import handler_options, has_handler
from elements_cron.jobs.declaring.limits import rules_of
from elements_cron.jobs.declaring.model import JobModel
from elements_cron.jobs.declaring.options import JobOptions
from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.jobs.declaring.shapes import shape_of
from elements_cron.jobs.running.attempt import Attempt
from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.running.deadlines import expiry
from elements_cron.jobs.working.bookmarks import Bookmarks
from elements_cron.jobs.working.cursor import Cursor
from elements_cron.jobs.working.pace import Pace
from elements_cron.jobs.working.recording import Recording
from elements_cron.jobs.working.slots import Slots
from elements_cron.jobs.working.suspects import Suspects
from elements_cron.runtime.clock import AT_ONCE, NOT_UNTIL_WOKEN
from elements_cron.runtime.runs.batcher import Batcher
from elements_cron.runtime.runs.ending import SHUTDOWN, Ending, failure
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runs.leases import Hold, Lease
from elements_cron.runtime.runs.service import Service
from elements_cron.runtime.runtime import Runtime
from elements_cron.store import processes, pruning
from elements_cron.store.connections.failures import REJECTIONS
from elements_cron.store.jobs import attempts, journal, streams
from elements_cron.store.jobs.attempts import ClaimedJob, Exchange, PlaceReport, Request
from elements_cron.store.jobs.streams import EventBatch
from elements_cron.store.processes import WorkerClass

DEFAULT_CONCURRENCY = 10
# Below this, a statement's fixed cost outweighs what is gained by running one batch while claiming the next.
_SMALLEST_BATCH = 25
# The payload of the notification that a place in a limit has been freed. No job can have this name.
_LIMITS_TOPIC = " "


def _batch_for(jobs: int) -> int:
    """Half of them, so that Postgres works on one half while the other runs."""
    return max(math.ceil(jobs / 2), _SMALLEST_BATCH)


class Runnable(NamedTuple):
    """A class's `run`, or its `on_failure`, which has a name and options of its own."""

    job_class: type[JobModel]
    options: JobOptions
    shape: str


# A job, its share of the lease, and when it was claimed.
Taken = tuple[ClaimedJob, Hold, datetime]


class Worker(Service):
    role = "worker"
    topic = "jobs"

    def __init__(self, runtime: Runtime, concurrency: int = DEFAULT_CONCURRENCY, queues: Collection[str] = ()) -> None:
        super().__init__(runtime)
        self.workload.context = carrying.context_with(runtime.settings.carry, None, self.workload.context)
        self.pace = Pace(self)
        self.classes: dict[str, Runnable] = {}
        self._cursor = Cursor(self, self.pace)
        self._suspects = Suspects()
        self._concurrency = concurrency
        self._slots = Slots(concurrency, self._start, self._hand_back)
        self._is_claiming = True
        self._queues = queues
        self._places: list[PlaceReport] = []
        self._notes = Batcher(partial(journal.save, self.link), self.workload, most=_batch_for(concurrency))
        self._events = Batcher(self._append_events, self.workload)
        self._outcomes = Batcher(self._exchange, self.workload)
        self._outcomes.pause()  # The loop sends them with its claims, until the worker stops.
        self._watching: list[asyncio.Task[None]] = []
        self._learn_classes()

    async def step(self) -> float:
        wake_at = AT_ONCE if self._outcomes or self._places else self.pace.next_at(has_slot=self._slots.room() > 0)
        if wake_at > time.monotonic():
            return wake_at
        await self._outcomes.flush()
        # With no pause in between, Postgres works on the next batch while this one runs.
        while self.pace.claim_at == AT_ONCE and self._slots.room() >= _SMALLEST_BATCH:
            await self._outcomes.flush()
        return AT_ONCE

    async def _exchange(self, ended: list[Recording]) -> list[None]:
        with Lease(self.runtime.keeper, "jobs") as lease:
            try:
                request, reply = await self._send(lease, self._request(ended))
            except REJECTIONS as error:
                if len(ended) > 1:
                    raise  # The batcher finds the one at fault.
                ended[0].refused(error)
                return [None]
            self._slots.add([(job, lease.hold(job.id), reply.now) for job in self._in_order(reply.claimed)])
        del self._places[: len(request.places)]
        self.pace.plan(request, reply)
        self._bookmarks.move(request, reply)
        if self.loop:
            self._cursor.move(request, reply)
        self.workload.spawn(self._act_on(reply, ended))
        if reply.unregistered and not self.stopping:
            await self.link.persist(lambda _: self.join())
        if reply.next_expiry and reply.next_expiry < reply.now and not self.link.grace_left():
            await self._reap(reply.now)
        return [None] * len(ended)

    async def _append_events(self, batches: list[EventBatch]) -> list[bool | None]:
        return await self.link.persist(lambda _: streams.append(self.link, batches), giving_up_on=REJECTIONS)

    async def _act_on(self, reply: Exchange, ended: list[Recording]) -> None:
        """A task of its own, so that the next claim is sent first, and this is done while Postgres works on that."""
        self._slots.fill()
        for recording in ended:
            recording.confirm(reply)

    def _in_order(self, jobs: list[ClaimedJob]) -> list[ClaimedJob]:
        """Among equals the oldest stay first."""
        return sorted(jobs, key=lambda job: -self.classes[job.name].options.priority) if self._has_priorities else jobs

    def _start(self, taken: Taken) -> None:
        self.workload.spawn(self._run(*taken))

    async def _run(self, job: ClaimedJob, hold: Hold, now: datetime) -> None:
        started_at = time.monotonic()
        try:
            attempt, put_off = self._attempt(job, hold, now), None
            if attempt.claim.is_suspect:
                async with self._suspects.trial(job.id) as put_off:
                    ending = SHUTDOWN if put_off else await attempt.run(self.workload, self._report_start)
            else:
                ending = await attempt.run(self.workload, self._report_start)
            self._record(attempt, ending, put_off)
        except BaseException:
            hold.release()
            raise
        finally:
            self._slots.vacate(started_at)

    def _hand_back(self, taken: Taken) -> None:
        self._record(self._attempt(*taken), SHUTDOWN, put_off=timedelta())

    def _record(self, attempt: Attempt, ending: Ending, put_off: timedelta | None) -> None:
        claim = attempt.claim
        if claim.options.limits and not attempt.lingers:
            self._places.append({"id": claim.job.id, "token": claim.hold.lease.text, "ended": True})
        Recording(self, self._outcomes, attempt, ending, put_off).send()

    async def start(self) -> None:
        await super().start()
        watching = watch_for_generics(self.runtime.reports, list(self.classes), self.notice_new_classes)
        self._watching = [self.workload.spawn(watching), self.workload.spawn(self._cursor.keep_looking_behind())]

    async def join(self) -> None:
        known = [] if self.stopping else self.classes.values()
        classes = [
            WorkerClass(o.name, o.version, o.priority, rules_of(o.limits, o.name) or None, shape, o.catch_up, o.queue)
            for _, o, shape in known
        ]
        queues = sorted({each.options.queue for each in known})
        presence = processes.WorkerPresence(self.id, self.runtime.name, queues, self._concurrency, classes)
        self.runtime.keeper.worker_id, self.runtime.watchdog.slots = self.id, self._concurrency
        await processes.register_worker(self.link, presence, self.runtime.settings.lease)
        self.pace.claim_at = self.pace.look_at = AT_ONCE
        self.alarm.ring()

    async def notice_new_classes(self) -> None:
        if self._learn_classes():
            await self.link.persist(lambda _: self.join())

    def hear(self, payload: str = "") -> None:
        if not payload:  # Perhaps a running job has been cancelled.
            self.runtime.keeper.renew_now()
        if not payload or payload in self.classes or (payload == _LIMITS_TOPIC and self._limited):
            self.pace.claim_at = AT_ONCE
            self.alarm.ring()

    async def run_one(self) -> bool:
        """For the harness: runs the next due job to the end of its attempt. False if none is due."""
        await self._outcomes.flush()
        while not self._slots.holds_any and self.pace.claim_at == AT_ONCE:
            await self._outcomes.flush()
        busy, self._is_claiming = self._slots.holds_any, False  # So that writing its outcome claims no other.
        self._outcomes.resume()
        await self.workload.idle()
        self._outcomes.pause()
        self._is_claiming = True
        return busy

    async def prune(self) -> None:
        await pruning.prune_jobs(self.runtime.reports, self.runtime.settings.retention)

    def shortest_retention(self) -> timedelta:
        own = (each.options.retention for each in self.classes.values())
        return min([super().shortest_retention(), *(retention for retention in own if retention is not None)])

    def stop_claiming(self) -> None:
        super().stop_claiming()
        self._slots.close()
        for task in self._watching:
            task.cancel()
        self._outcomes.resume()
        # While it drains, other workers must not leave shared places to it.
        if self._limited and self._slots.holds_any:
            self.workload.spawn(self.farewell(self.join()))

    async def leave(self) -> None:
        self.runtime.keeper.worker_id = None
        await super().leave()

    def _learn_classes(self) -> bool:
        """True if they have changed."""
        known, settings, self.classes = self.classes, self.runtime.settings, {}
        for name, job_class in JOB_CLASSES.items():
            options = job_class.__job_options__
            if settings.allows(name) and (not self._queues or options.queue in self._queues):
                for each in (
                    (options, handler_options(options, settings.retention)) if has_handler(job_class) else (options,)
                ):
                    self.classes[each.name] = Runnable(job_class, each, shape_of(job_class))
        self._limited = {name for name, each in self.classes.items() if each.options.limits}
        self._has_priorities = any(each.options.priority for each in self.classes.values())
        self._bookmarks = Bookmarks(without=self._limited)
        return self.classes != known

    def _request(self, ended: list[Recording]) -> Request:
        self.pace.claim_at = NOT_UNTIL_WOKEN
        return Request(
            outcomes=[(each.attempt.claim.job.id, each.outcome) for each in ended],
            places=list(self._places),
            wanted=min(self._slots.room(), _batch_for(self._slots.capacity())) if self._is_claiming else 0,
            has_limits=bool(self._limited),
            bookmarks=self._bookmarks.current() if self.loop else {},
            listen=bool(self.loop),
            insist=self.pace.insist,
            upkeep=self.pace.look_at <= time.monotonic(),
            free_slots=self._slots.free,
        )

    async def _send(self, lease: Lease, request: Request) -> tuple[Request, Exchange]:
        """Returns what was asked in the end, and the reply. Raises Postgres's error if it rejects the outcomes."""

        async def attempt(repeated: bool) -> tuple[Request, Exchange]:
            # Behind a pooler no notification would arrive, and the session is not ours to lock.
            asked = request._replace(
                wanted=min(request.wanted, self._slots.room()),
                listen=request.listen and not self.link.database.pooled,
                cursor=self._cursor.current(),
            )
            asked_at = time.monotonic()
            try:
                reply = await attempts.exchange(self.link, self.id, self.claimant(lease), asked, repeated=repeated)
            except Unavailable:
                if self.loop:
                    self._cursor.after_failure(time.monotonic() - asked_at)
                raise
            self.runtime.clock.observe(reply.now, asked_at)
            return asked, reply

        try:
            return await self.link.persist(attempt, giving_up_on=REJECTIONS if request.outcomes else ())
        except REJECTIONS:
            self.pace.claim_at = AT_ONCE
            if not request.wanted:
                raise
            return await self._send(lease, request._replace(wanted=0))  # The claim may be what it rejects.

    def _attempt(self, job: ClaimedJob, hold: Hold, now: datetime) -> Attempt:
        job_class, options, shape = self.classes[job.name]
        return Attempt(
            job_class, Claim(job, options, hold, now, Execution(self.runtime), self._notes, self._events, shape)
        )

    def _report_start(self, claim: Claim) -> None:
        if claim.options.limits and any(limit.rate for limit in claim.options.limits):
            self._places.append({"id": claim.job.id, "token": claim.hold.lease.text, "ended": False})
            self.alarm.ring()

    async def _reap(self, now: datetime) -> None:
        own = list(self.runtime.keeper.leases)
        with Lease(self.runtime.keeper, "jobs") as lease:
            claimant = self.claimant(lease)
            abandoned = await self.link.persist(lambda _: attempts.take_abandoned(self.link, self.id, claimant, own))
            for job, hints, worker in abandoned:
                error = f"Worker {worker} stopped renewing its lease: it died, froze or lost the database."
                self._end_unrun(self._attempt(job, lease.hold(job.id), now), hints, Ending("lost", error, died=True))
        with Lease(self.runtime.keeper, "jobs") as lease:
            claimant = self.claimant(lease)
            for job, hints, _ in await self.link.persist(lambda _: attempts.take_expired(self.link, self.id, claimant)):
                self._end_unrun(self._attempt(job, lease.hold(job.id), now), hints, failure(expiry(hints["expires"])))
        self.pace.claim_at = AT_ONCE  # Their places are free.

    def _end_unrun(self, attempt: Attempt, hints: dict[str, Any], ending: Ending) -> None:
        variables, execution = self.runtime.settings.carry, attempt.claim.execution
        execution.failed_in = carrying.context_with(variables, hints.get("carry"), self.workload.context)
        Recording(self, self._outcomes, attempt, ending).send()
