"""How a job's own code ends an attempt."""

from datetime import datetime


class JobFailed(Exception):
    """Raise this in `run` to give up without further attempts."""


class Suspension(BaseException):
    """Unwinds `run` for a wait. Not an `Exception`, so that `except Exception` lets it pass."""

    def __init__(self, until: datetime, reason: str | None, affinity: bool) -> None:
        super().__init__("the job is waiting")
        self.until = until
        self.reason = reason
        self.affinity = affinity
