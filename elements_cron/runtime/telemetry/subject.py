"""What telemetry is told about a run."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from elements_cron.schedule import Schedule


class Monitor(NamedTuple):
    """When a task that checks in is expected, and for how long. `when` is its schedule as it was written."""

    schedule: Schedule
    when: str
    now: datetime
    jitter: timedelta | None
    timeout: timedelta | None


class Subject(NamedTuple):
    """`link` is the traceparent of whoever enqueued a job."""

    kind: Literal["task", "job"]
    name: str
    attributes: dict[str, str | int]
    link: str | None = None
    monitor: Monitor | None = None
