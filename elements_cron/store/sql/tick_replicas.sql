-- Records a replica and its tasks, and returns their schedules' ids in order. Never moves a last tick.
create or replace function {schema}.cron_register(process_id uuid, process_name text, lifetime interval, tasks json)
returns integer[] language plpgsql set jit = off as $$
declare
    moment timestamptz;
    declared integer[];
begin
    perform {schema}.cron_lock();
    moment := {schema}.clock();
    insert into {schema}.cron_tasks (name)
    select name from json_to_recordset(tasks) d(name text) except select name from {schema}.cron_tasks
    on conflict do nothing;
    with declarations as (
        select d.*, (select id from {schema}.cron_tasks t where t.name = d.name) as task_id
        from json_to_recordset(tasks)
             d(name text, description text, phrase text, position integer, options jsonb)
    ), saved as (
        insert into {schema}.cron_schedules as s
            (task_id, description, since, phrase, position, options, declared_at)
        select task_id, description, moment, phrase, position, options, moment from declarations
        on conflict (task_id, description) do update
        set since = case when s.superseded then moment else s.since end, superseded = false,
            phrase = excluded.phrase, position = excluded.position, options = excluded.options, declared_at = moment
        returning id, position
    )
    select coalesce(array_agg(id order by position), '{}') into declared from saved;
    update {schema}.cron_schedules set rivalled = true
    where not rivalled and task_id in (select task_id from {schema}.cron_schedules group by task_id having count(*) > 1);
    -- Replicas that still run one of these take the mark off again when they hear of this.
    update {schema}.cron_schedules set superseded = true
    where id in (
        select id from {schema}.cron_schedules
        where not superseded and task_id in (select task_id from {schema}.cron_schedules where id = any(declared))
        except select unnest(declared));
    if found then
        perform pg_notify('{channel}_cron', '');
    end if;
    insert into {schema}.processes (id, kind, name, started_at, seen_at, alive_until, schedule_ids, backend)
    values (process_id, 'replica', process_name, moment, moment, moment + lifetime, declared, pg_backend_pid())
    on conflict (id) do update set alive_until = excluded.alive_until, schedule_ids = declared, backend = excluded.backend;
    return declared;
end $$;

-- This only feeds a warning, and no tick may wait for it. So it gives up at once if a migration has locked the jobs,
-- and returns null if they have many dead rows, all of which it would read while an old snapshot keeps them.
create or replace function {schema}.cron_peek_at_jobs(lease interval) returns text[] language plpgsql
set lock_timeout = '10ms' as $$
begin
    if pg_stat_get_dead_tuples('{schema}.jobs'::regclass) > 20000 then
        return null;
    end if;
    return {schema}.jobs_unserved(lease);
exception when lock_not_available then
    return '{}';
end $$;

-- A replica's one statement between ticks: it shows that it lives, reaps the dead, and learns what it can't
-- work out from its schedules. Null when the replica is not registered.
create or replace function {schema}.cron_survey(process_id uuid, lifetime interval, reap boolean, lease interval)
returns table (reaped bigint[], requested integer[], next_expiry timestamptz, unserved text[])
language plpgsql set jit = off as $$
declare
    moment timestamptz := {schema}.clock();
    declared integer[];
begin
    unserved := {schema}.cron_peek_at_jobs(lease);  -- Before the lock, which every replica's claim waits for.
    perform {schema}.cron_lock();
    update {schema}.processes set seen_at = moment, alive_until = moment + lifetime, backend = pg_backend_pid()
    where id = process_id returning schedule_ids into declared;
    if not found then
        return;
    end if;
    -- A schedule is superseded once its task runs on another, and no live replica declares it.
    update {schema}.cron_schedules set superseded = false
    where id in (select id from {schema}.cron_schedules where superseded intersect select unnest(declared));
    update {schema}.cron_schedules s set superseded = true
    where id in (select id from {schema}.cron_schedules where rivalled and not superseded
                 except select unnest(schedule_ids) from {schema}.processes where alive_until > moment)
      and task_id in (select task_id from {schema}.cron_schedules where id = any(declared));
    -- After a restart of Postgres, owners get one lease in which to come back.
    if reap and pg_postmaster_start_time() < clock_timestamp() - lease then
        reaped := {schema}.cron_reap();
    end if;
    requested := array(
        select distinct r.task_id from {schema}.cron_requests r join {schema}.cron_tasks t on t.id = r.task_id
        where t.paused_at is null or r.requested_by is not null);
    next_expiry := (select min(lease_until) from {schema}.cron_tasks);
    return next;
end $$;

create or replace function {schema}.cron_on_every_replica(task integer) returns boolean language sql stable as $$
    select coalesce((select options ? 'every_replica' from {schema}.cron_schedules where task_id = task
                     order by superseded, declared_at desc limit 1), false)
$$;

-- Pauses, resumes, requests a run or withdraws that, and records who asked. False when there was nothing to change.
create or replace function {schema}.cron_control(task_name text, verb text, instant timestamptz, who text, remark text)
returns boolean language plpgsql as $$
declare
    task {schema}.cron_tasks;
    moment timestamptz;
begin
    insert into {schema}.cron_tasks (name) values (task_name) on conflict do nothing;
    select * into task from {schema}.cron_tasks where name = task_name for no key update;
    moment := {schema}.clock();
    if verb = 'pause' and task.paused_at is null then
        update {schema}.cron_tasks set paused_at = moment where id = task.id;
    elsif verb = 'resume' and task.paused_at is not null then
        update {schema}.cron_tasks set paused_at = null, last_tick = greatest(last_tick, moment)
        where id = task.id;
    elsif verb = 'run'
        and not exists (select from {schema}.cron_requests
                        where task_id = task.id and requested_by is not null
                          and coalesce(tick = instant, {schema}.cron_is_run_now(task_name, tick)))
        -- A quick task has finished before the second half of a double click arrives.
        and not exists (select from {schema}.cron_actions
                        where name = task_name and action = 'run' and tick is not distinct from instant
                          and asked_at > moment - interval '2 seconds'
                          and id > all(select id from {schema}.cron_actions
                                       where name = task_name and action = 'withdraw'))
    then
        -- A request goes to one replica. Where all must run it, each finds the action instead.
        insert into {schema}.cron_requests (task_id, tick, requested_by)
        select task.id, coalesce(instant, moment), who where not {schema}.cron_on_every_replica(task.id);
    elsif verb = 'withdraw' then
        delete from {schema}.cron_requests where task_id = task.id and requested_by is not null and deaths = 0;
        if not found then
            return false;
        end if;
        delete from {schema}.cron_repeats r
        where task_id = task.id
          and not exists (select from {schema}.cron_requests where task_id = task.id and tick = r.tick);
    else
        return false;
    end if;
    insert into {schema}.cron_actions (name, action, tick, asked_at, asked_by, note)
    values (task_name, verb, instant, moment, who, remark);
    perform pg_notify('{channel}_cron', '');
    return true;
end $$;
