"""Noticing runs and attempts that have hung. It looks from the lease thread, since they may block the event loop."""

import logging
import time
from dataclasses import dataclass, field
from datetime import timedelta

from elements_cron.schedule import describe_duration
from elements_cron.store import hangs
from elements_cron.store.hangs import Hang
from elements_cron.store.session import Session

log = logging.getLogger("elements_cron")

# A run with no timeout is reported after this many seconds with no sign of life, even if it holds nothing up.
LONGEST_SILENCE = 3600.0


@dataclass(eq=False, slots=True)
class Watched:
    """`allowed` is its timeout. `in_the_way_after` says how many seconds after its start a task's next tick is due."""

    kind: str
    name: str
    job_id: int | None
    allowed: timedelta | None
    in_the_way_after: float | None = None
    started_at: float = field(default_factory=time.monotonic)
    alive_at: float = field(default_factory=time.monotonic)
    logged: bool = False


class Watchdog:
    """`slots` is the concurrency of this process's worker."""

    def __init__(self, process: str, lease: timedelta) -> None:
        self.slots = 0
        self.watched: set[Watched] = set()
        self._process = process
        self._lease = lease
        self._grace = 2 * lease.total_seconds()
        self._longest: dict[str, float] = {}
        self._has_reported = False

    def ended(self, run: Watched, *, well: bool) -> None:
        self.watched.discard(run)
        if well and run.kind == "job" and (silence := time.monotonic() - run.alive_at) > self._grace / 2:
            self._longest[run.name] = max(silence, self._longest.get(run.name, 0))

    async def look(self, session: Session) -> None:
        """Logs each hang once, and keeps the database told."""
        found = self._hung(time.monotonic())
        for run, hang in found.items():
            if not run.logged:
                run.logged = True
                log.warning(
                    "%s %r%s may have hung: it has shown no sign of life for %s.%s %s",
                    run.kind.capitalize(),
                    run.name,
                    f" (id {run.job_id})" if run.job_id else "",
                    describe_duration(timedelta(seconds=round(hang.seconds))),
                    " No slot of this worker is moving, so it starts no other job." if hang.fills_worker else "",
                    hangs.REPAIRS[run.kind],
                )
        if found or self._has_reported:
            await hangs.report(session, self._process, list(found.values()), self._lease)
            self._has_reported = bool(found)

    def _hung(self, now: float) -> dict[Watched, Hang]:
        running = self.watched.copy()
        # A class that has been silent for long and then succeeded is given twice that long.
        silent = [
            run
            for run in running
            if run.kind == "job" and now - run.alive_at > max(self._grace, 2 * self._longest.get(run.name, 0))
        ]
        is_full = 0 < self.slots <= len(silent)
        return {
            run: Hang(run.kind, run.name, run.job_id, now - run.alive_at, is_full and run.kind == "job")
            for run in running
            if self._is_hung(run, now, is_full)
        }

    def _is_hung(self, run: Watched, now: float, is_full: bool) -> bool:
        if (age := now - run.started_at) < self._grace:
            return False
        if run.allowed:  # It blocks the event loop, or ignores being cancelled.
            return age > run.allowed.total_seconds() + self._grace
        if run.in_the_way_after is not None and age > run.in_the_way_after + self._grace:
            return True
        patience = max(LONGEST_SILENCE, 2 * self._longest.get(run.name, 0))
        return (is_full and run.kind == "job") or now - run.alive_at > patience
