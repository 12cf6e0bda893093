"""Two plain cron tasks. Each does little harm if a tick is lost, because the next one makes up for it."""

from datetime import timedelta

from elements_cron import Tick, sql

KEEP = timedelta(days=90)


async def refresh_stats() -> None:
    await sql("refresh materialized view concurrently crm.stats")


async def archive_old_rows(tick: Tick) -> None:
    # The tick's instant, not now(): a late run does the same as a punctual one, and a test can move it.
    cutoff = tick.scheduled_at - KEEP
    await sql(
        """
        with moved as (delete from crm.deals where closed_at < $1 returning *)
        insert into crm.archived_deals select * from moved
        """,
        cutoff,
    )
    await sql("delete from crm.outbox where created_at < $1", cutoff)
    await sql("delete from crm.exports where created_at < $1", cutoff)
