"""What JSON and jsonb would lose: types with no annotation, zones, the order of keys, and private attributes."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel

from elements_cron import Job
from elements_cron.jobs.serializing import ResultCodec
from elements_cron.jobs.serializing.digests import digest_of

BERLIN = datetime(2026, 3, 2, 0, 30, tzinfo=ZoneInfo("Europe/Berlin"))
UNTYPED = {
    7: Decimal("9.90"),
    "when": [date(2026, 1, 2), time(9), timedelta(days=1), BERLIN],
    (1, 2): {UUID(int=1)},
    "$": {"$": frozenset([(1, "a")])},
}
seen = []


class Period(BaseModel):
    starts: list[datetime]
    _dry_run: bool = False


def period() -> Period:
    return Period(starts=[BERLIN])


class Exact(Job, name="exactness: exact"):
    period: Period
    paid: dict[str, int]
    _dry_run: bool = False

    async def run(self):
        seen.append(repr((self.period, self.paid, await self.step(lambda: UNTYPED), await self.step(period))))
        await self.wait(1)
        return UNTYPED


@pytest.mark.parametrize("how", ["alone", "in bulk", "as a replacement"])
async def test_values_come_back_as_they_were(cron, clock, how):
    seen.clear()
    job = Exact(period=period(), paid={"zara": 1, "al": 2, "bob": 3})
    if how == "as a replacement":
        await Exact(period=Period(starts=[]), paid={}).schedule(key="k")
    [job_id] = await Job.schedule_many([job]) if how == "in bulk" else [await job.schedule(key="k", replace=True)]
    await clock.advance(1)
    assert seen == [repr((job.period, job.paid, UNTYPED, period()))] * 2
    assert repr(await cron.jobs.result(job_id)) == repr(UNTYPED)
    assert (await cron.jobs.get(job_id)).result["7"] == "9.90"


async def test_a_private_attribute_that_has_been_set_is_refused(clock):
    outer, inner = Exact(period=period(), paid={}), Exact(period=period(), paid={})
    outer._dry_run = inner.period._dry_run = True
    for job, name in [(outer, "Exact"), (inner, "Period")]:
        with pytest.raises(ValueError, match=f"{name}._dry_run has been set"):
            await job.schedule()
    with pytest.raises(ValueError, match="has been set"):
        ResultCodec(period).dump(inner.period)


def test_a_digest_tells_plain_data_apart_and_orm_rows_by_their_keys():
    from sqlalchemy.orm import DeclarativeBase, Mapped, make_transient_to_detached, mapped_column

    class Base(DeclarativeBase): ...

    class Invoice(Base):
        __tablename__ = "invoices"
        id: Mapped[int] = mapped_column(primary_key=True)

    rows = [Invoice(id=1), Invoice(id=2)]
    for row in rows:
        make_transient_to_detached(row)
    values = [1, "1", [1], Decimal("1.5"), UUID(int=1), UUID(int=2), period(), Period(starts=[]), *rows]
    assert len(set(map(digest_of, values))) == len(values)
    assert digest_of([object(), {8, 0}]) == digest_of([object(), {0, 8}])
