"""What the app under test runs, as both it and the checker need to know it."""

from typing import NamedTuple

LEASE = 2.0
POOL_SIZE = 4
REPLICAS = ("replica-1", "replica-2", "replica-3")
WORKERS = ("worker-1", "worker-2")
ON_PURPOSE = "failed on purpose"


class TaskSpec(NamedTuple):
    """Successive releases take their period, in seconds, from `periods` in turn."""

    seconds: float
    periods: tuple[int, ...] = (1,)
    serial: bool = False
    atomic: bool = False
    plain: bool = False
    catch_up_all: bool = False
    max_lateness: float | None = None

    def period(self, release: int) -> int:
        return self.periods[release % len(self.periods)]


def own_work(slot: str) -> str:
    """The task or job that only this slot's process knows, and so the proof that this very process works."""
    return f"own {slot}"


TASKS = {
    "first in line": TaskSpec(0.2, serial=True),
    "plain in line": TaskSpec(0.2, serial=True, plain=True),
    "atomic in line": TaskSpec(0.2, serial=True, atomic=True),
    "apart": TaskSpec(0.6),
    "atomic apart": TaskSpec(0.6, atomic=True),
    "every tick": TaskSpec(0.0, catch_up_all=True),
    "atomic every tick": TaskSpec(0.05, (2,), atomic=True, plain=True, catch_up_all=True),
    "never late": TaskSpec(0.0, (2,), max_lateness=1.0),
    "rescheduled": TaskSpec(0.3, (2, 3)),
    **{own_work(slot): TaskSpec(0.0, atomic=True) for slot in REPLICAS},
}
# The atomic task that enqueues a job with each commit.
ENQUEUER = "atomic apart"
# Jobs that recur, and their periods.
TIMERS = {"Pulse": 1.5, **{own_work(slot): 1.0 for slot in WORKERS}}
# Jobs on a calendar schedule with a tick each so many seconds, and which of their overdue wake-ups they run.
CALENDARS, CALENDAR_PERIOD = {"Meter": "all", "Sampler": "latest"}, 2
# How long each wait of a job lasts.
WAITS = {"Sleeper": 1.0, "Pulse": 0.2}

# A Mailbox waits this often for a letter, and for this many seconds each time.
LETTER_WAITS, LETTER_PATIENCE = 4, 0.6
CHILDREN = 3
# Starts of Paced in any one second.
RATE = 4
AGENT = "Assistant"
ANSWER_WORDS = 4
ORDER = "Order"
# How the ref ends of an order that can't be booked, and so is refunded and fails.
REFUSED = "refused"
# The jobs that never finish.
LASTING = {*TIMERS, *CALENDARS, AGENT}
