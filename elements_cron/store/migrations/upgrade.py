"""Taking an upgrade's steps. Any number of processes may do so at once, and any may die at any point."""

import asyncio
import logging
import random

import asyncpg

from elements_cron.errors import SetupError
from elements_cron.store.migrations import scripts, sources
from elements_cron.store.migrations.sources import LATEST, in_schema

log = logging.getLogger("elements_cron")

# Only so that a connection which has gone silent is given up in the end.
_LONGEST_STEP = 3600.0
_TRY_AGAIN = (asyncpg.LockNotAvailableError, asyncpg.TransactionRollbackError, asyncpg.QueryCanceledError)


async def version(connection: asyncpg.Connection, schema: str) -> int:
    """The last migration applied, or 0."""
    if not await connection.fetchval("select to_regclass($1)::text", in_schema("{schema}.migrations", schema)):
        return 0
    return await connection.fetchval(in_schema("select max(version) from {schema}.migrations", schema)) or 0


async def upgrade(connection: asyncpg.Connection, schema: str, *, pooled: bool) -> None:
    """Goes on from wherever the last try stopped, for as long as it takes."""
    while (number := await next_step(connection, schema)) is not None:
        await take_step(connection, schema, number, pooled=pooled)


async def next_step(connection: asyncpg.Connection, schema: str) -> int | None:
    [(found, steps_done)] = await connection.fetch(in_schema(scripts.PROGRESS, schema), timeout=_LONGEST_STEP)
    return int(steps_done) if found < LATEST else None


async def take_step(connection: asyncpg.Connection, schema: str, number: int, *, pooled: bool) -> None:
    """Returns once this process, or another, has taken it."""
    step, tries = sources.steps()[number], 0
    while True:
        try:
            await connection.execute(scripts.take_step(schema, number, tries), timeout=_LONGEST_STEP)
            if not step.builds or await next_step(connection, schema) != number:
                return
            await _build(connection, in_schema(step.sql, schema), pooled)
        except _TRY_AGAIN as error:
            if isinstance(error, asyncpg.QueryCanceledError) and pooled:
                log.warning(
                    "The upgrade's index %s is begun again: %s. No timeout can be lifted for it behind a pooler. "
                    "If this repeats, run `elements db migrate` on a direct connection.",
                    step.builds,
                    error,
                )
            tries += 1
            await asyncio.sleep(random.uniform(0.05, 0.15) * min(tries, 3))
        except (asyncpg.IntegrityConstraintViolationError, asyncpg.DependentObjectsStillExistError) as error:
            raise SetupError(
                f'The schema "{schema}" has been changed by hand in a way that stops its upgrade: {error}. '
                "Undo that, and the upgrade goes on from there. The previous release runs meanwhile."
            ) from None


async def _build(connection: asyncpg.Connection, statement: str, pooled: bool) -> None:
    # The build waits for older transactions and holds up nobody, so it needs no timeout. But behind a pooler
    # the setting would stay on some other client's backend.
    if not pooled:
        await connection.execute("set statement_timeout = 0; set lock_timeout = 0")
    await connection.execute(statement, timeout=_LONGEST_STEP)
