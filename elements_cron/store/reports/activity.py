"""How much work was done, and how long it had waited, over time."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from elements_cron.store.jobs.search import LARGEST_ID, names_in, newest_finished
from elements_cron.store.session import Session, fetch

MOST_READ = 10_000
PERIODS = 60


class Slice(NamedTuple):
    """`succeeded` counts jobs and turns, `failed` attempts, and `waited` is the median from due to started."""

    number: int
    succeeded: int
    failed: int
    waited: float | None


class Activity(NamedTuple):
    since: datetime
    periods: list[Slice]


def _ended(table: str, columns: str, condition: str) -> str:
    """No index has finished_at. But one has keep_until, which is finished_at plus one of a few retentions."""
    return f"""
        select ended.*, row_number() over (partition by keep order by at desc) = {MOST_READ} as cut
        from keeps, lateral (
            select finished_at as at, false as failed, {columns} from {{schema}}.{table}
            where {condition} and keep_until between $since::timestamptz + keep - interval '1 s'
                                                 and $until::timestamptz + keep + interval '1 s'
              and finished_at between $since and $until and keep_until - finished_at - keep between '-1 s' and '1 s'
            order by keep_until desc limit {MOST_READ}
        ) ended
    """


_NEWEST = newest_finished("succeeded", names_in("succeeded"), "keep_until - finished_at as keep", str(LARGEST_ID), "1")
_OF_JOB = "($name::text is null or (select name = $name from {schema}.jobs where id = job_id)) as wanted"
# A job that ended with a turn is counted with the turns.
_JOBS = """
    started_at - run_at as waited,
    coalesce(name = $name::text, true) and not exists (
        select from {schema}.job_turns where job_id = id and number = turn offset 0) as wanted
"""
_TURNS = f"started_at - (wake ->> 'due')::timestamptz as waited, {_OF_JOB}"
_JOB_EVENTS = f"""
    with keeps as materialized (
        select distinct make_interval(secs => seconds) as keep from (
            select round(extract(epoch from keep))::float8 as seconds from ({_NEWEST}) newest
            union select round(unnest($keeps::float8[]))
        ) retentions
    ), events as materialized (
        {_ended("jobs", _JOBS, "state = 'succeeded'")}
        union all
        {_ended("job_turns", _TURNS, "status = 'succeeded'")}
        union all
        select failed_at, true, null, {_OF_JOB}, row_number() over (order by id desc) = {MOST_READ}
        from (select id, job_id, failed_at from {{schema}}.job_errors order by id desc limit {MOST_READ}) latest
        where failed_at between $since and $until
    )
"""
_TASK_EVENTS = f"""
    with events as materialized (
        select ran_at as at, status <> 'succeeded' as failed, status not in ('running', 'missed') as wanted,
               case when requested_by is null then ran_at - scheduled_at end as waited,
               row_number() over (order by ran_at desc) = {MOST_READ} as cut
        from (select * from {{schema}}.cron_runs where ran_at between $since::timestamptz and $until::timestamptz
              order by ran_at desc limit {MOST_READ}) latest
    )
"""
_BY_PERIOD = f"""
    , span as materialized (
        select least(greatest(max(at), $since), $until - interval '1 second') as since from events where cut
    )
    select since, number, count(*) filter (where not failed), count(*) filter (where failed),
           percentile_disc(0.5) within group (order by extract(epoch from waited)::float8)
    from span left join lateral (
        select *, least({PERIODS - 1}, width_bucket(
            date_part('epoch', at), date_part('epoch', since), date_part('epoch', $until), {PERIODS}) - 1) as number
        from events where wanted and at >= since
    ) shown on true group by 1, 2
"""


async def of_jobs(
    session: Session, name: str | None, since: datetime, until: datetime, retentions: set[timedelta]
) -> Activity:
    """Only the latest `MOST_READ` of each kind are read, so on a busy queue it begins later than `since`."""
    keeps = [retention.total_seconds() for retention in retentions]
    return _activity(await fetch(session, _JOB_EVENTS + _BY_PERIOD, name=name, since=since, until=until, keeps=keeps))


async def of_tasks(session: Session, since: datetime, until: datetime) -> Activity:
    """Their runs, by when each started."""
    return _activity(await fetch(session, _TASK_EVENTS + _BY_PERIOD, since=since, until=until))


def _activity(rows: list[Any]) -> Activity:
    found = {row[1]: Slice._make(row[1:]) for row in rows}
    return Activity(rows[0][0], [found.get(number, Slice(number, 0, 0, None)) for number in range(PERIODS)])
