"""Running a task inside the transaction that records its success."""

from collections.abc import Awaitable, Callable

import asyncpg

from elements_cron.runtime.execution import LEASE_LOST, Ending, Execution
from elements_cron.runtime.transactions import Transaction
from elements_cron.store import claims
from elements_cron.store.database import OUTAGES
from elements_cron.store.session import UserSession
from elements_cron.ticker.turn import Turn

CONNECTION_LOST = Ending("interrupted", "Its connection to Postgres was lost.", died=True)


async def run_atomically(
    execution: Execution, turn: Turn, run_id: int, call_task: Callable[[asyncpg.Connection], Awaitable[None]]
) -> None:
    """Returns only if the commit went through."""
    task_id, token = turn.entry.task_id, turn.hold.lease.token
    transaction, in_task = None, False
    try:
        async with execution.runtime.pool.connection() as connection:
            transaction = Transaction(connection)
            session = UserSession(execution.runtime.database, connection)
            # Renewals change the claim row meanwhile, which a stricter isolation would take for a conflict.
            async with transaction.begun("read_committed"):
                if not await claims.enter_atomic(session, task_id, token, run_id):
                    execution.abort(LEASE_LOST)
                in_task = True
                await call_task(connection)
                in_task = False
                await transaction.close()
                if not connection.is_in_transaction():
                    raise RuntimeError("The task ended its own transaction. Leave COMMIT and ROLLBACK out of it.")
                took = round(execution.seconds * 1000)
                if execution.stopped or not await claims.succeed_atomic(session, task_id, token, took):
                    execution.abort(LEASE_LOST)
    except Exception as error:
        if (transaction and transaction.lost_connection) or (not in_task and isinstance(error, OUTAGES)):
            execution.abort(CONNECTION_LOST)
        raise
