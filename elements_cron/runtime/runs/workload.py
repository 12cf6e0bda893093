"""The work that a ticker or a worker has in hand, and draining it at shutdown."""

from collections.abc import Callable, Coroutine
from datetime import timedelta
from typing import Any

from elements_cron.runtime.runs.background import Background
from elements_cron.runtime.runs.ending import LEASE_LOST, SHUTDOWN, Ending
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runs.leases import Hold
from elements_cron.runtime.runtime import Runtime
from elements_cron.runtime.scope import SCOPE, Scope


class Workload(Background):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self.context.run(SCOPE.set, Scope(runtime, runtime.loop))
        self._executions: set[Execution] = set()
        self._out_of_time = False

    async def execute(
        self,
        execution: Execution,
        hold: Hold | None,
        body: Callable[[], Coroutine[Any, Any, None]],
        timeout: timedelta | None,
    ) -> Ending:
        """Runs `body` for only as long as the claim, if it needs one, is known to be ours."""
        if hold and not await hold.confirmed():
            return LEASE_LOST
        if self._out_of_time:
            return SHUTDOWN
        SCOPE.set(Scope(execution.runtime, execution.runtime.loop, execution))
        self._executions.add(execution)
        if hold:
            hold.stop = execution.stop
        try:
            return await execution.run(body, timeout)
        finally:
            if hold:
                hold.stop = None
            self._executions.discard(execution)

    async def drain(self, deadline: float) -> None:
        await self.idle(deadline)
        self._out_of_time = True
        for execution in self._executions:
            execution.stop(SHUTDOWN)
        await super().drain(deadline)
