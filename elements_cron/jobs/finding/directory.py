"""`cron.jobs`: finding stored jobs, and acting on them."""

import builtins
import os
import socket
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from starlette.requests import HTTPConnection
from starlette.responses import Response

from elements_cron.errors import NotFound, no_such_job
from elements_cron.jobs.declaring.registry import JOB_CLASSES, name_of
from elements_cron.jobs.finding import bulk
from elements_cron.jobs.finding.filters import Filters, SearchFilters, read_filter
from elements_cron.jobs.finding.names import known_name
from elements_cron.jobs.streams.reader import StreamEvent, events_of
from elements_cron.runtime import scope
from elements_cron.runtime.calls.calling import FORWARD, must_be_awaited
from elements_cron.runtime.calls.declared import DeclaredSession
from elements_cron.runtime.calls.given import GivenSession
from elements_cron.runtime.calls.queries import session_for
from elements_cron.runtime.runtime import Runtime
from elements_cron.schedule import parse_duration
from elements_cron.settings import Duration, Settings
from elements_cron.store.jobs import approvals, controls, records, search
from elements_cron.store.jobs.phases import Phase
from elements_cron.store.jobs.records import JobRecord, Memory
from elements_cron.store.jobs.search import LARGEST_ID
from elements_cron.store.jobs.streams import StreamCursor
from elements_cron.store.session import Session, read_clock
from elements_cron.store.text import checked

if TYPE_CHECKING:
    from elements_cron.jobs.declaring.model import JobModel

LONGEST_LIST = 1000


class RetryRefused(ValueError):
    """A retry that `anyway` or `afresh` would let through."""


