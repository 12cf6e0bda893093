"""When a worker next goes to Postgres: to claim, if it has a free slot, or just to look ahead."""

import time
from datetime import datetime

from elements_cron.runtime.clock import AT_ONCE, NOT_UNTIL_WOKEN
from elements_cron.runtime.runs.service import Service
from elements_cron.store.jobs.attempts import Exchange, Request

_SHORTEST_PAUSE, _INSISTING_PAUSE, _LONGEST_PAUSE = 0.002, 0.016, 0.25


class Pace:
    def __init__(self, worker: Service) -> None:
        self.claim_at = self.look_at = AT_ONCE
        self.next_due: datetime | None = None
        self._worker = worker
        self._pause = _SHORTEST_PAUSE

    @property
    def insist(self) -> bool:
        """Whether to ask for notifications although a transaction is enqueueing: it is evidently a long one."""
        return self._pause >= _INSISTING_PAUSE

    def next_at(self, *, has_slot: bool) -> float:
        return min(self.look_at, self.claim_at if has_slot else NOT_UNTIL_WOKEN)

    def plan(self, request: Request, reply: Exchange) -> None:
        now, runtime = time.monotonic(), self._worker.runtime
        if reply.claimed or not reply.unsure:
            self._pause = _SHORTEST_PAUSE
        has_more = reply.next_due is not None and reply.next_due <= reply.now
        if len(reply.claimed) == request.wanted or has_more:
            self.claim_at = AT_ONCE
        elif reply.unsure:
            # A job is being enqueued, or is due and was passed over for another worker's claim or affinity, or a lock.
            self.claim_at = min(self.claim_at, now + self._pause)
            self._pause = min(self._pause * 2, _LONGEST_PAUSE)
        if len(reply.claimed) == request.wanted and not request.upkeep:  # Postgres did not look ahead.
            self.look_at = min(self.look_at, now + runtime.settings.lease.total_seconds())
            return
        self.next_due = reply.next_due
        if reply.next_due:
            self.claim_at = min(self.claim_at, runtime.clock.monotonic_at(reply.next_due))
        if request.upkeep:
            self.look_at = AT_ONCE if reply.more_upkeep else now + self._worker.poll_seconds()
        if reply.next_expiry:
            self.expect_expiry(reply.next_expiry)

    def expect_expiry(self, expiry: datetime) -> None:
        self.look_at = min(self.look_at, self._worker.reap_time(self._worker.runtime.clock.monotonic_at(expiry)))
