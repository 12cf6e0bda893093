"""Dismissing a task's missed ticks."""

from datetime import datetime

from elements_cron.store.session import Session, fetch

_DISMISS = """
    with met as (
        select id, scheduled_at, missed_until, scheduled_at < since or missed_until > until as is_cut
        from {schema}.cron_runs, coalesce($since::timestamptz, '-infinity') since,
             coalesce($until::timestamptz, 'infinity') until
        where missed_count is not null and name = $name::text and dismissed_at is null
          and missed_until >= since and scheduled_at <= until
    ), cut as (
        select * from met where is_cut order by id limit 1
    ), dismissed as (
        update {schema}.cron_runs set dismissed_at = {schema}.clock()
        where id = any(array(select id from met)) and dismissed_at is null and not exists (table cut)
        returning scheduled_at, missed_count
    ), recorded as (
        insert into {schema}.cron_actions (name, action, tick, asked_at, asked_by, note)
        select $name, 'dismiss', min(scheduled_at), {schema}.clock(), $by::text, $note::text from dismissed
        having count(*) > 0
    )
    select coalesce(sum(missed_count), 0)::bigint, (select scheduled_at from cut), (select missed_until from cut)
    from dismissed
"""


async def dismiss(
    session: Session, name: str, since: datetime | None, until: datetime | None, by: str, note: str | None
) -> tuple[int, datetime | None, datetime | None]:
    """Returns how many ticks it dismissed.

    If the range splits a stretch it dismisses none, and returns its two ends.
    """
    [row] = await fetch(session, _DISMISS, name=name, since=since, until=until, by=by, note=note)
    return row[0], row[1], row[2]
