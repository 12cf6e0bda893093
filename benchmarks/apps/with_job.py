"""The same app with a job class, which brings in pydantic."""

from benchmarks.apps.replica import app
from benchmarks.probe import stamp
from elements_cron import Job

__all__ = ["Empty", "app"]


class Empty(Job):
    async def run(self) -> None:
        stamp()
