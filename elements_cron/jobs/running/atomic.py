"""A step whose writes commit together with its saved result."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from typing import Any, NoReturn

from elements_cron.jobs.running.journal import Journal
from elements_cron.jobs.steps.calls import StepCall
from elements_cron.runtime import scope
from elements_cron.runtime.calls.given import GivenSession, run_sync
from elements_cron.runtime.calls.queries import session_for, transaction
from elements_cron.runtime.containment.threads import is_async
from elements_cron.runtime.runs.ending import LEASE_LOST
from elements_cron.runtime.runs.unawaited import Calls
from elements_cron.store.drivers import sqlstate_of
from elements_cron.store.jobs import journal as stored
from elements_cron.store.jobs.journal import ATTEMPT_IS_OVER, Content
from elements_cron.store.session import Session

Invoke = Callable[[Callable[[], Any]], Awaitable[Any]]

# A lost connection, or a server that shuts down. Any other refusal of a commit is a rollback.
_MAY_HAVE_COMMITTED = ("08", "57")


class AtomicStep:
    """The transaction first takes the attempt's lock, so that no other attempt can begin while it is open."""

    def __init__(
        self,
        journal: Journal,
        position: int,
        name: str,
        call: StepCall,
        calls: Calls,
        completed: Callable[[Any], Content],
    ) -> None:
        self._journal, self._claim = journal, journal.claim
        self._position, self._name = position, name
        self._call, self._calls, self._completed = call, calls, completed
        self._is_written = False

    async def run(self, opener: bool | Callable[[], Any], invoke: Invoke) -> None:
        try:
            if not callable(opener):
                await self._on_our_pool(invoke)
            elif is_async(self._call.function):
                await invoke(partial(self._on_the_loop, opener))
            else:
                await invoke(lambda: self._in_a_thread(opener))
        except Exception as error:
            if (code := sqlstate_of(error)) == ATTEMPT_IS_OVER:
                self._claim.execution.abort(LEASE_LOST)
            if not self._is_written or (code and not code.startswith(_MAY_HAVE_COMMITTED)):
                raise
            if not await self._has_committed():
                self._journal.end(error)  # The commit may yet go through. The next attempt waits for it, and will see.
        else:
            if callable(opener) and not await self._has_committed():
                self._fail("was not committed. Give atomic= something that commits at its end, like Session.begin.")
        self._journal.has_advanced = True

    async def _on_our_pool(self, invoke: Invoke) -> None:
        function, args, keywords, *_ = self._call
        async with transaction():
            session = session_for(scope.current(), None)
            began = await stored.join(session, self._claim.fence)
            result = await invoke(partial(function, *args, **keywords))
            await self._calls.refuse_unawaited()
            await self._save(session, began, result)

    async def _on_the_loop(self, opener: Callable[[], Any]) -> None:
        function, args, keywords, *_ = self._call
        if not isinstance(block := opener(), AbstractAsyncContextManager):
            self._fail("is not async, and the step is. Make the step a plain function, or use an async session.")
        async with block as given:
            session = self._session(given)
            began = await stored.join(session, self._claim.fence)
            result = await function(given, *args, **keywords)
            await self._calls.refuse_unawaited()
            await self._save(session, began, result)

    def _in_a_thread(self, opener: Callable[[], Any]) -> None:
        function, args, keywords, *_ = self._call
        if not isinstance(block := opener(), AbstractContextManager):
            self._fail("can't be entered by a plain function. Make the step async, or use a sync session.")
        with block as given:
            session = self._session(given)
            began = run_sync("step", given, lambda: stored.join(session, self._claim.fence))
            result = function(given, *args, **keywords)
            if self._calls.unawaited():
                raise RuntimeError(f"Step {self._name} is a plain function, and made a call that must be awaited.")
            run_sync("step", given, lambda: self._save(session, began, result))

    def _session(self, given: object) -> Session:
        try:
            return GivenSession(self._claim.execution.runtime.database.schema, given)
        except TypeError as error:
            self._fail(f"must yield its session or connection, as for connection=. {error}")

    async def _save(self, session: Session, began: str, result: object) -> None:
        note = self._journal.note(self._position, "step", self._name, self._completed(result))
        if self._journal.stream:
            await self._journal.stream.flush()
        if await stored.join(session, self._claim.fence) != began:
            self._fail("ended before the step did. Leave commit and rollback out of the step, and autocommit off.")
        await stored.save_with_work(session, note)
        self._is_written = True

    async def _has_committed(self) -> bool:
        header, job_id = self._journal.header(self._position), self._claim.job.id
        return await self._claim.fenced(lambda session: stored.status(session, job_id, header)) == "succeeded"

    def _fail(self, why: str) -> NoReturn:
        self._journal.fail(f"The transaction of atomic step {self._name} {why}")
