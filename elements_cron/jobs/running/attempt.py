"""One attempt at a claimed job: calling `run`, and what it leaves behind."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import cached_property

from elements_cron.jobs.declaring.model import JobModel
from elements_cron.jobs.errors import ChildFailed, JobFailed, Suspension
from elements_cron.jobs.running.calling import call_job
from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.running.context import JobContext
from elements_cron.jobs.running.journal import SWALLOWED, Journal
from elements_cron.jobs.running.progress import Progress
from elements_cron.jobs.running.triggers import Triggers
from elements_cron.jobs.serializing import ResultCodec, load_fields
from elements_cron.jobs.signals import Signal
from elements_cron.jobs.timer import Wake, fired_for
from elements_cron.runtime.chain import chain
from elements_cron.runtime.runs.ending import SHUTDOWN, Ending
from elements_cron.runtime.runs.workload import Workload
from elements_cron.runtime.telemetry.subject import Subject
from elements_cron.store.jobs import attempts
from elements_cron.store.jobs.attempts import Findings
from elements_cron.store.text import storable

log = logging.getLogger("elements_cron")

_NEW_VERSION = "If a newer release wrote them, raise the class's version=, so that older workers leave its jobs alone."
_CHILDREN_STAY_FAILED = (
    "Retrying it will not retry its failed children, because the work that it did after gathering them would be done "
    "twice. Schedule those children anew."
)


class Attempt:
    def __init__(self, job_class: type[JobModel], claim: Claim) -> None:
        self.claim = claim
        self.findings: Findings = {}
        self.journal = Journal(claim)
        self.progress = Progress(claim)
        self.blames: int | None = None  # The position of the gather that made it fail.
        self.lingers = False  # Its thread outlasts the shutdown.
        self.duration_ms: int | None = None
        self._class = job_class
        self._signal: Signal | None = None
        self._context: JobContext | None = None

    @cached_property
    def triggers(self) -> Triggers:
        return Triggers(self.claim)

    def context(self, job: JobModel) -> JobContext:
        self._context = self._context or JobContext(
            job, self.claim, self.journal, self.triggers, self.progress, self._signal
        )
        return self._context

    @cached_property
    def wake(self) -> Wake | None:
        job = self.claim.job
        if "timer" not in (wake := job.history.wake or {}):
            return None
        instant, name = fired_for(wake), wake.get("name")
        subject = f"job {job.id} {job.name}" + (f"\n{name}" if name else "")
        key = self.claim.execution.runtime.idempotency_key(subject, instant)
        return Wake(wake["timer"]["reason"], instant, wake["number"], key, name)

    async def run(self, workload: Workload, on_start: Callable[[Claim], None]) -> Ending:
        claim, job, execution = self.claim, self.claim.job, self.claim.execution
        ending = await chain.execute(
            workload,
            execution,
            claim.hold,
            lambda: self._call(on_start),
            claim.options.timeout,
            lambda: Subject("job", job.name, {"job_id": job.id, "attempt": job.attempts}, job.trace),
        )
        self.duration_ms = round(execution.seconds * 1000)
        if execution.threads and ending is SHUTDOWN:
            self.lingers = True
        elif execution.threads:
            if ending.status == "timed_out":
                self._warn_overdue()
            await execution.outlast_threads()
        if progress := self.progress.close():
            self.findings["progress"] = progress
        if ending.exception and (failure := _child_failure(ending.exception)):
            self._blame(failure)
        return ending

    async def _call(self, on_start: Callable[[Claim], None]) -> None:
        claim, job = self.claim, self.claim.job
        fields = job.fields or await claim.fenced(lambda session: attempts.fields(session, job.id))
        instance = self._load(fields)
        if "signal" in (job.history.wake or ()):
            self._signal = await self.journal.opening_signal()
        result = await call_job(claim, instance, lambda function: self._judge(instance, function, fields, on_start))
        self._keep_result(instance, result)

    async def _judge(
        self, instance: JobModel, function: Callable[[], object], fields: str, on_start: Callable[[Claim], None]
    ) -> object:
        job = self.claim.job
        try:
            result = await self._run(instance, function, fields, on_start)
        except BaseException as error:
            if (verdict := self.journal.verdict) and _outranks(verdict, error):
                raise verdict from verdict.__cause__
            raise
        if verdict := self.journal.verdict:
            raise JobFailed(SWALLOWED) if isinstance(verdict, Suspension) else verdict
        if job.history.journal_length and (unread := await self.journal.unread()):
            self._warn(f"It returned without reaching saved entries of its journal: {unread}. {_NEW_VERSION}")
        return result

    def _run(
        self, instance: JobModel, function: Callable[[], object], fields: str, on_start: Callable[[Claim], None]
    ) -> Awaitable[object]:
        if not self.claim.options.process:
            on_start(self.claim)
            return self.claim.execution.call(function)
        from elements_cron.jobs.child_process import run_in_child  # Only for the apps that use it.

        return run_in_child(instance, fields, self.claim.execution, lambda: on_start(self.claim))

    def _load(self, fields: str) -> JobModel:
        dropped: list[str] = []
        try:
            instance = load_fields(self._class, fields, dropped)
        except ValueError as error:
            raise JobFailed(f"The stored fields no longer fit the class. Mend it, then retry.\n{error}") from None
        if dropped:
            self._warn(f"It ran without stored fields that this class lacks: {', '.join(dropped):.500}. {_NEW_VERSION}")
        object.__setattr__(instance, "_attempt", self)
        return instance

    def _keep_result(self, instance: JobModel, result: object) -> None:
        try:
            self.findings["result"] = "null" if result is None else ResultCodec(instance.run).dump(result)
        except Exception as error:  # The work is done, whatever a serializer thinks of what it returned.
            self.findings["unsaved"] = storable(str(error))
            self._warn(f"Its result was not saved: {error}")

    def _blame(self, failure: ChildFailed) -> None:
        if (gather := self.journal.gather_to_retry()) and failure.job_id in gather.children:
            self.blames = gather.position
        else:
            self._warn(_CHILDREN_STAY_FAILED)

    def _warn(self, message: str) -> None:
        log.warning("Job %r (id %d): %s", self.claim.job.name, self.claim.job.id, message)
        self.findings["warning"] = storable("\n".join(filter(None, (self.findings.get("warning"), message))))

    def _warn_overdue(self) -> None:
        self.progress.report_overdue()
        log.warning(
            "Job %r (id %d) is overdue: it has passed its timeout, and a thread can't be stopped. It keeps its slot "
            "until it returns. With process=True it would have been killed.",
            self.claim.job.name,
            self.claim.job.id,
        )


def _child_failure(error: BaseException | None) -> ChildFailed | None:
    """The job may have answered a child's failure with an error of its own."""
    while error and not isinstance(error, ChildFailed | Suspension):
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__context__
    return error if isinstance(error, ChildFailed) else None


def _outranks(verdict: BaseException, error: BaseException) -> bool:
    """Whether the journal's verdict, rather than what `run` raised, says how the attempt ended."""
    grouped = isinstance(error, BaseExceptionGroup)
    if isinstance(verdict, Suspension):  # A task group wraps it. An error in a `finally` block outranks it.
        return isinstance(error, BaseExceptionGroup) and error.split(Suspension)[1] is None
    # A step's failure outranks what it led to, unless a task group cancelled the step because of another error.
    return verdict is not error and not (grouped and isinstance(verdict.__cause__, asyncio.CancelledError))
