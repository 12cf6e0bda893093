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
LARGEST_ID = 2**63 - 1


class Jobs:
    """Like `schedule`, each method joins the current transaction, or the `connection` given."""

    def __init__(self, runtime: Callable[[], Runtime]) -> None:
        self._runtime = runtime

    async def get(self, job_id: int, *, connection: object = None) -> JobRecord | None:
        return await _find(self._session(connection), job_id)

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
            given = getattr(getattr(name, "__job_options__", None), "name", None) or name
            if not isinstance(given, str):
                raise TypeError(f"{name!r:.80} is not a job's class or name. Pass one, or none to list every job.")
            name = checked("The job's name", given)
        if key is not None:
            checked("The key", key, 1000)
        if not isinstance(state, str | None):
            raise TypeError(f"state= takes one state, and got {state!r:.80}. Pass one of {', '.join(STATES)}.")
        if state is not None and (state := state.strip().lower()) not in STATES:
            raise ValueError(f"No job is ever {state!r:.80}. The states are {', '.join(STATES)}.")
        if type(limit) is not int or not 1 <= limit <= LONGEST_LIST:
            raise ValueError(f"The limit is {limit!r:.80}. Ask for 1 to {LONGEST_LIST:,} jobs, and page with before=.")
        if before is not None and (type(before) is not int or not 0 <= before <= LARGEST_ID):
            raise ValueError("before= takes a job's id. Pass the last id of the previous page.")
        session = self._session(connection)
        return await jobs.find(session, name=name, state=state, key=key, before=before, limit=limit)

    @must_be_awaited
    async def cancel(self, job_id: int, *, connection: object = None) -> bool:
        """Stops its timer and any running attempt too. False if it had finished already."""
        job = await existing_job(self._session(connection), job_id)
        own = JOB_CLASSES[job.name].__job_options__.retention if job.name in JOB_CLASSES else None
        keep = self._runtime().settings.retention if own is None else own
        return await jobs.cancel(self._session(connection), job_id, keep)

    @must_be_awaited
    async def retry(self, job_id: int, *, connection: object = None) -> None:
        """Gives a failed or cancelled job a fresh set of attempts. Its finished steps stay finished."""
        session = self._session(connection)
        holder = await jobs.retry(session, (await existing_job(session, job_id)).id)
        if holder == job_id:
            return
        job = await existing_job(session, job_id)
        if holder is None:
            raise ValueError(f"Job {job_id} is {job.state}. Only a failed or cancelled job can be retried.")
        raise ValueError(
            f"Job {job_id} can't be retried, because job {holder} has taken its key {job.key!r}. "
            f"Let job {holder} finish, or cancel it."
        )

    def _session(self, connection: object) -> Session:
        runtime, here = self._runtime(), scope.SCOPE.get()
        if here is None or here.runtime is not runtime:
            here = scope.Scope(runtime, runtime.loop)
        return session_for(here, connection)


async def existing_job(session: Session, job_id: int) -> JobRecord:
    if job := await _find(session, job_id):
        return job
    raise NotFound(f"There is no job {job_id}. A finished job is pruned when its retention ends.")


def check_cancelled(job: JobRecord) -> None:
    """For a person who asked to cancel it: "it was so already" would hide that the job ran."""
    if job.state in ("succeeded", "failed"):
        raise ValueError(f"Job {job.id} has {job.state} already, so there is nothing to cancel.")


async def _find(session: Session, job_id: int) -> JobRecord | None:
    if type(job_id) is not int:
        raise TypeError(f"A job's id is an int, and this is {job_id!r:.80}. To find by key, use list(key=...).")
    return await jobs.get(session, job_id) if 0 < job_id <= LARGEST_ID else None
