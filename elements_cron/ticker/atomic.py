"""Running a task inside the transaction that records its success."""

import asyncio
from collections.abc import Awaitable, Callable

import asyncpg

from elements_cron.runtime import scope
from elements_cron.runtime.open_transaction import Transaction
from elements_cron.runtime.runs.ending import LEASE_LOST, Ending
from elements_cron.runtime.runs.execution import Execution
from elements_cron.store.connections.failures import OUTAGES
from elements_cron.store.connections.watched import StoodStill
from elements_cron.store.session import UserSession
from elements_cron.store.ticks import claims
from elements_cron.ticker.claimed import ClaimedTick

CONNECTION_LOST = Ending("interrupted", "Its connection to Postgres was lost.", died=True)
STOOD_STILL = Ending("interrupted", "Its process stood still for longer than statement_timeout.", died=True)

_CONNECT_PAUSE = 0.25


async def run_atomically(
    execution: Execution, claimed: ClaimedTick, run_id: int, call_task: Callable[[asyncpg.Connection], Awaitable[None]]
) -> None:
    """Returns only if the commit went through."""
    # Until the task has begun, a stale connection or a full server must not use up the tick's three deaths.
    while not await _try(execution, claimed, run_id, call_task):
        await asyncio.sleep(_CONNECT_PAUSE)


async def _try(
    execution: Execution, claimed: ClaimedTick, run_id: int, call_task: Callable[[asyncpg.Connection], Awaitable[None]]
) -> bool:
    """False if Postgres could not be reached, and the task has not begun."""
    task_id, token = claimed.item.task_id, claimed.hold.lease.token
    begun = returned = False
    try:
        async with execution.runtime.pool.connection() as connection:
            transaction, session = Transaction(connection), UserSession(execution.runtime.database, connection)
            # Renewals change the claim row meanwhile, which a stricter isolation would take for a conflict.
            async with transaction.begun("read_committed"):
                if not await claims.enter_atomic(session, task_id, token, run_id):
                    execution.abort(LEASE_LOST)
                begun = True
                with scope.entered(scope.current()._replace(transaction=transaction)):
                    await call_task(connection)
                returned = True
                await transaction.close()
                if not connection.is_in_transaction():
                    raise RuntimeError("The task ended its own transaction. Leave COMMIT and ROLLBACK out of it.")
                took = round(execution.seconds * 1000)
                if execution.stopped or not await claims.succeed_atomic(session, task_id, token, took):
                    execution.abort(LEASE_LOST)
    except Exception as error:
        if not begun and isinstance(error, OUTAGES):
            return False
        if begun and (transaction.lost_connection or (returned and isinstance(error, OUTAGES))):
            execution.abort(CONNECTION_LOST)
        if isinstance(error, StoodStill):
            execution.abort(STOOD_STILL)
        raise
    return True