class Jobs:
    """Like `schedule`, each method joins the current transaction, or the `connection` given."""

    def __init__(
        self,
        runtime: Callable[[], Runtime],
        settings: Callable[[], Settings] | None = None,
        session: Session | None = None,
    ) -> None:
        self._runtime = runtime
        self._settings = settings  # For a call with a connection of its own, which needs no running app.
        self._own_session = session  # For the admin page, which must not wait for the app's pool.

    async def get(self, job_id: int, *, connection: object = None) -> JobRecord | None:
        return await _find(self._session(connection), job_id)

    async def list(
        self,
        name: "str | type[JobModel] | None" = None,
        *,
        key: str | None = None,
        state: str | None = None,
        before: int | None = None,
        limit: int = 100,
        connection: object = None,
        **filters: Unpack[SearchFilters],
    ) -> builtins.list[JobRecord]:
        """Newest first. For the next page, pass the last id as `before`."""
        if type(limit) is not int or not 1 <= limit <= LONGEST_LIST:
            raise ValueError(f"The limit is {limit!r:.80}. Ask for 1 to {LONGEST_LIST:,} jobs, and page with before=.")
        session = self._session(connection)
        wanted = await read_filter(session, name, key=key, state=state, before=before, **filters)
        return await records.by_ids(session, (await search.find(session, wanted, limit)).ids)

    @must_be_awaited
    async def signal(
        self,
        job: "int | str | type[JobModel]",
        name: str,
        data: object = None,
        *,
        key: str | None = None,
        idempotency_key: str | None = None,
        by: str | None = None,
        connection: object = None,
    ) -> bool:
        """To the job with this id, or of this class with this `key`. False unless it is unfinished or has failed."""
        from elements_cron.jobs.enqueueing import send_signal  # An app with no jobs is spared pydantic's memory.

        return await send_signal(self._session(connection), job, name, data, key, idempotency_key, by)

    def signal_sync(
        self,
        job: "int | str | type[JobModel]",
        name: str,
        data: object = None,
        *,
        key: str | None = None,
        idempotency_key: str | None = None,
        by: str | None = None,
        connection: object = None,
    ) -> bool:
        """`signal` for plain functions."""
        from elements_cron.jobs.once import send_sync  # An app with no jobs is spared pydantic's memory.

        jobs = CURRENT_JOBS if FORWARD else self  # In a job's child process, the worker's app is meant.
        send = partial(
            jobs.signal, job, name, data, key=key, idempotency_key=idempotency_key, by=by, connection=connection
        )
        return send_sync("signal", connection, send)

    async def result(self, job_id: int, *, timeout: Duration | None = None) -> Any:
        """Waits for the job, and returns what its `run` did. Raises `JobFailed` if it failed or was cancelled."""
        from elements_cron.jobs.finding.results import result_of  # An app with no jobs is spared pydantic's memory.

        _refuse_transaction("result")
        seconds = None if timeout is None else parse_duration(timeout).total_seconds()
        return await result_of(self._runtime(), _checked_id(job_id), seconds)

    def stream(self, job_id: int, *, after: int | None = None) -> AsyncGenerator[StreamEvent, None]:
        """The job's events as they come, from its first or from after that id. The last is of the kind `end`."""
        _refuse_transaction("stream")
        if after is not None and (type(after) is not int or not 0 <= after <= LARGEST_ID):
            raise ValueError(f"after= is {after!r:.80}. Pass the id of the last event that you have, or leave it out.")
        return events_of(self._runtime(), StreamCursor(_checked_id(job_id), after or 0))

    def stream_response(self, job_id: int, request: HTTPConnection) -> Response:
        """`stream` as server-sent events, for a route to return. It checks no permission."""
        from elements_cron.jobs.streams.response import response_for  # Only for the apps that use it.

        return response_for(self._runtime(), _checked_id(job_id), request.headers.get("last-event-id", ""))

    async def recall(
        self, job_id: int, *, turns: int | None = None, connection: object = None
    ) -> builtins.list[Memory]:
        """What the job has given to `context.remember`, oldest first: all of it, or that of its last `turns`."""
        session = self._session(connection)
        return await records.memories(session, (await existing_job(session, job_id)).id, turns=checked_turns(turns))

    @must_be_awaited
    async def cancel(self, job_id: int, *, by: str | None = None, connection: object = None) -> bool:
        """Stops its timers, its children and any running attempt too. False if it had finished already."""
        job = await existing_job(self._session(connection), job_id)
        return bool(await controls.cancel(self._session(connection), [job_id], self._kept_for(job), self._who(by)))

    @must_be_awaited
    async def run_now(self, job_id: int, *, by: str | None = None, connection: object = None) -> bool:
        """Makes a job due that is delayed or in a backoff. False if it was due or running already."""
        session = self._session(connection)
        if await controls.run_now(session, _checked_id(job_id), self._who(by)):
            return True
        job = await existing_job(session, job_id)
        if job.state == "waiting" and job.run_at > await read_clock(session):
            raise ValueError(f"Job {job_id} is in a wait or between turns. Only a delay or a backoff is cut short.")
        if job.finished_at:
            again = "" if job.state == "succeeded" else " To run it again, retry it."
            raise ValueError(f"Job {job_id} has finished: its state is {job.state}.{again}")
        return False

    @must_be_awaited
    async def stop_timer(
        self, job_id: int, name: str | None = None, *, by: str | None = None, connection: object = None
    ) -> bool:
        """Stops the timer with this name, or the one with none. False if it had ended already.

        A job between turns that nothing else would wake is cancelled.
        """
        session, name = self._session(connection), "" if name is None else checked("A timer's name", name)
        job = await existing_job(session, job_id)
        answer, names = await controls.stop_timer(session, job_id, name, self._kept_for(job), self._who(by))
        if answer == "replaced":
            raise ValueError(f"Job {job_id} takes a new schedule when its present turn ends. Stop that one then.")
        if answer == "unknown":
            others = ", ".join(repr(other) if other else "one with no name" for other in names) or "none"
            which = f"called {name!r}" if name else "without a name"
            raise NotFound(f"Job {job_id} has no timer {which}. It has {others}.")
        return answer == "stopped"

    @must_be_awaited
    async def retry(
        self,
        job_id: int,
        *,
        turn: int | None = None,
        anyway: bool = False,
        afresh: bool = False,
        by: str | None = None,
        connection: object = None,
    ) -> None:
        """Gives a failed or cancelled job, or a failed turn, a fresh set of attempts. Finished steps stay finished.

        It is refused if the job has since acted on its failure. `anyway` forgets that, and `afresh` forgets everything.
        """
        session = self._session(connection)
        turn = _checked_turn(turn, "the last")
        way, job = bulk.way_of(anyway, afresh), await existing_job(session, job_id)
        holder, refusal = await controls.retry(session, job.id, turn, self._who(by), way)
        if refusal:
            raise RetryRefused(
                f"Job {job_id} is not retried, because {refusal}. With anyway=True (--anyway) it forgets what it has "
                "done since the failure, and goes on from there. With afresh=True (--afresh) it starts over, with a "
                "new idempotency key."
            )
        if holder == job_id:
            return
        job = await existing_job(session, job_id)
        if holder is None:
            raise ValueError(_why_not_retried(job, turn))
        raise ValueError(
            f"Job {job_id} can't be retried, because job {holder} has taken its key {job.key!r}. "
            f"Let job {holder} finish, or cancel it."
        )

    @must_be_awaited
    async def dismiss(
        self, job_id: int, *, turn: int | None = None, by: str | None = None, connection: object = None
    ) -> bool:
        """Takes the job's failed and missed turns, or one of them, off the list of problems. False if it had none."""
        session, turn = self._session(connection), _checked_turn(turn, "all")
        return await controls.dismiss(session, (await existing_job(session, job_id)).id, turn, self._who(by))

    @must_be_awaited
    async def dismiss_all(
        self,
        name: "str | type[JobModel] | None" = None,
        *,
        by: str | None = None,
        connection: object = None,
        **filters: Unpack[Filters],
    ) -> bulk.BulkOutcome:
        """Like `retry_all`."""
        return await self._act("dismiss", name, by, connection, filters)

    @must_be_awaited
    async def retry_all(
        self,
        name: "str | type[JobModel] | None" = None,
        *,
        anyway: bool = False,
        afresh: bool = False,
        by: str | None = None,
        connection: object = None,
        **filters: Unpack[Filters],
    ) -> bulk.BulkOutcome:
        """Retries every job that `list` would find, and says how many it had to skip, and why."""
        return await self._act("retry", name, by, connection, filters, bulk.way_of(anyway, afresh))

    @must_be_awaited
    async def cancel_all(
        self,
        name: "str | type[JobModel] | None" = None,
        *,
        by: str | None = None,
        connection: object = None,
        **filters: Unpack[Filters],
    ) -> bulk.BulkOutcome:
        """Like `retry_all`."""
        return await self._act("cancel", name, by, connection, filters)

    @must_be_awaited
    async def run_all(
        self,
        name: "str | type[JobModel] | None" = None,
        *,
        by: str | None = None,
        connection: object = None,
        **filters: Unpack[Filters],
    ) -> bulk.BulkOutcome:
        """`run_now` for every match, like `retry_all`."""
        return await self._act("run", name, by, connection, filters)

    @must_be_awaited
    async def pause(
        self, name: "str | type[JobModel]", *, by: str | None = None, note: str | None = None, connection: object = None
    ) -> bool:
        """No worker starts or resumes a job of this class until `resume`. False if it was paused already."""
        note = None if note is None else checked("The note", note, 1000)
        session = self._session(connection)
        return await controls.pause(session, await known_name(session, name), self._who(by), note)

    @must_be_awaited
    async def resume(self, name: "str | type[JobModel]", *, connection: object = None) -> bool:
        """False if it was not paused."""
        session = self._session(connection)
        return await controls.resume(session, await known_name(session, name))

    async def _act(
        self,
        action: bulk.Action,
        name: object,
        by: str | None,
        connection: object,
        filters: Filters,
        way: controls.Way = None,
    ) -> bulk.BulkOutcome:
        session = self._session(connection)
        wanted = await read_filter(session, name, **filters)
        return await bulk.act(session, action, wanted, self._who(by), self._retention(), way)

    def _who(self, by: str | None) -> str:
        return checked("by=", by) if by else f"code on {socket.gethostname()}:{os.getpid()}"

    def _kept_for(self, job: JobRecord) -> timedelta:
        own = JOB_CLASSES[job.name].__job_options__.retention if job.name in JOB_CLASSES else None
        return self._retention() if own is None else own

    def _retention(self) -> timedelta:
        return (self._settings() if self._settings and not self._is_running() else self._runtime().settings).retention

    def _is_running(self) -> bool:
        with suppress(RuntimeError):
            return bool(self._runtime())
        return False

    def _session(self, connection: object) -> Session:
        if self._own_session:
            return self._own_session
        if connection is not None and not self._is_running():
            return GivenSession(self._settings().schema, connection) if self._settings else DeclaredSession(connection)
        runtime, here = self._runtime(), scope.SCOPE.get()
        if here is None or here.runtime is not runtime:
            here = scope.Scope(runtime, runtime.loop)
        return session_for(here, connection)


