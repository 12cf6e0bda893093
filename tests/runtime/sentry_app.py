"""Fails in every way that passes a job's fields through our code, and prints all that Sentry is sent.

It has a process to itself, since the SDK's integrations patch other libraries for good.
"""

import asyncio
import os
import sys
from contextlib import suppress

import sentry_sdk
import sqlalchemy
from pydantic import Field
from sentry_sdk.integrations.asyncpg import AsyncPGIntegration
from sentry_sdk.integrations.sqlalchemy import SqlalchemyIntegration
from sentry_sdk.transport import Transport

from elements_cron import Cron, Job, sql, transaction
from elements_cron.testing import harness

cron = Cron()


class Printing(Transport):
    def capture_envelope(self, envelope):
        for item in envelope.items:
            sys.stdout.write(f"{item.get_bytes().decode()}\n")


class Secretive(Job, max_attempts=1):
    way: str
    card: str = Field(default_factory=lambda: os.environ["CARD"], repr=False)

    async def run(self):
        own_variable = f"kept in {self.way}"
        match self.way:
            case "step":
                await self.step(lambda: self.card)
                await self.step(int, 1, self.card)
            case "statement":
                async with transaction():
                    await sql("set transaction read only")
                    await Secretive(way="never").schedule()
            case "message":
                return sentry_sdk.capture_message(self.way)
        raise LookupError(own_variable)


class InThread(Secretive):
    def run(self):
        own_variable = f"kept in {self.way}"
        raise LookupError(own_variable)


def enqueue_on_a_follower():
    own_variable = "kept in view"
    engine = sqlalchemy.create_engine(os.environ["DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:"))
    with engine.connect().execution_options(postgresql_readonly=True) as connection:
        try:
            Secretive(way=own_variable).schedule_sync(connection=connection)
        except sqlalchemy.exc.InternalError:
            sentry_sdk.capture_exception()


async def main():
    async with harness(cron) as clock:
        for job in (*(Secretive(way=way) for way in ("run", "step", "statement", "message")), InThread(way="thread")):
            await job.schedule()
            with suppress(Exception):
                await clock.advance()
        await sql("select $1::text", "the user's own parameter")
        await asyncio.to_thread(enqueue_on_a_follower)


if __name__ == "__main__":
    sentry_sdk.init(
        "http://key@localhost/1",
        transport=Printing,
        auto_enabling_integrations=False,
        integrations=[AsyncPGIntegration(), SqlalchemyIntegration()],
        attach_stacktrace=True,
        traces_sample_rate=1,
        data_collection={"database_query_data": True},
    )
    asyncio.run(main())
