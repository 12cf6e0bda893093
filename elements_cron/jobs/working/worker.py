"""The worker's loop. One statement writes the attempts that have ended and claims jobs for their slots."""

import asyncio
import math
import time
from collections.abc import Collection
from datetime import datetime

from elements_cron.jobs.declaring.generics import watch_for_generics
from elements_cron.jobs.declaring.limits import rules_of
from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.jobs.running.attempt import Attempt
from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.running.replay import Shelf
from elements_cron.jobs.running.scribe import Scribe
from elements_cron.jobs.working.bookmarks import Bookmarks
from elements_cron.jobs.working.outbox import Outbox, Parcel
from elements_cron.jobs.working.pace import Pace
from elements_cron.runtime.clock import AT_ONCE, NOT_UNTIL_WOKEN
from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runs.leases import Hold, Lease
from elements_cron.runtime.runs.service import Service
from elements_cron.runtime.runtime import Runtime
from elements_cron.store import processes, pruning
from elements_cron.store.connections.failures import REJECTIONS
from elements_cron.store.jobs import attempts
from elements_cron.store.jobs.attempts import ClaimedJob, Exchange, Order, Repertoire
from elements_cron.store.text import as_array, as_json

DEFAULT_CONCURRENCY = 10
# Below this, a statement's fixed cost outweighs what is gained by running one batch while claiming the next.
_SMALLEST_BATCH = 25
# Rung when a place in a limit is freed. No job can have this name.
_LIMITS_BELL = " "


