SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA elements;
CREATE FUNCTION elements.clock() RETURNS timestamp with time zone
    LANGUAGE sql
    AS $$select clock_timestamp()$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE elements.cron_requests (
    id bigint NOT NULL,
    task_id integer NOT NULL,
    tick timestamp with time zone NOT NULL,
    deaths integer DEFAULT 0 NOT NULL,
    requested_by text
);
CREATE TABLE elements.cron_schedules (
    id integer NOT NULL,
    task_id integer NOT NULL,
    description text NOT NULL,
    since timestamp with time zone NOT NULL,
    superseded boolean DEFAULT false NOT NULL,
    rivalled boolean DEFAULT false NOT NULL,
    phrase text NOT NULL,
    "position" integer NOT NULL,
    options jsonb NOT NULL,
    declared_at timestamp with time zone NOT NULL
);
CREATE TABLE elements.cron_tasks (
    id integer NOT NULL,
    name text NOT NULL,
    last_tick timestamp with time zone,
    last_success_at timestamp with time zone,
    paused_at timestamp with time zone,
    token uuid,
    lease_until timestamp with time zone,
    replica text,
    schedule_id integer,
    tick timestamp with time zone,
    waiting boolean DEFAULT false NOT NULL,
    run_id bigint,
    atomic boolean DEFAULT false NOT NULL,
    deaths integer DEFAULT 0 NOT NULL,
    requested_by text
)
WITH (fillfactor='40');
CREATE VIEW elements.cron_states AS
 SELECT s.id AS schedule_id,
    t.id AS task_id,
    GREATEST(t.last_tick, s.since) AS settled,
    s.rivalled,
    (t.paused_at IS NOT NULL) AS paused,
    (( SELECT true
           FROM elements.cron_requests r
          WHERE (r.task_id = t.id)
         LIMIT 1) IS NOT NULL) AS requested,
    t.token,
    t.lease_until,
    t.run_id
   FROM (elements.cron_schedules s
     JOIN elements.cron_tasks t ON ((t.id = s.task_id)));
CREATE FUNCTION elements.cron_claim(claim uuid, claimant text, lease interval, valid_until timestamp with time zone, schedule_ids integer[], previous timestamp with time zone[], ticks timestamp with time zone[], in_line boolean[], atomics boolean[]) RETURNS SETOF elements.cron_states
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    fresh boolean := "elements".clock() <= valid_until;
    moment timestamptz;
begin
    perform "elements".cron_lock();
    moment := "elements".clock();
    with due as (
        select t.id, t.name, o.*
        from unnest(schedule_ids, previous, ticks, in_line, atomics)
             with ordinality o(schedule_id, previous, tick, in_line, atomic, position)
        -- Not a plain join: statistics taken while every task was held would have that read them all for each offer.
        cross join lateral (
            select t.id, t.name from "elements".cron_schedules s join "elements".cron_tasks t on t.id = s.task_id
            where s.id = o.schedule_id and t.token is null and t.paused_at is null
              and greatest(t.last_tick, s.since) >= o.previous
              and greatest(t.last_tick, s.since) < o.tick
              and (select true from "elements".cron_requests r where r.task_id = t.id limit 1) is null
            for no key update of t
        ) t
        where fresh and o.tick <= moment
    ), won as (
        select due.*, case when not due.in_line or position = min(position) filter (where due.in_line) over ()
                           then nextval('"elements".cron_runs_id_seq') end as run_id
        from due
    ), history as (
        insert into "elements".cron_runs (id, name, scheduled_at, ran_at, status, replica)
        select run_id, name, tick, moment, 'running', claimant from won where run_id is not null
    )
    update "elements".cron_tasks t
    set token = claim, lease_until = moment + lease, replica = claimant, schedule_id = won.schedule_id,
        tick = won.tick, waiting = won.run_id is null, run_id = won.run_id, atomic = won.atomic,
        deaths = 0, requested_by = null,
        last_tick = case when won.run_id is null then t.last_tick else won.tick end
    from won where t.id = won.id;
    return query select * from "elements".cron_states where schedule_id = any(schedule_ids);
end $$;
CREATE FUNCTION elements.cron_claim_requests(claim uuid, claimant text, lease interval, task_ids integer[], atomics boolean[]) RETURNS TABLE(task integer, run bigint, instant timestamp with time zone)
    LANGUAGE plpgsql
    AS $$
begin
    perform "elements".cron_lock();
    with free as (
        select t.id, t.name, t.paused_at, o.atomic
        from unnest(task_ids, atomics) o(id, atomic) join "elements".cron_tasks t on t.id = o.id
        where t.token is null for no key update of t
    ), won as (
        delete from "elements".cron_requests r using free
        where r.id = (select min(id) from "elements".cron_requests
                      where task_id = free.id and (free.paused_at is null or requested_by is not null))
        returning r.*, free.name, free.atomic, nextval('"elements".cron_runs_id_seq') as run_id
    ), history as (
        insert into "elements".cron_runs (id, name, scheduled_at, ran_at, status, replica, requested_by)
        select run_id, name, tick, "elements".clock(), 'running', claimant, requested_by from won
    )
    update "elements".cron_tasks t
    set token = claim, lease_until = "elements".clock() + lease, replica = claimant, tick = won.tick,
        waiting = false, run_id = won.run_id, atomic = won.atomic, deaths = won.deaths,
        requested_by = won.requested_by
    from won where t.id = won.task_id;
    return query select id, run_id, tick from "elements".cron_tasks where id = any(task_ids) and token = claim;
