"""A saga, with branches, atomic steps, a refund and `on_failure`. Only workers pay for importing SQLAlchemy."""

import asyncio
import itertools
import os
import random
import secrets
from collections.abc import Awaitable

from sqlalchemy import NullPool, make_url, text
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine

from elements_cron import Cron, sql, step
from faults.roster import LEASE, ON_PURPOSE, ORDER, REFUSED
from faults.subject.demand import is_closing, is_swamped, offer
from faults.subject.jobs import Tracked
from faults.subject.recording import Note, ledger

# As SQLAlchemy's manual has it for PgBouncer.
_engine = create_async_engine(
    make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+asyncpg"),
    poolclass=NullPool,
    connect_args={"statement_cache_size": 0, "prepared_statement_name_func": lambda: secrets.token_hex(8)},
)
_Session = async_sessionmaker(_engine)


class Refused(Exception):
    pass


async def _write_and_linger(job_id: int, write: Awaitable[object]) -> None:
    """Long enough for a fault to find the transaction open."""
    await write
    details = {"name": ORDER, "job": job_id, "run": secrets.token_hex(6), "value": "atomic"}
    ledger.write("step", **details)
    try:
        await asyncio.sleep(0.2)
    finally:
        ledger.write("unwound", **details)


# The timeouts are for a connection that a black hole has swallowed.
@step(atomic=True, timeout=3 * LEASE)
async def enter_on_pool(job_id: int, ref: str, what: str) -> None:
    await _write_and_linger(job_id, sql("insert into entries values ($1, $2)", ref, what))


@step(atomic=_Session.begin, timeout=3 * LEASE)
async def enter_on_session(session: AsyncSession, job_id: int, ref: str, what: str) -> None:
    insert = text("insert into entries values (:ref, :what)")
    await _write_and_linger(job_id, session.execute(insert, {"ref": ref, "what": what}))


async def quote() -> str:
    await asyncio.sleep(random.uniform(0, 0.1))
    return secrets.token_hex(4)


@step(give_up_on=Refused)
async def book(ref: str, is_first_try: bool) -> None:
    if is_first_try:
        raise ConnectionError(ON_PURPOSE)
    if ref.endswith(REFUSED):
        raise Refused(ON_PURPOSE)


class Order(Tracked, name=ORDER):
    async def run(self) -> None:
        with self._recorded() as note:
            await asyncio.gather(self._branch(note, "charged", on_pool=True), self._branch(note, "reserved", False))
            try:
                await self.step(book, self.ref, self.context.attempt == 1)
            except Refused:
                await self.wait(0.1)  # So the refund depends on a failure that is replayed.
                await self._enter("refunded", on_pool=self.context.id % 2 == 0)
                raise
            await self._enter("shipped", on_pool=self.context.id % 2 == 0)

    async def on_failure(self, error: str) -> None:
        await self._enter("reported", on_pool=True)

    async def _branch(self, note: Note, what: str, on_pool: bool) -> None:
        """Both branches make equal calls, so only a call's place can tell which result is its own."""
        for place in range(2):
            note("quoted", group=f"{what} {place}", value=await self.step(quote))
        await self._enter(what, on_pool)

    async def _enter(self, what: str, on_pool: bool) -> None:
        await self.step(enter_on_pool if on_pool else enter_on_session, self.context.id, self.ref, what)


async def place_orders(cron: Cron) -> None:
    for count in itertools.count():
        await asyncio.sleep(random.uniform(1, 2.5))
        if is_closing():
            return
        if not await is_swamped(cron):
            await offer(Order(ref=f"{os.getpid()} {count} {'welcome' if count % 2 else REFUSED}"))