def _current_runtime() -> Runtime:
    return scope.current().runtime


# The same as `cron.jobs`, for code that belongs to no one app. It can be pickled.
CURRENT_JOBS = Jobs(_current_runtime)


async def decide_call(
    jobs: Jobs,
    job: int | tuple[object, str],
    call_id: str,
    approved: bool,
    reason: str | None,
    by: str | None,
    connection: object = None,
) -> bool:
    """Approves or denies a tool call of an agent's conversation. `job` is its id, or its class and key."""
    target = _checked_id(job) if isinstance(job, int) else (name_of(job[0]), checked("The key", job[1], 400))
    call_id, reason = checked("The call's id", call_id, 400), checked("The reason", reason, 2000) if reason else None
    session, who = jobs._session(connection), jobs._who(by)
    answer = await approvals.decide(session, target, call_id, approved=approved, reason=reason, by=who)
    if answer == "unknown":
        raise NotFound(f"That conversation has asked no approval of a call {call_id!r}. Pass the id from on_approval.")
    return answer == "done"


def checked_turns(turns: int | None) -> int | None:
    if turns is not None and (type(turns) is not int or not 0 <= turns < 2**31):
        raise ValueError(f"turns= is {turns!r:.80}. Pass a whole number, or None for all of them.")
    return turns


