"""What is measured, again and again."""

from typing import NamedTuple

import asyncpg

from benchmarks.usage import resident_mib

# A job that has not started counts with its wait so far, in each sample until it has. A signal starts the count anew.
_WAIT = "extract(epoch from case when started_at >= since then started_at else now() end - since)"
_MEASURE = f"""
    select greatest(max(id), $1) as last_id,
           array_agg(id) filter (where started_at is null) as unstarted,
           1000 * coalesce(percentile_cont(0.99) within group (order by {_WAIT}), 0)::float8 as job_ms,
           1000 * coalesce(percentile_cont(0.99) within group (order by {_WAIT})
                           filter (where name <> 'Errand'), 0)::float8 as others_ms,
           (select 1000 * extract(epoch from coalesce(
                       max(ran_at - scheduled_at), $2 * interval '1 second'))::float8
            from elements.cron_runs where ran_at > now() - $2 * interval '1 second') as tick_ms,
           tables.*
    from (select sum(n_live_tup)::bigint as live_rows, sum(n_dead_tup)::bigint as dead_rows,
                 sum(pg_table_size(relid))::float8 / 2^20 as tables_mib,
                 sum(pg_indexes_size(relid))::float8 / 2^20 as indexes_mib
          from pg_stat_user_tables where schemaname = 'elements') tables
    left join (
        select id, name, started_at, coalesce(case name when 'Waiter' then (
            select sent_at from elements.job_signals where job_id = j.id) end, created_at) as since
        from elements.jobs j where id > $1 or id = any($3)
    ) jobs on true
    group by live_rows, dead_rows, tables_mib, indexes_mib
"""


class Sample(NamedTuple):
    rate: float  # Jobs enqueued a second.
    job_ms: float  # From enqueue to start, at the 99th percentile.
    others_ms: float  # The same, for only the jobs with limits or signals.
    tick_ms: float  # How late the least punctual tick was.
    memory_mib: float  # Of all the processes.
    live_rows: int
    dead_rows: int
    tables_mib: float
    indexes_mib: float


class Sampler:
    def __init__(self, connection: asyncpg.Connection, pids: list[int], last_id: int) -> None:
        self._connection = connection
        self._pids = pids
        self._last_id = last_id
        self._unstarted: list[int] = []

    async def take(self, seconds: float) -> Sample:
        """Covers the `seconds` since the last."""
        row = dict(await self._connection.fetchrow(_MEASURE, self._last_id, seconds, self._unstarted))
        before, self._last_id, self._unstarted = self._last_id, row.pop("last_id"), row.pop("unstarted") or []
        return Sample(rate=(self._last_id - before) / seconds, memory_mib=sum(map(resident_mib, self._pids)), **row)
