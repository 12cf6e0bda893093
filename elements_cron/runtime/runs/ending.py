"""How a run of a task, or an attempt at a job, ended."""

import traceback
from types import TracebackType
from typing import NamedTuple

from elements_cron.store.text import storable


class Ending(NamedTuple):
    """`died` marks an interruption that counts against the work, as a shutdown does not."""

    status: str
    error: str | None = None
    exception: BaseException | None = None
    died: bool = False


SUCCEEDED = Ending("succeeded")
SHUTDOWN = Ending("interrupted", "The process shut down before this finished.")
LEASE_LOST = Ending("interrupted", "Its process could not renew the lease, and stopped it.", died=True)


class Unwinding(BaseException):
    """Leaves a job's `run` with no failure on its record."""

    @property
    def failure(self) -> BaseException | None:
        """What middleware and dependencies are shown. With None they end as after a success, and commit."""
        return self


def users_traceback(error: BaseException) -> TracebackType | None:
    """The traceback without our own frames at its start."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("elements_cron."):
        frames = frames.tb_next
    return frames


def failure(error: BaseException) -> Ending:
    text = "".join(traceback.format_exception(type(error), error, users_traceback(error)))
    return Ending("failed", storable(text.rstrip()), error)
