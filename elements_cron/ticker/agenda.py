"""What a replica believes about its tasks, and what follows from that at a given instant. No I/O."""

import heapq
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Self

from elements_cron.runtime.catching_up import MOST_CAUGHT_UP, runs_all
from elements_cron.runtime.jitter import jittered
from elements_cron.schedule import Schedule, count_ticks, describe_duration, latest_tick
from elements_cron.settings import Settings
from elements_cron.store.ticks.claims import Gap, Offer
from elements_cron.store.ticks.tasks import Declaration
from elements_cron.ticker.task import Task

_MOMENT = timedelta(microseconds=1)
_NEVER = datetime.min.replace(tzinfo=UTC)

# Tasks that fall due together mostly share a schedule, and most have not moved between two polls of the admin page.
# Give it instants in UTC: in other zones, two instants of a repeated hour compare equal.
tick_after = lru_cache(maxsize=4096)(Schedule.next_after)
_latest_tick = lru_cache(maxsize=256)(latest_tick)


def start_of(name: str, schedule: Schedule, tick: datetime, jitter: timedelta | None) -> datetime:
    return jittered(schedule, tick, jitter, f"task {name}")


@dataclass(eq=False, slots=True)
class AgendaItem:
    """A task, and how far it has come. No tick up to `settled` is left to claim.

    `settled` is a guess while another replica holds the task, and `confirmed` is what the database last said of it.
    `due_at` is when `next_tick` starts. It is None while the task is off the agenda, and once its schedule has ended.
    """

    task: Task
    position: int
    schedule: Schedule
    serial: bool
    schedule_id: int = 0
    task_id: int = 0
    settled: datetime = _NEVER
    confirmed: datetime | None = None
    next_tick: datetime = _NEVER
    due_at: datetime | None = None
    claimed_here: bool = False

    @classmethod
    def of(cls, task: Task, settings: Settings, position: int = 0) -> Self:
        serial = settings.serial if task.serial is None else task.serial
        return cls(task, position, task.schedule(settings), serial and not task.every_replica)

    def declaration(self) -> Declaration:
        task = self.task
        jitter = task.jitter and task.jitter.total_seconds()
        rare = {"jitter": jitter, "job": task.job_name, "every_replica": task.every_replica, "monitor": task.monitor}
        return {
            "name": task.name,
            "description": self.schedule.describe(),
            "phrase": task.when if isinstance(task.when, str) else self.schedule.describe(),
            "position": self.position,
            "options": {
                "serial": self.serial,
                "atomic": task.atomic,
                "catch_up": "all" if runs_all(task.catch_up, self.schedule) else "latest",
                "timeout": task.timeout and task.timeout.total_seconds(),
                "max_lateness": task.max_lateness and task.max_lateness.total_seconds(),
                **{option: value for option, value in rare.items() if value},
            },
        }

    def start_of(self, tick: datetime) -> datetime:
        return start_of(self.task.name, self.schedule, tick, self.task.jitter) if self.task.jitter else tick

    def latest_due(self, now: datetime) -> datetime:
        """The latest tick whose time to start has come."""
        tick = self._before(now + _MOMENT)
        return self._before(tick) if tick > _NEVER + _MOMENT and self.start_of(tick) > now else tick

    def seconds_to_tick_after(self, tick: datetime, now: datetime) -> float | None:
        """For a run of `tick` that starts now. One that is late is not to blame for the ticks before it started."""
        following = tick_after(self.schedule, tick)
        if following and following <= now:
            following = self.schedule.next_after(now)
        return (self.start_of(following) - now).total_seconds() if following else None

    def too_late(self, tick: datetime, now: datetime) -> bool:
        return self.task.max_lateness is not None and now - self.start_of(tick) > self.task.max_lateness

    def ticks_before(self, after: datetime, before: datetime) -> list[datetime]:
        """The latest ticks strictly between two instants, oldest first."""
        ticks: list[datetime] = []
        while len(ticks) < MOST_CAUGHT_UP and (tick := self._before(before)) > after:
            ticks.append(before := tick)
        return ticks[::-1]

    def plan(self, tick: datetime, now: datetime) -> Offer | Gap:
        """Claim the first unsettled tick, or first write off those that will not run."""
        following = tick_after(self.schedule, tick)
        behind = following is not None and self.start_of(following) <= now
        last, reason = _NEVER, ""
        if behind and not runs_all(self.task.catch_up, self.schedule):
            last, reason = self._before(self.latest_due(now)), "only the latest is caught up"
        elif behind and count_ticks(self.schedule, self.settled, self.latest_due(now)) > MOST_CAUGHT_UP:
            last = self._before(self.ticks_before(self.settled, self.latest_due(now) + _MOMENT)[0])
            reason = f"only the last {MOST_CAUGHT_UP:,} are caught up"
        if self.task.max_lateness and self.too_late(tick, now):
            last = max(last, self.latest_due(now - self.task.max_lateness - _MOMENT))
            reason = f"none runs more than {describe_duration(self.task.max_lateness)} late"
        if last < tick:
            return Offer(self.schedule_id, self.settled, tick, self.serial and not behind, self.task.atomic)
        count = count_ticks(self.schedule, self.settled, last)
        busy = "this replica was not" if self.task.every_replica else "no replica was"
        message = (
            f"{count:,} {'tick' if count == 1 else 'ticks'} passed while {busy} free to run this task "
            f"(downtime, or its previous run still going), and {reason}."
        )
        return Gap(self.schedule_id, self.settled, tick, last, count, message)

    def _before(self, instant: datetime) -> datetime:
        return _latest_tick(self.schedule, instant - _MOMENT) or _NEVER + _MOMENT


class Agenda:
    """The tasks in order of their next tick, so that a pass costs only as much as what is due."""

    def __init__(self) -> None:
        # An item that has been moved leaves its old place behind, which is dropped when it comes up.
        self._heap: list[tuple[datetime, int, AgendaItem]] = []

    def expect(self, item: AgendaItem, settled: datetime) -> None:
        item.settled = settled
        if (tick := tick_after(item.schedule, settled)) is None:
            item.due_at = None
        elif item.due_at is None or item.next_tick != tick:
            item.next_tick, item.due_at = tick, item.start_of(tick)
            heapq.heappush(self._heap, (item.due_at, item.position, item))

    def next_due(self) -> datetime | None:
        while self._heap and self._heap[0][2].due_at != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def take_due(self, now: datetime) -> list[tuple[AgendaItem, Offer | Gap]]:
        """In the order declared. Each item stays off the agenda until it is expected again."""
        due = []
        while (due_at := self.next_due()) and due_at <= now:
            item = heapq.heappop(self._heap)[2]
            item.due_at = None
            due.append((item, item.plan(item.next_tick, now)))
        return sorted(due, key=lambda pair: pair[0].position)
