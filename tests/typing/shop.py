"""A user's code, for the type checkers. They must object to each line marked `wrong`, and to no other."""

import asyncio
from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, assert_type

from fastapi import Depends
from pydantic import BaseModel, Field, PrivateAttr, field_validator
from pydantic_ai import Agent
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker

from elements_cron import App, ChildFailed, CurrentRun, Job, JobRecord, Limit, step
from elements_cron.agents import AgentJob
from elements_cron.testing import harness

app = App()


async def total(rep_id: int) -> float:
    return 1.0


def label(amount: float, *, short: bool) -> list[str]:
    return []


class Report(Job, name="report", queue="mail", priority=1, max_attempts=2, timeout="1m", retention=60, backoff=1.5):
    rep_id: int

    async def run(self) -> None:
        amount = assert_type(await self.step(total, self.rep_id), float)
        assert_type(await self.step(label, amount, short=True), list[str])
        await self.step(total, "one")  # wrong
        await self.wait("1h", reason="later")
        await self.cron_at(hour=9, day_of_week="monday", tz="UTC")
        if self.wake:
            assert_type(self.wake.scheduled_at, datetime)


class Notify(Job):
    async def run(self, amount: Annotated[float, Depends(total)]) -> None:
        await self.context.emit(amount)
        async for event in app.cron.jobs.stream(await self.schedule(expires="1h")):
            assert_type(event.id, int)


@app.cron.around
async def timed(run: CurrentRun) -> AsyncIterator[None]:
    assert_type(run.name, str)
    yield


class Resize(Job):
    def run(self) -> None:
        assert_type(self.context.attempt, int)
        assert_type(Report(rep_id=1).schedule_sync(delay=5), int)


async def main() -> None:
    async with harness(app) as clock:
        job_id = assert_type(await Report(rep_id=1).schedule(repeat="daily", key="1"), int)
        assert_type(await Job.schedule_many([Report(rep_id=1), Resize()]), list[int])
        assert_type(await app.cron.jobs.get(job_id), JobRecord | None)
        assert_type(await app.cron.jobs.list(Report, key="1"), list[JobRecord])
        await Report(rep=1).schedule()  # wrong
        await Resize().schedule(dealy=1)  # wrong
        await clock.advance("1 day")


class Misspelt(Job, max_atempts=3): ...  # wrong


class Mistyped(Job, max_attempts="3"): ...  # wrong


class Inherits(Report, priorty=1): ...  # wrong


class Listed(Job, backoff=["1m", 300, timedelta(hours=1)], limits=[Limit(concurrency=1)], extra="allow"): ...


class Computed(Job, backoff=lambda attempt, error: 2.0**attempt, catch_up="all"): ...


class NoDuration(Job, backoff=[None]): ...  # wrong


class Assistant(AgentJob, agent=Agent("test"), max_requests=5, shortest_interval="1m", max_attempts=2): ...


class MisspeltAgent(AgentJob, max_request=5): ...  # wrong


class MistypedAgent(AgentJob, history_turns="5"): ...  # wrong


class Price(Job):
    async def run(self) -> Decimal:
        return Decimal(1)


class Count(Job):
    def run(self) -> int:
        return 1


class Parent(Job):
    async def run(self) -> None:
        assert_type(await self.context.gather([Price(), Price()]), list[Decimal])
        assert_type(await self.context.gather(Count() for _ in range(2)), list[int])
        assert_type(await self.context.gather([Price()], return_exceptions=True), list[Decimal | ChildFailed])
        assert_type(await self.context.gather([Count()], return_exceptions=True), list[int | ChildFailed])
        of_any_class: list[Job] = [Price(), Count()]
        (await self.context.gather(of_any_class))[0].quantize(1)
        await self.context.gather([Price(), Count()])
        await self.context.gather([total])  # wrong


@step(max_attempts=3, backoff=["1s", "1m"], give_up_on=KeyError)
async def decorated(rep_id: int) -> Decimal:
    return Decimal(rep_id)


@step
def bare(rep_id: int) -> str:
    return str(rep_id)


@step(atomic=async_sessionmaker().begin)
async def on_session(session: AsyncSession, rep_id: int) -> int:
    return rep_id


step(max_atempts=3)  # wrong


class Stepping(Job):
    async def run(self) -> None:
        assert_type(await decorated(1), Decimal)
        assert_type(await self.step(decorated, 1), Decimal)
        assert_type(await self.step(on_session, 1), int)
        amount, text = await asyncio.gather(self.step(decorated, 1), self.step(bare, 1))
        assert_type(amount, Decimal)
        assert_type(text, str)
        await self.step(decorated, "one")  # wrong
        await self.step(on_session, "one")  # wrong


class Tenanted(BaseModel):
    tenant: int = 1


class Ordinary(Job, Tenanted, max_attempts=3):
    """A job is still a pydantic model."""

    tags: list[str] = Field(default_factory=list)
    _cache: dict[str, int] = PrivateAttr()

    @field_validator("tags")
    @classmethod
    def in_order(cls, tags: list[str]) -> list[str]:
        return sorted(tags)


class OwnKeyword(Job):
    def __init_subclass__(cls, table: str, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)


class Orders(OwnKeyword, table="orders"): ...


model: BaseModel = Ordinary(tenant=2)
model_class: type[BaseModel] = Ordinary
assert_type(Ordinary.model_validate({}).model_copy(), Ordinary)
Ordinary(tags=[1])  # wrong
