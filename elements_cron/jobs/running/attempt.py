"""One attempt at a claimed job: calling `run`, and what it leaves behind."""

import json
import logging
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property, partial
from itertools import islice
from typing import Any

from elements_cron.jobs import carrying
from elements_cron.jobs.declaring.handlers import HANDLER
from elements_cron.jobs.declaring.model import JobModel
from elements_cron.jobs.errors import JobFailed, Mismatch, NewerJob, RehearsedToTheEnd
from elements_cron.jobs.running.calling import call_job
from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.running.context import JobContext
from elements_cron.jobs.running.deadlines import meet_deadline
from elements_cron.jobs.running.journal import Journal
from elements_cron.jobs.running.passes import run_through
from elements_cron.jobs.running.progress import Progress
from elements_cron.jobs.running.triggers import Triggers
from elements_cron.jobs.running.waits import opening_signal
from elements_cron.jobs.serializing import ResultCodec, StoredFields, load_fields
from elements_cron.jobs.serializing.fields import given_among
from elements_cron.jobs.serializing.hints import reorder_sets
from elements_cron.jobs.signals import Signal
from elements_cron.jobs.timer import Wake, fired_for, tick_with_past_fields
from elements_cron.runtime.chain import chain
from elements_cron.runtime.runs.ending import SHUTDOWN, Ending
from elements_cron.runtime.runs.workload import Workload
from elements_cron.runtime.telemetry.subject import Subject
from elements_cron.store.jobs import attempts
from elements_cron.store.jobs.attempts import Findings
from elements_cron.store.jobs.journal import adopt_fields, begin_trial
from elements_cron.store.text import storable

log = logging.getLogger("elements_cron")

_MOST_NAMED = 10
_UNREACHED = "its journal has entries that this class does not reach"


def _unreported(_: Claim) -> None:
    """The default `on_start`, for a replay by `jobs check`, which counts against no rate limit."""