async def existing_job(session: Session, job_id: int) -> JobRecord:
    if job := await _find(session, job_id):
        return job
    raise no_such_job(job_id)


def check_cancelled(job: JobRecord) -> None:
    """Refuses a job that ran to its end. To say only that nothing changed would hide from a person that it ran."""
    if job.state in ("succeeded", "failed"):
        raise ValueError(f"Job {job.id} has {job.state} already, so there is nothing to cancel.")


def _checked_turn(turn: int | None, otherwise: str) -> int | None:
    if turn is not None and (type(turn) is not int or not 0 < turn < 2**31):
        raise ValueError(f"turn= is {turn!r:.80}. Pass the number of a failed turn, or leave it out for {otherwise}.")
    return turn


def _refuse_transaction(method: str) -> None:
    if (here := scope.SCOPE.get()) and here.transaction:
        raise RuntimeError(
            f"{method}() can't be used inside transaction(), which hides a new job from the workers. Move it out."
        )


def _why_not_retried(job: JobRecord, turn: int | None) -> str:
    if job.phase == Phase.BETWEEN_TURNS:
        which = "its last turn" if turn is None else f"turn {turn}"
        return f"Job {job.id} is waiting for its next turn, and has no record that {which} failed."
    if job.phase == Phase.HELD and job.reason and job.reason.startswith("A newer release"):
        return f"Job {job.id} waits for a worker with a newer class. To run it without, pass anyway=True (--anyway)."
    if turn is not None and job.state in ("failed", "cancelled"):
        return f"Job {job.id} is {job.state}. Retry the job itself first, with no turn, and then turn {turn}."
    if turn is not None:
        return f"Job {job.id} is {job.state}, and turn {turn} has not failed, or has been retried already."
    return f"Job {job.id} is {job.state}. Only a failed or cancelled job, or a failed or missed turn, can be retried."


async def _find(session: Session, job_id: int) -> JobRecord | None:
    return await records.get(session, _checked_id(job_id))


def _checked_id(job_id: int) -> int:
    """An id outside the range of bigint becomes 0, which no job has."""
    if type(job_id) is not int:
        raise TypeError(f"A job's id is an int, and this is {job_id!r:.80}. To find by key, use list(key=...).")
    return job_id if 0 < job_id <= LARGEST_ID else 0
