"""One *pass*: a call of `run`, from its top until it returns, waits or fails, and the tasks that it leaves running."""

import asyncio
import dis
import traceback
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from types import TracebackType

from elements_cron.jobs.errors import JobFailed, StepMustRetry, Suspension, due_later, members
from elements_cron.jobs.running.journal import IN_RUN, SWALLOWED, Journal
from elements_cron.jobs.serializing.defaults import AT_START
from elements_cron.runtime.containment.tasks import BRANCHES
from elements_cron.runtime.runs.ending import Unwinding

_DEEPEST_CHAIN = 20


async def run_through(journal: Journal, run: Callable[[], Awaitable[object]]) -> object:
    """Calls `run`. If a step's failure ends it, that step's own exception is raised, for the log and the middleware."""
    journal.main = asyncio.current_task()
    AT_START.set(copy_context())
    in_run, branches = IN_RUN.set(journal), BRANCHES.set(journal.branches)
    try:
        result = await run()
        if journal.branches:
            await _finish_branches(journal)
        ending = JobFailed(SWALLOWED) if journal.is_waiting else journal.verdict
    except GeneratorExit:
        raise
    except BaseException as error:
        ending = _ending(journal, error)
    IN_RUN.reset(in_run)
    BRANCHES.reset(branches)
    journal.is_over = True
    if journal.cancelled_main and journal.main:
        journal.main.uncancel()
    if journal.branches:
        await _end_branches(journal)
    if ending is None:
        return result
    raise ending.error if isinstance(ending, StepMustRetry) else ending


def causes_of(journal: Journal, error: BaseException) -> tuple[list[int], bool]:
    """The positions of the saved failures that led to this error, and whether it is one of them or raised `from` one.

    Steps that failed side by side all count, though `asyncio.gather` raises only the first of their errors.
    """
    by_id = journal.raised | {id(each.original): each for each in journal.raised.values() if each.original}
    errors, is_direct = [error], True
    for _ in range(_DEEPEST_CHAIN * bool(by_id)):
        errors = [*errors, *(member for each in errors for member in members(each) if member is not each)]
        if found := [by_id[id(each)] for each in errors if id(each) in by_id]:
            horizons = {each.entry.horizon for each in found}
            return sorted({each.entry.position for each in by_id.values() if each.entry.horizon in horizons}), is_direct
        is_direct = is_direct and any(each.__cause__ for each in errors)
        errors = [earlier for each in errors if (earlier := each.__cause__ or _answered_by(each))]
    return [], False


def _answered_by(error: BaseException) -> BaseException | None:
    """The error that an `except` block had caught when it raised this one on purpose. None for a bug in that block."""
    caught, frames = error.__context__, error.__traceback__
    if isinstance(error, JobFailed) or not (caught and caught.__traceback__ and frames):
        return caught
    if error.__suppress_context__:
        return None
    while frames.tb_next:
        frames = frames.tb_next
    is_raise = dis.opname[frames.tb_frame.f_code.co_code[frames.tb_lasti]] == "RAISE_VARARGS"
    return caught if is_raise and frames.tb_frame is caught.__traceback__.tb_frame else None


def _ending(journal: Journal, error: BaseException) -> BaseException:
    verdict, ours = journal.verdict, (Unwinding, asyncio.CancelledError) if journal.cancelled_main else Unwinding
    own = [each for each in members(error) if not isinstance(each, ours)]
    if journal.claim.execution.stopped:
        return error
    # A `finally` block has failed on the way to a wait, or a task group has cancelled a step because of its own error.
    is_cut_short = verdict and isinstance(verdict.__cause__, asyncio.CancelledError)
    if isinstance(verdict, StepMustRetry):
        _begin_in_run(verdict.error, error)
    if verdict and not ((journal.is_waiting and own) or (is_cut_short and isinstance(error, BaseExceptionGroup))):
        return verdict
    try:
        if due := due_later(own, journal.claim.execution.runtime.clock.now()):
            return Suspension(due, "It asked to be tried later", affinity=False, to_retry=True)
    except JobFailed as refusal:
        return refusal
    # The original has its traceback and all its attributes, for the log, the hooks and a test.
    raised = journal.raised.get(id(error))
    return _begin_in_run(raised.original, error) if raised and raised.original else error


def _begin_in_run(step_error: BaseException, unwound: BaseException) -> BaseException:
    """A step's error never passed through `run`, so its traceback is given the frames that led to the step."""
    frames = step_error.__traceback__
    for frame, line in reversed(list(traceback.walk_tb(unwound.__traceback__))):
        if not frame.f_globals.get("__name__", "").startswith("elements_cron."):
            frames = TracebackType(frames, frame, -1, line)
    return step_error.with_traceback(frames)


async def _finish_branches(journal: Journal) -> None:
    """`gather` leaves its other branches running when one fails. To drop them would be to skip their steps."""
    flight = journal.flight
    await flight.let_tasks_run()
    while flight.callers and not journal.verdict:
        await asyncio.wait(flight.callers)


async def _end_branches(journal: Journal) -> None:
    flight = journal.flight
    try:
        if not journal.claim.execution.stopped:
            await flight.landed()
    finally:
        flight.close()
        for task in flight.callers:
            task.cancel()
        await asyncio.gather(*flight.callers, return_exceptions=True)
