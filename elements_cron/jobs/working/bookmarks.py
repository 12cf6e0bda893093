"""Where a worker has got to in each class's backlog.

Until a vacuum, the index of unfinished jobs begins with an entry for every job that has been taken, and a claim that
starts there reads past them all. So while a backlog lasts, each claim goes on from where the last one stopped.
"""

import time
from collections.abc import Container

from elements_cron.store.jobs.attempts import Bookmark, Exchange, Request

# A job can turn up behind a bookmark: one that was handed back, or whose transaction committed late.
_LONGEST_OVERLOOKED = 0.1


class Bookmarks:
    """Classes with limits go `without`, since their jobs are not taken in one order."""

    def __init__(self, without: Container[str]) -> None:
        self._without = without
        self._last_taken: dict[str, Bookmark] = {}
        self._good_until = 0.0

    def current(self) -> dict[str, Bookmark]:
        """For each class, the version, `run_at` and id of the last job taken."""
        return self._last_taken if time.monotonic() < self._good_until else {}

    def move(self, request: Request, reply: Exchange) -> None:
        if not request.bookmarks:
            self._good_until = time.monotonic() + _LONGEST_OVERLOOKED
        if len(reply.claimed) < request.wanted:
            self._last_taken = {}
            return
        last = {job.name: job for job in reply.claimed if job.name not in self._without}
        taken = {name: (job.version, job.run_at.isoformat(), job.id) for name, job in last.items()}
        self._last_taken = {**request.bookmarks, **taken}
