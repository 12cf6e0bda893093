"""`self.step`: giving a call its saved result or failure, or else making it and saving how it went."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from typing import Any, NoReturn, cast

from elements_cron.jobs import carrying
from elements_cron.jobs.errors import JobFailed, Mismatch, RetryLater, due_later, is_final, members
from elements_cron.jobs.running.atomic import AtomicStep
from elements_cron.jobs.running.journal import ANYWAY, IN_RUN, Journal, RaisedFailure, Retry, running_journal
from elements_cron.jobs.running.uncommitted import refusing_uncommitted
from elements_cron.jobs.serializing import exceptions
from elements_cron.jobs.serializing.hints import reorder_sets
from elements_cron.jobs.steps.callees import callee_of
from elements_cron.jobs.steps.calls import StepCall, site_of
from elements_cron.jobs.steps.options import name_of
from elements_cron.jobs.steps.options import step as step_options
from elements_cron.runtime.containment.tasks import BRANCHES, note_step, place_here
from elements_cron.runtime.containment.threads import Threads, invoke
from elements_cron.runtime.runs.ending import Unwinding, failure
from elements_cron.runtime.runs.unawaited import STEP_CALLS, Calls
from elements_cron.schedule import describe_duration
from elements_cron.store.jobs.journal import Content, Entry
from elements_cron.store.text import storable

_TIMEOUT_INSIDE = "To carry on after a timeout, put the timeout inside the step, or give it one with @step(timeout=)."
_OTHER_ARGUMENTS = (
    "and that step is now called with other arguments. A loop must meet the same items in the same order on every "
    "replay, so get them from a step, sort a set, and make values like now() inside the step."
)


async def step(journal: Journal, call: StepCall) -> Any:
    journal.begin_call("step")
    if not callable(call.function):
        journal.fail("step() takes a function and its arguments. Write step(send, rep), not step(send(rep)).")
    run = _StepRun(journal, call)
    is_new = journal.replay.is_empty and not journal.flight.is_failing
    entry = None if is_new else await run.saved_entry()
    return await (run.attempt(entry) if entry is None or entry.status == "retrying" else run.replay(entry))


async def keyed_step(key: str, function: Callable[[], Any], name: str | None = None) -> Any:
    """A step that the library makes. A replay finds it by its name and `key`, and equal ones by their order."""
    function = step_options(name=name)(function) if name else function
    return await step(running_journal(), StepCall(function, (), {}, (), storable(key[:300])))


class _StepRun:
    def __init__(self, journal: Journal, call: StepCall) -> None:
        self._journal, self._flight, self._replay = journal, journal.flight, journal.replay
        self._call = call
        try:
            callee = callee_of(call.function)
        except ValueError as error:
            journal.fail(f"The result of step {name_of(call.function)} can't be restored: {error}")
        self._name, self._options, self._codec, _ = callee
        self._digest = journal.with_carried(call.digest(callee)) if call.key is None else call.key
        self._task = task = asyncio.current_task()
        self._lineage = self._replay.lineage(
            self._name, self._digest, place_here(journal.branches), in_branch=task is not journal.main
        )
        if task and task is not journal.main and task not in self._flight.callers:
            self._flight.callers.add(task)
            task.add_done_callback(self._flight.callers.discard)
        self._result: Any = None

    async def replay(self, entry: Entry) -> Any:
        journal = self._journal
        note_step(entry.position, self._task)
        if entry.status == "failed":
            with self._flight.failing(entry.position, entry.horizon or 0):
                self._replay.begin_raising(entry)
                await self._raise(entry, await journal.result_of(entry) or "")
        text = await journal.result_of(entry) or "null"
        try:
            result = self._codec.load(text)
        except ValueError as error:
            journal.fail(f"The result of step {self._name} can't be restored: {error}")
        if journal.claim.execution.runtime.reorders_sets:
            reorder_sets(result)
        return result

    async def saved_entry(self) -> Entry | None:
        """The entry that belongs to this call, or None if it is new. It may first wait for the other branches."""
        replay, flight = self._replay, self._flight
        entry = replay.find("step", self._name, self._digest)
        # Keyed steps, and entries with no lineage, are matched by their order alone.
        if not (entry and (self._call.key is not None or entry.lineage is None)):
            entry = replay.find_exact(self._name, self._digest, self._lineage) or await self._search()
        if not entry:
            return None
        self._journal.take(entry)
        await flight.let_others_finish(lambda: replay.has_failure_before(entry.position))
        await flight.pass_failures(entry.position)
        return entry

    async def _search(self) -> Entry | None:
        """Finds an entry for a call with no exact match. Other branches go first, since it may be one of theirs."""
        journal, replay, flight, name = self._journal, self._replay, self._flight, self._name
        while True:
            in_time = self._call.key is not None or await flight.look_around(
                lambda: replay.first_unread() or replay.find_unfinished(name, self._lineage),
                partial(replay.wanted_position, name, self._digest, self._lineage),
            )
            if replay.unread and not in_time:
                journal.give_up_on_branch()
            if (replay.unread or replay.unfinished) and self._call.key is None:
                if (entry := replay.find("step", name, self._digest)) and entry.position < flight.earliest_horizon:
                    return entry
                if entry := replay.reassign(name, self._lineage, self._call, before=flight.earliest_horizon):
                    return entry
            if replay.was_reassigned(name, self._digest):
                journal.end(
                    Mismatch(
                        f"Journal mismatch: the saved result of step {name} has gone to an earlier call, with other "
                        f"arguments, that the job did not make before. Make each decision inside a step. {ANYWAY}"
                    )
                )
            if not flight.is_failing:
                await journal.refuse_unread(f"step({name})", _OTHER_ARGUMENTS)
            if not flight.is_failing:
                return replay.find_unfinished(name, self._lineage) if self._call.key is None else None
            await flight.pass_failures(float("inf"))

    async def attempt(self, entry: Entry | None) -> Any:
        """`entry` is that of an earlier attempt, which failed."""
        journal, flight = self._journal, self._flight
        if journal.retries and not entry:
            await journal.land_and_retry()
        journal.check_verdict()
        position = entry.position if entry else journal.new_position()
        note_step(position, self._task)
        attempts, site = (entry.attempts if entry else 0) + 1, site_of(self._call.frames)
        content: Content = {"digest": self._digest, "lineage": self._lineage, "site": site, "attempts": attempts}
        flight.take_off(position, self._task)
        try:
            if entry:
                await journal.refuse_unread(f"step({self._name})", _OTHER_ARGUMENTS)
                journal.end_rehearsal()
                journal.check_verdict()
            try:
                await self._run_and_save(position, content)
                return self._result
            except asyncio.CancelledError as cancelled:
                self._note_cancelling(cancelled)
                raise
            except (GeneratorExit, Unwinding):
                raise
            except BaseException as raised:
                if journal.verdict:
                    raise
                error = await self._save_retry(position, content, raised)
            await flight.let_tasks_run()  # Branches that began beside this one have their steps in flight by then.
        finally:
            flight.land(position, self._task)
        return await (self._fail(position, content, error) if error is not None else journal.land_and_retry())

    async def _run_and_save(self, position: int, content: Content) -> None:
        journal, call, calls, began = self._journal, self._call, Calls(position), time.monotonic()
        in_run, branches, step_calls = IN_RUN.set(None), BRANCHES.set(None), STEP_CALLS.set(calls)
        try:
            if self._options.atomic:
                atomic = AtomicStep(journal, position, self._name, call, calls, partial(self._done, content, began))
                await atomic.run(self._options.atomic, self._invoke)
            else:
                result = await self._invoke(partial(call.function, *call.args, **call.keywords))
                if calls.made:  # Once the step is saved, no retry would come back to a call that it dropped.
                    await calls.refuse_unawaited()
                await journal.save(position, "step", self._name, self._done(content, began, result))
        finally:
            if calls.made:
                calls.close_unawaited()
            IN_RUN.reset(in_run)
            BRANCHES.reset(branches)
            STEP_CALLS.reset(step_calls)

    def _done(self, content: Content, began: float, result: object) -> Content:
        """Keeps the result as a replay will have it, and returns what to save."""
        try:
            text, self._result = self._codec.round_trip(result)
        except ValueError as error:
            self._journal.fail(f"The result of step {self._name} can't be saved as JSON: {error}")
        return {**content, "result": text, "took": int((time.monotonic() - began) * 1e6)}

    def _invoke(self, function: Any) -> Awaitable[Any]:
        execution, timeout = self._journal.claim.execution, self._options.timeout
        run: Callable[[], Awaitable[Any]]
        run = (
            partial(self._invoke_in_time, function, timeout)
            if timeout
            else partial(invoke, function, execution.threads)
        )
        if variables := execution.runtime.settings.carry:
            run = partial(carrying.keeping, variables, run)
        if execution.dependencies and not self._options.atomic:
            return refusing_uncommitted(self._journal, self._name, self._call, run)
        return run()

    async def _invoke_in_time(self, function: Any, timeout: timedelta) -> Any:
        """A thread can't be stopped, so one that is past its timeout is waited for. No retry may overlap it."""
        all_threads = self._journal.claim.execution.threads
        threads: Threads = set()
        try:
            async with asyncio.timeout(timeout.total_seconds()) as deadline:
                return await invoke(function, threads)
        except TimeoutError as error:
            if not deadline.expired():
                raise
            if threads:
                await asyncio.wait(threads)
            message = f"Step {self._name} ran for longer than its timeout of {describe_duration(timeout)}."
            raise TimeoutError(message) from error.__cause__
        finally:
            for thread in threads:
                all_threads.add(thread)
                thread.add_done_callback(all_threads.discard)

    def _note_cancelling(self, cancelled: asyncio.CancelledError) -> None:
        """Fails the attempt. A cancelled step is not saved, so a replay would take another path than this `run`."""
        journal = self._journal
        if not (journal.claim.execution.stopped or journal.verdict or journal.is_over):
            journal.verdict = RuntimeError(f"Step {self._name} was cancelled before it finished. {_TIMEOUT_INSIDE}")
            journal.verdict.__cause__ = cancelled

    async def _save_retry(self, position: int, content: Content, error: BaseException) -> BaseException | None:
        """Saves that the step is to be tried again. If it is not, saves nothing and returns the error."""
        journal, options, job_options = self._journal, self._options, self._journal.claim.options
        now, errors = journal.claim.execution.runtime.clock.now(), list(members(error))
        try:
            due = due_later(errors, now)
        except JobFailed as refusal:
            return refusal
        if due:
            reason = cast(RetryLater, errors[0]).reason or f"Step {self._name} asked to be tried later"
            retry = Retry(position, reason, due, None)
            content = {**content, "attempts": content["attempts"] - 1}
        elif (
            content["attempts"] >= (options.max_attempts or job_options.max_attempts)
            or is_final(error)
            or any(isinstance(each, options.give_up_on) for each in (error, *errors))
        ):
            return error
        else:
            delay = (options.backoff or job_options.backoff).after(content["attempts"], error)
            retry = Retry(position, "", now + delay, error)
            content = {**content, "error": failure(error).error or ""}
        await journal.save(position, "step", self._name, {**content, "status": "retrying"})
        journal.retries.append(retry)
        return None

    async def _fail(self, position: int, content: Content, error: BaseException) -> NoReturn:
        """Saves the failure after the running steps are saved, so that a replay's `except` block sees them all too."""
        journal, flight = self._journal, self._flight
        horizon = int(
            flight.earliest_horizon if position < flight.earliest_horizon <= journal.length else journal.length
        )
        record = json.dumps(exceptions.saved(error))
        with flight.failing(position, horizon):
            await flight.landed()
            content = {**content, "status": "failed", "result": record, "horizon": horizon}
            await journal.save(position, "step", self._name, {**content, "error": failure(error).error or ""})
            await self._raise(Entry(position, "step", self._name, "failed", horizon=horizon), record, error)

    async def _raise(self, entry: Entry, record: str, original: BaseException | None = None) -> NoReturn:
        """Raises an exception rebuilt from the record, the first time too, so that every replay catches the same."""
        journal = self._journal
        await self._flight.turn_to_raise(entry.position)
        if journal.retries:
            await journal.land_and_retry()
        error = exceptions.rebuilt(json.loads(record))
        journal.raised[id(error)] = RaisedFailure(error, entry, original)
        raise error
