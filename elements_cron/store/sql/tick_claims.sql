-- A claim row as one schedule sees it. No tick up to "settled" will ever be claimed.
create or replace view {schema}.cron_states as
select s.id as schedule_id, t.id as task_id,
       greatest(t.last_tick, s.since) as settled,
       s.rivalled,
       t.paused_at is not null as paused,
       (select true from {schema}.cron_requests r where r.task_id = t.id limit 1) is not null as requested,
       t.token, t.lease_until, t.run_id
from {schema}.cron_schedules s join {schema}.cron_tasks t on t.id = s.task_id;

-- PgBouncer hands each transaction another backend, so only xact locks hold.
create or replace function {schema}.cron_lock() returns void language sql
as $$ select pg_advisory_xact_lock('{schema}.cron_tasks'::regclass::oid::integer, 0) $$;

-- Takes every offered tick that is due and follows directly on what is settled. Of those in line only the
-- first starts. Offers made before an outage are stale, so past valid_until this only reports.
create or replace function {schema}.cron_claim(
    claim uuid, claimant text, lease interval, valid_until timestamptz,
    schedule_ids integer[], previous timestamptz[], ticks timestamptz[], in_line boolean[], atomics boolean[]
) returns setof {schema}.cron_states language plpgsql {by_index} as $$
declare
    fresh boolean := {schema}.clock() <= valid_until;
    moment timestamptz;
begin
    perform {schema}.cron_lock();
    moment := {schema}.clock();
    with due as (
        select t.id, t.name, o.*
        from unnest(schedule_ids, previous, ticks, in_line, atomics)
             with ordinality o(schedule_id, previous, tick, in_line, atomic, position)
        -- Not a plain join: statistics taken while every task was held would have that read them all for each offer.
        cross join lateral (
            select t.id, t.name from {schema}.cron_schedules s join {schema}.cron_tasks t on t.id = s.task_id
            where s.id = o.schedule_id and t.token is null and t.paused_at is null
              and greatest(t.last_tick, s.since) >= o.previous
              and greatest(t.last_tick, s.since) < o.tick
              and (select true from {schema}.cron_requests r where r.task_id = t.id limit 1) is null
            for no key update of t
        ) t
        where fresh and o.tick <= moment
    ), won as (
        select due.*, case when not due.in_line or position = min(position) filter (where due.in_line) over ()
                           then nextval('{schema}.cron_runs_id_seq') end as run_id
        from due
    ), history as (
        insert into {schema}.cron_runs (id, name, scheduled_at, ran_at, status, replica)
        select run_id, name, tick, moment, 'running', claimant from won where run_id is not null
    )
    update {schema}.cron_tasks t
    set token = claim, lease_until = moment + lease, replica = claimant, schedule_id = won.schedule_id,
        tick = won.tick, waiting = won.run_id is null, run_id = won.run_id, atomic = won.atomic,
        deaths = 0, requested_by = null,
        last_tick = case when won.run_id is null then t.last_tick else won.tick end
    from won where t.id = won.id;
    return query select * from {schema}.cron_states where schedule_id = any(schedule_ids);
end $$;

-- Starts the oldest request of each task that is free. A pause holds back reruns, but not a person.
create or replace function {schema}.cron_claim_requests(
    claim uuid, claimant text, lease interval, task_ids integer[], atomics boolean[]
) returns table (task integer, run bigint, instant timestamptz, salt uuid) language plpgsql as $$
begin
    perform {schema}.cron_lock();
    with free as (
        select t.id, t.name, t.paused_at, o.atomic
        from unnest(task_ids, atomics) o(id, atomic) join {schema}.cron_tasks t on t.id = o.id
        where t.token is null for no key update of t
    ), won as (
        delete from {schema}.cron_requests r using free
        where r.id = (select min(id) from {schema}.cron_requests
                      where task_id = free.id and (free.paused_at is null or requested_by is not null))
        returning r.*, free.name, free.atomic, nextval('{schema}.cron_runs_id_seq') as run_id
    ), history as (
        insert into {schema}.cron_runs (id, name, scheduled_at, ran_at, status, replica, requested_by)
        select run_id, name, tick, {schema}.clock(), 'running', claimant, requested_by from won
    )
    update {schema}.cron_tasks t
    set token = claim, lease_until = {schema}.clock() + lease, replica = claimant, tick = won.tick,
        waiting = false, run_id = won.run_id, atomic = won.atomic, deaths = won.deaths,
        requested_by = won.requested_by
    from won where t.id = won.task_id;
    return query select id, run_id, t.tick, r.salt
    from {schema}.cron_tasks t left join {schema}.cron_repeats r on (r.task_id, r.tick) = (t.id, t.tick)
    where id = any(task_ids) and token = claim;
end $$;

-- Records stretches of ticks that will not run as missed. The replica counted each from "previous", which it took
-- to be the task's last tick, so a task whose last tick is now another is left alone.
create or replace function {schema}.cron_miss(
    claimant text, schedule_ids integer[], previous timestamptz[], firsts timestamptz[], lasts timestamptz[],
    counts bigint[], messages text[]
) returns setof {schema}.cron_runs language plpgsql as $$
begin
    perform {schema}.cron_lock();
    return query with missed as (
        update {schema}.cron_tasks t set last_tick = g.last
        from unnest(schedule_ids, previous, firsts, lasts, counts, messages)
             g(schedule_id, previous, first, last, count, message)
        join {schema}.cron_schedules s on s.id = g.schedule_id
        where t.id = s.task_id and t.token is null and t.paused_at is null
          and greatest(t.last_tick, s.since) = g.previous and g.last <= {schema}.clock()
        returning t.name, g.*
    )
    insert into {schema}.cron_runs (name, scheduled_at, ran_at, status, error, replica, missed_count, missed_until)
    select name, first, {schema}.clock(), 'missed', message, claimant, count, last from missed
    returning *;
end $$;

-- When another release's schedule takes a later tick, this one's earlier ticks can no longer be claimed.
-- Those that history does not know are recorded, so that none vanishes, unless a pause let them pass.
create or replace function {schema}.cron_miss_overtaken(claimant text, task_name text, ticks timestamptz[], message text)
returns setof {schema}.cron_runs language plpgsql as $$
begin
    perform {schema}.cron_lock();
    return query
    insert into {schema}.cron_runs (name, scheduled_at, ran_at, status, error, replica, missed_count, missed_until)
    select task_name, min(tick), {schema}.clock(), 'missed', message, claimant, count(*), max(tick)
    from unnest(ticks) tick
    where tick > all(select asked_at from {schema}.cron_actions where name = task_name and action = 'resume')
      and tick <> all(select t.tick from {schema}.cron_tasks t where t.name = task_name and t.waiting)
      and not exists (
        select from {schema}.cron_runs r
        where r.name = task_name and r.ran_at >= ticks[1]
          and tick between r.scheduled_at and coalesce(r.missed_until, r.scheduled_at))
    having count(*) > 0
    returning *;
end $$;
