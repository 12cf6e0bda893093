"""`cron.jobs`: finding, cancelling and retrying stored jobs."""

import builtins
from collections.abc import Callable
from typing import TYPE_CHECKING

from elements_cron.errors import NotFound
from elements_cron.jobs.registry import JOB_CLASSES
from elements_cron.runtime import scope
from elements_cron.runtime.calling import must_be_awaited
from elements_cron.runtime.queries import session_for
from elements_cron.runtime.runtime import Runtime
from elements_cron.store import jobs
from elements_cron.store.jobs import STATES, JobRecord
from elements_cron.store.session import Session
from elements_cron.store.text import checked

if TYPE_CHECKING:
    from elements_cron.jobs.job import Job

LONGEST_LIST = 1000
_LARGEST_ID = 2**63 - 1


class Jobs:
    """Like `schedule`, each method joins the current transaction, or the `connection` given."""

    def __init__(self, runtime: Callable[[], Runtime]) -> None:
        self._runtime = runtime

    async def get(self, job_id: int, *, connection: object = None) -> JobRecord | None:
        if type(job_id) is not int:
            raise TypeError(f"A job's id is an int, and this is {job_id!r:.80}. To find by key, use list(key=...).")
        return await jobs.get(self._session(connection), job_id) if 0 < job_id <= _LARGEST_ID else None

    async def list(
        self,
        name: "str | type[Job] | None" = None,
        *,
        key: str | None = None,
        state: str | None = None,
        before: int | None = None,
        limit: int = 100,
        connection: object = None,
    ) -> builtins.list[JobRecord]:
        """Newest first. For the next page, pass the last id as `before`."""
        if name is not None:
            name = checked("The job's name", name.__job_options__.name if isinstance(name, type) else name)
        if key is not None:
            checked("The key", key, 1000)
        if state is not None and (state := state.strip().lower()) not in STATES:
            raise ValueError(f"No job is ever {state!r:.80}. The states are {', '.join(STATES)}.")
        if not 1 <= limit <= LONGEST_LIST:
            raise ValueError(f"The limit is {limit}. Ask for 1 to {LONGEST_LIST:,} jobs, and page with before=.")
        if before is not None and not 0 <= before <= _LARGEST_ID:
            raise ValueError("before= takes a job's id. Pass the last id of the previous page.")
        session = self._session(connection)
        return await jobs.find(session, name=name, state=state, key=key, before=before, limit=limit)

    @must_be_awaited
    async def cancel(self, job_id: int, *, connection: object = None) -> bool:
        """Stops its timer and any running attempt too. False if it had finished already."""
        job = await self._existing(job_id, connection)
        own = JOB_CLASSES[job.name].__job_options__.retention if job.name in JOB_CLASSES else None
        keep = self._runtime().settings.retention if own is None else own
        return await jobs.cancel(self._session(connection), job_id, keep)

    @must_be_awaited
    async def retry(self, job_id: int, *, connection: object = None) -> None:
        """Gives a failed or cancelled job a fresh set of attempts. Its finished steps stay finished."""
        holder = await jobs.retry(self._session(connection), (await self._existing(job_id, connection)).id)
        if holder == job_id:
            return
        job = await self._existing(job_id, connection)
        if holder is None:
            raise ValueError(f"Job {job_id} is {job.state}. Only a failed or cancelled job can be retried.")
        raise ValueError(
            f"Job {job_id} can't be retried, because job {holder} has taken its key {job.key!r}. "
            f"Let job {holder} finish, or cancel it."
        )

    async def _existing(self, job_id: int, connection: object) -> JobRecord:
        if job := await self.get(job_id, connection=connection):
            return job
        raise NotFound(f"There is no job {job_id}. A finished job is pruned when its retention ends.")

    def _session(self, connection: object) -> Session:
        runtime, here = self._runtime(), scope.SCOPE.get()
        if here is None or here.runtime is not runtime:
            here = scope.Scope(runtime, runtime.loop)
        return session_for(here, connection)