end $$;
CREATE FUNCTION elements.cron_control(task_name text, verb text, instant timestamp with time zone, who text, remark text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
    task "elements".cron_tasks;
    moment timestamptz;
begin
    insert into "elements".cron_tasks (name) values (task_name) on conflict do nothing;
    select * into task from "elements".cron_tasks where name = task_name for no key update;
    moment := "elements".clock();
    if verb = 'pause' and task.paused_at is null then
        update "elements".cron_tasks set paused_at = moment where id = task.id;
    elsif verb = 'resume' and task.paused_at is not null then
        update "elements".cron_tasks set paused_at = null, last_tick = greatest(last_tick, moment)
        where id = task.id;
    elsif verb = 'run'
        and not exists (select from "elements".cron_requests
                        where task_id = task.id and requested_by is not null and (instant is null or tick = instant))
        -- A quick task has finished before the second half of a double click arrives.
        and not exists (select from "elements".cron_actions
                        where name = task_name and action = 'run' and tick is not distinct from instant
                          and asked_at > moment - interval '2 seconds')
    then
        insert into "elements".cron_requests (task_id, tick, requested_by) values (task.id, coalesce(instant, moment), who);
    else
        return false;
    end if;
    insert into "elements".cron_actions (name, action, tick, asked_at, asked_by, note)
    values (task_name, verb, instant, moment, who, remark);
    perform pg_notify('elements_cron', '');
    return true;
end $$;
CREATE FUNCTION elements.cron_end(task integer, claim uuid, outcome text, took integer, message text, died boolean, keep_claim boolean) RETURNS text
    LANGUAGE plpgsql
    AS $$
declare
    held record;
begin
    select run_id, waiting, tick, atomic, deaths + died::integer as deaths, requested_by into held
    from "elements".cron_tasks where id = task and token = claim for no key update;
    if not found then
        return null;
    end if;
    if held.waiting then  -- Handed back. The other replicas believe that this tick is taken care of.
        perform pg_notify('elements_cron', '');
    elsif held.run_id is not null and held.atomic and outcome in ('interrupted', 'lost') then
        outcome := case when held.deaths < 3 then 'interrupted' else 'lost' end;
        if outcome = 'interrupted' then
            message := message || ' Its transaction was rolled back, and the tick runs again.';
            insert into "elements".cron_requests (task_id, tick, deaths, requested_by)
            values (task, held.tick, held.deaths, held.requested_by);
            perform pg_notify('elements_cron', '');
        else
            message := message || ' That was the third death of this tick, so it is not tried again.';
        end if;
    end if;
    update "elements".cron_runs set status = outcome, duration_ms = took, error = message where id = held.run_id;
    update "elements".cron_tasks
    set run_id = null, waiting = false,
        token = case when keep_claim then token end, lease_until = case when keep_claim then lease_until end,
        last_success_at = case when outcome = 'succeeded' then "elements".clock() else last_success_at end
    where id = task;
    return outcome;
end $$;
CREATE FUNCTION elements.cron_enter(task integer, claim uuid, run bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
    perform pg_advisory_xact_lock('"elements".cron_runs'::regclass::oid::integer, (run % 2147483647)::integer);
    return exists (select from "elements".cron_tasks where id = task and token = claim);
end $$;
CREATE FUNCTION elements.cron_evict(run bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    perform pg_terminate_backend(pid) from pg_locks
    where locktype = 'advisory' and objsubid = 2 and granted
      and database = (select oid from pg_database where datname = current_database())
      and classid = '"elements".cron_runs'::regclass and objid = (run % 2147483647)::oid;
exception when insufficient_privilege then
    null;  -- Another role's backend. The claim still keeps it from committing.
end $$;
CREATE FUNCTION elements.cron_lock() RETURNS void
    LANGUAGE sql
    AS $$ select pg_advisory_xact_lock('"elements".cron_tasks'::regclass::oid::integer, 0) $$;
CREATE TABLE elements.cron_runs (
    id bigint NOT NULL,
    name text NOT NULL,
    scheduled_at timestamp with time zone NOT NULL,
    ran_at timestamp with time zone NOT NULL,
    duration_ms integer,
    status text NOT NULL,
    error text,
    replica text NOT NULL,
    requested_by text,
    missed_count bigint,
    missed_until timestamp with time zone
)
WITH (fillfactor='90');
CREATE FUNCTION elements.cron_miss(claimant text, schedule_ids integer[], previous timestamp with time zone[], firsts timestamp with time zone[], lasts timestamp with time zone[], counts bigint[], messages text[]) RETURNS SETOF elements.cron_runs
    LANGUAGE plpgsql
    AS $$
begin
    perform "elements".cron_lock();
    return query with missed as (
        update "elements".cron_tasks t set last_tick = g.last
        from unnest(schedule_ids, previous, firsts, lasts, counts, messages)
             g(schedule_id, previous, first, last, count, message)
        join "elements".cron_schedules s on s.id = g.schedule_id
        where t.id = s.task_id and t.token is null and t.paused_at is null
          and greatest(t.last_tick, s.since) = g.previous and g.last <= "elements".clock()
        returning t.name, g.*
    )
    insert into "elements".cron_runs (name, scheduled_at, ran_at, status, error, replica, missed_count, missed_until)
    select name, first, "elements".clock(), 'missed', message, claimant, count, last from missed
    returning *;
end $$;
CREATE FUNCTION elements.cron_miss_overtaken(claimant text, task_name text, ticks timestamp with time zone[], message text) RETURNS SETOF elements.cron_runs
    LANGUAGE plpgsql
    AS $$
begin
    perform "elements".cron_lock();
    return query
    insert into "elements".cron_runs (name, scheduled_at, ran_at, status, error, replica, missed_count, missed_until)
    select task_name, min(tick), "elements".clock(), 'missed', message, claimant, count(*), max(tick)
    from unnest(ticks) tick
    where tick > all(select asked_at from "elements".cron_actions where name = task_name and action = 'resume')
      and tick <> all(select t.tick from "elements".cron_tasks t where t.name = task_name and t.waiting)
      and not exists (
        select from "elements".cron_runs r
        where r.name = task_name and r.ran_at >= ticks[1]
          and tick between r.scheduled_at and coalesce(r.missed_until, r.scheduled_at))
    having count(*) > 0
    returning *;
end $$;
CREATE FUNCTION elements.cron_reap() RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz := "elements".clock();
    held record;
    reaped bigint[] := '{}';
begin
    perform "elements".cron_evict(run_id) from "elements".cron_tasks
    where lease_until < moment and atomic and run_id is not null;
    for held in select * from "elements".cron_tasks where lease_until < moment for no key update skip locked loop
        perform "elements".cron_end(held.id, held.token, 'lost', null,
            format('Replica %s stopped renewing its lease: it died, froze or lost the database.', held.replica),
            true, false);
        reaped := array_append(reaped, held.run_id);
    end loop;
    return reaped;
end $$;
CREATE FUNCTION elements.cron_record(changes json) RETURNS json
    LANGUAGE plpgsql
    AS $$
declare
    change record;
    answer text;
    answers text[] := '{}';
begin
    for change in select * from json_to_recordset(changes) c(
        task integer, claim uuid, start boolean, run bigint, status text, took integer, error text,
        died boolean, keep_claim boolean, evict boolean
    ) loop
        if change.start then
            answer := "elements".cron_start(change.task, change.claim);
        else
            if change.evict then
                perform "elements".cron_evict(change.run);
            end if;
            answer := "elements".cron_end(
                change.task, change.claim, change.status, change.took, change.error, change.died, change.keep_claim);
            if answer is null then  -- Only an owner writes a duration, so this finds its own earlier commit.
                answer := (select status from "elements".cron_runs where id = change.run and duration_ms is not null);
            end if;
        end if;
        answers := array_append(answers, answer);
    end loop;
    return to_json(answers);
end $$;
CREATE FUNCTION elements.cron_register(process_id uuid, process_name text, lifetime interval, tasks json) RETURNS integer[]
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz;
    declared integer[];
begin
    perform "elements".cron_lock();
    moment := "elements".clock();
    insert into "elements".cron_tasks (name)
    select name from json_to_recordset(tasks) d(name text) except select name from "elements".cron_tasks
    on conflict do nothing;
    with declarations as (
        select d.*, (select id from "elements".cron_tasks t where t.name = d.name) as task_id
        from json_to_recordset(tasks) d(name text, description text, phrase text, position integer, options jsonb)
    ), saved as (
        insert into "elements".cron_schedules as s (task_id, description, since, phrase, position, options, declared_at)
        select task_id, description, moment, phrase, position, options, moment from declarations
        on conflict (task_id, description) do update
        set since = case when s.superseded then moment else s.since end, superseded = false,
            phrase = excluded.phrase, position = excluded.position, options = excluded.options, declared_at = moment
        returning id, position
    )
    select coalesce(array_agg(id order by position), '{}') into declared from saved;
    update "elements".cron_schedules set rivalled = true
    where not rivalled and task_id in (select task_id from "elements".cron_schedules group by task_id having count(*) > 1);
    -- Replicas that still run one of these take the mark off again when they hear of this.
    update "elements".cron_schedules set superseded = true
    where id in (
        select id from "elements".cron_schedules
        where not superseded and task_id in (select task_id from "elements".cron_schedules where id = any(declared))
        except select unnest(declared));
    if found then
        perform pg_notify('elements_cron', '');
    end if;
    insert into "elements".processes (id, kind, name, started_at, seen_at, alive_until, schedule_ids)
    values (process_id, 'replica', process_name, moment, moment, moment + lifetime, declared)
    on conflict (id) do update set alive_until = excluded.alive_until, schedule_ids = declared;
    return declared;
end $$;
CREATE FUNCTION elements.cron_start(task integer, claim uuid) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
    held record;
begin
    update "elements".cron_tasks
    set waiting = false, run_id = nextval('"elements".cron_runs_id_seq'), last_tick = tick
    where id = task and token = claim and waiting and paused_at is null and (tick > last_tick) is not false
    returning run_id, name, tick, replica into held;
    if not found then  -- or this is a repeat, after a lost reply
        return (select run_id from "elements".cron_tasks where id = task and token = claim);
    end if;
    insert into "elements".cron_runs (id, name, scheduled_at, ran_at, status, replica)
    values (held.run_id, held.name, held.tick, "elements".clock(), 'running', held.replica);
    return held.run_id;
end $$;
CREATE FUNCTION elements.cron_survey(process_id uuid, lifetime interval, reap boolean, lease interval) RETURNS TABLE(reaped bigint[], requested integer[], next_expiry timestamp with time zone, unserved text[])
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz := "elements".clock();
    declared integer[];
begin
    perform "elements".cron_lock();
    update "elements".processes set seen_at = moment, alive_until = moment + lifetime
    where id = process_id returning schedule_ids into declared;
    if not found then
        return;
    end if;
    -- A schedule is superseded once its task runs on another, and no live replica declares it.
    update "elements".cron_schedules set superseded = false
    where id in (select id from "elements".cron_schedules where superseded intersect select unnest(declared));
    update "elements".cron_schedules s set superseded = true
    where id in (select id from "elements".cron_schedules where not superseded
                 except select unnest(schedule_ids) from "elements".processes where alive_until > moment)
      and (select bool_or(id = any(declared)) from "elements".cron_schedules where task_id = s.task_id);
    -- After a restart of Postgres, owners get one lease in which to come back.
    if reap and pg_postmaster_start_time() < clock_timestamp() - lease then
        reaped := "elements".cron_reap();
    end if;
    requested := array(
        select distinct r.task_id from "elements".cron_requests r join "elements".cron_tasks t on t.id = r.task_id
        where t.paused_at is null or r.requested_by is not null);
    next_expiry := (select min(lease_until) from "elements".cron_tasks);
    unserved := "elements".jobs_unserved(lease);
    return next;
end $$;
CREATE TABLE elements.jobs (
    id bigint NOT NULL,
    name text NOT NULL,
    fields jsonb NOT NULL,
    state text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    run_at timestamp with time zone NOT NULL,
    error text,
    queue text NOT NULL,
    key text,
    idempotency_key text,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    keep_until timestamp with time zone,
    cron_run_id bigint,
    trace text,
    token uuid,
    lease_until timestamp with time zone,
    worker text,
    spared_until timestamp with time zone,
    reason text,
    affinity uuid,
    journal_length integer DEFAULT 0 NOT NULL,
    timer jsonb,
    armed_at timestamp with time zone,
    fires integer DEFAULT 0 NOT NULL,
    wake jsonb,
    replacement jsonb,
    revision integer DEFAULT 0 NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='5000');
CREATE FUNCTION elements.jobs_claim(claim uuid, worker_id uuid, worker_name text, lease interval, names text[], priorities integer[], wanted integer) RETURNS SETOF elements.jobs
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    moment timestamptz := "elements".clock();
    lane text;
    taken integer;
begin
    for lane in
        select n.name from unnest(names, priorities) n(name, priority), lateral (
            select run_at, id from "elements".jobs
            where name = n.name and state in ('pending', 'waiting') and run_at <= moment order by run_at, id limit 1
        ) oldest
        where wanted > 0 order by n.priority desc, oldest.run_at, oldest.id
    loop
        return query
        update "elements".jobs j
        set state = 'running', token = claim, lease_until = moment + lease, worker = worker_name,
            started_at = moment, affinity = null, reason = null,
            attempts = case when state = 'waiting' then greatest(attempts, 1) else attempts + 1 end,
            fires = case when state = 'waiting' and attempts = 0 then fires + 1 else fires end,
            wake = case when state = 'waiting' and attempts = 0 then jsonb_build_object(
                'timer', timer, 'armed_at', armed_at, 'due', run_at, 'at', moment, 'number', fires + 1) else wake end
        where id = any(array(
            select id from "elements".jobs due
            where name = lane and state in ('pending', 'waiting') and run_at <= moment
              and (affinity is null or affinity = worker_id
                   -- After a restart of Postgres, the worker gets one lease in which to come back.
                   or (select alive_until < moment and pg_postmaster_start_time() < clock_timestamp() - lease
                       from "elements".processes where id = due.affinity) is not false)
            order by run_at, id limit wanted for no key update skip locked))
        returning j.*;
        get diagnostics taken = row_count;
        wanted := wanted - taken;
        exit when wanted = 0;
    end loop;
end $$;
CREATE FUNCTION elements.jobs_enqueue(job_name text, job_queue text, job_fields jsonb, instant timestamp with time zone, delay interval, job_key text, job_idempotency_key text, job_timer jsonb, replacing boolean, from_run bigint, from_trace text) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz := "elements".clock();
    due timestamptz := coalesce(instant, moment + delay);
    job_id bigint;
    existing "elements".jobs;
begin
    loop  -- The job in the way may finish, or be pruned, between the two statements.
        insert into "elements".jobs
            (name, queue, fields, state, run_at, key, idempotency_key, timer, armed_at, created_at, cron_run_id, trace)
        values (job_name, job_queue, job_fields, case when job_timer is null then 'pending' else 'waiting' end, due,
                job_key, job_idempotency_key, job_timer, case when job_timer is not null then moment end, moment,
                from_run, from_trace)
        on conflict do nothing returning id into job_id;
        exit when found;
        select * into existing from "elements".jobs where idempotency_key = job_idempotency_key and name = job_name;
        if not found then
            select * into existing from "elements".jobs where key = job_key and name = job_name and finished_at is null;
            continue when not found;
        end if;
        job_id := existing.id;
        if not replacing or existing.finished_at is not null then
            return job_id;
        end if;
        select * into existing from "elements".jobs where id = job_id and finished_at is null for no key update;
        continue when not found;
        if job_timer is not null and due <= "elements".clock() then
            return null;  -- The old timer may have fired for that instant meanwhile. The caller works it out again.
        end if;
        perform "elements".jobs_replace(existing, job_fields, due, job_timer);
        exit;
    end loop;
    perform pg_notify('elements_jobs', job_name);
    return job_id;
end $$;
CREATE FUNCTION elements.jobs_exchange(outcomes json, claim uuid, worker_id uuid, worker_name text, lease interval, names text[], priorities integer[], wanted integer, repeated boolean, look_ahead boolean) RETURNS TABLE(job elements.jobs, written bigint[], next_due timestamp with time zone, passed_over boolean, next_expiry timestamp with time zone)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    moment timestamptz := "elements".clock();
    taken integer := 0;
begin
    -- A try that timed out may still be running, and its repeat must see what it took.
    perform pg_advisory_xact_lock(hashtextextended(claim::text, 0));
    if outcomes is not null then
        written := "elements".jobs_settle(outcomes);
    end if;
    if repeated then  -- The first try may have committed, and only its reply been lost.
        return query select j, null::bigint[], next_due, passed_over, next_expiry
        from "elements".jobs j where state = 'running' and token = claim order by run_at, id;
        get diagnostics taken = row_count;
    end if;
    if taken = 0 then
        return query select j, null::bigint[], next_due, passed_over, next_expiry
        from "elements".jobs_claim(claim, worker_id, worker_name, lease, names, priorities, wanted) j
        order by run_at, id;
        get diagnostics taken = row_count;
    end if;
    if taken < wanted or look_ahead then
        select min((select min(run_at) from "elements".jobs
                    where name = lane and state in ('pending', 'waiting') and run_at > moment)),
               bool_or((select true from "elements".jobs
                        where name = lane and state in ('pending', 'waiting') and run_at <= moment
                        order by run_at limit 1))
        into next_due, passed_over from unnest(names) lane;
        select lease_until into next_expiry from "elements".jobs
        where state = 'running' and name = any(names) order by lease_until limit 1;
    end if;
    return next;
end $$;
CREATE FUNCTION elements.jobs_replace(job elements.jobs, new_fields jsonb, due timestamp with time zone, new_timer jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz := "elements".clock();
    same_timer boolean := new_timer is null or new_timer is not distinct from job.timer;
    queued jsonb := job.replacement;
    queued_timer jsonb := nullif(queued -> 'timer', 'null');
    between_turns boolean := job.timer is not null and job.state = 'waiting' and job.attempts = 0;
    -- A one-shot that has yet to fall due starts afresh, or it would fire at its old time and at its new one.
    recurs boolean := job.timer is not null and not (
        between_turns and new_timer is null and job.timer -> 'max_fires' = '1' and job.run_at > moment);
begin
    if new_timer = job.timer and job.fields = new_fields and job.replacement is null then
        return;
    elsif recurs and between_turns then
        -- Between turns. A wake-up that has fallen due is owed, whatever the new schedule.
        update "elements".jobs
        set fields = new_fields, timer = coalesce(new_timer, timer),
            run_at = case when same_timer or run_at <= moment then run_at else due end,
            reason = case when same_timer then reason end,
            armed_at = case when same_timer then armed_at else moment end,
            fires = case when same_timer then fires else 0 end
        where id = job.id;
    elsif queued_timer = coalesce(new_timer, queued_timer) then
        -- The schedule that waits for this turn to end is unchanged, so it keeps counting from when it came.
        update "elements".jobs
        set revision = revision + 1, replacement = queued || jsonb_build_object('fields', new_fields)
        where id = job.id;
    elsif job.state = 'running' or recurs then
        -- Mid-turn. "since" is when the present timer stopped counting. A wake-up that has fallen due is owed.
        update "elements".jobs
        set revision = revision + 1, replacement = jsonb_build_object(
            'fields', new_fields, 'timer', new_timer, 'at', moment,
            'since', coalesce((queued ->> 'since')::timestamptz, case when not same_timer then moment end),
            'run_at', case when queued_timer is not null and (queued ->> 'run_at')::timestamptz <= moment
                           then (queued ->> 'run_at')::timestamptz else due end)
        where id = job.id;
    else
        delete from "elements".job_journal where job_id = job.id;
        update "elements".jobs
        set fields = new_fields, run_at = due, timer = new_timer, armed_at = moment, fires = 0, wake = null,
            state = case when new_timer is null then 'pending' else 'waiting' end,
            attempts = 0, error = null, reason = null, affinity = null, journal_length = 0, replacement = null,
            started_at = null
        where id = job.id;
    end if;
end $$;
CREATE FUNCTION elements.jobs_retry(job_id bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
    job "elements".jobs;
begin
    select * into job from "elements".jobs where id = job_id and state in ('failed', 'cancelled') for no key update;
    if not found then
        return null;
    end if;
    -- A job cancelled while asleep goes back to sleep, so that a retry never makes it early.
    update "elements".jobs
    set state = case when timer is not null and started_at is null then 'waiting' else 'pending' end,
        attempts = 0, error = null, finished_at = null, keep_until = null,
        run_at = case when timer is not null and started_at is null then run_at
                      else greatest(run_at, "elements".clock()) end,
        replacement = case when timer is not null then replacement end
    where id = job_id;
    if job.timer is null and job.replacement is not null then  -- Its old fields must not run again.
        perform "elements".jobs_replace(
            j, job.replacement -> 'fields', (job.replacement ->> 'run_at')::timestamptz,
            nullif(job.replacement -> 'timer', 'null'))
        from "elements".jobs j where id = job_id;
    end if;
    perform pg_notify('elements_jobs', job.name);
    return job_id;
exception when unique_violation then
    return (select id from "elements".jobs where key = job.key and name = job.name and finished_at is null);
end $$;
CREATE FUNCTION elements.jobs_settle(outcomes json) RETURNS bigint[]
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    moment timestamptz := "elements".clock();
    written bigint[];
    unfinished text[];
begin
    with held as (
        select o.*, j.attempts as attempt, j.worker, j.journal_length
        from json_to_recordset(outcomes) o(
            id bigint, token uuid, revision integer, state text, attempts integer, run_at timestamptz, delay float8,
            keep float8, error text, failure text, gave_up boolean, reason text, affinity uuid, ends_turn boolean,
            replaces boolean, rearms boolean)
        -- Not a plain join: statistics taken while nothing ran would have that read the whole table.
        cross join lateral (
            select attempts, worker, journal_length from "elements".jobs j
            where j.id = o.id and j.token = o.token and j.lease_until is not null and j.revision = o.revision
            for no key update skip locked
        ) j
    ), errors as (
        insert into "elements".job_errors (job_id, attempt, status, error, gave_up, failed_at, worker, keep_until)
        select id, attempt, failure, error, gave_up, moment, worker, moment + make_interval(secs => keep)
        from held where failure is not null
    ), journals as (
        delete from "elements".job_journal
        where job_id = any(array(select id from held where ends_turn and journal_length > 0))
    ), settled as (
        update "elements".jobs j
        set state = o.state, lease_until = null, attempts = coalesce(o.attempts, j.attempts), error = o.error,
            run_at = coalesce(o.run_at, moment + make_interval(secs => o.delay), j.run_at),
            reason = o.reason, affinity = o.affinity,
            finished_at = case when o.state in ('succeeded', 'failed') then moment end,
            keep_until = case when o.state in ('succeeded', 'failed') then moment + make_interval(secs => o.keep) end,
            started_at = case when o.ends_turn and o.state <> 'succeeded' then null else j.started_at end,
            journal_length = case when o.ends_turn then 0 else j.journal_length end,
            wake = case when o.ends_turn then null else j.wake end,
            fields = case when o.replaces then j.replacement -> 'fields' else j.fields end,
            replacement = case when o.replaces then null else j.replacement end,
            timer = case when o.rearms then nullif(j.replacement -> 'timer', 'null') else j.timer end,
            armed_at = case when o.rearms then (j.replacement ->> 'at')::timestamptz else j.armed_at end,
            fires = case when o.rearms then 0 else j.fires end
        from held o where j.id = o.id
        returning j.id, j.name, j.finished_at
    )
    select array_agg(id), array_agg(distinct name) filter (where finished_at is null)
    into written, unfinished from settled;
    perform pg_notify('elements_jobs', name) from unnest(unfinished) name;
    return written;
end $$;
CREATE FUNCTION elements.jobs_take_abandoned(claim uuid, lease interval, names text[]) RETURNS SETOF elements.jobs
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    moment timestamptz := "elements".clock();
    job "elements".jobs;
begin
    if pg_postmaster_start_time() > clock_timestamp() - lease then
        return;  -- After a restart of Postgres, owners get one lease in which to come back.
    end if;
    for job in
        select * from "elements".jobs where state = 'running' and lease_until < moment and name = any(names)
        order by lease_until limit 1000 for no key update skip locked
    loop
        if job.spared_until is distinct from job.lease_until and exists (
            select from "elements".processes
            where kind = 'worker' and name = job.worker and started_at <= job.started_at and alive_until > moment
              and seen_at > job.lease_until - lease / 2
        ) then
            update "elements".jobs set lease_until = moment + lease, spared_until = moment + lease where id = job.id;
        else
            return query
            update "elements".jobs j set token = claim, lease_until = moment + lease where id = job.id returning j.*;
        end if;
    end loop;
end $$;
CREATE FUNCTION elements.jobs_unserved(patience interval) RETURNS text[]
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    moment timestamptz := "elements".clock();
begin
    return array(
        with recursive oldest as (
            (select name, run_at from "elements".jobs where state in ('pending', 'waiting') order by name, run_at limit 1)
            union all
            select following.* from oldest, lateral (
                select name, run_at from "elements".jobs
                where state in ('pending', 'waiting') and name > oldest.name order by name, run_at limit 1
            ) following
        )
        select name from oldest
        where run_at <= moment - patience
          and name not in (select unnest(job_names) from "elements".processes where alive_until > moment));
end $$;
CREATE TABLE elements.cron_actions (
    id bigint NOT NULL,
    name text NOT NULL,
    action text NOT NULL,
    tick timestamp with time zone,
    asked_at timestamp with time zone NOT NULL,
    asked_by text NOT NULL,
    note text
);
ALTER TABLE elements.cron_actions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME elements.cron_actions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE elements.cron_requests ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME elements.cron_requests_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE SEQUENCE elements.cron_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE elements.cron_runs_id_seq OWNED BY elements.cron_runs.id;
ALTER TABLE elements.cron_schedules ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME elements.cron_schedules_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE elements.cron_tasks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME elements.cron_tasks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE elements.job_errors (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    attempt integer NOT NULL,
    status text NOT NULL,
    error text NOT NULL,
    gave_up boolean NOT NULL,
    failed_at timestamp with time zone NOT NULL,
    worker text,
    keep_until timestamp with time zone NOT NULL
);
ALTER TABLE elements.job_errors ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME elements.job_errors_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE elements.job_journal (
    job_id bigint NOT NULL,
    "position" integer NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    result text,
    until timestamp with time zone
);
ALTER TABLE elements.jobs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME elements.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE elements.migrations (
    version integer NOT NULL,
    applied_at timestamp with time zone NOT NULL
);
CREATE TABLE elements.processes (
    id uuid NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    started_at timestamp with time zone NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    alive_until timestamp with time zone NOT NULL,
    schedule_ids integer[] DEFAULT '{}'::integer[] NOT NULL,
    job_names text[] DEFAULT '{}'::text[] NOT NULL,
    queues text[] DEFAULT '{}'::text[] NOT NULL,
    concurrency integer
);
CREATE TABLE public.effects (
    id integer NOT NULL,
    ref text,
    what text,
    pid integer
);
CREATE SEQUENCE public.effects_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.effects_id_seq OWNED BY public.effects.id;
CREATE TABLE public.job_records (
    records json
);
CREATE TABLE public.obstacles (
    ref text
);
ALTER TABLE ONLY elements.cron_runs ALTER COLUMN id SET DEFAULT nextval('elements.cron_runs_id_seq'::regclass);
ALTER TABLE ONLY public.effects ALTER COLUMN id SET DEFAULT nextval('public.effects_id_seq'::regclass);
INSERT INTO elements.cron_actions OVERRIDING SYSTEM VALUE VALUES (1, 'newsletter', 'run', NULL, '2021-03-01 12:00:03.024415+00', 'ada', 'a trial');
INSERT INTO elements.cron_actions OVERRIDING SYSTEM VALUE VALUES (2, 'newsletter', 'pause', NULL, '2021-03-01 12:00:03.05921+00', 'ada', 'no news');
INSERT INTO elements.cron_actions OVERRIDING SYSTEM VALUE VALUES (3, 'archive', 'run', NULL, '2021-03-01 12:00:03.071557+00', 'code on shop:21391', NULL);
INSERT INTO elements.cron_actions OVERRIDING SYSTEM VALUE VALUES (4, 'archive', 'run', '2021-03-01 01:00:00+00', '2021-03-01 12:00:03.102131+00', 'ada', NULL);
INSERT INTO elements.cron_requests OVERRIDING SYSTEM VALUE VALUES (3, 3, '2021-03-01 01:00:00+00', 0, 'ada');
INSERT INTO elements.cron_runs VALUES (1, 'beat', '2021-03-01 12:00:02+00', '2021-03-01 12:00:02.004472+00', 5, 'succeeded', NULL, 'shop:21391', NULL, NULL, NULL);
INSERT INTO elements.cron_runs VALUES (2, 'beat', '2021-03-01 12:00:03+00', '2021-03-01 12:00:03.001079+00', 10, 'succeeded', NULL, 'shop:21391', NULL, NULL, NULL);
INSERT INTO elements.cron_runs VALUES (3, 'newsletter', '2021-03-01 12:00:03.024415+00', '2021-03-01 12:00:03.037347+00', 0, 'failed', 'Traceback (most recent call last):
  File "tests/release/shop.py", line 129, in newsletter
    raise RuntimeError("No news.")
RuntimeError: No news.', 'shop:21391', 'ada', NULL, NULL);
INSERT INTO elements.cron_runs VALUES (4, 'archive', '2021-03-01 12:00:03.071557+00', '2021-03-01 12:00:03.078366+00', NULL, 'running', NULL, 'shop:21391', 'code on shop:21391', NULL, NULL);
INSERT INTO elements.cron_schedules OVERRIDING SYSTEM VALUE VALUES (1, 2, 'every second', '2021-03-01 12:00:01.22662+00', false, false, 'every second', 0, '{"atomic": true, "serial": true, "timeout": null, "catch_up": "latest", "max_lateness": null}', '2021-03-01 12:00:01.22662+00');
INSERT INTO elements.cron_schedules OVERRIDING SYSTEM VALUE VALUES (2, 3, 'every day at 02:00 in Europe/Berlin', '2021-03-01 12:00:01.22662+00', false, false, 'every day at 2am', 1, '{"atomic": false, "serial": false, "timeout": null, "catch_up": "latest", "max_lateness": null}', '2021-03-01 12:00:01.22662+00');
INSERT INTO elements.cron_schedules OVERRIDING SYSTEM VALUE VALUES (3, 1, 'every monday at 09:00', '2021-03-01 12:00:01.22662+00', false, false, 'every monday at 9am', 2, '{"atomic": false, "serial": true, "timeout": null, "catch_up": "latest", "max_lateness": null}', '2021-03-01 12:00:01.22662+00');
INSERT INTO elements.cron_tasks OVERRIDING SYSTEM VALUE VALUES (2, 'beat', '2021-03-01 12:00:03+00', '2021-03-01 12:00:03.012574+00', NULL, NULL, NULL, 'shop:21391', 1, '2021-03-01 12:00:03+00', false, NULL, true, 0, NULL);
INSERT INTO elements.cron_tasks OVERRIDING SYSTEM VALUE VALUES (1, 'newsletter', NULL, NULL, '2021-03-01 12:00:03.05921+00', NULL, NULL, 'shop:21391', NULL, '2021-03-01 12:00:03.024415+00', false, NULL, false, 0, 'ada');
INSERT INTO elements.cron_tasks OVERRIDING SYSTEM VALUE VALUES (3, 'archive', NULL, NULL, NULL, '57e08f03-f6aa-402f-a7df-8e0e273ab1c6', '2021-03-01 12:00:18.078312+00', 'shop:21391', NULL, '2021-03-01 12:00:03.071557+00', false, 4, false, 0, 'code on shop:21391');
INSERT INTO elements.job_errors OVERRIDING SYSTEM VALUE VALUES (1, 8, 1, 'failed', 'Traceback (most recent call last):
  File "tests/release/shop.py", line 59, in run
    raise {"give up": JobFailed, "raise": ConnectionError}[self.trouble]("The bank is closed.")
ConnectionError: The bank is closed.', false, '2021-03-01 12:00:01.415734+00', 'shop:21391', '2320-12-19 12:00:01.415734+00');
INSERT INTO elements.job_errors OVERRIDING SYSTEM VALUE VALUES (2, 9, 1, 'failed', 'Traceback (most recent call last):
  File "tests/release/shop.py", line 59, in run
    raise {"give up": JobFailed, "raise": ConnectionError}[self.trouble]("The bank is closed.")
elements_cron.jobs.errors.JobFailed: The bank is closed.', true, '2021-03-01 12:00:01.44061+00', 'shop:21391', '2320-12-19 12:00:01.44061+00');
INSERT INTO elements.job_journal VALUES (5, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL);
INSERT INTO elements.job_journal VALUES (5, 1, 'wait', '', NULL, '2021-03-02 12:00:01.340952+00');
INSERT INTO elements.job_journal VALUES (6, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL);
INSERT INTO elements.job_journal VALUES (6, 1, 'wait', '', NULL, '2200-01-01 00:00:00+00');
INSERT INTO elements.job_journal VALUES (7, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL);
INSERT INTO elements.job_journal VALUES (7, 1, 'wait', '', NULL, '2021-03-02 12:00:01.391048+00');
INSERT INTO elements.job_journal VALUES (8, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL);
INSERT INTO elements.job_journal VALUES (9, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL);
INSERT INTO elements.job_journal VALUES (10, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL);
INSERT INTO elements.job_journal VALUES (11, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL);
INSERT INTO elements.job_journal VALUES (13, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL);
INSERT INTO elements.job_journal VALUES (18, 0, 'step', 'begin', '"18311586-9b59-5a00-967d-c5b5e1582bee"', NULL);
INSERT INTO elements.job_journal VALUES (18, 1, 'wait', '', NULL, '2021-03-02 12:00:02.014131+00');
INSERT INTO elements.job_journal VALUES (19, 0, 'step', 'begin', '"7f6f7047-b068-5400-9bc7-3aac0f2048d0"', NULL);
INSERT INTO elements.job_journal VALUES (19, 1, 'wait', '', NULL, '2021-03-02 12:00:03.01477+00');
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (1, 'shop.Mail', '{"ref": "sent", "text": "ünï \"quoted\""}', 'succeeded', 1, '2021-03-01 12:00:01.292207+00', NULL, 'mail', NULL, 'once', '2021-03-01 12:00:01.292207+00', '2021-03-01 12:00:01.295339+00', '2021-03-01 12:00:01.304214+00', '2121-02-05 12:00:01.304214+00', NULL, NULL, 'e7270847-dca4-4005-ab35-389944ef6e8c', NULL, 'shop:21391', NULL, NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (2, 'shop.Mail', '{"ref": "delayed", "text": "hello"}', 'pending', 0, '2021-03-01 13:00:01.321127+00', NULL, 'mail', 'delayed', NULL, '2021-03-01 12:00:01.321127+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (3, 'shop.Mail', '{"ref": "far off", "text": "hello"}', 'pending', 0, '2200-01-01 00:00:00+00', NULL, 'mail', NULL, NULL, '2021-03-01 12:00:01.321916+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (4, 'shop.Mail', '{"ref": "cancelled", "text": "hello"}', 'cancelled', 0, '2021-03-01 13:00:01.32278+00', NULL, 'mail', NULL, NULL, '2021-03-01 12:00:01.32278+00', NULL, '2021-03-01 12:00:01.32957+00', '2121-02-05 12:00:01.32957+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (11, 'shop.Bill', '{"ref": "replaced", "sleep": null, "trouble": "hang"}', 'running', 1, '2021-03-01 12:00:01.480529+00', NULL, 'default', 'busy', NULL, '2021-03-01 12:00:01.480529+00', '2021-03-01 12:00:01.48164+00', NULL, NULL, NULL, NULL, '9544fb74-d8e8-4ac1-a981-38eb2859e07a', '2021-03-01 12:00:16.611822+00', 'shop:21391', NULL, NULL, NULL, 1, NULL, NULL, 0, NULL, '{"at": "2021-03-01T12:00:01.507421+00:00", "since": null, "timer": null, "fields": {"ref": "replacement", "sleep": null, "trouble": ""}, "run_at": "2021-03-01T12:00:01.506222+00:00"}', 1);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (5, 'shop.Bill', '{"ref": "asleep", "sleep": 86400.0, "trouble": ""}', 'waiting', 1, '2021-03-02 12:00:01.340952+00', NULL, 'default', NULL, NULL, '2021-03-01 12:00:01.33614+00', '2021-03-01 12:00:01.337167+00', NULL, NULL, NULL, NULL, 'f69aa439-14c8-49bc-8c16-ae43903312d7', NULL, 'shop:21391', NULL, 'grace', 'a6a96ced-db25-4c7e-a4dd-3d66e64a1a9a', 2, NULL, NULL, 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (10, 'shop.Bill', '{"ref": "running", "sleep": null, "trouble": "hang"}', 'running', 1, '2021-03-01 12:00:01.457381+00', NULL, 'default', NULL, NULL, '2021-03-01 12:00:01.457381+00', '2021-03-01 12:00:01.458255+00', NULL, NULL, NULL, NULL, '29b32e35-d47d-49b1-a741-53402cbc4739', '2021-03-01 12:00:16.611855+00', 'shop:21391', NULL, NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (6, 'shop.Bill', '{"ref": "asleep for long", "sleep": "2200-01-01T00:00:00Z", "trouble": ""}', 'waiting', 1, '2200-01-01 00:00:00+00', NULL, 'default', NULL, NULL, '2021-03-01 12:00:01.359879+00', '2021-03-01 12:00:01.360783+00', NULL, NULL, NULL, NULL, 'd70ce0d9-401e-48e1-a8b3-a24b5018059e', NULL, 'shop:21391', NULL, 'until paid', NULL, 2, NULL, NULL, 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (7, 'shop.Bill', '{"ref": "cancelled asleep", "sleep": 86400.0, "trouble": ""}', 'cancelled', 1, '2021-03-02 12:00:01.391048+00', NULL, 'default', NULL, NULL, '2021-03-01 12:00:01.387856+00', '2021-03-01 12:00:01.388896+00', '2021-03-01 12:00:01.410697+00', '2121-02-05 12:00:01.410698+00', NULL, NULL, NULL, NULL, 'shop:21391', NULL, 'grace', 'a6a96ced-db25-4c7e-a4dd-3d66e64a1a9a', 2, NULL, NULL, 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (13, 'shop.Bill', '{"ref": "cancelled running", "sleep": null, "trouble": "hang"}', 'cancelled', 1, '2021-03-01 12:00:01.508941+00', NULL, 'default', NULL, NULL, '2021-03-01 12:00:01.508941+00', '2021-03-01 12:00:01.509067+00', '2021-03-01 12:00:01.536845+00', '2121-02-05 12:00:01.536845+00', NULL, NULL, NULL, NULL, 'shop:21391', NULL, NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (8, 'shop.Bill', '{"ref": "backing off", "sleep": null, "trouble": "raise"}', 'pending', 1, '2021-03-01 13:07:19.076838+00', 'Traceback (most recent call last):
  File "tests/release/shop.py", line 59, in run
    raise {"give up": JobFailed, "raise": ConnectionError}[self.trouble]("The bank is closed.")
ConnectionError: The bank is closed.', 'default', NULL, NULL, '2021-03-01 12:00:01.411366+00', '2021-03-01 12:00:01.412306+00', NULL, NULL, NULL, NULL, '770eed20-8e76-498f-8f8c-b171fe8a78d8', NULL, 'shop:21391', NULL, NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (9, 'shop.Bill', '{"ref": "failed", "sleep": null, "trouble": "give up"}', 'failed', 1, '2021-03-01 12:00:01.43564+00', 'Traceback (most recent call last):
  File "tests/release/shop.py", line 59, in run
    raise {"give up": JobFailed, "raise": ConnectionError}[self.trouble]("The bank is closed.")
elements_cron.jobs.errors.JobFailed: The bank is closed.', 'default', NULL, NULL, '2021-03-01 12:00:01.43564+00', '2021-03-01 12:00:01.436688+00', '2021-03-01 12:00:01.44061+00', '2320-12-19 12:00:01.44061+00', NULL, NULL, '9d8d9000-6080-4881-9eb9-80f9dfd4bb3b', NULL, 'shop:21391', NULL, NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (19, 'shop.Digest', '{"ref": "mid-turn, replaced", "edition": "first"}', 'waiting', 1, '2021-03-02 12:00:03.01477+00', NULL, 'default', 'd', NULL, '2021-03-01 12:00:02.018861+00', '2021-03-01 12:00:03.001852+00', NULL, NULL, NULL, NULL, '69ddea26-fe7e-442d-b50d-85f755741394', NULL, 'shop:21391', NULL, NULL, NULL, 2, '{"reason": null, "seconds": null, "max_fires": null, "description": "every second"}', '2021-03-01 12:00:02.018861+00', 1, '{"at": "2021-03-01T12:00:03.001852+00:00", "due": "2021-03-01T12:00:03+00:00", "timer": {"reason": null, "seconds": null, "max_fires": null, "description": "every second"}, "number": 1, "armed_at": "2021-03-01T12:00:02.018861+00:00"}', '{"at": "2021-03-01T12:00:03.020627+00:00", "since": "2021-03-01T12:00:03.020627+00:00", "timer": {"reason": null, "seconds": null, "max_fires": null, "description": "every year on january 1 at 00:00"}, "fields": {"ref": "rescheduled", "edition": "second"}, "run_at": "2022-01-01T00:00:00+00:00"}', 1);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (14, 'shop.Poll', '{"ref": "polling"}', 'waiting', 0, '2021-03-01 13:00:01.552939+00', NULL, 'default', NULL, NULL, '2021-03-01 12:00:01.549104+00', NULL, NULL, NULL, NULL, NULL, 'c99cb8db-1b91-440b-a974-c06c748044ab', NULL, 'shop:21391', NULL, NULL, NULL, 0, '{"reason": "poll", "seconds": 3600.0, "max_fires": null, "description": "every 1 hour"}', '2021-03-01 12:00:01.552939+00', 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (15, 'shop.Remind', '{"ref": "one-shot"}', 'waiting', 0, '2021-03-15 00:30:00+00', NULL, 'default', NULL, NULL, '2021-03-01 12:00:01.573406+00', NULL, NULL, NULL, NULL, NULL, '45e207ff-0102-466f-bab7-d924c6e4a5ab', NULL, 'shop:21391', NULL, NULL, NULL, 0, '{"reason": null, "seconds": null, "max_fires": 1, "description": "every month on the 15th at 09:30 in Asia/Tokyo"}', '2021-03-01 12:00:01.580688+00', 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (16, 'shop.Digest', '{"ref": "between turns", "edition": "first"}', 'waiting', 0, '2022-01-01 07:00:00+00', NULL, 'default', 'a', NULL, '2021-03-01 12:00:01.603671+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '{"reason": null, "seconds": null, "max_fires": null, "description": "every year on january 1 at 08:00 in Europe/Berlin"}', '2021-03-01 12:00:01.603671+00', 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (17, 'shop.Digest', '{"ref": "cancelled timer", "edition": "first"}', 'cancelled', 0, '2022-01-01 00:00:00+00', NULL, 'default', 'b', NULL, '2021-03-01 12:00:01.606264+00', NULL, '2021-03-01 12:00:01.608361+00', '2121-02-05 12:00:01.608361+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '{"reason": null, "seconds": null, "max_fires": null, "description": "every year on january 1 at 00:00"}', '2021-03-01 12:00:01.606264+00', 0, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (18, 'shop.Digest', '{"ref": "mid-turn", "edition": "first"}', 'waiting', 1, '2021-03-02 12:00:02.014131+00', NULL, 'default', 'c', NULL, '2021-03-01 12:00:01.611988+00', '2021-03-01 12:00:02.001637+00', NULL, NULL, NULL, NULL, 'c8c4b031-e34a-4208-94bf-316146d43e84', NULL, 'shop:21391', NULL, NULL, NULL, 2, '{"reason": null, "seconds": null, "max_fires": null, "description": "every second"}', '2021-03-01 12:00:01.611988+00', 1, '{"at": "2021-03-01T12:00:02.001637+00:00", "due": "2021-03-01T12:00:02+00:00", "timer": {"reason": null, "seconds": null, "max_fires": null, "description": "every second"}, "number": 1, "armed_at": "2021-03-01T12:00:01.611988+00:00"}', NULL, 0);
INSERT INTO elements.migrations VALUES (1, '2026-12-29 01:16:44.103127+00');
INSERT INTO elements.migrations VALUES (2, '2026-12-29 01:16:44.103127+00');
INSERT INTO elements.migrations VALUES (3, '2026-12-29 01:16:44.103127+00');
INSERT INTO elements.migrations VALUES (4, '2026-12-29 01:16:44.103127+00');
INSERT INTO elements.migrations VALUES (5, '2026-12-29 01:16:44.103127+00');
INSERT INTO elements.migrations VALUES (6, '2026-12-29 01:16:44.103127+00');
INSERT INTO elements.migrations VALUES (7, '2026-12-29 01:16:44.103127+00');
INSERT INTO elements.migrations VALUES (8, '2026-12-29 01:16:44.103127+00');
INSERT INTO elements.processes VALUES ('a6a96ced-db25-4c7e-a4dd-3d66e64a1a9a', 'worker', 'shop:21391', '2021-03-01 12:00:01.263243+00', '2021-03-01 12:00:01.61227+00', '2021-03-01 12:00:16.61227+00', '{}', '{shop.Mail,shop.Bill,shop.Digest,shop.Poll,shop.Remind}', '{default,mail}', 10);
INSERT INTO elements.processes VALUES ('60966b2c-612a-4eeb-99b4-e1d8e90bc810', 'replica', 'shop:21391', '2021-03-01 12:00:01.22662+00', '2021-03-01 12:00:03.103178+00', '2021-03-01 12:00:48.103178+00', '{1,2,3}', '{}', '{}', NULL);
INSERT INTO public.effects VALUES (1, 'sent', 'ünï "quoted"', 21391);
INSERT INTO public.effects VALUES (2, 'asleep', 'drafted', 21391);
INSERT INTO public.effects VALUES (3, 'asleep for long', 'drafted', 21391);
INSERT INTO public.effects VALUES (4, 'cancelled asleep', 'drafted', 21391);
INSERT INTO public.effects VALUES (5, 'backing off', 'drafted', 21391);
INSERT INTO public.effects VALUES (6, 'failed', 'drafted', 21391);
INSERT INTO public.effects VALUES (7, 'running', 'drafted', 21391);
INSERT INTO public.effects VALUES (8, 'replaced', 'drafted', 21391);
INSERT INTO public.effects VALUES (9, 'cancelled running', 'drafted', 21391);
INSERT INTO public.effects VALUES (10, 'beat', '1614600002', 21391);
INSERT INTO public.effects VALUES (11, 'beat', '1614600003', 21391);
INSERT INTO public.effects VALUES (12, 'archive', 'begun', 21391);
INSERT INTO public.job_records VALUES ('[{"id": 19, "name": "shop.Digest", "fields": {"ref": "rescheduled", "edition": "second"}, "state": "waiting", "attempts": 1, "run_at": "2021-03-02 12:00:03.014770+00:00", "error": null, "queue": "default", "key": "d", "idempotency_key": null, "reason": null, "repeat": "every year on january 1 at 00:00", "created_at": "2021-03-01 12:00:02.018861+00:00", "finished_at": null}, {"id": 18, "name": "shop.Digest", "fields": {"ref": "mid-turn", "edition": "first"}, "state": "waiting", "attempts": 1, "run_at": "2021-03-02 12:00:02.014131+00:00", "error": null, "queue": "default", "key": "c", "idempotency_key": null, "reason": null, "repeat": "every second", "created_at": "2021-03-01 12:00:01.611988+00:00", "finished_at": null}, {"id": 17, "name": "shop.Digest", "fields": {"ref": "cancelled timer", "edition": "first"}, "state": "cancelled", "attempts": 0, "run_at": "2022-01-01 00:00:00+00:00", "error": null, "queue": "default", "key": "b", "idempotency_key": null, "reason": null, "repeat": "every year on january 1 at 00:00", "created_at": "2021-03-01 12:00:01.606264+00:00", "finished_at": "2021-03-01 12:00:01.608361+00:00"}, {"id": 16, "name": "shop.Digest", "fields": {"ref": "between turns", "edition": "first"}, "state": "waiting", "attempts": 0, "run_at": "2022-01-01 07:00:00+00:00", "error": null, "queue": "default", "key": "a", "idempotency_key": null, "reason": null, "repeat": "every year on january 1 at 08:00 in Europe/Berlin", "created_at": "2021-03-01 12:00:01.603671+00:00", "finished_at": null}, {"id": 15, "name": "shop.Remind", "fields": {"ref": "one-shot"}, "state": "waiting", "attempts": 0, "run_at": "2021-03-15 00:30:00+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": "every month on the 15th at 09:30 in Asia/Tokyo", "created_at": "2021-03-01 12:00:01.573406+00:00", "finished_at": null}, {"id": 14, "name": "shop.Poll", "fields": {"ref": "polling"}, "state": "waiting", "attempts": 0, "run_at": "2021-03-01 13:00:01.552939+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": "poll", "repeat": "every 1 hour", "created_at": "2021-03-01 12:00:01.549104+00:00", "finished_at": null}, {"id": 13, "name": "shop.Bill", "fields": {"ref": "cancelled running", "sleep": null, "trouble": "hang"}, "state": "cancelled", "attempts": 1, "run_at": "2021-03-01 12:00:01.508941+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:01.508941+00:00", "finished_at": "2021-03-01 12:00:01.536845+00:00"}, {"id": 11, "name": "shop.Bill", "fields": {"ref": "replacement", "sleep": null, "trouble": ""}, "state": "running", "attempts": 1, "run_at": "2021-03-01 12:00:01.480529+00:00", "error": null, "queue": "default", "key": "busy", "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:01.480529+00:00", "finished_at": null}, {"id": 10, "name": "shop.Bill", "fields": {"ref": "running", "sleep": null, "trouble": "hang"}, "state": "running", "attempts": 1, "run_at": "2021-03-01 12:00:01.457381+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:01.457381+00:00", "finished_at": null}, {"id": 9, "name": "shop.Bill", "fields": {"ref": "failed", "sleep": null, "trouble": "give up"}, "state": "failed", "attempts": 1, "run_at": "2021-03-01 12:00:01.435640+00:00", "error": "Traceback (most recent call last):\n  File \"tests/release/shop.py\", line 59, in run\n    raise {\"give up\": JobFailed, \"raise\": ConnectionError}[self.trouble](\"The bank is closed.\")\nelements_cron.jobs.errors.JobFailed: The bank is closed.", "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:01.435640+00:00", "finished_at": "2021-03-01 12:00:01.440610+00:00"}, {"id": 8, "name": "shop.Bill", "fields": {"ref": "backing off", "sleep": null, "trouble": "raise"}, "state": "pending", "attempts": 1, "run_at": "2021-03-01 13:07:19.076838+00:00", "error": "Traceback (most recent call last):\n  File \"tests/release/shop.py\", line 59, in run\n    raise {\"give up\": JobFailed, \"raise\": ConnectionError}[self.trouble](\"The bank is closed.\")\nConnectionError: The bank is closed.", "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:01.411366+00:00", "finished_at": null}, {"id": 7, "name": "shop.Bill", "fields": {"ref": "cancelled asleep", "sleep": 86400.0, "trouble": ""}, "state": "cancelled", "attempts": 1, "run_at": "2021-03-02 12:00:01.391048+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": "grace", "repeat": null, "created_at": "2021-03-01 12:00:01.387856+00:00", "finished_at": "2021-03-01 12:00:01.410697+00:00"}, {"id": 6, "name": "shop.Bill", "fields": {"ref": "asleep for long", "sleep": "2200-01-01T00:00:00Z", "trouble": ""}, "state": "waiting", "attempts": 1, "run_at": "2200-01-01 00:00:00+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": "until paid", "repeat": null, "created_at": "2021-03-01 12:00:01.359879+00:00", "finished_at": null}, {"id": 5, "name": "shop.Bill", "fields": {"ref": "asleep", "sleep": 86400.0, "trouble": ""}, "state": "waiting", "attempts": 1, "run_at": "2021-03-02 12:00:01.340952+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": "grace", "repeat": null, "created_at": "2021-03-01 12:00:01.336140+00:00", "finished_at": null}, {"id": 4, "name": "shop.Mail", "fields": {"ref": "cancelled", "text": "hello"}, "state": "cancelled", "attempts": 0, "run_at": "2021-03-01 13:00:01.322780+00:00", "error": null, "queue": "mail", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:01.322780+00:00", "finished_at": "2021-03-01 12:00:01.329570+00:00"}, {"id": 3, "name": "shop.Mail", "fields": {"ref": "far off", "text": "hello"}, "state": "pending", "attempts": 0, "run_at": "2200-01-01 00:00:00+00:00", "error": null, "queue": "mail", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:01.321916+00:00", "finished_at": null}, {"id": 2, "name": "shop.Mail", "fields": {"ref": "delayed", "text": "hello"}, "state": "pending", "attempts": 0, "run_at": "2021-03-01 13:00:01.321127+00:00", "error": null, "queue": "mail", "key": "delayed", "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:01.321127+00:00", "finished_at": null}, {"id": 1, "name": "shop.Mail", "fields": {"ref": "sent", "text": "\u00fcn\u00ef \"quoted\""}, "state": "succeeded", "attempts": 1, "run_at": "2021-03-01 12:00:01.292207+00:00", "error": null, "queue": "mail", "key": null, "idempotency_key": "once", "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:01.292207+00:00", "finished_at": "2021-03-01 12:00:01.304214+00:00"}]');
INSERT INTO public.obstacles VALUES ('backing off');
INSERT INTO public.obstacles VALUES ('failed');
INSERT INTO public.obstacles VALUES ('running');
INSERT INTO public.obstacles VALUES ('replaced');
INSERT INTO public.obstacles VALUES ('cancelled running');
INSERT INTO public.obstacles VALUES ('archive');
SELECT pg_catalog.setval('elements.cron_actions_id_seq', 4, true);
SELECT pg_catalog.setval('elements.cron_requests_id_seq', 3, true);
SELECT pg_catalog.setval('elements.cron_runs_id_seq', 4, true);
SELECT pg_catalog.setval('elements.cron_schedules_id_seq', 3, true);
SELECT pg_catalog.setval('elements.cron_tasks_id_seq', 7, true);
SELECT pg_catalog.setval('elements.job_errors_id_seq', 2, true);
SELECT pg_catalog.setval('elements.jobs_id_seq', 20, true);
SELECT pg_catalog.setval('public.effects_id_seq', 12, true);
ALTER TABLE ONLY elements.cron_actions
    ADD CONSTRAINT cron_actions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY elements.cron_requests
    ADD CONSTRAINT cron_requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY elements.cron_runs
    ADD CONSTRAINT cron_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY elements.cron_schedules
    ADD CONSTRAINT cron_schedules_pkey PRIMARY KEY (id);
ALTER TABLE ONLY elements.cron_schedules
    ADD CONSTRAINT cron_schedules_task_id_description_key UNIQUE (task_id, description);
ALTER TABLE ONLY elements.cron_tasks
    ADD CONSTRAINT cron_tasks_name_key UNIQUE (name);
ALTER TABLE ONLY elements.cron_tasks
    ADD CONSTRAINT cron_tasks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY elements.job_errors
    ADD CONSTRAINT job_errors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY elements.job_journal
    ADD CONSTRAINT job_journal_pkey PRIMARY KEY (job_id, "position");
ALTER TABLE ONLY elements.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY elements.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY elements.processes
    ADD CONSTRAINT processes_pkey PRIMARY KEY (id);
CREATE INDEX cron_actions_name_id_idx ON elements.cron_actions USING btree (name, id);
CREATE INDEX cron_requests_task_id_idx ON elements.cron_requests USING btree (task_id);
CREATE INDEX cron_runs_name_id_idx ON elements.cron_runs USING btree (name, id);
CREATE INDEX cron_runs_ran_at_id_idx ON elements.cron_runs USING btree (ran_at, id);
CREATE INDEX job_errors_job_id_id_idx ON elements.job_errors USING btree (job_id, id);
CREATE INDEX job_errors_keep_until_idx ON elements.job_errors USING btree (keep_until);
CREATE INDEX jobs_cron_run ON elements.jobs USING btree (cron_run_id) WHERE (cron_run_id IS NOT NULL);
CREATE INDEX jobs_due ON elements.jobs USING btree (name, run_at, id) WHERE (state = ANY (ARRAY['pending'::text, 'waiting'::text]));
CREATE INDEX jobs_finished ON elements.jobs USING btree (state, keep_until) WHERE (keep_until IS NOT NULL);
CREATE INDEX jobs_finished_key ON elements.jobs USING btree (key) WHERE ((key IS NOT NULL) AND (finished_at IS NOT NULL));
CREATE UNIQUE INDEX jobs_idempotency_key ON elements.jobs USING btree (idempotency_key, name) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX jobs_running ON elements.jobs USING btree (lease_until) WHERE (state = 'running'::text);
CREATE UNIQUE INDEX jobs_unfinished_key ON elements.jobs USING btree (key, name) WHERE ((key IS NOT NULL) AND (finished_at IS NULL));
ALTER TABLE ONLY elements.cron_requests
    ADD CONSTRAINT cron_requests_task_id_fkey FOREIGN KEY (task_id) REFERENCES elements.cron_tasks(id) ON DELETE CASCADE;
ALTER TABLE ONLY elements.cron_schedules
    ADD CONSTRAINT cron_schedules_task_id_fkey FOREIGN KEY (task_id) REFERENCES elements.cron_tasks(id) ON DELETE CASCADE;
ALTER TABLE ONLY elements.job_errors
    ADD CONSTRAINT job_errors_job_id_fkey FOREIGN KEY (job_id) REFERENCES elements.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY elements.job_journal
    ADD CONSTRAINT job_journal_job_id_fkey FOREIGN KEY (job_id) REFERENCES elements.jobs(id) ON DELETE CASCADE;
