"""Refusing to save a step whose writes a dependency could still roll back, since no retry would make them again."""

from collections.abc import Collection, Iterable

from elements_cron.runtime.calls.given import GivenSession
from elements_cron.runtime.runs.execution import Execution
from elements_cron.store.drivers import has_unflushed_changes, is_in_postgres_transaction
from elements_cron.store.session import has_written


class UncommittedWrites:
    """`arguments` are the step's. Unless it `is_alone`, a session that it was not given may be another step's."""

    def __init__(self, execution: Execution, arguments: Iterable[object]) -> None:
        self._execution = execution
        self._given = {id(argument) for argument in arguments}
        self._earlier: Collection[int] = ()

    async def before(self, *, is_alone: bool) -> None:
        """What `run` itself has written is no reason to refuse a step that is not given that session."""
        self._earlier = {id(each) for each in await self._writers(is_alone)} - self._given if is_alone else ()

    async def after(self, *, is_alone: bool) -> str | None:
        """The kind of session or connection that is at fault."""
        writers = await self._writers(is_alone)
        return next((type(each).__name__ for each in writers if id(each) not in self._earlier), None)

    async def _writers(self, is_alone: bool) -> list[object]:
        schema = self._execution.runtime.database.schema
        values = {id(value): value for value in self._execution.dependencies if is_alone or id(value) in self._given}
        return [
            value
            for value in values.values()
            if has_unflushed_changes(value)
            or (is_in_postgres_transaction(value) and await has_written(GivenSession(schema, value)))
        ]