class Attempt:
    def __init__(self, job_class: type[JobModel], claim: Claim) -> None:
        self.claim = claim
        self.findings: Findings = {}
        self.journal = Journal(claim)
        self.lingers = False  # True if the worker shut down while a thread of the job was still running.
        self.duration_ms: int | None = None
        self.job_class = job_class
        self._on_start: Callable[[Claim], None] = _unreported
        self._is_from_sql = False
        self._signal: Signal | None = None
        self._context: JobContext | None = None
        self._progress: Progress | None = None

    @property
    def progress(self) -> Progress:
        self._progress = self._progress or Progress(self.claim)
        return self._progress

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
        claim, job = self.claim, self.claim.job
        if "timer" not in (wake := (claim.failure["wake"] if claim.failure else job.history.wake) or {}):
            return None
        instant, name = fired_for(wake), wake.get("name")
        subject = "\n".join(filter(None, (f"job {job.id} {job.name}", name, claim.retried_afresh)))
        key = claim.execution.runtime.idempotency_key(subject, instant)
        return Wake(wake["timer"]["reason"], instant, wake["number"], key, name)

    async def run(self, workload: Workload, on_start: Callable[[Claim], None]) -> Ending:
        claim, execution, self._on_start = self.claim, self.claim.execution, on_start
        ending = await chain.execute(workload, execution, claim.hold, self.call, claim.options.timeout, self._subject)
        self.duration_ms = round(execution.seconds * 1000)
        if execution.threads and ending is SHUTDOWN:
            self.lingers = True
        elif execution.threads:
            if ending.status == "timed_out":
                self._warn_overdue()
            await execution.outlast_threads()
        if self.journal.stream:
            await self.journal.stream.close()
        if self._progress and (progress := self._progress.close()):
            self.findings["progress"] = progress
        return ending

    def _subject(self) -> Subject:
        job = self.claim.job
        return Subject("job", job.name, {"job_id": job.id, "attempt": job.attempts}, job.trace)

    async def call(self) -> None:
        claim, job, journal = self.claim, self.claim.job, self.journal
        if claim.is_suspect and not claim.rehearsal:
            await claim.fenced(lambda session: begin_trial(session, claim.fence))
        claim.execution.watch("job", job.name, job.id)
        fields = await _fields_of_turn(claim)
        if fields.hints:
            await self._follow_hints(json.loads(fields.hints))
        instance = await self._load(fields)
        if journal.length > 0:
            await journal.load()
            if "signal" in (job.history.wake or ()):
                self._signal = await opening_signal(journal)
            if claim.execution.runtime.reorders_sets:
                reorder_sets(instance)
        if claim.rehearsal and not journal.replay.unread:
            return
        if job.history.has_stream and not claim.rehearsal:
            await journal.open_stream().rewind()
        self._keep_result(instance, await call_job(claim, instance, partial(self._pass, instance, fields)))

    async def _follow_hints(self, hints: dict[str, Any]) -> None:
        claim = self.claim
        if "carry" in hints:
            carrying.restore(claim.execution.runtime.settings.carry, hints["carry"])
        if claim.job.name.endswith(HANDLER):
            claim.failure = hints.get("failure")
        if "expires" in hints and not claim.rehearsal:
            await meet_deadline(claim, hints["expires"])
        self._is_from_sql = "from_sql" in hints

    async def _pass(self, instance: JobModel, fields: StoredFields, function: Callable[[], object]) -> object:
        """Calls `run` once. This is inside the middleware and the dependencies, so that they see how it ends."""
        journal, is_replay = self.journal, self.journal.length > 0
        if self.claim.options.process:
            run: Callable[[], Awaitable[object]] = partial(self._run_in_child, instance, fields)
        else:
            self._on_start(self.claim)
            run = partial(self.claim.execution.call, function)
        try:
            result = await run_through(journal, run)
        except Mismatch:
            await self._leave_if_newer(_UNREACHED, journal.replay.unread)
            raise
        if is_replay and (unread := journal.replay.unread):
            await self._leave_if_newer(_UNREACHED, unread)
            words = ", ".join(f"{entry.kind}({entry.name})" for entry in islice(unread.values(), _MOST_NAMED))
            more = f" and {len(unread) - _MOST_NAMED:,} more" * (len(unread) > _MOST_NAMED)
            self._warn(f"It returned without reaching saved entries of its journal: {words}{more}.")
        if self.claim.rehearsal:
            raise RehearsedToTheEnd
        if journal.stream:
            await journal.stream.finish()
        return result

    def _run_in_child(self, instance: JobModel, fields: StoredFields) -> Awaitable[object]:
        from elements_cron.jobs.child_process import run_in_child  # Only for the apps that use it.

        return run_in_child(instance, fields, self.claim.execution, partial(self._on_start, self.claim))

    async def _load(self, fields: StoredFields) -> JobModel:
        dropped: list[str] = []
        try:
            instance = load_fields(self.job_class, fields, dropped)
            if dropped and self._is_from_sql:  # A misspelt name would otherwise run the job on a default.
                raise ValueError(f"The class has no field {', '.join(dropped):.500}.")
        except ValueError as error:
            if self._is_from_sql:
                raise JobFailed(f"The fields that enqueue() was given in SQL don't fit the class.\n{error}") from None
            await self._leave_if_newer("its fields do not fit this class")
            raise JobFailed(f"The stored fields no longer fit the class. Mend it, then retry.\n{error}") from None
        if dropped:
            if given := given_among(fields, dropped):
                await self._leave_if_newer(f"this class lacks the field {', '.join(given):.500}")
            self._warn(f"It ran without stored fields that this class lacks: {', '.join(dropped):.500}.")
        object.__setattr__(instance, "_attempt", self)
        return instance

    async def adopt(self, instance: JobModel, fields: StoredFields, shape: str) -> bool:
        """Gives the running job other fields, for its later turns too. False if it had them already."""
        claim = self.claim
        if instance.model_dump_json(round_trip=True, by_alias=False, warnings=False) == fields.text:
            return False
        if not claim.rehearsal:
            await claim.fenced(lambda session: adopt_fields(session, claim.fence, *fields, shape))
        adopted = await self._load(fields)
        vars(instance).update({name: getattr(adopted, name) for name in type(adopted).model_fields})
        object.__setattr__(instance, "__pydantic_fields_set__", adopted.model_fields_set)
        return True

    async def _leave_if_newer(self, loss: str, unread: Iterable[int] | None = None) -> None:
        claim, positions = self.claim, None if unread is None else list(unread)
        if claim.rehearsal or claim.job.history.waives("older class"):
            return
        if await claim.fenced(lambda session: attempts.is_newer(session, claim.shape, claim.job.id, positions)):
            raise NewerJob(f"A newer release of {claim.job.name} wrote it, and {loss}")

    def _keep_result(self, instance: JobModel, result: object) -> None:
        try:
            self.findings["result"] = (
                "null" if result is None or self.claim.failure else ResultCodec(instance.run).dump(result)
            )
        except Exception as error:  # The work is done, whatever a serializer thinks of what it returned.
            self.findings["unsaved"] = storable(str(error))
            self._warn(f"Its result was not saved: {error}")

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


async def _fields_of_turn(claim: Claim) -> StoredFields:
    """The fields that the job had when this turn fell due, which a replace may since have changed."""
    job = claim.job
    if job.history.has_past_fields:
        tick = tick_with_past_fields(job.history)
        if past := await claim.fenced(lambda session: attempts.past_fields(session, job.id, job.turn, tick)):
            return StoredFields(*past[0])
    if job.fields is None:
        return StoredFields(*await claim.fenced(lambda session: attempts.fields(session, job.id)))
    return StoredFields(job.fields, job.hints)
