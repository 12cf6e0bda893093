"""Refusing to save a step whose writes a dependency could still roll back, since no retry would make them again."""

from collections.abc import Awaitable, Callable
from typing import Any

from elements_cron.jobs.running.journal import Journal
from elements_cron.jobs.steps.calls import StepCall
from elements_cron.runtime.calls.given import GivenSession
from elements_cron.store.drivers import has_unflushed_changes, is_in_postgres_transaction
from elements_cron.store.session import has_written


async def refusing_uncommitted(journal: Journal, name: str, call: StepCall, run: Callable[[], Awaitable[Any]]) -> Any:
    """Runs the step. Writes that were uncommitted before it count only if it is given that session."""
    given = {id(each) for each in (*call.args, *call.keywords.values(), getattr(call.function, "__self__", None))}
    earlier = (await _writers(journal, set())).keys() - given
    result = await run()
    for identity, writer in (await _writers(journal, given)).items():
        if identity not in earlier:
            journal.fail(
                f"Step {name} has left writes uncommitted on a dependency's {type(writer).__name__}. Were it saved, a "
                "later rollback would lose them for good. Commit inside the step, or make it @step(atomic=...)."
            )
    return result


async def _writers(journal: Journal, given: set[int]) -> dict[int, object]:
    """The dependencies with uncommitted writes. One not `given` to the step is checked only if no other step runs."""
    execution, is_alone = journal.claim.execution, journal.flight.steps_running == 1
    schema = execution.runtime.database.schema
    values = {id(value): value for value in execution.dependencies if is_alone or id(value) in given}
    return {
        identity: value
        for identity, value in values.items()
        if has_unflushed_changes(value)
        or (is_in_postgres_transaction(value) and await has_written(GivenSession(schema, value)))
    }