class Worker(Service):
    role = "worker"
    topic = "jobs"

    def __init__(self, runtime: Runtime, concurrency: int = DEFAULT_CONCURRENCY, queues: Collection[str] = ()) -> None:
        super().__init__(runtime)
        self.pace = Pace(self)
        self._concurrency = concurrency
        self._batch = max(math.ceil(concurrency / 2), _SMALLEST_BATCH)
        self._queues = queues
        self._running = 0
        self._started: list[int] = []  # Jobs under a rate limit, whose starts Postgres has yet to hear of.
        self._outbox = Outbox(self, self._has_news)
        self._scribe = Scribe(self.link, self.workload)
        self._shelf = Shelf()
        self._exchanging = asyncio.Lock()
        self._watching: asyncio.Task[None] | None = None
        self.learn_classes()

    async def start(self) -> None:
        await super().start()
        self._watching = self.workload.spawn(watch_for_generics(self.runtime.reports, list(self.classes), self._learn))

    async def step(self) -> float:
        wake_at = AT_ONCE if self._outbox or self._started else self.pace.next_at(has_slot=self._free() > 0)
        if wake_at > time.monotonic():
            return wake_at
        await self._exchange()
        # With no pause in between, Postgres works on the next batch while this one runs.
        while self.pace.claim_at == AT_ONCE and self._free() >= _SMALLEST_BATCH:
            await self._exchange()
        return AT_ONCE

    async def _exchange(self, *, claim: bool = True) -> None:
        async with self._exchanging:
            parcel = self._outbox.take()
            order = self._order(parcel, claim=claim and not parcel.suspect)
            try:
                with Lease(self.runtime.keeper, "jobs") as lease:
                    reply = await self.link.persist(lambda repeated: self._send(lease, order, repeated))
                    holds = [lease.hold(job.id) for job in reply.claimed] if isinstance(reply, Exchange) else []
            except asyncio.CancelledError:
                self._outbox.put_back(parcel)
                raise
            if isinstance(reply, Exception):
                self._outbox.rejected(parcel, reply)
                self.pace.claim_at = AT_ONCE
                return
            self._running += len(holds)
            self.pace.plan(order, reply)
            self._bookmarks.move(order, reply)
            if len(holds) < _SMALLEST_BATCH:
                self._start(reply, holds)
            else:
                self.workload.spawn(self._start_after_next_claim(reply, holds))
            if parcel.ended:
                self.workload.spawn(self._confirm(parcel, reply.written))
            if reply.next_expiry and reply.next_expiry < reply.now and not self.link.grace_left():
                await self._reap(reply.now)

    async def run_one(self) -> bool:
        """For the harness: runs the next due job to the end of its attempt. False if none is due."""
        await self._exchange()
        while not self._running and self.pace.claim_at == AT_ONCE:
            await self._exchange()
        busy = self._running > 0
        while self.workload.tasks or self._outbox:
            await self.workload.idle()
            await self._exchange(claim=False)
        return busy

    def learn_classes(self) -> None:
        self.classes = {
            name: job_class
            for name, job_class in JOB_CLASSES.items()
            if self.runtime.settings.allows(name)
            and (not self._queues or job_class.__job_options__.queue in self._queues)
        }
        known = [job_class.__job_options__ for job_class in self.classes.values()]
        limits = {options.name: rules_of(options.limits, options.name) for options in known if options.limits}
        self._repertoire = Repertoire(
            names=as_array(list(self.classes)),
            priorities=as_array([options.priority for options in known]),
            versions=as_array([options.version for options in known]),
            limits=as_json(limits) if limits else None,
        )
        self._bells = as_array([*self.classes, *[_LIMITS_BELL] * bool(limits)])
        self._bookmarks = Bookmarks(without=limits)
        self.pace.look_at = AT_ONCE

    def hear(self, payload: str = "") -> None:
        if not payload:  # Perhaps a running job has been cancelled.
            self.runtime.keeper.renew_now()
        if not payload or payload in self.classes or (payload == _LIMITS_BELL and self._repertoire.limits):
            self.pace.claim_at = AT_ONCE
            self.alarm.ring()

    async def join(self) -> None:
        known = [job_class.__job_options__ for job_class in self.classes.values()]
        names, versions = list(self.classes), [options.version for options in known]
        queues = sorted({options.queue for options in known})
        presence = processes.WorkerPresence(self.id, self.runtime.name, names, versions, queues, self._concurrency)
        self.runtime.keeper.worker = presence
        await processes.announce_worker(self.link, presence, self.runtime.settings.lease)

    async def leave(self) -> None:
        self.runtime.keeper.worker = None
        await super().leave()

    async def prune(self) -> None:
        await pruning.prune_jobs(self.runtime.reports, self.runtime.settings.retention)

    def stop_claiming(self) -> None:
        super().stop_claiming()
        if self._watching:
            self._watching.cancel()
        self.workload.spawn(self._write_rest())

    async def _learn(self) -> None:
        self.learn_classes()
        self.hear()
        await self.join()

    def _free(self) -> int:
        return 0 if self.stopping else self._concurrency - self._running

    def _has_news(self) -> None:
        self.alarm.ring()
        if self.stopping:
            self.workload.spawn(self._write_rest())

    async def _write_rest(self) -> None:
        """Takes over from the loop while the worker drains."""
        while self._outbox or self._exchanging.locked():
            await self._exchange()

    def _order(self, parcel: Parcel, *, claim: bool) -> Order:
        started, self._started = self._started, []
        self.pace.claim_at = NOT_UNTIL_WOKEN
        return Order(
            successes=parcel.successes,
            outcomes=parcel.outcomes,
            entangled=parcel.entangled,
            started=started or None,
            wanted=min(self._free(), self._batch) if claim else 0,
            bookmarks=self._bookmarks.current() if self.loop else None,
            bells=self._bells if self.loop else None,
            insist=self.pace.insist,
            look_ahead=self.pace.look_at <= time.monotonic(),
        )

    async def _send(self, lease: Lease, order: Order, repeated: bool) -> Exchange | Exception:
        """Returns Postgres's error if it will never take these outcomes."""
        if self.stopping:
            order = order._replace(wanted=0)
        if self.link.database.pooled:  # No notification would arrive, and the session is not ours.
            order = order._replace(bells=None)
        asked_at = time.monotonic()
        try:
            claimant = self.claimant(lease)
            reply = await attempts.exchange(self.link, self.id, claimant, self._repertoire, order, repeated=repeated)
        except REJECTIONS as error:
            if not (order.successes or order.outcomes):
                raise
            return error
        self.runtime.clock.observe(reply.now, asked_at)
        return reply

    def _start(self, reply: Exchange, holds: list[Hold]) -> None:
        for job, hold in zip(reply.claimed, holds, strict=True):
            self.workload.spawn(self._run(job, hold, reply.now))

    async def _start_after_next_claim(self, reply: Exchange, holds: list[Hold]) -> None:
        self._start(reply, holds)

    async def _confirm(self, parcel: Parcel, written: set[int]) -> None:
        await asyncio.sleep(0)  # The next exchange leaves first, so that this is done while Postgres works.
        await self._outbox.confirm(parcel, written)

    def _attempt(self, job: ClaimedJob, hold: Hold, now: datetime) -> Attempt:
        job_class = self.classes[job.name]
        claim = Claim(job, job_class.__job_options__, hold, now, Execution(self.runtime), self._scribe)
        return Attempt(job_class, claim, self._shelf)

    async def _run(self, job: ClaimedJob, hold: Hold, now: datetime) -> None:
        try:
            attempt = self._attempt(job, hold, now)
            self._outbox.add(attempt, await attempt.run(self.workload, self._note_start))
        except BaseException:
            hold.release()
            raise
        finally:
            self._running -= 1

    def _note_start(self, claim: Claim) -> None:
        if claim.options.limits and any(limit.rate for limit in claim.options.limits):
            self._started.append(claim.job.id)
            self.alarm.ring()

    async def _reap(self, now: datetime) -> None:
        keeper, names = self.runtime.keeper, list(self.classes)
        own = list(keeper.leases)
        with Lease(keeper, "jobs") as lease:
            claimant = self.claimant(lease)
            abandoned = await self.link.persist(lambda _: attempts.take_abandoned(self.link, claimant, names, own))
            for job, worker in abandoned:
                error = f"Worker {worker} stopped renewing its lease: it died, froze or lost the database."
                self._outbox.add(self._attempt(job, lease.hold(job.id), now), Ending("lost", error, died=True))
