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
CREATE TYPE elements.claimed_job AS (
	id bigint,
	run_at double precision,
	created_at double precision,
	attempts integer,
	revision integer,
	journal_length integer,
	version integer,
	turn integer,
	entangled boolean,
	name text,
	fields jsonb,
	trace text,
	restart uuid,
	recurrence json
);
CREATE FUNCTION elements.clock() RETURNS timestamp with time zone
    LANGUAGE sql
    AS $$select clock_timestamp()$$;
CREATE FUNCTION elements.cron_add_unclaimed(columns json, outcome text, took integer, message text) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
    run "elements".cron_runs := json_populate_record(null::"elements".cron_runs, columns);
begin
    select outcome, took, message into run.status, run.duration_ms, run.error;
    select id into run.id from "elements".cron_runs r
    where (r.ran_at, r.name, r.replica, r.scheduled_at) = (run.ran_at, run.name, run.replica, run.scheduled_at);
    if not found then
        run.id := nextval('"elements".cron_runs_id_seq');
        insert into "elements".cron_runs select (run).*;
    end if;
    -- The replicas finish together and write much the same, so none waits for another.
    update "elements".cron_tasks
    set last_tick = greatest(last_tick, case when run.requested_by is null
                                        then least(coalesce(run.missed_until, run.scheduled_at), "elements".clock()) end),
        last_success_at = case when run.status = 'succeeded' then "elements".clock() else last_success_at end
    where id = (select id from "elements".cron_tasks where name = run.name for no key update skip locked);
    return run.id;
end $$;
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
    declared_at timestamp with time zone NOT NULL,
    true_description text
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
                          and asked_at > moment - interval '2 seconds'
                          and id > all(select id from "elements".cron_actions
                                       where name = task_name and action = 'withdraw'))
    then
        -- A request goes to one replica. Where all must run it, each finds the action instead.
        insert into "elements".cron_requests (task_id, tick, requested_by)
        select task.id, coalesce(instant, moment), who where not "elements".cron_on_every_replica(task.id);
    elsif verb = 'withdraw' then
        delete from "elements".cron_requests where task_id = task.id and requested_by is not null and deaths = 0;
        if not found then
            return false;
        end if;
    else
        return false;
    end if;
    insert into "elements".cron_actions (name, action, tick, asked_at, asked_by, note)
    values (task_name, verb, instant, moment, who, remark);
    perform pg_notify('elements_cron', '');
    return true;
end $$;
CREATE FUNCTION elements.cron_duration(took bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$select (case when took > 2147483647 then 2147483647 else took end)::integer$$;
CREATE FUNCTION elements.cron_end(task integer, claim uuid, outcome text, took integer, message text, died boolean, keep_claim boolean) RETURNS text
    LANGUAGE plpgsql
    AS $$
declare
    owned record;
begin
    select run_id, waiting, tick, atomic, deaths + died::integer as deaths, requested_by into owned
    from "elements".cron_tasks where id = task and token = claim for no key update;
    if not found then
        return null;
    end if;
    if owned.waiting then  -- Handed back. The other replicas believe that this tick is taken care of.
        perform pg_notify('elements_cron', '');
    elsif owned.run_id is not null and owned.atomic and outcome in ('interrupted', 'lost') then
        outcome := case when owned.deaths < 3 then 'interrupted' else 'lost' end;
        if outcome = 'interrupted' then
            message := message || ' Its transaction was rolled back, and the tick runs again.';
            insert into "elements".cron_requests (task_id, tick, deaths, requested_by)
            values (task, owned.tick, owned.deaths, owned.requested_by);
            perform pg_notify('elements_cron', '');
        else
            message := message || ' That was the third death of this tick, so it is not tried again.';
        end if;
    end if;
    update "elements".cron_runs set status = outcome, duration_ms = took, error = message where id = owned.run_id;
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
    -- After a switchover the task's first write would fail, and that would be recorded as the task's own failure.
    if current_setting('transaction_read_only')::boolean then
        raise read_only_sql_transaction using message = 'This server is read-only.';
    end if;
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
CREATE FUNCTION elements.cron_on_every_replica(task integer) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    select coalesce((select options ? 'every_replica' from "elements".cron_schedules where task_id = task
                     order by superseded, declared_at desc limit 1), false)
$$;
CREATE FUNCTION elements.cron_peek_at_jobs(lease interval) RETURNS text[]
    LANGUAGE plpgsql
    SET lock_timeout TO '10ms'
    AS $$
begin
    return "elements".jobs_unserved(lease);
exception when lock_not_available then
    return '{}';
end $$;
CREATE FUNCTION elements.cron_prune(batch integer, age interval) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
    actions integer;
begin
    -- A task's last action stays, because it says who paused it.
    delete from "elements".cron_actions where id = any(array(
        select id from "elements".cron_actions a
        where asked_at < "elements".clock() - age
          and id < (select max(id) from "elements".cron_actions later where later.name = a.name and later.action <> 'run')
        limit batch for update skip locked));
    get diagnostics actions = row_count;
    delete from "elements".processes where id = any(array(
        select id from "elements".processes where alive_until < "elements".clock() - interval '1 day'
        limit batch for update skip locked));
    return found or actions = batch;
end $$;
CREATE FUNCTION elements.cron_reap() RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz := "elements".clock();
    owned record;
    reaped bigint[] := '{}';
begin
    perform "elements".cron_evict(run_id) from "elements".cron_tasks
    where lease_until < moment and atomic and run_id is not null;
    for owned in select * from "elements".cron_tasks where lease_until < moment for no key update skip locked loop
        perform "elements".cron_end(
            task => owned.id, claim => owned.token, outcome => 'lost', took => null, died => true, keep_claim => false,
            message => format(
                'Replica %s stopped renewing its lease: it died, froze or lost the database.', owned.replica));
        reaped := array_append(reaped, owned.run_id);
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
        task integer, claim uuid, start boolean, run bigint, status text, took bigint, error text,
        died boolean, keep_claim boolean, evict boolean, unclaimed json
    ) loop
        if change.unclaimed is not null then
            answer := "elements".cron_add_unclaimed(
                change.unclaimed, outcome => change.status, took => "elements".cron_duration(change.took),
                message => change.error);
        elsif change.start then
            answer := "elements".cron_start(change.task, change.claim);
        else
            if change.evict then
                perform "elements".cron_evict(change.run);
            end if;
            answer := "elements".cron_end(
                task => change.task, claim => change.claim, outcome => change.status,
                took => "elements".cron_duration(change.took), message => change.error,
                died => change.died, keep_claim => change.keep_claim);
            -- The claim is gone. If the run has a duration, which only its owner writes, a reply was lost.
            if answer is null then
                answer := (select status from "elements".cron_runs where id = change.run and duration_ms is not null);
            end if;
        end if;
        answers := array_append(answers, answer);
    end loop;
    return to_json(answers);
end $$;
CREATE FUNCTION elements.cron_register(process_id uuid, process_name text, lifetime interval, tasks json) RETURNS integer[]
    LANGUAGE plpgsql
    SET jit TO 'off'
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
        from json_to_recordset(tasks)
             d(name text, description text, stand_in text, phrase text, position integer, options jsonb)
    ), saved as (
        insert into "elements".cron_schedules as s
            (task_id, description, true_description, since, phrase, position, options, declared_at)
        select task_id, coalesce(stand_in, description), case when stand_in is not null then description end,
               moment, phrase, position, options, moment
        from declarations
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
    insert into "elements".processes (id, kind, name, started_at, seen_at, alive_until, schedule_ids, backend)
    values (process_id, 'replica', process_name, moment, moment, moment + lifetime, declared, pg_backend_pid())
    on conflict (id) do update set alive_until = excluded.alive_until, schedule_ids = declared, backend = excluded.backend;
    return declared;
end $$;
CREATE FUNCTION elements.cron_start(task integer, claim uuid) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
    owned record;
begin
    update "elements".cron_tasks
    set waiting = false, run_id = nextval('"elements".cron_runs_id_seq'), last_tick = tick
    where id = task and token = claim and waiting and paused_at is null and (tick > last_tick) is not false
    returning run_id, name, tick, replica into owned;
    if not found then  -- or this is a repeat, after a lost reply
        return (select run_id from "elements".cron_tasks where id = task and token = claim);
    end if;
    insert into "elements".cron_runs (id, name, scheduled_at, ran_at, status, replica)
    values (owned.run_id, owned.name, owned.tick, "elements".clock(), 'running', owned.replica);
    return owned.run_id;
end $$;
CREATE FUNCTION elements.cron_survey(process_id uuid, lifetime interval, reap boolean, lease interval) RETURNS TABLE(reaped bigint[], requested integer[], next_expiry timestamp with time zone, unserved text[])
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
declare
    moment timestamptz := "elements".clock();
    declared integer[];
begin
    unserved := "elements".cron_peek_at_jobs(lease);  -- Before the lock, which every replica's claim waits for.
    perform "elements".cron_lock();
    update "elements".processes set seen_at = moment, alive_until = moment + lifetime, backend = pg_backend_pid()
    where id = process_id returning schedule_ids into declared;
    if not found then
        return;
    end if;
    -- A schedule is superseded once its task runs on another, and no live replica declares it.
    update "elements".cron_schedules set superseded = false
    where id in (select id from "elements".cron_schedules where superseded intersect select unnest(declared));
    update "elements".cron_schedules s set superseded = true
    where id in (select id from "elements".cron_schedules where rivalled and not superseded
                 except select unnest(schedule_ids) from "elements".processes where alive_until > moment)
      and task_id in (select task_id from "elements".cron_schedules where id = any(declared));
    -- After a restart of Postgres, owners get one lease in which to come back.
    if reap and pg_postmaster_start_time() < clock_timestamp() - lease then
        reaped := "elements".cron_reap();
    end if;
    requested := array(
        select distinct r.task_id from "elements".cron_requests r join "elements".cron_tasks t on t.id = r.task_id
        where t.paused_at is null or r.requested_by is not null);
    next_expiry := (select min(lease_until) from "elements".cron_tasks);
    return next;
end $$;
CREATE FUNCTION elements.error_kind(error text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT
    AS $$
declare
    frames text[] := string_to_array(error, '  File "');
    tail text := left(frames[cardinality(frames)], 5000);
    line text := split_part(frames[1], E'\n', 1);
begin
    if cardinality(frames) > 1 and left(frames[1], 1000) !~ '^\w+ [^\n]*\n\n' then
        line := coalesce(substring(tail from '\n[^ \n][^\n]*'), substring(tail from '.*\| ([^ \n][^\n]*)'), line);
    end if;
    -- A status code or an errno says what went wrong, and any other number only to whom.
    line := left(ltrim(line, E'\n'), 300);
    line := regexp_replace(line, '((?:errno|http|status|code|error)\W{1,3})(\d{1,3})\M', '\1_\2', 'gi');
    line := regexp_replace(line, '[\w.+-]+@[\w.-]+'  -- An address,
        '|\m[0-9a-f]{8}-[0-9a-f-]{27}\M'  -- a UUID,
        '|\m[0-9a-f]*\d[\w.]*'  -- a number,
        '|\m[a-z]+_(?=[a-z]*\d)\w{4,}',  -- or an id like cus_N4ffr9.
        '#', 'gi');
    return coalesce(nullif(regexp_replace(line, '\m_(?=\d)', '', 'g'), ''), '#');
end $$;
CREATE TABLE elements.jobs (
    id bigint NOT NULL,
    name text NOT NULL,
    fields jsonb NOT NULL,
    state text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    earlier_attempts integer DEFAULT 0 NOT NULL,
    run_at timestamp with time zone NOT NULL,
    error text,
    warning text,
    progress jsonb,
    result text,
    unsaved text,
    watched boolean DEFAULT false NOT NULL,
    queue text NOT NULL,
    key text,
    idempotency_key text,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    keep_until timestamp with time zone,
    cron_run_id bigint,
    trace text,
    parent_id bigint,
    parent_turn integer,
    needs integer DEFAULT 8 NOT NULL,
    least_version integer DEFAULT 1 NOT NULL,
    version integer DEFAULT 1 NOT NULL,
    turn_version integer,
    token uuid,
    lease_until timestamp with time zone,
    worker text,
    spared_until timestamp with time zone,
    overdue_at timestamp with time zone,
    lane_key text DEFAULT ''::text NOT NULL,
    reason text,
    affinity uuid,
    journal_length integer DEFAULT 0 NOT NULL,
    timer jsonb,
    armed_at timestamp with time zone,
    fires integer DEFAULT 0 NOT NULL,
    timer_due timestamp with time zone,
    timer_tick timestamp with time zone,
    timers jsonb,
    listens text[],
    wake jsonb,
    turns integer DEFAULT 0 NOT NULL,
    rerun integer,
    replacement jsonb,
    restart uuid,
    revision integer DEFAULT 0 NOT NULL,
    CONSTRAINT jobs_phase CHECK ((state = ANY (
CASE
    WHEN (finished_at IS NOT NULL) THEN
    CASE
        WHEN (lease_until IS NULL) THEN '{succeeded,failed,cancelled}'::text[]
        ELSE '{cancelled}'::text[]
    END
    WHEN ((token IS NULL) OR (lease_until IS NULL)) THEN '{pending,waiting}'::text[]
    ELSE '{pending,waiting,running}'::text[]
END)))
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='5000');
CREATE FUNCTION elements.job_as_claimed(j elements.jobs, largest integer) RETURNS elements.claimed_job
    LANGUAGE sql STABLE
    AS $$
    select row(
        j.id, date_part('epoch', greatest(j.run_at, '1900-01-01 00:00+00')), date_part('epoch', j.created_at),
        j.attempts, j.revision, j.journal_length, coalesce(j.turn_version, j.version), "elements".job_turn(j),
        j.parent_id is not null or j.lane_key <> '', j.name,
        case when octet_length(j.fields::text) <= largest then j.fields end, j.trace, j.restart,
        case when "elements".job_recurs(j) or j.wake is not null or j.replacement is not null then json_build_object(
            'timer', j.timer, 'armed_at', j.armed_at, 'fires', j.fires, 'timer_due', j.timer_due, 'timers', j.timers,
            'listens', j.listens, 'wake', j.wake, 'replacement', j.replacement - 'fields') end
    )::"elements".claimed_job
$$;
CREATE FUNCTION elements.job_between_turns(job elements.jobs) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$ select job.state = 'waiting' and job.attempts = 0 and "elements".job_recurs(job) $$;
CREATE FUNCTION elements.job_bucket(rule jsonb, fields jsonb) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$ select (rule ->> 'bucket') || coalesce(' ' || md5(fields ->> (rule ->> 'per')), '') $$;
CREATE FUNCTION elements.job_held_by(job elements.jobs) RETURNS text
    LANGUAGE plpgsql
    AS $$
begin
    return (select rule ->> 'words'
            from "elements".job_lanes l, jsonb_array_elements(l.rules) rule, "elements".jobs_room(rule, job.fields)
            where l.name = job.name and l.lane_key = job.lane_key and room <= 0 order by frees desc nulls first limit 1);
end $$;
CREATE FUNCTION elements.job_is_needed(child elements.jobs) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
begin
    return child.parent_id is not null and exists (
        select from "elements".jobs parent where id = child.parent_id and state <> 'succeeded' and (
            child.parent_turn = "elements".job_turn(parent) or exists (
                select from "elements".job_turns
                where job_id = parent.id and number = child.parent_turn and status = 'failed')));
end $$;
CREATE FUNCTION elements.job_lane(rules jsonb, fields jsonb) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
    select md5(rules::text || array(select fields ->> (rule ->> 'per') from jsonb_array_elements(rules) rule)::text)
$$;
CREATE FUNCTION elements.job_lane_kept(lane_key text, lease_until timestamp with time zone) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$ select case when lease_until is null then '' else lane_key end $$;
CREATE FUNCTION elements.job_lock_if_free(target bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
    perform from "elements".jobs where id = target for no key update skip locked;
    return found or not exists (select from "elements".jobs where id = target);
end $$;
CREATE FUNCTION elements.job_may_move(affinity uuid, lease interval) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
    -- After a restart of Postgres, that worker gets one lease in which to come back.
    return (select alive_until < "elements".clock() and pg_postmaster_start_time() < clock_timestamp() - lease
            from "elements".processes where id = affinity) is not false;
end $$;
CREATE FUNCTION elements.job_phase(job elements.jobs) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
    select case
        when job.state = 'running' then 'running'
        when job.lease_until is not null then 'stopping'
        when job.finished_at is not null then job.state
        when job.lane_key <> '' then 'held'
        when job.state = 'pending' then 'queued'
        when "elements".job_between_turns(job) then 'between_turns'
        else 'sleeping'
    end
$$;
CREATE FUNCTION elements.job_recurs(job elements.jobs) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$ select job.timer is not null or job.timers is not null or job.listens is not null $$;
CREATE FUNCTION elements.job_suits(job elements.jobs, class_version integer, schema_version integer) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    select job.least_version <= class_version and job.needs <= schema_version
       and (job.rerun is null or schema_version >= "elements".this_release())
$$;
CREATE FUNCTION elements.job_turn(job elements.jobs) RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$ select coalesce(job.rerun, job.turns + 1) $$;
CREATE FUNCTION elements.jobs_admit(job_name text, rules jsonb, class_version integer, schema_version integer, worker_id uuid, lease interval, wanted integer) RETURNS bigint[]
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    SET enable_sort TO 'off'
    AS $$
declare
    moment timestamptz;
    chosen bigint[] := '{}';
    next_lane text;
    job record;
    full_bucket record;
begin
    perform "elements".jobs_lock();
    moment := "elements".clock();
    select least(wanted, min(room)) into wanted
    from jsonb_array_elements(rules) rule, "elements".jobs_room(rule, null) where not rule ? 'per';
    for visit in 1..wanted + 500 loop
        exit when cardinality(chosen) >= wanted;
        select lane_key into next_lane from "elements".job_lanes
        where name = job_name and ready_at <= moment order by ready_at, ticket limit 1;
        exit when not found;
        select id, fields into job from "elements".jobs j
        where name = job_name and lane_key = next_lane and state in ('pending', 'waiting') and id <> all(chosen)
          and lease_until is null and "elements".job_suits(j, class_version, schema_version)
          and (affinity is null or affinity = worker_id or "elements".job_may_move(affinity, lease))
        order by run_at, id limit 1;
        perform from "elements".jobs where id = job.id and lane_key = next_lane for no key update skip locked;
        if not found then  -- It is empty, its jobs are for another worker, or the first is locked and must stay first.
            perform "elements".jobs_requeue_lane(
                job_name, its_lane => next_lane, leaving => chosen, ready => moment + interval '0.1 seconds');
            continue;
        end if;
        select "elements".job_bucket(rule, job.fields) as bucket, frees into full_bucket
        from jsonb_array_elements(rules) rule, "elements".jobs_room(rule, job.fields)
        where rule ? 'per' and room <= 0 order by frees desc nulls first limit 1;
        if found then
            perform "elements".jobs_requeue_lane(
                job_name, its_lane => next_lane, leaving => chosen, ready => full_bucket.frees,
                full_bucket => full_bucket.bucket);
            continue;
        end if;
        chosen := chosen || job.id;
        insert into "elements".job_places (bucket, frees_at, job_id, worker, seconds)
        select "elements".job_bucket(rule, job.fields), "elements".never(), job.id, worker_id, (rule -> 'seconds')::float8
        from jsonb_array_elements(rules) rule;
        perform "elements".jobs_requeue_lane(job_name, its_lane => next_lane, leaving => chosen, ready => moment);
    end loop;
    return nullif(chosen, '{}');
end $$;
CREATE FUNCTION elements.jobs_arm(target bigint, claim uuid, timer_name text, spec jsonb, job_needs integer, evicted text[]) RETURNS SETOF elements.jobs
    LANGUAGE plpgsql
    AS $$
declare
    job "elements".jobs;
begin
    select * into job from "elements".jobs where id = target and token = claim and state = 'running' for no key update;
    if not found then
        return;
    elsif timer_name is null and job.timer is distinct from spec then
        update "elements".jobs
        set timer = spec, armed_at = "elements".clock(), fires = 0, timer_due = null, needs = greatest(needs, job_needs)
        where id = target;
    elsif timer_name is not null and job.timers -> timer_name -> 'spec' is distinct from spec then
        job.timers := coalesce(job.timers, '{}') - timer_name - evicted;
        if spec is not null then
            job.timers := job.timers || jsonb_build_object(
                timer_name, jsonb_build_object('spec', spec, 'armed_at', "elements".clock(), 'fires', 0));
        end if;
        update "elements".jobs set timers = nullif(job.timers, '{}'), needs = greatest(needs, job_needs)
        where id = target;
    end if;
    return query select * from "elements".jobs where id = target;
end $$;
CREATE FUNCTION elements.jobs_await_next_turn(target bigint, due timestamp with time zone) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    update "elements".jobs
    set state = 'waiting', attempts = 0, started_at = null, reason = null, affinity = null, earlier_attempts = 0,
        lane_key = "elements".job_lane_kept(lane_key, lease_until), least_version = version, turn_version = null,
        run_at = least(due, (select min((value ->> 'due')::timestamptz) from jsonb_each(timers)), "elements".never()),
        timer_due = case when timers is not null or listens is not null then coalesce(due, "elements".never()) end
    where id = target;
    perform "elements".jobs_rouse(target);
end $$;
CREATE TABLE elements.job_journal (
    job_id bigint NOT NULL,
    "position" integer NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    result text,
    until timestamp with time zone,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    signals text[],
    first_child bigint,
    last_child bigint,
    children_left integer
);
CREATE FUNCTION elements.jobs_await_signal(target bigint, claim uuid, class_version integer, entry_at integer, names text[], instant timestamp with time zone, seconds double precision) RETURNS SETOF elements.job_journal
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz;
    job "elements".jobs;
    entry "elements".job_journal;
    signal "elements".job_signals;
begin
    job := "elements".jobs_lock_for_wait(
        target => target, claim => claim, class_version => class_version, entry_at => entry_at);
    if job.id is null then
        return;
    end if;
    moment := "elements".clock();
    insert into "elements".job_journal (job_id, position, kind, name, signals, started_at, until)
    values (target, entry_at, 'signal', array_to_string(names, ', '), names, moment,
            coalesce(instant, moment + make_interval(secs => seconds), "elements".never()))
    on conflict do nothing;
    select * into entry from "elements".job_journal where job_id = target and position = entry_at;
    if entry.finished_at is null then
        signal := "elements".jobs_take_signal(target, names => entry.signals, deadline => entry.until);
        if signal.id is not null or entry.until <= moment then
            update "elements".job_journal
            set result = case when signal.id is not null then "elements".signal_entry(signal) end, finished_at = moment
            where job_id = target and position = entry_at returning * into entry;
        end if;
    end if;
    return next entry;
end $$;
CREATE FUNCTION elements.jobs_begin_turn(job elements.jobs, class_version integer) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz := "elements".clock();
    first record;
    signal "elements".job_signals;
begin
    select * into first from (
        select null as name, job.timer as spec, job.armed_at, job.fires, coalesce(job.timer_due, job.run_at) as due
        where job.timer is not null
        union all
        select key, value -> 'spec', (value ->> 'armed_at')::timestamptz, (value -> 'fires')::integer,
               (value ->> 'due')::timestamptz
        from jsonb_each(job.timers)
    ) timers order by due, name nulls first limit 1;
    if job.listens is not null then
        signal := "elements".jobs_take_signal(job.id, job.listens, first.due);
    end if;
    if signal.id is not null then
        job.wake := jsonb_build_object('signal', signal.id, 'at', signal.sent_at);
        job.journal_length := 1;
        insert into "elements".job_journal (job_id, position, kind, name, result, started_at, finished_at)
        values (job.id, 0, 'signal', signal.name, "elements".signal_entry(signal), moment, moment);
    else
        job.wake := jsonb_build_object(
            'name', first.name, 'timer', first.spec, 'armed_at', first.armed_at, 'due', first.due, 'at', moment,
            'number', first.fires + 1);
        if first.name is null then
            job.fires := job.fires + 1;
            job.timer_due := null;
        else
            job.timers := jsonb_set(job.timers, array[first.name],
                                    (job.timers -> first.name) - 'due' || jsonb_build_object('fires', first.fires + 1));
        end if;
    end if;
    update "elements".jobs
    set wake = job.wake, journal_length = job.journal_length, fires = job.fires, timer_due = job.timer_due,
        timers = job.timers, turn_version = class_version, least_version = class_version,
        progress = null, warning = null
    where id = job.id;
end $$;
CREATE FUNCTION elements.jobs_cancel(ids bigint[], keep double precision, who text) RETURNS bigint[]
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
    cancelled bigint[];
    any_running boolean;
begin
    perform "elements".jobs_lock_parents(ids);
    with moved as (
        update "elements".jobs
        set state = 'cancelled', finished_at = moment, keep_until = moment + make_interval(secs => keep),
            lane_key = "elements".job_lane_kept(lane_key, lease_until), revision = revision + 1
        where id = any(ids) and finished_at is null returning id, lease_until
    ), actions as (
        insert into "elements".job_actions (job_id, action, asked_at, asked_by)
        select id, 'cancel', moment, who from moved where who is not null
    )
    select array_agg(id), bool_or(lease_until is not null) into cancelled, any_running from moved;
    if any_running then
        perform pg_notify('elements_jobs', '');
    end if;
    if cancelled is not null then
        perform "elements".jobs_finished(cancelled);
        perform "elements".jobs_cancel_children(cancelled);
    end if;
    return coalesce(cancelled, '{}');
end $$;
CREATE FUNCTION elements.jobs_cancel_children(parents bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    children bigint[] := array(select id from "elements".jobs where parent_id = any(parents) and finished_at is null);
begin
    if children <> '{}' then
        perform "elements".jobs_cancel(children, who => null, keep => (
            select extract(epoch from coalesce(max(keep_until - finished_at), '30 days'))::float8
            from "elements".jobs where id = any(parents)));
    end if;
end $$;
CREATE FUNCTION elements.jobs_change(job elements.jobs, change jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    between_turns boolean := "elements".job_between_turns(job);
    -- If a one-shot timer that has yet to fire were kept, the job would run at its old time and at its new one.
    unfired_one_shot boolean := between_turns and change -> 'timer' = 'null' and job.timers is null
        and job.listens is null and job.timer -> 'max_fires' = '1' and job.run_at > (change ->> 'at')::timestamptz;
begin
    if job.replacement is null and change -> 'timer' = job.timer and change -> 'fields' = job.fields
        and change -> 'version' = to_jsonb(job.version)
    then
        return;
    elsif between_turns and not unfired_one_shot then
        perform "elements".jobs_change_next_turn(job, change);
    elsif job.state = 'running' or ("elements".job_recurs(job) and not between_turns) then
        perform "elements".jobs_set_change_aside(job, change);
    else
        perform "elements".jobs_start_afresh(job.id, change);
    end if;
end $$;
CREATE FUNCTION elements.jobs_change_next_turn(job elements.jobs, change jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz := change ->> 'at';
    new_timer jsonb := coalesce(nullif(change -> 'timer', 'null'), job.timer);
    due timestamptz := case when job.timer is not null then coalesce(job.timer_due, job.run_at) end;
begin
    update "elements".jobs set fields = change -> 'fields', version = (change -> 'version')::integer where id = job.id;
    if new_timer is distinct from job.timer then
        if coalesce(job.timer_tick, due) <= moment then
            due := coalesce(job.timer_tick, due);
            job.timer_tick := null;
        else
            due := change ->> 'run_at';
            job.timer_tick := change ->> 'tick';
        end if;
        update "elements".jobs set timer = new_timer, armed_at = moment, fires = 0, timer_tick = job.timer_tick
        where id = job.id;
    end if;
    perform "elements".jobs_await_next_turn(job.id, due);
end $$;
CREATE FUNCTION elements.jobs_check_move() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    if old.state <> new.state and (case new.state
        when 'running' then old.finished_at is not null or old.lease_until is not null
        when 'cancelled' then old.finished_at is not null
        else old.state = 'succeeded' or new.finished_at is not null
    end) then
        raise check_violation using message = format(
            'Job %s can''t go from %s to %s.', old.id, "elements".job_phase(old), "elements".job_phase(new));
    end if;
    return null;
end $$;
CREATE FUNCTION elements.jobs_choose(worker_id uuid, lease interval, names text[], priorities integer[], versions integer[], limits jsonb, schema_version integer, wanted integer, bookmarks jsonb) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz := "elements".clock();
    class record;
    chosen bigint[];
    waking bigint[];
    all_chosen bigint[];
begin
    for class in
        select c.name, c.version, c.rules, coalesce(oldest.run_at, to_timestamp((bookmark -> 0)::float8)) as run_at,
               coalesce(oldest.id, (bookmark -> 1)::bigint) as id
        from (
            select *, limits -> name as rules, bookmarks -> name as bookmark,
                   case when limits ? name then "elements".jobs_next_lane(name, limits -> name) else '' end as source
            from unnest(names, priorities, versions) c(name, priority, version)
        ) c left join lateral (
            select run_at, id from "elements".jobs
            where name = c.name and lane_key = c.source and state in ('pending', 'waiting') and run_at <= moment
              and bookmark is null
            order by run_at, id limit 1
        ) oldest on true
        where (oldest.id is not null or bookmark is not null or c.source <> '')
          and not exists (select from "elements".job_pauses p where p.name = c.name)
        order by c.priority desc, run_at, id
    loop
        if class.rules is null then
            select array_agg(id), array_agg(id) filter (where between_turns) into chosen, waking from (
                select id, "elements".job_between_turns(j) as between_turns from "elements".jobs j
                where name = class.name and lane_key = '' and state in ('pending', 'waiting') and run_at <= moment
                  and (run_at, id) >= (class.run_at, class.id)
                  and lease_until is null and "elements".job_suits(j, class.version, schema_version)
                  and (affinity is null or affinity = worker_id or "elements".job_may_move(affinity, lease))
                order by run_at, id limit wanted for no key update skip locked
            ) due;
        else
            chosen := "elements".jobs_admit(
                job_name => class.name, rules => class.rules, class_version => class.version,
                schema_version => schema_version, worker_id => worker_id, lease => lease, wanted => wanted);
            -- In the condition, the state would tempt the planner to read the index of all unfinished jobs.
            select array_agg(id) filter (where "elements".job_between_turns(j)) into waking
            from "elements".jobs j where id = any(chosen);
        end if;
        continue when chosen is null;
        if waking is not null then
            perform "elements".jobs_begin_turn(j, class.version) from "elements".jobs j where id = any(waking);
        end if;
        all_chosen := all_chosen || chosen;
        wanted := wanted - cardinality(chosen);
        exit when wanted = 0;
    end loop;
    return all_chosen;
end $$;
CREATE FUNCTION elements.jobs_close_gather(entry elements.job_journal) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
    if entry.finished_at is not null then
        return true;
    elsif entry.children_left > 0 then
        return false;
    end if;
    update "elements".job_journal set finished_at = "elements".clock(), result = (
        select coalesce(json_agg(id order by id), '[]') from "elements".jobs
        where parent_id = entry.job_id and id between entry.first_child and entry.last_child and state <> 'succeeded')
    where job_id = entry.job_id and position = entry.position;
    return true;
end $$;
CREATE FUNCTION elements.jobs_complete_cancel() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    -- It cancels with a bare update, which drops the lease and tells nobody. Ours raises the revision.
    if new.revision = old.revision then
        update "elements".jobs set token = old.token, lease_until = old.lease_until, revision = revision + 1
        where id = new.id;
        perform "elements".jobs_lock_parents(array[new.id]);
        perform "elements".jobs_finished(array[new.id]);
        perform "elements".jobs_cancel_children(array[new.id]);
    end if;
    -- Its workers save steps for as long as they have the token, so that is disguised until the attempt has ended.
    if old.state = 'running' then
        update "elements".jobs set token = md5(old.token::text)::uuid
        where id = new.id and exists (
            select from "elements".processes where kind = 'worker' and name = old.worker and schema_version = 8);
    end if;
    return null;
end $$;
CREATE FUNCTION elements.jobs_complete_move(target bigint, outcome jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    if outcome ? 'blames' then  -- It failed because these children did, so a retry goes back to waiting for them.
        update "elements".job_journal set finished_at = null
        where job_id = target and position = (outcome -> 'blames')::integer;
    end if;
    if outcome ->> 'move' in ('end_turn', 'restart') then
        perform "elements".jobs_end_turn(j, outcome) from "elements".jobs j where id = target;
    elsif outcome ->> 'move' = 'sleep' then  -- What it waits for may have come while it was unwinding.
        perform "elements".jobs_rouse(target);
    end if;
end $$;
CREATE FUNCTION elements.jobs_confirm_starts(ids bigint[], worker_id uuid) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    buckets text[];
begin
    perform "elements".jobs_lock();
    with confirmed as (
        update "elements".job_places set job_id = null, frees_at = "elements".clock() + make_interval(secs => seconds)
        where job_id = any(ids) and seconds is not null and worker = coalesce(worker_id, worker) returning bucket
    )
    select array_agg(distinct bucket) into buckets from confirmed;
    perform "elements".jobs_unpark(buckets);
end $$;
CREATE FUNCTION elements.jobs_count_children(ids bigint[], change integer) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    family record;
    still_left integer;
begin
    for family in
        select parent_id, array_agg(id) as children from "elements".jobs
        where id = any(ids) and parent_id + 0 is not null group by parent_id  -- "+ 0" keeps it off the parents' index.
    loop
        update "elements".job_journal
        set children_left = children_left + change * (
            select count(*) from unnest(family.children) child where child between first_child and last_child)
        where job_id = family.parent_id and kind = 'gather' and finished_at is null
          and position = (select journal_length - 1 from "elements".jobs where id = family.parent_id)
        returning children_left into still_left;
        if still_left = 0 then
            perform "elements".jobs_rouse(family.parent_id);
        end if;
    end loop;
end $$;
CREATE FUNCTION elements.jobs_end_attempts(outcomes json) RETURNS bigint[]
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
    stopped bigint[];
    limited bigint[];
    finished bigint[];
    special bigint[];
    unfinished text[];
begin
    with locked as (
        select o.*, j.*, o.move in ('succeed', 'fail') as finishes
        from json_to_recordset(outcomes) o(
            id bigint, token uuid, revision integer, move text, keep float8, run_at timestamptz, delay float8,
            error text, failure text, gave_up boolean, reason text, affinity uuid, result text, unsaved text,
            warning text, progress jsonb, blames integer, lingers boolean)
        -- Not a plain join: statistics taken while nothing ran would have that read the whole table.
        cross join lateral (
            select state = 'running' as running, earlier_attempts + attempts as attempt, started_at, worker,
                   name, lane_key, parent_id, "elements".job_turn(j) as turn,
                   needs >= "elements".this_release() as may_be_roused,  -- Waiting for a signal or children raises it.
                   watched or wake is not null or "elements".job_recurs(j) as noted
            from "elements".jobs j
            where j.id = o.id and j.token = o.token and j.lease_until is not null
              and (j.revision = o.revision or state <> 'running')
            for no key update skip locked
        ) j
        where case when j.parent_id is null then true else "elements".job_lock_if_free(j.parent_id) end
    ), errors as (
        insert into "elements".job_errors (
            job_id, turn, attempt, status, error, gave_up, started_at, failed_at, worker, keep_until)
        select id, turn, attempt, failure, error, gave_up, started_at, moment, worker,
               moment + make_interval(secs => keep)
        from locked where running and failure is not null
    ), moved as (
        update "elements".jobs j
        set state = case o.move when 'succeed' then 'succeeded' when 'fail' then 'failed' when 'sleep' then 'waiting'
                                else 'pending' end,
            attempts = j.attempts - (o.move = 'hand_back')::integer,
            run_at = coalesce(o.run_at, moment + make_interval(secs => o.delay), j.run_at),
            finished_at = case when finishes then moment end,
            keep_until = case when finishes then moment + make_interval(secs => o.keep) end,
            lease_until = case when o.lingers then j.lease_until end,
            lane_key = case when o.lingers then j.lane_key else '' end,
            overdue_at = null, error = o.error, reason = o.reason,
            affinity = o.affinity, result = o.result, unsaved = o.unsaved, warning = coalesce(o.warning, j.warning),
            progress = coalesce(o.progress, j.progress)
        from locked o where j.id = o.id and running
    )
    select array_agg(id) filter (where running or lingers),
           array_agg(id) filter (where not running and lingers is null),
           array_agg(id) filter (where lane_key <> '' and lingers is null),
           array_agg(id) filter (where running and finishes and (noted or parent_id is not null)),
           array_agg(id) filter (where running and (
               move in ('end_turn', 'restart') or blames is not null or (move = 'sleep' and may_be_roused))),
           array_agg(name) filter (where not (running and finishes))
    into written, stopped, limited, finished, special, unfinished from locked;
    if stopped is not null then  -- These were cancelled, and nothing that they did afterwards counts.
        update "elements".jobs set token = null, lease_until = null, lane_key = '', overdue_at = null
        where id = any(stopped);
    end if;
    if limited is not null then
        perform "elements".jobs_free_places(limited);
    end if;
    if special is not null then
        perform "elements".jobs_complete_move((outcome ->> 'id')::bigint, outcome::jsonb)
        from json_array_elements(outcomes) outcome where (outcome ->> 'id')::bigint = any(special);
    end if;
    if finished is not null then
        perform "elements".jobs_finished(finished);
    end if;
    if unfinished is not null then
        perform "elements".jobs_ring(name) from (select distinct unnest(unfinished)) names(name);
    end if;
    return written;
end $$;
CREATE FUNCTION elements.jobs_end_turn(job elements.jobs, outcome jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    failed boolean := outcome ? 'failure';
    change jsonb := job.replacement;
begin
    if job.wake is not null or "elements".job_recurs(job) then
        perform "elements".jobs_record_turn(
            job, case when failed then 'failed' else 'succeeded' end,
            "elements".clock() + make_interval(secs => (outcome -> 'keep')::float8));
        if job.journal_length > 0 then  -- Only a turn that may run again needs its results.
            insert into "elements".job_past_journal
            select job_id, "elements".job_turn(job), position, kind, name, case when failed then result end, until,
                   started_at, finished_at, signals, first_child, last_child, children_left
            from "elements".job_journal where job_id = job.id and position < job.journal_length;
        end if;
        update "elements".jobs set turns = turns + 1 where id = job.id and rerun is null;
    end if;
    if outcome ->> 'move' = 'restart' then
        perform "elements".jobs_start_afresh(job.id, change);
        return;
    end if;
    delete from "elements".job_journal where job_id = job.id;
    if outcome ? 'rearms' then
        job.timer := change -> 'timer';
        job.armed_at := change ->> 'at';
        job.fires := 0;
    end if;
    if job.rerun < job.turns then  -- The job's own error is that of its last turn.
        job.error := (select error from "elements".job_turns where job_id = job.id and number = job.turns);
    end if;
    update "elements".jobs
    set wake = null, rerun = null, journal_length = 0, revision = revision + 1, replacement = null, error = job.error,
        fields = coalesce(change -> 'fields', fields), version = coalesce((change -> 'version')::integer, version),
        timer = job.timer, armed_at = job.armed_at, fires = job.fires, timers = outcome -> 'timers',
        timer_tick = (outcome ->> 'timer_tick')::timestamptz
    where id = job.id;
    perform "elements".jobs_await_next_turn(job.id, (outcome ->> 'timer_due')::timestamptz);
end $$;
CREATE FUNCTION elements.jobs_enqueue(job_name text, job_queue text, job_fields jsonb, instant timestamp with time zone, delay interval, job_key text, job_idempotency_key text, job_timer jsonb, replacing boolean, from_run bigint, from_trace text) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
begin
    return "elements".jobs_enqueue(
        job_name => job_name, job_queue => job_queue, job_fields => job_fields, job_version => 1, job_needs => 8,
        instant => instant, delay => extract(epoch from delay)::float8, job_key => job_key,
        job_idempotency_key => job_idempotency_key, job_timer => job_timer, first_tick => null,
        replacing => replacing, from_run => from_run, from_trace => from_trace);
end $$;
CREATE FUNCTION elements.jobs_enqueue(job_name text, job_queue text, job_fields jsonb, job_version integer, job_needs integer, instant timestamp with time zone, delay double precision, job_key text, job_idempotency_key text, job_timer jsonb, first_tick timestamp with time zone, replacing boolean, from_run bigint, from_trace text) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz := "elements".clock();
    due timestamptz := coalesce(instant, moment + make_interval(secs => delay));
    job_id bigint;
    existing "elements".jobs;
begin
    loop  -- The job in the way may finish, or be pruned, between the two statements.
        insert into "elements".jobs (
            name, queue, fields, version, least_version, needs, state, run_at, key, idempotency_key, timer, armed_at,
            timer_tick, created_at, cron_run_id, trace)
        values (
            job_name, job_queue, job_fields, job_version, job_version, job_needs,
            case when job_timer is null then 'pending' else 'waiting' end, due, job_key, job_idempotency_key,
            job_timer, case when job_timer is not null then moment end, first_tick, moment, from_run, from_trace)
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
        if job_timer is not null and coalesce(first_tick, due) <= "elements".clock() then
            return null;  -- The old timer may have fired for that instant meanwhile. The caller works it out again.
        end if;
        update "elements".jobs set needs = job_needs where id = job_id and needs < job_needs;
        perform "elements".jobs_change(existing, jsonb_build_object(
            'fields', job_fields, 'version', job_version, 'timer', job_timer, 'run_at', due, 'tick', first_tick,
            'at', "elements".clock()));
        exit;
    end loop;
    perform "elements".jobs_ring(job_name);
    return job_id;
end $$;
CREATE FUNCTION elements.jobs_enqueue_many(names text[], queues text[], all_fields text[], versions integer[], all_needs integer[], limits jsonb, instant timestamp with time zone, delay double precision, from_run bigint, from_trace text, parent bigint, turn_of_parent integer) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz := "elements".clock();
    due timestamptz := coalesce(instant, moment + make_interval(secs => delay));
    ids bigint[];
begin
    with inserted as (
        insert into "elements".jobs (
            name, queue, fields, version, least_version, needs, state, run_at, created_at, cron_run_id, trace,
            parent_id, parent_turn, lane_key)
        select name, queue, fields::jsonb, version, version,
               greatest(needs, case when parent is not null then "elements".this_release() end),
               'pending', due, moment, from_run, from_trace, parent, turn_of_parent,
               case when limits ? name and due <= moment then "elements".job_lane(limits -> name, fields::jsonb)
                    else '' end
        from unnest(names, queues, all_fields, versions, all_needs)
             with ordinality new(name, queue, fields, version, needs, position)
        order by position returning id, name, lane_key
    ), lanes as (
        insert into "elements".job_lanes (name, lane_key, rules, ready_at, served_at)
        select name, lane_key, limits -> name, moment, moment from inserted
        where lane_key <> '' group by name, lane_key order by min(id)
    )
    select coalesce(array_agg(id order by id), '{}') into ids from inserted;
    perform "elements".jobs_ring(name) from (select distinct unnest(names) as name) distinct_names;
    return ids;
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
    taken bigint[];
begin
    -- It expects a notification of every job, so it counts as asleep for as long as its session lasts.
    perform pg_try_advisory_lock_shared('"elements".jobs'::regclass::oid::integer, hashtext(name) & 31)
    from unnest(names) name;
    update "elements".jobs j set token = o.token from json_to_recordset(outcomes) o(id bigint, token uuid)
    where j.id = o.id and j.token = md5(o.token::text)::uuid;  -- See jobs_complete_cancel.
    -- Its outcomes say what to write, and ours name a move.
    select json_agg(jsonb_strip_nulls(o || jsonb_build_object(
        'move', case
            when o ->> 'state' = 'succeeded' then 'succeed'
            when o ->> 'state' = 'failed' then 'fail'
            when o -> 'ends_turn' = 'true' and o ->> 'state' = 'waiting' then 'end_turn'
            when o -> 'ends_turn' = 'true' then 'restart'
            when o ->> 'state' = 'waiting' then 'sleep'
            when o ? 'failure' then 'back_off'
            else 'hand_back' end,
        'timer_due', o -> 'run_at',
        'unsaved', case when o ->> 'state' = 'succeeded' then 'it was run by a release that saves no results.' end)))
    into outcomes from jsonb_array_elements(outcomes::jsonb) o;
    select array_agg((e.job).id), max(e.written), max(e.next_due), bool_or(e.unsure), max(e.next_expiry)
    into taken, written, next_due, passed_over, next_expiry
    from "elements".jobs_exchange(
        outcomes => outcomes, entangled => false, started => null, claim => claim, worker_id => worker_id,
        worker_name => worker_name, lease => lease, names => names, priorities => priorities,
        versions => array(select 1 from unnest(names)), limits => null, schema_version => 8, wanted => wanted,
        largest => 0, bells => null, insist => false, repeated => repeated, look_ahead => look_ahead,
        success_ids => null, success_tokens => null, success_keeps => null, success_results => null,
        bookmarks => null) e;
    return query select j, null::bigint[], null::timestamptz, null::boolean, null::timestamptz
    from "elements".jobs j where id = any(taken) order by run_at, id;
    passed_over := passed_over or "elements".jobs_ringing(names);
    return next;
end $$;
CREATE FUNCTION elements.jobs_exchange(claim uuid, worker_id uuid, worker_name text, lease interval, repeated boolean, outcomes json, entangled boolean, started bigint[], success_ids bigint[], success_tokens uuid[], success_keeps double precision[], success_results text[], names text[], priorities integer[], versions integer[], limits jsonb, schema_version integer, wanted integer, largest integer, bookmarks jsonb, bells text[], insist boolean, look_ahead boolean) RETURNS TABLE(job elements.claimed_job, written bigint[], next_due timestamp with time zone, unsure boolean, next_expiry timestamp with time zone, more_to_sort boolean, now timestamp with time zone)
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
    claimed_at timestamptz;
    ended bigint[];
    chosen bigint[];
    heard boolean := true;
    more boolean := false;
    taken integer := 0;
    ahead record;
begin
    -- A try that timed out may still be running, and its repeat must see what it took.
    perform pg_advisory_xact_lock(hashtextextended(claim::text, 0));
    if entangled then
        perform "elements".jobs_lock();
    end if;
    if started is not null then
        perform "elements".jobs_confirm_starts(started, worker_id);
    end if;
    if success_ids is not null then
        ended := "elements".jobs_succeed(
            ids => success_ids, tokens => success_tokens, keeps => success_keeps, results => success_results);
    end if;
    if outcomes is not null then
        ended := ended || "elements".jobs_end_attempts(outcomes);
    end if;
    if look_ahead and schema_version >= "elements".this_release() then
        more := "elements".jobs_mend_lanes(names, limits);
    end if;
    if limits is not null and wanted > 0 then
        more := "elements".jobs_sort_into_lanes(limits) or more;
    end if;
    if repeated then  -- The first try may have committed, and only its reply been lost.
        return query
        select "elements".job_as_claimed(j, largest), written, next_due, unsure, next_expiry, more_to_sort, now
        from "elements".jobs j where state = 'running' and token = claim;
        get diagnostics taken = row_count;
    end if;
    if taken = 0 and wanted > 0 then
        chosen := "elements".jobs_choose(
            worker_id => worker_id, lease => lease, names => names, priorities => priorities, versions => versions,
            limits => limits, schema_version => schema_version, wanted => wanted, bookmarks => bookmarks);
    end if;
    if chosen is not null then
        claimed_at := "elements".clock();
        return query
        update "elements".jobs j
        set state = 'running', token = claim, lease_until = claimed_at + lease, worker = worker_name,
            started_at = claimed_at, affinity = null, reason = null,
            -- Waking from a wait goes on with the same attempt.
            attempts = case when state = 'waiting' then greatest(attempts, 1) else attempts + 1 end
        where id = any(chosen)
        returning "elements".job_as_claimed(j, largest), written, next_due, unsure, next_expiry, more_to_sort, now;
        taken := cardinality(chosen);
    end if;
    if bells is not null and taken < wanted then
        -- A job enqueued between jobs_choose and this sends no notification. jobs_look_ahead finds it.
        heard := "elements".jobs_listen(bells, insist);
    elsif bells is not null and bookmarks is null then
        -- It comes back once it has a free slot, so it stops listening. A worker with bookmarks has stopped already.
        perform pg_advisory_unlock_all();
    end if;
    if taken < wanted or look_ahead then
        ahead := "elements".jobs_look_ahead(names, versions, limits, schema_version, moment);
        next_due := ahead.next_due;
        unsure := ahead.passed_over or not heard;
        next_expiry := ahead.next_expiry;
    end if;
    written := ended;
    more_to_sort := more;
    now := "elements".clock();
    return next;
end $$;
CREATE FUNCTION elements.jobs_finished(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform case when watched then pg_notify('elements_results', id::text) end,
            case when started_at is not null and (wake is not null or "elements".job_recurs(j))
                 then "elements".jobs_record_turn(j, state, keep_until) end
    from "elements".jobs j where id = any(ids);
    perform "elements".jobs_count_children(ids, -1);
end $$;
CREATE FUNCTION elements.jobs_free_places(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    buckets text[];
begin
    perform "elements".jobs_confirm_starts(ids, null);
    with freed as (delete from "elements".job_places where job_id = any(ids) returning bucket)
    select array_agg(distinct bucket) into buckets from freed;
    perform "elements".jobs_unpark(buckets);
end $$;
CREATE FUNCTION elements.jobs_gather(target bigint, claim uuid, class_version integer, entry_at integer, label text, names text[], queues text[], all_fields text[], versions integer[], all_needs integer[], limits jsonb, from_trace text) RETURNS SETOF elements.job_journal
    LANGUAGE plpgsql
    AS $$
declare
    job "elements".jobs;
    ids bigint[];
begin
    job := "elements".jobs_lock_for_wait(
        target => target, claim => claim, class_version => class_version, entry_at => entry_at);
    if job.id is null then
        return;
    elsif not exists (select from "elements".job_journal where job_id = target and position = entry_at) then
        ids := "elements".jobs_enqueue_many(
            names => names, queues => queues, all_fields => all_fields, versions => versions, all_needs => all_needs,
            limits => limits, instant => null, delay => 0, from_run => null, from_trace => from_trace,
            parent => target, turn_of_parent => "elements".job_turn(job));
        insert into "elements".job_journal (
            job_id, position, kind, name, started_at, until, first_child, last_child, children_left)
        values (target, entry_at, 'gather', label, "elements".clock(), "elements".never(), ids[1], ids[cardinality(ids)],
                cardinality(ids));
    end if;
    perform "elements".jobs_close_gather(e) from "elements".job_journal e where job_id = target and position = entry_at;
    return query select * from "elements".job_journal where job_id = target and position = entry_at;
end $$;
CREATE FUNCTION elements.jobs_keep_if_needed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    if old.keep_until < "elements".clock() and (old.lease_until is not null or "elements".job_is_needed(old)) then
        return null;
    end if;
    return old;
end $$;
CREATE FUNCTION elements.jobs_lanes_due(job_name text, rules jsonb) RETURNS timestamp with time zone
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    SET enable_sort TO 'off'
    AS $$
declare
    due timestamptz := (
        select ready_at from "elements".job_lanes where name = job_name and ready_at is not null order by 1 limit 1);
    bucket record;
begin
    for bucket in
        select * from jsonb_array_elements(rules) rule, "elements".jobs_room(rule, null)
        where due is not null and not rule ? 'per' and room <= 0
    loop
        if bucket.frees is null then
            return null;
        end if;
        due := greatest(due, bucket.frees);
    end loop;
    return due;
end $$;
CREATE FUNCTION elements.jobs_listen(names text[], even_if_ringing boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
    bells integer := '"elements".jobs'::regclass::oid::integer;
    job_name text;
    listening boolean := true;
begin
    perform pg_advisory_unlock_all();
    if not even_if_ringing and "elements".jobs_ringing(names) then
        return false;
    end if;
    foreach job_name in array names loop
        listening := pg_try_advisory_lock_shared(bells, hashtext(job_name) & 31) and listening;
    end loop;
    return listening and not "elements".jobs_ringing(names);
end $$;
CREATE FUNCTION elements.jobs_lock() RETURNS void
    LANGUAGE sql
    AS $$ select pg_advisory_xact_lock('"elements".job_lanes'::regclass::oid::integer, 0) $$;
CREATE FUNCTION elements.jobs_lock_for_wait(target bigint, claim uuid, class_version integer, entry_at integer, OUT job elements.jobs) RETURNS elements.jobs
    LANGUAGE plpgsql
    AS $$
begin
    update "elements".jobs
    set journal_length = greatest(journal_length, entry_at + 1), needs = greatest(needs, "elements".this_release()),
        least_version = greatest(least_version, class_version)
    where id = target and token = claim and state = 'running' returning * into job;
end $$;
CREATE FUNCTION elements.jobs_lock_parents(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform from "elements".jobs where id = any(array(select distinct parent_id from "elements".jobs where id = any(ids)))
    order by id for no key update;
end $$;
CREATE FUNCTION elements.jobs_look_ahead(names text[], versions integer[], limits jsonb, schema_version integer, since timestamp with time zone, OUT next_due timestamp with time zone, OUT passed_over boolean, OUT next_expiry timestamp with time zone) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    select min(least(
               (select min(run_at) from "elements".jobs
                where name = c.name and lane_key = '' and state in ('pending', 'waiting') and run_at > since),
               case when limits ? c.name then "elements".jobs_lanes_due(c.name, limits -> c.name) end)),
           bool_or((select true from "elements".jobs j
                    where name = c.name and lane_key = '' and state in ('pending', 'waiting') and run_at <= since
                      and lease_until is null and "elements".job_suits(j, c.version, schema_version)
                    order by run_at limit 1))
    into next_due, passed_over
    from unnest(names, versions) c(name, version)
    where not exists (select from "elements".job_pauses p where p.name = c.name);
    select min(lease_until) into next_expiry from "elements".job_leases where name = any(names);
end $$;
CREATE FUNCTION elements.jobs_mend_lanes(names text[], limits jsonb) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    stale record;
    budget integer := 1000;
    moved integer;
begin
    for stale in
        select name, lane_key, rules is distinct from limits -> name as outdated from "elements".job_lanes
        where name = any(names) and (rules is distinct from limits -> name or (ready_at is null and not exists (
            select from "elements".job_places where bucket = parked_on and frees_at = "elements".never())))
    loop
        perform "elements".jobs_lock();
        update "elements".jobs set lane_key = '' where id = any(array(
            select id from "elements".jobs
            where stale.outdated and name = stale.name and lane_key = stale.lane_key and state in ('pending', 'waiting')
              and lease_until is null
            order by run_at, id limit budget for no key update skip locked));
        get diagnostics moved = row_count;
        perform "elements".jobs_requeue_lane(
            stale.name, its_lane => stale.lane_key, leaving => '{}', ready => "elements".clock());
        budget := budget - greatest(moved, 1);
        exit when budget <= 0;
    end loop;
    return budget <= 0;
end $$;
CREATE FUNCTION elements.jobs_next_lane(job_name text, rules jsonb) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    SET enable_sort TO 'off'
    AS $$
begin
    if "elements".jobs_lanes_due(job_name, rules) <= "elements".clock() then
        return (select lane_key from "elements".job_lanes where name = job_name and ready_at is not null
                order by ready_at, ticket limit 1);
    end if;
    return null;
end $$;
CREATE FUNCTION elements.jobs_prune(batch integer, age interval) RETURNS boolean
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
    finished text;
    expired bigint[];
    more boolean := false;
begin
    foreach finished in array array['succeeded', 'failed', 'cancelled'] loop
        expired := array(select id from "elements".jobs where state = finished and keep_until < moment
                         order by keep_until limit batch for update skip locked);
        -- Those that must stay are moved out of the way, so that no later batch reads them again.
        update "elements".jobs j set keep_until = moment + interval '24 hours'
        where id = any(expired) and (lease_until is not null or (parent_id is not null and "elements".job_is_needed(j)));
        delete from "elements".jobs where id = any(expired) and keep_until + interval '0' < moment;  -- By id, not by age.
        more := more or cardinality(expired) = batch;
    end loop;
    delete from "elements".job_errors where id = any(array(
        select id from "elements".job_errors where keep_until < moment
        order by keep_until limit batch for update skip locked));
    more := more or found;
    delete from "elements".job_turns t using (
        select job_id, number from "elements".job_turns where keep_until < moment
        order by keep_until limit batch for update skip locked
    ) old where t.job_id = old.job_id and t.number = old.number;
    more := more or found;
    delete from "elements".job_signals s using (
        select job_id, id from "elements".job_signals where taken_at < moment - age
        order by taken_at limit batch for update skip locked
    ) old where s.job_id = old.job_id and s.id = old.id;
    more := more or found;
    delete from "elements".job_places where id = any(array(
        select id from "elements".job_places where job_id is null and frees_at <= moment
        order by frees_at limit batch for update skip locked));
    return more or found;
end $$;
CREATE FUNCTION elements.jobs_record_turn(job elements.jobs, ending text, kept_until timestamp with time zone) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    insert into "elements".job_turns (
        job_id, number, status, wake, version, error, warning, result, started_at, finished_at, keep_until)
    values (
        job.id, "elements".job_turn(job), ending, job.wake, coalesce(job.turn_version, job.version), job.error,
        job.warning, job.result, coalesce((job.wake ->> 'at')::timestamptz, job.created_at), "elements".clock(),
        kept_until)
    on conflict (job_id, number) do update
    set status = ending, error = job.error, warning = job.warning, result = job.result,
        finished_at = excluded.finished_at, keep_until = kept_until;
end $$;
CREATE FUNCTION elements.jobs_renew(claims uuid[], lease interval) RETURNS TABLE(claim uuid, ids bigint[])
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    update "elements".jobs set lease_until = "elements".clock() + lease where id = any(array(
        select id from "elements".jobs
        where id = any(array(select id from "elements".job_leases where token = any(claims)))
          and token = any(claims) and lease_until is not null
        for no key update skip locked));
    return query select token, array_agg(id) from "elements".job_leases where running and token = any(claims) group by 1;
end $$;
CREATE FUNCTION elements.jobs_requeue_lane(job_name text, its_lane text, leaving bigint[], ready timestamp with time zone, full_bucket text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    with merged as (delete from "elements".job_lanes where name = job_name and lane_key = its_lane returning *)
    insert into "elements".job_lanes (name, lane_key, rules, ready_at, parked_on, served_at)
    select name, lane_key, rules, ready, full_bucket, case when full_bucket is null then ready else served_at end
    from merged
    where (select true from "elements".jobs
           where name = job_name and lane_key = its_lane and state in ('pending', 'waiting') and id <> all(leaving)
           order by run_at, id limit 1)
    order by served_at limit 1;
end $$;
CREATE FUNCTION elements.jobs_rerun_turn(job elements.jobs, turn_number integer) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
    failed "elements".job_turns;
    entries integer;
begin
    select * into failed from "elements".job_turns
    where job_id = job.id and number = turn_number and status = 'failed' for no key update;
    if not found then
        return false;
    end if;
    with past as (delete from "elements".job_past_journal where job_id = job.id and turn = turn_number returning *)
    insert into "elements".job_journal (
        job_id, position, kind, name, result, until, started_at, finished_at, signals, first_child, last_child,
        children_left)
    select job_id, position, kind, name, result, until, started_at, finished_at, signals, first_child, last_child,
           children_left
    from past;
    get diagnostics entries = row_count;
    update "elements".jobs
    set state = 'pending', run_at = "elements".clock(), started_at = "elements".clock(), error = null,
        lane_key = "elements".job_lane_kept(lane_key, lease_until),
        timer_due = coalesce(timer_due, run_at), rerun = turn_number, wake = failed.wake, journal_length = entries,
        turn_version = failed.version, least_version = greatest(version, failed.version), revision = revision + 1,
        earlier_attempts = (select coalesce(max(attempt), 0) from "elements".job_errors
                            where job_id = job.id and turn = turn_number)
    where id = job.id;
    perform "elements".jobs_resume_waiting(job.id);
    perform "elements".jobs_ring(job.name);
    return true;
end $$;
CREATE FUNCTION elements.jobs_resume_waiting(target bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    entry "elements".job_journal;
begin
    select * into entry from "elements".job_journal
    where job_id = target and kind in ('signal', 'gather') and finished_at is null order by position limit 1;
    if found then
        -- The retry resumes at this wait. Entries after it answered its children's failure, and no longer apply.
        delete from "elements".job_journal where job_id = target and position > entry.position;
        update "elements".jobs
        set state = 'waiting', attempts = 1, run_at = entry.until, journal_length = entry.position + 1
        where id = target;
    end if;
    if entry.kind = 'gather' then
        perform "elements".jobs_revive(array(
            select id from "elements".jobs where parent_id = target and id between entry.first_child and entry.last_child
              and state in ('failed', 'cancelled')));
        update "elements".job_journal set children_left = (
            select count(*) from "elements".jobs
            where parent_id = target and id between entry.first_child and entry.last_child and finished_at is null)
        where job_id = target and position = entry.position;
    end if;
    perform "elements".jobs_rouse(target);
end $$;
CREATE FUNCTION elements.jobs_retry(job_id bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
begin
    if exists (select from "elements".jobs where id = job_id and state in ('failed', 'cancelled')) then
        return "elements".jobs_retry(job_id, turn_number => null, who => null);
    end if;
    return null;
end $$;
CREATE FUNCTION elements.jobs_retry(target bigint, turn_number integer, who text) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
    job "elements".jobs;
begin
    perform "elements".jobs_lock_parents(array[target]);
    select * into job from "elements".jobs where id = target for no key update;
    if job.state in ('failed', 'cancelled') and coalesce(turn_number = "elements".job_turn(job), true) then
        perform "elements".jobs_revive(array[target]);
    elsif not coalesce("elements".job_between_turns(job), false) then
        return null;
    elsif not "elements".jobs_rerun_turn(job, coalesce(turn_number, job.turns)) then
        return null;
    end if;
    insert into "elements".job_actions (job_id, turn, action, asked_at, asked_by)
    select id, "elements".job_turn(j), 'retry', "elements".clock(), who from "elements".jobs j where id = target;
    return target;
exception when unique_violation then
    return (select id from "elements".jobs where key = job.key and name = job.name and finished_at is null);
end $$;
CREATE FUNCTION elements.jobs_revive(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    job "elements".jobs;
begin
    -- A job cancelled while asleep keeps its run_at, so that a retry never makes it early.
    update "elements".jobs j
    set state = case when "elements".job_recurs(j) and started_at is null then 'waiting' else 'pending' end,
        run_at = case when "elements".job_recurs(j) and started_at is null then run_at
                      else greatest(run_at, "elements".clock()) end,
        earlier_attempts = earlier_attempts + attempts, attempts = 0, error = null, finished_at = null,
        keep_until = null, revision = revision + 1, lane_key = "elements".job_lane_kept(lane_key, lease_until)
    where id = any(ids);
    perform "elements".jobs_count_children(ids, 1);
    for job in
        select * from "elements".jobs j
        where id = any(ids) and (journal_length > 0 or replacement is not null or listens is not null)
    loop
        if job.replacement is not null and not "elements".job_recurs(job) then  -- Its old fields must not run again.
            perform "elements".jobs_start_afresh(job.id, job.replacement);
        else
            perform "elements".jobs_resume_waiting(job.id);
        end if;
    end loop;
    perform "elements".jobs_ring(name) from (select distinct name from "elements".jobs where id = any(ids)) names;
end $$;
CREATE FUNCTION elements.jobs_ring(job_name text) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    bells integer := '"elements".jobs'::regclass::oid::integer;
    asleep integer := hashtext(job_name) & 31;
begin
    perform pg_advisory_xact_lock_shared(bells, asleep + 32);
    if not (case when pg_try_advisory_lock(bells, asleep) then pg_advisory_unlock(bells, asleep) else false end) then
        perform pg_notify('elements_jobs', job_name);
    end if;
end $$;
CREATE FUNCTION elements.jobs_ringing(names text[]) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
    bells integer := '"elements".jobs'::regclass::oid::integer;
    job_name text;
    ringing integer;
begin
    foreach job_name in array names loop
        ringing := (hashtext(job_name) & 31) + 32;
        if not (case when pg_try_advisory_lock(bells, ringing) then pg_advisory_unlock(bells, ringing) else false end)
        then
            return true;
        end if;
    end loop;
    return false;
end $$;
CREATE FUNCTION elements.jobs_room(rule jsonb, fields jsonb, OUT room integer, OUT frees timestamp with time zone) RETURNS record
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
    wanted text := "elements".job_bucket(rule, fields);
begin
    select (rule -> 'most')::integer - count(*), nullif(min(frees_at), "elements".never()) into room, frees
    from "elements".job_places where bucket = wanted and frees_at > moment;
end $$;
CREATE FUNCTION elements.jobs_rouse(target bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    job "elements".jobs;
    entry "elements".job_journal;
    ready boolean;
begin
    select * into job from "elements".jobs where id = target and state = 'waiting';
    if not found then
        return;
    end if;
    select * into entry from "elements".job_journal where job_id = target and position = job.journal_length - 1;
    if entry.kind = 'gather' then
        ready := "elements".jobs_close_gather(entry);
    else
        ready := job.run_at > "elements".clock() and exists (
            select from "elements".job_signals where job_id = target and taken_at is null
              and name = any(case when "elements".job_between_turns(job) then job.listens else entry.signals end));
    end if;
    if ready and job.run_at > "elements".clock() then
        update "elements".jobs set run_at = "elements".clock() where id = target;
        perform "elements".jobs_ring(job.name);
    end if;
end $$;
CREATE FUNCTION elements.jobs_save(notes json) RETURNS TABLE(job bigint, saved boolean, ends timestamp with time zone)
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
    return query
    with given as (
        select r.*, coalesce(r.instant, moment + make_interval(secs => r.seconds)) as until, j.*
        from json_to_recordset(notes) r(
            id bigint, token uuid, position integer, kind text, name text, result text, instant timestamptz,
            seconds float8, took float8, version integer, progress jsonb, overdue boolean)
        left join lateral (
            select true as locked, journal_length, "elements".job_turn(j) as turn from "elements".jobs j
            where j.id = r.id and j.token = r.token and state = 'running' for no key update skip locked
        ) j on true
    ), entries as (
        insert into "elements".job_journal (job_id, position, kind, name, result, until, started_at, finished_at)
        select id, position, kind, name, case when kind <> 'memory' then result end, until,
               moment - make_interval(secs => coalesce(took, 0)), coalesce(until, moment)
        from given where locked and kind is not null
        on conflict (job_id, position) do update
        set kind = excluded.kind, name = excluded.name, result = excluded.result, until = excluded.until
    ), memories as (
        insert into "elements".job_memories (job_id, turn, data, remembered_at)
        select id, turn, result, moment from given where locked and kind = 'memory' and position >= journal_length
    ), noted as (
        update "elements".jobs j
        set journal_length = greatest(j.journal_length, g.position + 1),
            least_version = greatest(least_version, g.version), progress = coalesce(g.progress, j.progress),
            needs = greatest(needs, case when g.kind = 'memory' then "elements".this_release() end),
            overdue_at = coalesce(overdue_at, case when g.overdue then moment end)
        from given g where j.id = g.id and locked
    )
    select id, coalesce(locked, case when not exists (
               select from "elements".jobs j where j.id = given.id and j.token = given.token and state = 'running'
           ) then false end), until
    from given;
end $$;
CREATE FUNCTION elements.jobs_set_change_aside(job elements.jobs, change jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    earlier jsonb := job.replacement;
    earlier_timer jsonb := nullif(earlier -> 'timer', 'null');
    earlier_tick timestamptz := coalesce(earlier ->> 'tick', earlier ->> 'run_at');
    new_timer jsonb := nullif(change -> 'timer', 'null');
begin
    if earlier_timer = coalesce(new_timer, earlier_timer) then
        -- The schedule that waits is unchanged, so it keeps counting from when it came.
        change := earlier || (change - '{timer,run_at,tick,at}'::text[]);
    else
        -- "since" is when the present timer stopped counting.
        change := change || jsonb_build_object('since', coalesce(
            earlier ->> 'since',
            case when new_timer is not null and new_timer is distinct from job.timer then change ->> 'at' end));
        if earlier_timer is not null and earlier_tick <= (change ->> 'at')::timestamptz then
            change := change || jsonb_build_object('run_at', earlier_tick, 'tick', null);
        end if;
    end if;
    update "elements".jobs set replacement = change, revision = revision + 1 where id = job.id;
end $$;
CREATE FUNCTION elements.jobs_signal(target bigint, job_name text, job_key text, signal_name text, signal_data text, once text, most_unread integer) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    wanted bigint;
begin
    loop  -- While this waits for the lock, that job may finish and another take its key.
        wanted := coalesce(
            target, (select id from "elements".jobs where key = job_key and name = job_name and finished_at is null));
        update "elements".jobs set needs = greatest(needs, "elements".this_release())
        where id = wanted and finished_at is null;
        exit when found;
        if target is not null or wanted is null then
            return 'no job';
        end if;
    end loop;
    if once is not null and exists (select from "elements".job_signals where job_id = wanted and idempotency_key = once)
    then
        return 'sent';
    elsif (select count(*) from "elements".job_signals where job_id = wanted and taken_at is null) >= most_unread then
        return 'full';
    end if;
    insert into "elements".job_signals (job_id, name, data, idempotency_key, sent_at)
    values (wanted, signal_name, signal_data, once, "elements".clock());
    perform "elements".jobs_rouse(wanted);
    return 'sent';
end $$;
CREATE FUNCTION elements.jobs_sort_into_lanes(limits jsonb) RETURNS boolean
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
    batch constant integer := 1000;
    class record;
    sorted integer;
    more boolean := false;
begin
    for class in
        select * from jsonb_each(limits) c(name, rules)
        where (select true from "elements".jobs
               where name = c.name and lane_key = '' and state in ('pending', 'waiting') and run_at <= moment limit 1)
    loop
        perform "elements".jobs_lock();
        with moved as (
            update "elements".jobs
            set needs = greatest(needs, "elements".this_release()), lane_key = "elements".job_lane(class.rules, fields)
            where id = any(array(
                select id from "elements".jobs
                where name = class.name and lane_key = '' and state in ('pending', 'waiting') and run_at <= moment
                  and lease_until is null
                order by run_at, id limit batch for no key update skip locked))
            returning lane_key, run_at, id
        ), lanes as (
            insert into "elements".job_lanes (name, lane_key, rules, ready_at, served_at)
            select class.name, lane_key, class.rules, moment, moment from moved group by lane_key
            having not exists (select from "elements".job_lanes where name = class.name and lane_key = moved.lane_key)
            order by min(run_at), min(id)
        )
        select count(*) into sorted from moved;
        more := more or sorted = batch;
    end loop;
    return more;
end $$;
CREATE FUNCTION elements.jobs_start_afresh(target bigint, change jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    new_timer jsonb := nullif(change -> 'timer', 'null');
    new_version integer := coalesce((change -> 'version')::integer, 1);
begin
    delete from "elements".job_journal where job_id = target;
    update "elements".jobs
    set state = case when new_timer is null then 'pending' else 'waiting' end,
        fields = change -> 'fields', version = new_version, least_version = new_version, turn_version = null,
        run_at = (change ->> 'run_at')::timestamptz, attempts = 0, started_at = null, journal_length = 0,
        timer = new_timer, armed_at = (change ->> 'at')::timestamptz, fires = 0, timer_due = null, timers = null,
        timer_tick = (change ->> 'tick')::timestamptz, listens = null, wake = null, rerun = null, earlier_attempts = 0,
        restart = gen_random_uuid(),
        error = null, reason = null, affinity = null, progress = null, warning = null, result = null, unsaved = null,
        lane_key = "elements".job_lane_kept(lane_key, lease_until), replacement = null, revision = revision + 1
    where id = target;
    perform "elements".jobs_cancel_children(array[target]);
end $$;
CREATE FUNCTION elements.jobs_succeed(ids bigint[], tokens uuid[], keeps double precision[], results text[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
declare
    moment timestamptz := "elements".clock();
    written bigint[];
    awaited bigint[];
begin
    with moved as (
        update "elements".jobs j
        set state = 'succeeded', finished_at = moment, keep_until = moment + make_interval(secs => keeps[n]),
            lease_until = null, error = null, result = o.result
        from unnest(results) with ordinality o(result, n) cross join lateral (
            select ctid from "elements".jobs
            where id = ids[n] and token = tokens[n] and revision = 0
              and state like 'running'  -- With "=", the planner might read the index of all running jobs.
            for no key update skip locked
        ) locked
        where j.ctid = locked.ctid returning id, watched
    )
    select array_agg(id), array_agg(id) filter (where watched) into written, awaited from moved;
    if awaited is not null then
        perform "elements".jobs_finished(awaited);
    end if;
    return written;
end $$;
CREATE FUNCTION elements.jobs_take_abandoned(claim uuid, lease interval, names text[]) RETURNS SETOF elements.jobs
    LANGUAGE plpgsql
    AS $$
begin
    return query select * from "elements".jobs_take_abandoned(claim, lease, names, schema_version => 8, own_claims => '{}');
end $$;
CREATE FUNCTION elements.jobs_take_abandoned(claim uuid, lease interval, names text[], schema_version integer, own_claims uuid[]) RETURNS SETOF elements.jobs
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
        select * from "elements".jobs j
        where id = any(array(select id from "elements".job_leases where lease_until < moment and name = any(names)))
          and lease_until < moment and token <> all(own_claims) and "elements".job_suits(j, least_version, schema_version)
        limit 1000 for no key update skip locked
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
CREATE TABLE elements.job_signals (
    job_id bigint NOT NULL,
    id bigint NOT NULL,
    name text NOT NULL,
    data text,
    idempotency_key text,
    sent_at timestamp with time zone NOT NULL,
    taken_at timestamp with time zone
);
CREATE FUNCTION elements.jobs_take_signal(target bigint, names text[], deadline timestamp with time zone) RETURNS elements.job_signals
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    signal "elements".job_signals;
begin
    select * into signal from "elements".job_signals
    where job_id = target and taken_at is null and name = any(names) order by id limit 1;
    if not found or signal.sent_at > deadline then
        return null;
    end if;
    -- The journal has the data from here on. The row stays for its idempotency key, and for the job's page.
    update "elements".job_signals set taken_at = "elements".clock(), data = null where job_id = target and id = signal.id;
    return signal;
end $$;
CREATE FUNCTION elements.jobs_unpark(buckets text[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    if buckets is not null then
        update "elements".job_lanes set ready_at = served_at where parked_on = any(buckets) and ready_at is null;
        perform "elements".jobs_ring(' ');  -- No job has this name. Every worker with limits listens for it.
    end if;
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
        with recursive known as (  -- Hops from name to name along the index.
            select min(name) as name from "elements".jobs where state in ('pending', 'waiting')
            union all
            select (select min(name) from "elements".jobs where state in ('pending', 'waiting') and name > known.name)
            from known where name is not null
        )
        select distinct known.name from known, lateral (
            (select j from "elements".jobs j where name = known.name and lane_key = '' and state in ('pending', 'waiting')
             order by run_at limit 1)
            union all
            (select j from "elements".jobs j where name = known.name and lane_key > '' and state in ('pending', 'waiting')
             order by lane_key, run_at limit 1)
        ) oldest(job)
        where (job).run_at <= moment - patience and not exists (
            select from "elements".processes p
            where alive_until > moment and known.name = any(job_names) and "elements".job_suits(
                job, coalesce(job_versions[array_position(job_names, known.name)], 1), p.schema_version)));
end $$;
CREATE FUNCTION elements.never() RETURNS timestamp with time zone
    LANGUAGE sql IMMUTABLE
    AS $$ select timestamptz '9000-01-01 00:00+00' $$;
CREATE FUNCTION elements.signal_entry(signal elements.job_signals) RETURNS text
    LANGUAGE sql STABLE
    AS $$ select json_build_object('name', signal.name, 'data', signal.data::json, 'sent_at', signal.sent_at)::text $$;
CREATE FUNCTION elements.this_release() RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$select 9$$;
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
CREATE TABLE elements.job_actions (
    job_id bigint NOT NULL,
    id bigint NOT NULL,
    turn integer,
    action text NOT NULL,
    asked_at timestamp with time zone NOT NULL,
    asked_by text
);
ALTER TABLE elements.job_actions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME elements.job_actions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE elements.job_errors (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    turn integer,
    attempt integer NOT NULL,
    status text NOT NULL,
    error text NOT NULL,
    gave_up boolean NOT NULL,
    started_at timestamp with time zone,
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
CREATE TABLE elements.job_lanes (
    name text NOT NULL,
    lane_key text NOT NULL,
    rules jsonb NOT NULL,
    ready_at timestamp with time zone,
    parked_on text,
    served_at timestamp with time zone NOT NULL,
    ticket bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
ALTER TABLE elements.job_lanes ALTER COLUMN ticket ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME elements.job_lanes_ticket_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW elements.job_leases AS
 SELECT jobs.id,
    jobs.name,
    jobs.token,
    jobs.lease_until,
    true AS running
   FROM elements.jobs
  WHERE (jobs.state = 'running'::text)
UNION ALL
 SELECT jobs.id,
    jobs.name,
    jobs.token,
    jobs.lease_until,
    false AS running
   FROM elements.jobs
  WHERE ((jobs.state <> 'running'::text) AND (jobs.lease_until IS NOT NULL));
CREATE TABLE elements.job_memories (
    job_id bigint NOT NULL,
    turn integer NOT NULL,
    id bigint NOT NULL,
    data text NOT NULL,
    remembered_at timestamp with time zone NOT NULL
);
ALTER TABLE elements.job_memories ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME elements.job_memories_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE elements.job_past_journal (
    job_id bigint NOT NULL,
    turn integer NOT NULL,
    "position" integer NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    result text,
    until timestamp with time zone,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    signals text[],
    first_child bigint,
    last_child bigint,
    children_left integer
);
CREATE TABLE elements.job_pauses (
    name text NOT NULL,
    paused_at timestamp with time zone NOT NULL,
    paused_by text NOT NULL,
    note text
);
CREATE TABLE elements.job_places (
    id bigint NOT NULL,
    bucket text NOT NULL,
    frees_at timestamp with time zone NOT NULL,
    job_id bigint,
    worker uuid NOT NULL,
    seconds double precision
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
ALTER TABLE elements.job_places ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME elements.job_places_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE elements.job_signals ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME elements.job_signals_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE elements.job_turns (
    job_id bigint NOT NULL,
    number integer NOT NULL,
    status text NOT NULL,
    wake jsonb,
    version integer NOT NULL,
    error text,
    warning text,
    result text,
    started_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    keep_until timestamp with time zone NOT NULL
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
    concurrency integer,
    job_versions integer[],
    schema_version integer DEFAULT 8 NOT NULL,
    backend integer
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
INSERT INTO elements.cron_actions OVERRIDING SYSTEM VALUE VALUES (1, 'newsletter', 'run', NULL, '2021-03-01 12:00:07.74217+00', 'ada', 'a trial');
INSERT INTO elements.cron_actions OVERRIDING SYSTEM VALUE VALUES (2, 'newsletter', 'pause', NULL, '2021-03-01 12:00:07.768748+00', 'ada', 'no news');
INSERT INTO elements.cron_actions OVERRIDING SYSTEM VALUE VALUES (3, 'archive', 'run', NULL, '2021-03-01 12:00:07.775652+00', 'code on shop:6301', NULL);
INSERT INTO elements.cron_actions OVERRIDING SYSTEM VALUE VALUES (4, 'archive', 'run', '2021-03-01 01:00:00+00', '2021-03-01 12:00:07.806598+00', 'ada', NULL);
INSERT INTO elements.cron_requests OVERRIDING SYSTEM VALUE VALUES (3, 4, '2021-03-01 01:00:00+00', 0, 'ada');
INSERT INTO elements.cron_runs VALUES (1, 'beat', '2021-03-01 12:00:05+00', '2021-03-01 12:00:05.004236+00', 24, 'succeeded', NULL, 'shop:6301', NULL, NULL, NULL);
INSERT INTO elements.cron_runs VALUES (2, 'beat', '2021-03-01 12:00:06+00', '2021-03-01 12:00:06.000938+00', 5, 'succeeded', NULL, 'shop:6301', NULL, NULL, NULL);
INSERT INTO elements.cron_runs VALUES (3, 'beat', '2021-03-01 12:00:07+00', '2021-03-01 12:00:07.001113+00', 6, 'succeeded', NULL, 'shop:6301', NULL, NULL, NULL);
INSERT INTO elements.cron_runs VALUES (4, 'newsletter', '2021-03-01 12:00:07.74217+00', '2021-03-01 12:00:07.751461+00', 0, 'failed', 'Traceback (most recent call last):
  File "tests/release/shop.py", line 129, in newsletter
    raise RuntimeError("No news.")
RuntimeError: No news.', 'shop:6301', 'ada', NULL, NULL);
INSERT INTO elements.cron_runs VALUES (5, 'archive', '2021-03-01 12:00:07.775652+00', '2021-03-01 12:00:07.779177+00', NULL, 'running', NULL, 'shop:6301', 'code on shop:6301', NULL, NULL);
INSERT INTO elements.cron_schedules OVERRIDING SYSTEM VALUE VALUES (1, 2, 'every second', '2021-03-01 12:00:04.69805+00', false, false, 'every second', 0, '{"atomic": true, "serial": true, "timeout": null, "catch_up": "latest", "max_lateness": null}', '2021-03-01 12:00:04.69805+00', NULL);
INSERT INTO elements.cron_schedules OVERRIDING SYSTEM VALUE VALUES (2, 4, 'every day at 02:00 in Europe/Berlin', '2021-03-01 12:00:04.69805+00', false, false, 'every day at 2am', 1, '{"atomic": false, "serial": false, "timeout": null, "catch_up": "latest", "max_lateness": null}', '2021-03-01 12:00:04.69805+00', NULL);
INSERT INTO elements.cron_schedules OVERRIDING SYSTEM VALUE VALUES (3, 1, 'every monday at 09:00', '2021-03-01 12:00:04.69805+00', false, false, 'every monday at 9am', 2, '{"atomic": false, "serial": true, "timeout": null, "catch_up": "latest", "max_lateness": null}', '2021-03-01 12:00:04.69805+00', NULL);
INSERT INTO elements.cron_schedules OVERRIDING SYSTEM VALUE VALUES (4, 3, 'every 875434456 seconds starting 2999-01-01', '2021-03-01 12:00:04.69805+00', false, false, 'the last business day of the month at 6pm', 3, '{"atomic": false, "serial": true, "timeout": null, "catch_up": "latest", "max_lateness": null}', '2021-03-01 12:00:04.69805+00', 'every month on the last business day at 18:00 with US holidays');
INSERT INTO elements.cron_tasks OVERRIDING SYSTEM VALUE VALUES (3, 'payroll', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, false, 0, NULL);
INSERT INTO elements.cron_tasks OVERRIDING SYSTEM VALUE VALUES (2, 'beat', '2021-03-01 12:00:07+00', '2021-03-01 12:00:07.012368+00', NULL, NULL, NULL, 'shop:6301', 1, '2021-03-01 12:00:07+00', false, NULL, true, 0, NULL);
INSERT INTO elements.cron_tasks OVERRIDING SYSTEM VALUE VALUES (1, 'newsletter', NULL, NULL, '2021-03-01 12:00:07.768748+00', NULL, NULL, 'shop:6301', NULL, '2021-03-01 12:00:07.74217+00', false, NULL, false, 0, 'ada');
INSERT INTO elements.cron_tasks OVERRIDING SYSTEM VALUE VALUES (4, 'archive', NULL, NULL, NULL, '3dd110a0-7480-4403-9018-494f469f5931', '2021-03-01 12:00:22.779161+00', 'shop:6301', NULL, '2021-03-01 12:00:07.775652+00', false, 5, false, 0, 'code on shop:6301');
INSERT INTO elements.job_actions OVERRIDING SYSTEM VALUE VALUES (4, 1, NULL, 'cancel', '2021-03-01 12:00:04.890508+00', 'code on shop:6301');
INSERT INTO elements.job_actions OVERRIDING SYSTEM VALUE VALUES (7, 2, NULL, 'cancel', '2021-03-01 12:00:04.98518+00', 'code on shop:6301');
INSERT INTO elements.job_actions OVERRIDING SYSTEM VALUE VALUES (13, 3, NULL, 'cancel', '2021-03-01 12:00:05.217197+00', 'code on shop:6301');
INSERT INTO elements.job_actions OVERRIDING SYSTEM VALUE VALUES (17, 4, NULL, 'cancel', '2021-03-01 12:00:05.376998+00', 'code on shop:6301');
INSERT INTO elements.job_errors OVERRIDING SYSTEM VALUE VALUES (1, 8, 1, 1, 'failed', 'Traceback (most recent call last):
  File "tests/release/shop.py", line 59, in run
    raise {"give up": JobFailed, "raise": ConnectionError}[self.trouble]("The bank is closed.")
ConnectionError: The bank is closed.', false, '2021-03-01 12:00:04.988178+00', '2021-03-01 12:00:04.993917+00', 'shop:6301', '2320-12-19 12:00:04.993917+00');
INSERT INTO elements.job_errors OVERRIDING SYSTEM VALUE VALUES (2, 9, 1, 1, 'failed', 'Traceback (most recent call last):
  File "tests/release/shop.py", line 59, in run
    raise {"give up": JobFailed, "raise": ConnectionError}[self.trouble]("The bank is closed.")
elements_cron.jobs.errors.JobFailed: The bank is closed.', true, '2021-03-01 12:00:05.020757+00', '2021-03-01 12:00:05.05495+00', 'shop:6301', '2320-12-19 12:00:05.05495+00');
INSERT INTO elements.job_errors OVERRIDING SYSTEM VALUE VALUES (3, 28, 1, 1, 'failed', 'Traceback (most recent call last):
  File "tests/release/workshop.py", line 21, in run
    done = await self.work()
           ^^^^^^^^^^^^^^^^^
  File "tests/release/workshop.py", line 44, in work
    await self.get_past_obstacle(self.trouble)
  File "tests/release/workshop.py", line 28, in get_past_obstacle
    raise JobFailed("The workshop is closed.")
elements_cron.jobs.errors.JobFailed: The workshop is closed.', true, '2021-03-01 12:00:07.163641+00', '2021-03-01 12:00:07.16932+00', 'shop:6301', '2320-12-19 12:00:07.16932+00');
INSERT INTO elements.job_errors OVERRIDING SYSTEM VALUE VALUES (4, 26, 1, 1, 'failed', 'Traceback (most recent call last):
  File "tests/release/workshop.py", line 21, in run
    done = await self.work()
           ^^^^^^^^^^^^^^^^^
  File "tests/release/workshop.py", line 56, in work
    parts += await self.context.gather(jobs)
             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  File "elements_cron/jobs/running/context.py", line 73, in gather
    return await gather(self._claim, self._journal, jobs, return_exceptions)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  File "elements_cron/jobs/running/children.py", line 58, in gather
    raise ChildFailed(f"{len(failures):,} of {len(found):,} children failed. {failures[0]}", failures[0].job_id)
elements_cron.jobs.errors.ChildFailed: 1 of 2 children failed. Job 28 (shop.Part) failed.
Traceback (most recent call last):
  File "tests/release/workshop.py", line 21, in run
    done = await self.work()
           ^^^^^^^^^^^^^^^^^
  File "tests/release/workshop.py", line 44, in work
    await self.get_past_obstacle(self.trouble)
  File "tests/release/workshop.py", line 28, in get_past_obstacle
    raise JobFailed("The workshop is closed.")
elements_cron.jobs.errors.JobFailed: The workshop is closed.', true, '2021-03-01 12:00:07.172845+00', '2021-03-01 12:00:07.176172+00', 'shop:6301', '2320-12-19 12:00:07.176172+00');
INSERT INTO elements.job_errors OVERRIDING SYSTEM VALUE VALUES (5, 34, 3, 1, 'failed', 'Traceback (most recent call last):
  File "tests/release/workshop.py", line 71, in run
    await super().run()
  File "tests/release/workshop.py", line 21, in run
    done = await self.work()
           ^^^^^^^^^^^^^^^^^
  File "tests/release/workshop.py", line 76, in work
    await self.get_past_obstacle("give up")
  File "tests/release/workshop.py", line 28, in get_past_obstacle
    raise JobFailed("The workshop is closed.")
elements_cron.jobs.errors.JobFailed: The workshop is closed.', true, '2021-03-01 12:00:07.379886+00', '2021-03-01 12:00:07.385352+00', 'shop:6301', '2320-12-19 12:00:07.385352+00');
INSERT INTO elements.job_journal VALUES (5, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL, '2021-03-01 12:00:04.905596+00', '2021-03-01 12:00:04.907096+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (5, 1, 'wait', '', NULL, '2021-03-02 12:00:04.914867+00', '2021-03-01 12:00:04.914867+00', '2021-03-02 12:00:04.914867+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (6, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL, '2021-03-01 12:00:04.927969+00', '2021-03-01 12:00:04.947169+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (6, 1, 'wait', '', NULL, '2200-01-01 00:00:00+00', '2021-03-01 12:00:04.94801+00', '2200-01-01 00:00:00+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (7, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL, '2021-03-01 12:00:04.958657+00', '2021-03-01 12:00:04.959857+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (7, 1, 'wait', '', NULL, '2021-03-02 12:00:04.960554+00', '2021-03-01 12:00:04.960554+00', '2021-03-02 12:00:04.960554+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (8, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL, '2021-03-01 12:00:04.990054+00', '2021-03-01 12:00:04.991154+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (9, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL, '2021-03-01 12:00:05.024165+00', '2021-03-01 12:00:05.051165+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (10, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL, '2021-03-01 12:00:05.081472+00', '2021-03-01 12:00:05.082072+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (11, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL, '2021-03-01 12:00:05.107126+00', '2021-03-01 12:00:05.111826+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (13, 0, 'step', 'draft', '{"total":"19.90","due":"2200-01-01T00:00:00Z"}', NULL, '2021-03-01 12:00:05.155281+00', '2021-03-01 12:00:05.155881+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (18, 0, 'step', 'begin', '"67b66687-6f9a-5cbb-bfd7-aa0aff5a898f"', NULL, '2021-03-01 12:00:06.004693+00', '2021-03-01 12:00:06.005293+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (18, 1, 'wait', '', NULL, '2021-03-02 12:00:06.00625+00', '2021-03-01 12:00:06.00625+00', '2021-03-02 12:00:06.00625+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (19, 0, 'step', 'begin', '"680efa8d-e9c3-557f-8765-f31c56393608"', NULL, '2021-03-01 12:00:07.005374+00', '2021-03-01 12:00:07.006474+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (19, 1, 'wait', '', NULL, '2021-03-02 12:00:07.007429+00', '2021-03-01 12:00:07.007429+00', '2021-03-02 12:00:07.007429+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (21, 0, 'step', 'lambda: self context idempotency_key', '"0d2f6413-8134-5f3f-921c-41926aafa08f"', NULL, '2021-03-01 12:00:07.02664+00', '2021-03-01 12:00:07.02744+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (21, 1, 'signal', 'a', '{"name" : "a", "data" : "taken", "sent_at" : "2021-03-01T12:00:07.054325+00:00"}', '9000-01-01 00:00:00+00', '2021-03-01 12:00:07.031806+00', '2021-03-01 12:00:07.069778+00', '{a}', NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (21, 2, 'signal', 'b', NULL, '9000-01-01 00:00:00+00', '2021-03-01 12:00:07.072715+00', NULL, '{b}', NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (22, 0, 'step', 'lambda: self context idempotency_key', '"65ab5cb3-5733-546d-9e21-dfbb47fed184"', NULL, '2021-03-01 12:00:07.093203+00', '2021-03-01 12:00:07.093803+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (23, 0, 'step', 'lambda: self context idempotency_key', '"50c1ba9a-bf0a-5e7c-b539-becf09e8b3f7"', NULL, '2021-03-01 12:00:07.12389+00', '2021-03-01 12:00:07.12519+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (23, 1, 'step', 'note', 'null', NULL, '2021-03-01 12:00:07.127784+00', '2021-03-01 12:00:07.128384+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (35, 0, 'signal', 'message', '{"name" : "message", "data" : "Where is order 7?", "sent_at" : "2021-03-01T12:00:07.42184+00:00"}', NULL, '2021-03-01 12:00:07.686853+00', '2021-03-01 12:00:07.686853+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (22, 1, 'gather', 'shop.Part', '[]', '9000-01-01 00:00:00+00', '2021-03-01 12:00:07.113347+00', '2021-03-01 12:00:07.133445+00', NULL, 23, 23, 0);
INSERT INTO elements.job_journal VALUES (24, 0, 'step', 'lambda: self context idempotency_key', '"8281a576-d152-599a-8d16-7cfd1c35379f"', NULL, '2021-03-01 12:00:07.148919+00', '2021-03-01 12:00:07.150719+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (25, 0, 'step', 'lambda: self context idempotency_key', '"947ce0ae-240b-5762-aa92-13b562de2744"', NULL, '2021-03-01 12:00:07.149819+00', '2021-03-01 12:00:07.150719+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (24, 1, 'step', 'note', 'null', NULL, '2021-03-01 12:00:07.152335+00', '2021-03-01 12:00:07.152735+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (22, 2, 'gather', 'shop.Part', NULL, '9000-01-01 00:00:00+00', '2021-03-01 12:00:07.14254+00', NULL, NULL, 24, 25, 1);
INSERT INTO elements.job_journal VALUES (26, 0, 'step', 'lambda: self context idempotency_key', '"bbf072d1-e42f-55e9-a6ca-cd4ff661641a"', NULL, '2021-03-01 12:00:07.1593+00', '2021-03-01 12:00:07.1598+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (27, 0, 'step', 'lambda: self context idempotency_key', '"9ed6fa2f-b610-5633-9d5d-f5b6050045e3"', NULL, '2021-03-01 12:00:07.166072+00', '2021-03-01 12:00:07.167272+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (28, 0, 'step', 'lambda: self context idempotency_key', '"7d550268-fedd-58ac-9927-3cceb18d3f19"', NULL, '2021-03-01 12:00:07.166472+00', '2021-03-01 12:00:07.167272+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (35, 1, 'memory', '', NULL, NULL, '2021-03-01 12:00:07.692373+00', '2021-03-01 12:00:07.692373+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (27, 1, 'step', 'note', 'null', NULL, '2021-03-01 12:00:07.169229+00', '2021-03-01 12:00:07.171229+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (35, 2, 'step', 'ask_model', '{"memory":{"said":[{"role":"tool_call","name":"look_up","text":"{\"order\":\"7\"}"},{"role":"tool_call","name":"wait","text":"{\"seconds\":3600,\"reason\":\"transit\"}"}],"messages":"[{\"parts\":[{\"tool_name\":\"look_up\",\"args\":{\"order\":\"7\"},\"tool_call_id\":\"pyd_ai_ad1142ca4ba7419f981396f784be476c\",\"tool_kind\":null,\"ui_visibility\":null,\"id\":null,\"provider_name\":null,\"provider_details\":null,\"part_kind\":\"tool-call\"},{\"tool_name\":\"wait\",\"args\":{\"seconds\":3600,\"reason\":\"transit\"},\"tool_call_id\":\"pyd_ai_ee667a6769684d8ab09cb9b0b65bb9ac\",\"tool_kind\":null,\"ui_visibility\":null,\"id\":null,\"provider_name\":null,\"provider_details\":null,\"part_kind\":\"tool-call\"}],\"usage\":{\"input_tokens\":56,\"cache_write_tokens\":0,\"cache_write_1h_tokens\":0,\"cache_read_tokens\":0,\"output_tokens\":17,\"output_reasoning_tokens\":0,\"input_audio_tokens\":0,\"cache_audio_read_tokens\":0,\"output_audio_tokens\":0,\"audio_seconds\":0.0,\"details\":{},\"cost\":null},\"model_name\":\"function:answer:\",\"model_id\":\"function:function:answer:\",\"timestamp\":\"2026-12-31T13:38:16.701818Z\",\"request_timestamp\":\"2026-12-31T13:38:16.701429Z\",\"duration\":\"PT0.00063S\",\"kind\":\"response\",\"provider_name\":null,\"provider_url\":null,\"pricing_provider\":null,\"canonical_system\":null,\"provider_details\":null,\"provider_response_id\":null,\"finish_reason\":null,\"run_id\":\"01a2cc52-9ff5-7187-8cbf-12058ca8a447\",\"conversation_id\":\"01a2cc52-9f97-70c2-9abc-ebc7d770a1d5\",\"metadata\":null,\"workspace_ref\":null,\"history_digest\":null,\"failed_attempts\":null,\"state\":\"complete\"}]"},"answer":null}', NULL, '2021-03-01 12:00:07.693143+00', '2021-03-01 12:00:07.703743+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (26, 1, 'gather', 'shop.Part', '[28]', '9000-01-01 00:00:00+00', '2021-03-01 12:00:07.161822+00', NULL, NULL, 27, 28, 0);
INSERT INTO elements.job_journal VALUES (29, 0, 'step', 'lambda: self context idempotency_key', '"44f759f8-b4f7-5eb0-a73d-0a7ce6e555c6"', NULL, '2021-03-01 12:00:07.188711+00', '2021-03-01 12:00:07.189311+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (31, 0, 'step', 'lambda: self context idempotency_key', '"cc1bf4ab-152b-5505-b76d-6e6a5cc245e7"', NULL, '2021-03-01 12:00:07.240043+00', '2021-03-01 12:00:07.242643+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (31, 1, 'step', 'note', 'null', NULL, '2021-03-01 12:00:07.243579+00', '2021-03-01 12:00:07.243979+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (35, 3, 'memory', '', NULL, NULL, '2021-03-01 12:00:07.704549+00', '2021-03-01 12:00:07.704549+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (35, 4, 'step', 'call_tool', '{"said":[{"role":"tool_result","name":"look_up","text":"It has shipped."}],"messages":"[{\"parts\":[{\"tool_name\":\"look_up\",\"content\":\"It has shipped.\",\"tool_call_id\":\"pyd_ai_ad1142ca4ba7419f981396f784be476c\",\"tool_kind\":null,\"ui_visibility\":null,\"metadata\":null,\"timestamp\":\"2026-12-31T13:38:16.713361Z\",\"outcome\":\"success\",\"retry\":null,\"answered_by\":null,\"part_kind\":\"tool-return\"}],\"timestamp\":null,\"instructions\":null,\"kind\":\"request\",\"run_id\":null,\"conversation_id\":null,\"metadata\":null,\"state\":\"complete\"}]"}', NULL, '2021-03-01 12:00:07.705712+00', '2021-03-01 12:00:07.715712+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (35, 5, 'memory', '', NULL, NULL, '2021-03-01 12:00:07.716525+00', '2021-03-01 12:00:07.716525+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (35, 6, 'step', 'end_of_wait', '"2021-03-01T13:00:07.717227Z"', NULL, '2021-03-01 12:00:07.717434+00', '2021-03-01 12:00:07.717534+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_journal VALUES (35, 7, 'signal', 'message', NULL, '2021-03-01 13:00:07.717227+00', '2021-03-01 12:00:07.72476+00', NULL, '{message}', NULL, NULL, NULL);
INSERT INTO elements.job_lanes OVERRIDING SYSTEM VALUE VALUES ('shop.Part', 'e4efac86196906108dcde14cf7a209a0', '[{"per": "bench", "most": 1, "words": "1 at a time for each bench", "bucket": "[\"job\", \"shop.Part\", \"bench\"]"}]', NULL, '["job", "shop.Part", "bench"] f97c5d29941bfb1b2fdab0874906ab82', '2021-03-01 12:00:07.209015+00', 8);
INSERT INTO elements.job_lanes OVERRIDING SYSTEM VALUE VALUES ('shop.Rationed', 'cd5c69940b411667a88276fb65224c24', '[{"most": 1, "words": "1 in 36500 days (rations)", "bucket": "[\"limit\", \"rations\", 3153600000.0]", "seconds": 3153600000.0}]', '2021-03-01 12:00:07.263853+00', NULL, '2021-03-01 12:00:07.263853+00', 10);
INSERT INTO elements.job_memories OVERRIDING SYSTEM VALUE VALUES (34, 2, 1, '"good"', '2021-03-01 12:00:07.373317+00');
INSERT INTO elements.job_memories OVERRIDING SYSTEM VALUE VALUES (34, 3, 2, '"bad"', '2021-03-01 12:00:07.383561+00');
INSERT INTO elements.job_memories OVERRIDING SYSTEM VALUE VALUES (34, 4, 3, '"fine"', '2021-03-01 12:00:07.391011+00');
INSERT INTO elements.job_memories OVERRIDING SYSTEM VALUE VALUES (35, 2, 4, '{"said":[{"role":"user","text":"Hello."}],"messages":"[{\"parts\":[{\"content\":\"Hello.\",\"timestamp\":\"2021-03-01T12:00:07.417227Z\",\"part_kind\":\"user-prompt\"}],\"timestamp\":null,\"instructions\":null,\"kind\":\"request\",\"run_id\":null,\"conversation_id\":null,\"metadata\":null,\"state\":\"complete\"}]"}', '2021-03-01 12:00:07.580423+00');
INSERT INTO elements.job_memories OVERRIDING SYSTEM VALUE VALUES (35, 2, 5, '{"said":[{"role":"assistant","text":"I have seen 1."}],"messages":"[{\"parts\":[{\"content\":\"I have seen 1.\",\"id\":null,\"provider_name\":null,\"provider_details\":null,\"citations\":null,\"part_kind\":\"text\"}],\"usage\":{\"input_tokens\":52,\"cache_write_tokens\":0,\"cache_write_1h_tokens\":0,\"cache_read_tokens\":0,\"output_tokens\":5,\"output_reasoning_tokens\":0,\"input_audio_tokens\":0,\"cache_audio_read_tokens\":0,\"output_audio_tokens\":0,\"audio_seconds\":0.0,\"details\":{},\"cost\":null},\"model_name\":\"function:answer:\",\"model_id\":\"function:function:answer:\",\"timestamp\":\"2026-12-31T13:38:16.672570Z\",\"request_timestamp\":\"2026-12-31T13:38:16.671444Z\",\"duration\":\"PT0.001394S\",\"kind\":\"response\",\"provider_name\":null,\"provider_url\":null,\"pricing_provider\":null,\"canonical_system\":null,\"provider_details\":null,\"provider_response_id\":null,\"finish_reason\":null,\"run_id\":\"01a2cc52-9f97-70c2-9abc-ebc658568a89\",\"conversation_id\":\"01a2cc52-9f97-70c2-9abc-ebc7d770a1d5\",\"metadata\":null,\"workspace_ref\":null,\"history_digest\":null,\"failed_attempts\":null,\"state\":\"complete\"}]"}', '2021-03-01 12:00:07.68278+00');
INSERT INTO elements.job_memories OVERRIDING SYSTEM VALUE VALUES (35, 3, 6, '{"said":[{"role":"user","text":"Where is order 7?"}],"messages":"[{\"parts\":[{\"content\":\"Where is order 7?\",\"timestamp\":\"2021-03-01T12:00:07.421840Z\",\"part_kind\":\"user-prompt\"}],\"timestamp\":null,\"instructions\":null,\"kind\":\"request\",\"run_id\":null,\"conversation_id\":null,\"metadata\":null,\"state\":\"complete\"}]"}', '2021-03-01 12:00:07.692373+00');
INSERT INTO elements.job_memories OVERRIDING SYSTEM VALUE VALUES (35, 3, 7, '{"said":[{"role":"tool_call","name":"look_up","text":"{\"order\":\"7\"}"},{"role":"tool_call","name":"wait","text":"{\"seconds\":3600,\"reason\":\"transit\"}"}],"messages":"[{\"parts\":[{\"tool_name\":\"look_up\",\"args\":{\"order\":\"7\"},\"tool_call_id\":\"pyd_ai_ad1142ca4ba7419f981396f784be476c\",\"tool_kind\":null,\"ui_visibility\":null,\"id\":null,\"provider_name\":null,\"provider_details\":null,\"part_kind\":\"tool-call\"},{\"tool_name\":\"wait\",\"args\":{\"seconds\":3600,\"reason\":\"transit\"},\"tool_call_id\":\"pyd_ai_ee667a6769684d8ab09cb9b0b65bb9ac\",\"tool_kind\":null,\"ui_visibility\":null,\"id\":null,\"provider_name\":null,\"provider_details\":null,\"part_kind\":\"tool-call\"}],\"usage\":{\"input_tokens\":56,\"cache_write_tokens\":0,\"cache_write_1h_tokens\":0,\"cache_read_tokens\":0,\"output_tokens\":17,\"output_reasoning_tokens\":0,\"input_audio_tokens\":0,\"cache_audio_read_tokens\":0,\"output_audio_tokens\":0,\"audio_seconds\":0.0,\"details\":{},\"cost\":null},\"model_name\":\"function:answer:\",\"model_id\":\"function:function:answer:\",\"timestamp\":\"2026-12-31T13:38:16.701818Z\",\"request_timestamp\":\"2026-12-31T13:38:16.701429Z\",\"duration\":\"PT0.00063S\",\"kind\":\"response\",\"provider_name\":null,\"provider_url\":null,\"pricing_provider\":null,\"canonical_system\":null,\"provider_details\":null,\"provider_response_id\":null,\"finish_reason\":null,\"run_id\":\"01a2cc52-9ff5-7187-8cbf-12058ca8a447\",\"conversation_id\":\"01a2cc52-9f97-70c2-9abc-ebc7d770a1d5\",\"metadata\":null,\"workspace_ref\":null,\"history_digest\":null,\"failed_attempts\":null,\"state\":\"complete\"}]"}', '2021-03-01 12:00:07.704549+00');
INSERT INTO elements.job_memories OVERRIDING SYSTEM VALUE VALUES (35, 3, 8, '{"said":[{"role":"tool_result","name":"look_up","text":"It has shipped."}],"messages":"[{\"parts\":[{\"tool_name\":\"look_up\",\"content\":\"It has shipped.\",\"tool_call_id\":\"pyd_ai_ad1142ca4ba7419f981396f784be476c\",\"tool_kind\":null,\"ui_visibility\":null,\"metadata\":null,\"timestamp\":\"2026-12-31T13:38:16.713361Z\",\"outcome\":\"success\",\"retry\":null,\"answered_by\":null,\"part_kind\":\"tool-return\"}],\"timestamp\":null,\"instructions\":null,\"kind\":\"request\",\"run_id\":null,\"conversation_id\":null,\"metadata\":null,\"state\":\"complete\"}]"}', '2021-03-01 12:00:07.716525+00');
INSERT INTO elements.job_past_journal VALUES (34, 2, 0, 'signal', 'entry', NULL, NULL, '2021-03-01 12:00:07.367447+00', '2021-03-01 12:00:07.367447+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (34, 2, 1, 'step', 'lambda: self context idempotency_key', NULL, NULL, '2021-03-01 12:00:07.372134+00', '2021-03-01 12:00:07.372634+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (34, 2, 2, 'memory', '', NULL, NULL, '2021-03-01 12:00:07.373317+00', '2021-03-01 12:00:07.373317+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (34, 2, 3, 'step', 'note', NULL, NULL, '2021-03-01 12:00:07.375585+00', '2021-03-01 12:00:07.376385+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (34, 3, 0, 'signal', 'entry', '{"name" : "entry", "data" : "bad", "sent_at" : "2021-03-01T12:00:07.366031+00:00"}', NULL, '2021-03-01 12:00:07.37955+00', '2021-03-01 12:00:07.37955+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (34, 3, 1, 'step', 'lambda: self context idempotency_key', '"4657bd4b-f8b7-5105-95b2-25b81d0cb37c"', NULL, '2021-03-01 12:00:07.382272+00', '2021-03-01 12:00:07.382872+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (34, 3, 2, 'memory', '', NULL, NULL, '2021-03-01 12:00:07.383561+00', '2021-03-01 12:00:07.383561+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (34, 4, 0, 'signal', 'entry', NULL, NULL, '2021-03-01 12:00:07.387555+00', '2021-03-01 12:00:07.387555+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (34, 4, 1, 'step', 'lambda: self context idempotency_key', NULL, NULL, '2021-03-01 12:00:07.389872+00', '2021-03-01 12:00:07.390372+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (34, 4, 2, 'memory', '', NULL, NULL, '2021-03-01 12:00:07.391011+00', '2021-03-01 12:00:07.391011+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (34, 4, 3, 'step', 'note', NULL, NULL, '2021-03-01 12:00:07.392572+00', '2021-03-01 12:00:07.393472+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (35, 2, 0, 'signal', 'message', NULL, NULL, '2021-03-01 12:00:07.435336+00', '2021-03-01 12:00:07.435336+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (35, 2, 1, 'memory', '', NULL, NULL, '2021-03-01 12:00:07.580423+00', '2021-03-01 12:00:07.580423+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (35, 2, 2, 'step', 'ask_model', NULL, NULL, '2021-03-01 12:00:07.584837+00', '2021-03-01 12:00:07.678537+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (35, 2, 3, 'memory', '', NULL, NULL, '2021-03-01 12:00:07.68278+00', '2021-03-01 12:00:07.68278+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_past_journal VALUES (35, 2, 4, 'step', 'on_reply', NULL, NULL, '2021-03-01 12:00:07.683788+00', '2021-03-01 12:00:07.684788+00', NULL, NULL, NULL, NULL);
INSERT INTO elements.job_pauses VALUES ('shop.Books', '2021-03-01 12:00:07.73612+00', 'ada', NULL);
INSERT INTO elements.job_places OVERRIDING SYSTEM VALUE VALUES (3, '["job", "shop.Part", "bench"] e4a167537786b267ffdf8c07d8fa97dd', '9000-01-01 00:00:00+00', 25, '8db48288-5b67-481d-b3fd-dfcbd0605d1c', NULL);
INSERT INTO elements.job_places OVERRIDING SYSTEM VALUE VALUES (6, '["job", "shop.Part", "bench"] f97c5d29941bfb1b2fdab0874906ab82', '9000-01-01 00:00:00+00', 29, '8db48288-5b67-481d-b3fd-dfcbd0605d1c', NULL);
INSERT INTO elements.job_places OVERRIDING SYSTEM VALUE VALUES (7, '["limit", "rations", 3153600000.0]', '2121-02-05 12:00:07.24074+00', NULL, '8db48288-5b67-481d-b3fd-dfcbd0605d1c', 3153600000);
INSERT INTO elements.job_signals OVERRIDING SYSTEM VALUE VALUES (21, 1, 'a', NULL, 'taken once', '2021-03-01 12:00:07.054325+00', '2021-03-01 12:00:07.070962+00');
INSERT INTO elements.job_signals OVERRIDING SYSTEM VALUE VALUES (21, 2, 'c', '"unread"', NULL, '2021-03-01 12:00:07.088882+00', NULL);
INSERT INTO elements.job_signals OVERRIDING SYSTEM VALUE VALUES (34, 3, 'entry', NULL, NULL, '2021-03-01 12:00:07.361707+00', '2021-03-01 12:00:07.367981+00');
INSERT INTO elements.job_signals OVERRIDING SYSTEM VALUE VALUES (34, 4, 'entry', NULL, NULL, '2021-03-01 12:00:07.366031+00', '2021-03-01 12:00:07.379649+00');
INSERT INTO elements.job_signals OVERRIDING SYSTEM VALUE VALUES (34, 5, 'entry', NULL, NULL, '2021-03-01 12:00:07.370283+00', '2021-03-01 12:00:07.387631+00');
INSERT INTO elements.job_signals OVERRIDING SYSTEM VALUE VALUES (35, 6, 'message', NULL, NULL, '2021-03-01 12:00:07.417227+00', '2021-03-01 12:00:07.435421+00');
INSERT INTO elements.job_signals OVERRIDING SYSTEM VALUE VALUES (35, 7, 'message', NULL, NULL, '2021-03-01 12:00:07.42184+00', '2021-03-01 12:00:07.686917+00');
INSERT INTO elements.job_signals OVERRIDING SYSTEM VALUE VALUES (34, 8, 'entry', '"unread"', NULL, '2021-03-01 12:00:07.737869+00', NULL);
INSERT INTO elements.job_turns VALUES (14, 1, 'succeeded', NULL, 1, NULL, NULL, 'null', '2021-03-01 12:00:05.221003+00', '2021-03-01 12:00:05.253341+00', '2121-02-05 12:00:05.250444+00');
INSERT INTO elements.job_turns VALUES (15, 1, 'succeeded', NULL, 1, NULL, NULL, 'null', '2021-03-01 12:00:05.285199+00', '2021-03-01 12:00:05.311892+00', '2121-02-05 12:00:05.31187+00');
INSERT INTO elements.job_turns VALUES (33, 1, 'succeeded', NULL, 1, NULL, NULL, 'null', '2021-03-01 12:00:07.288033+00', '2021-03-01 12:00:07.325503+00', '2121-02-05 12:00:07.32547+00');
INSERT INTO elements.job_turns VALUES (34, 1, 'succeeded', NULL, 1, NULL, NULL, 'null', '2021-03-01 12:00:07.334222+00', '2021-03-01 12:00:07.347532+00', '2121-02-05 12:00:07.347502+00');
INSERT INTO elements.job_turns VALUES (34, 2, 'succeeded', '{"at": "2021-03-01T12:00:07.361707+00:00", "signal": 3}', 1, NULL, NULL, 'null', '2021-03-01 12:00:07.361707+00', '2021-03-01 12:00:07.377599+00', '2121-02-05 12:00:07.377566+00');
INSERT INTO elements.job_turns VALUES (34, 3, 'failed', '{"at": "2021-03-01T12:00:07.366031+00:00", "signal": 4}', 1, 'Traceback (most recent call last):
  File "tests/release/workshop.py", line 71, in run
    await super().run()
  File "tests/release/workshop.py", line 21, in run
    done = await self.work()
           ^^^^^^^^^^^^^^^^^
  File "tests/release/workshop.py", line 76, in work
    await self.get_past_obstacle("give up")
  File "tests/release/workshop.py", line 28, in get_past_obstacle
    raise JobFailed("The workshop is closed.")
elements_cron.jobs.errors.JobFailed: The workshop is closed.', NULL, NULL, '2021-03-01 12:00:07.366031+00', '2021-03-01 12:00:07.385776+00', '2320-12-19 12:00:07.385746+00');
INSERT INTO elements.job_turns VALUES (34, 4, 'succeeded', '{"at": "2021-03-01T12:00:07.370283+00:00", "signal": 5}', 1, NULL, NULL, 'null', '2021-03-01 12:00:07.370283+00', '2021-03-01 12:00:07.394695+00', '2121-02-05 12:00:07.394663+00');
INSERT INTO elements.job_turns VALUES (35, 1, 'succeeded', NULL, 1, NULL, NULL, 'null', '2021-03-01 12:00:07.415709+00', '2021-03-01 12:00:07.434093+00', '2121-02-05 12:00:07.434029+00');
INSERT INTO elements.job_turns VALUES (35, 2, 'succeeded', '{"at": "2021-03-01T12:00:07.417227+00:00", "signal": 6}', 1, NULL, NULL, 'null', '2021-03-01 12:00:07.417227+00', '2021-03-01 12:00:07.685897+00', '2121-02-05 12:00:07.685869+00');
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (1, 'shop.Mail', '{"ref": "sent", "text": "ünï \"quoted\""}', 'succeeded', 1, 0, '2021-03-01 12:00:04.821637+00', NULL, NULL, NULL, 'null', NULL, false, 'mail', NULL, 'once', '2021-03-01 12:00:04.821637+00', '2021-03-01 12:00:04.836683+00', '2021-03-01 12:00:04.841873+00', '2121-02-05 12:00:04.841873+00', NULL, NULL, NULL, NULL, 8, 1, 1, NULL, 'af00f919-3c11-4010-be52-aa80094891ce', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (2, 'shop.Mail', '{"ref": "delayed", "text": "hello"}', 'pending', 0, 0, '2021-03-01 13:00:04.857612+00', NULL, NULL, NULL, NULL, NULL, false, 'mail', 'delayed', NULL, '2021-03-01 12:00:04.857612+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (3, 'shop.Mail', '{"ref": "far off", "text": "hello"}', 'pending', 0, 0, '2200-01-01 00:00:00+00', NULL, NULL, NULL, NULL, NULL, false, 'mail', NULL, NULL, '2021-03-01 12:00:04.865264+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (4, 'shop.Mail', '{"ref": "cancelled", "text": "hello"}', 'cancelled', 0, 0, '2021-03-01 13:00:04.867661+00', NULL, NULL, NULL, NULL, NULL, false, 'mail', NULL, NULL, '2021-03-01 12:00:04.867661+00', NULL, '2021-03-01 12:00:04.890508+00', '2121-02-05 12:00:04.890508+00', NULL, NULL, NULL, NULL, 8, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 1);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (5, 'shop.Bill', '{"ref": "asleep", "sleep": 86400.0, "trouble": ""}', 'waiting', 1, 0, '2021-03-02 12:00:04.914867+00', NULL, NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:04.899409+00', '2021-03-01 12:00:04.903397+00', NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, NULL, 'f6816e76-5420-4ca7-90e4-602b1feb0e25', NULL, 'shop:6301', NULL, NULL, '', 'grace', '8db48288-5b67-481d-b3fd-dfcbd0605d1c', 2, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (6, 'shop.Bill', '{"ref": "asleep for long", "sleep": "2200-01-01T00:00:00Z", "trouble": ""}', 'waiting', 1, 0, '2200-01-01 00:00:00+00', NULL, NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:04.922258+00', '2021-03-01 12:00:04.92338+00', NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, NULL, '01f37639-13c1-479a-8abf-120c5a3e1ce1', NULL, 'shop:6301', NULL, NULL, '', 'until paid', NULL, 2, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (10, 'shop.Bill', '{"ref": "running", "sleep": null, "trouble": "hang"}', 'running', 1, 0, '2021-03-01 12:00:05.074483+00', NULL, NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:05.074483+00', '2021-03-01 12:00:05.080168+00', NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, NULL, '2cf33071-44dc-4561-9c4a-f43711da13cc', '2021-03-01 12:00:20.273296+00', 'shop:6301', NULL, NULL, '', NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (7, 'shop.Bill', '{"ref": "cancelled asleep", "sleep": 86400.0, "trouble": ""}', 'cancelled', 1, 0, '2021-03-02 12:00:04.960554+00', NULL, NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:04.954766+00', '2021-03-01 12:00:04.957152+00', '2021-03-01 12:00:04.98518+00', '2121-02-05 12:00:04.98518+00', NULL, NULL, NULL, NULL, 8, 1, 1, NULL, '60287051-d4b8-4971-88a6-4449df163137', NULL, 'shop:6301', NULL, NULL, '', 'grace', '8db48288-5b67-481d-b3fd-dfcbd0605d1c', 2, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 1);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (18, 'shop.Digest', '{"ref": "mid-turn", "edition": "first"}', 'waiting', 1, 0, '2021-03-02 12:00:06.00625+00', NULL, NULL, NULL, NULL, NULL, false, 'default', 'c', NULL, '2021-03-01 12:00:05.383983+00', '2021-03-01 12:00:06.00299+00', NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, 1, 'ef322892-de93-40f8-8d6e-8baadb7fe5cb', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 2, '{"reason": null, "seconds": null, "max_fires": null, "description": "every second"}', '2021-03-01 12:00:05.383983+00', 1, NULL, NULL, NULL, NULL, '{"at": "2021-03-01T12:00:06.002379+00:00", "due": "2021-03-01T12:00:06+00:00", "name": null, "timer": {"reason": null, "seconds": null, "max_fires": null, "description": "every second"}, "number": 1, "armed_at": "2021-03-01T12:00:05.383983+00:00"}', 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (8, 'shop.Bill', '{"ref": "backing off", "sleep": null, "trouble": "raise"}', 'pending', 1, 0, '2021-03-01 13:04:30.093416+00', 'Traceback (most recent call last):
  File "tests/release/shop.py", line 59, in run
    raise {"give up": JobFailed, "raise": ConnectionError}[self.trouble]("The bank is closed.")
ConnectionError: The bank is closed.', NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:04.986465+00', '2021-03-01 12:00:04.988178+00', NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, NULL, 'c96396a8-2b0e-4cbe-a6ce-54493b4d9058', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (11, 'shop.Bill', '{"ref": "replaced", "sleep": null, "trouble": "hang"}', 'running', 1, 0, '2021-03-01 12:00:05.104286+00', NULL, NULL, NULL, NULL, NULL, false, 'default', 'busy', NULL, '2021-03-01 12:00:05.104286+00', '2021-03-01 12:00:05.1058+00', NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, NULL, '47ea139c-e4be-4213-b7ad-845c463ae209', '2021-03-01 12:00:20.273437+00', 'shop:6301', NULL, NULL, '', NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, '{"at": "2021-03-01T12:00:05.140272+00:00", "tick": null, "since": null, "timer": null, "fields": {"ref": "replacement", "sleep": null, "trouble": ""}, "run_at": "2021-03-01T12:00:05.132525+00:00", "version": 1}', NULL, 1);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (9, 'shop.Bill', '{"ref": "failed", "sleep": null, "trouble": "give up"}', 'failed', 1, 0, '2021-03-01 12:00:05.014058+00', 'Traceback (most recent call last):
  File "tests/release/shop.py", line 59, in run
    raise {"give up": JobFailed, "raise": ConnectionError}[self.trouble]("The bank is closed.")
elements_cron.jobs.errors.JobFailed: The bank is closed.', NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:05.014058+00', '2021-03-01 12:00:05.020757+00', '2021-03-01 12:00:05.05495+00', '2320-12-19 12:00:05.05495+00', NULL, NULL, NULL, NULL, 8, 1, 1, NULL, '0363af67-ab4a-4c18-bc3d-d6f13be59a14', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (15, 'shop.Remind', '{"ref": "one-shot"}', 'waiting', 0, 0, '2021-03-15 00:30:00+00', NULL, NULL, NULL, 'null', NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:05.285199+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, NULL, '6276ac85-a533-407e-aec5-b0ed447fbfb8', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 0, '{"reason": null, "seconds": null, "max_fires": 1, "description": "every month on the 15th at 09:30 in Asia/Tokyo"}', '2021-03-01 12:00:05.310059+00', 0, NULL, NULL, NULL, NULL, NULL, 1, NULL, NULL, NULL, 1);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (16, 'shop.Digest', '{"ref": "between turns", "edition": "first"}', 'waiting', 0, 0, '2022-01-01 07:00:00+00', NULL, NULL, NULL, NULL, NULL, false, 'default', 'a', NULL, '2021-03-01 12:00:05.360237+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, 0, '{"reason": null, "seconds": null, "max_fires": null, "description": "every year on january 1 at 08:00 in Europe/Berlin"}', '2021-03-01 12:00:05.360237+00', 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (14, 'shop.Poll', '{"ref": "polling"}', 'waiting', 0, 0, '2021-03-01 13:00:05.246349+00', NULL, NULL, NULL, 'null', NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:05.221003+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, NULL, '9523d969-5067-470a-9016-992d61793fc0', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 0, '{"reason": "poll", "seconds": 3600.0, "max_fires": null, "description": "every 1 hour"}', '2021-03-01 12:00:05.246349+00', 0, NULL, NULL, NULL, NULL, NULL, 1, NULL, NULL, NULL, 1);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (13, 'shop.Bill', '{"ref": "cancelled running", "sleep": null, "trouble": "hang"}', 'cancelled', 1, 0, '2021-03-01 12:00:05.151881+00', NULL, NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:05.151881+00', '2021-03-01 12:00:05.153994+00', '2021-03-01 12:00:05.217197+00', '2121-02-05 12:00:05.217197+00', NULL, NULL, NULL, NULL, 8, 1, 1, NULL, NULL, NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 1);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (17, 'shop.Digest', '{"ref": "cancelled timer", "edition": "first"}', 'cancelled', 0, 0, '2022-01-01 00:00:00+00', NULL, NULL, NULL, NULL, NULL, false, 'default', 'b', NULL, '2021-03-01 12:00:05.371223+00', NULL, '2021-03-01 12:00:05.376998+00', '2121-02-05 12:00:05.376998+00', NULL, NULL, NULL, NULL, 8, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, 0, '{"reason": null, "seconds": null, "max_fires": null, "description": "every year on january 1 at 00:00"}', '2021-03-01 12:00:05.371223+00', 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 1);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (23, 'shop.Part', '{"ref": "in flight 0.0", "bench": "in flight 0.0", "trouble": ""}', 'succeeded', 1, 0, '2021-03-01 12:00:07.110313+00', NULL, NULL, NULL, '"in flight 0.0"', NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.110313+00', '2021-03-01 12:00:07.120235+00', '2021-03-01 12:00:07.129627+00', '2121-02-05 12:00:07.129627+00', NULL, NULL, 22, 1, 9, 1, 1, NULL, 'e5d68ab6-9b73-4ac7-9ebf-1e076570ef14', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 2, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (22, 'shop.Assemble', '{"ref": "in flight", "rounds": [[""], ["", "hang"]]}', 'waiting', 1, 0, '9000-01-01 00:00:00+00', NULL, NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.089775+00', '2021-03-01 12:00:07.135367+00', NULL, NULL, NULL, NULL, NULL, NULL, 9, 1, 1, NULL, '8a291465-e3a7-4426-a939-bd6283c7118d', NULL, 'shop:6301', NULL, NULL, '', '2 children', NULL, 3, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (25, 'shop.Part', '{"ref": "in flight 1.1", "bench": "in flight 1.1", "trouble": "hang"}', 'running', 1, 0, '2021-03-01 12:00:07.141512+00', NULL, NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.141512+00', '2021-03-01 12:00:07.145392+00', NULL, NULL, NULL, NULL, 22, 1, 9, 1, 1, NULL, 'd2a38ae6-2199-446a-9806-f033c011eb35', '2021-03-01 12:00:22.145392+00', 'shop:6301', NULL, NULL, '72b6d3e14ca629e9272922f2265f6fc0', NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (24, 'shop.Part', '{"ref": "in flight 1.0", "bench": "in flight 1.0", "trouble": ""}', 'succeeded', 1, 0, '2021-03-01 12:00:07.141512+00', NULL, NULL, NULL, '"in flight 1.0"', NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.141512+00', '2021-03-01 12:00:07.145392+00', '2021-03-01 12:00:07.153658+00', '2121-02-05 12:00:07.153658+00', NULL, NULL, 22, 1, 9, 1, 1, NULL, 'd2a38ae6-2199-446a-9806-f033c011eb35', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 2, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (27, 'shop.Part', '{"ref": "blamed 0.0", "bench": "blamed 0.0", "trouble": ""}', 'succeeded', 1, 0, '2021-03-01 12:00:07.161164+00', NULL, NULL, NULL, '"blamed 0.0"', NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.161164+00', '2021-03-01 12:00:07.163641+00', '2021-03-01 12:00:07.171903+00', '2121-02-05 12:00:07.171903+00', NULL, NULL, 26, 1, 9, 1, 1, NULL, 'da6c9e1d-7263-43ed-8145-41fc5c694fad', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 2, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (29, 'shop.Part', '{"ref": "at the bench", "bench": "one", "trouble": "hang"}', 'running', 1, 0, '2021-03-01 12:00:07.18207+00', NULL, NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.18207+00', '2021-03-01 12:00:07.186793+00', NULL, NULL, NULL, NULL, NULL, NULL, 9, 1, 1, NULL, '484e3176-8f47-4896-811e-d2edccb62f07', '2021-03-01 12:00:22.186793+00', 'shop:6301', NULL, NULL, 'e4efac86196906108dcde14cf7a209a0', NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (30, 'shop.Part', '{"ref": "held", "bench": "one", "trouble": ""}', 'pending', 0, 0, '2021-03-01 12:00:07.207753+00', NULL, NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.207753+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 9, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, 'e4efac86196906108dcde14cf7a209a0', NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (31, 'shop.Rationed', '{"ref": "rationed"}', 'succeeded', 1, 0, '2021-03-01 12:00:07.235268+00', NULL, NULL, NULL, '"served"', NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.235268+00', '2021-03-01 12:00:07.237839+00', '2021-03-01 12:00:07.244753+00', '2121-02-05 12:00:07.244753+00', NULL, NULL, NULL, NULL, 9, 1, 1, NULL, '794d8d5e-dee1-4043-b591-394df1ec7072', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 2, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (32, 'shop.Rationed', '{"ref": "over the rate"}', 'pending', 0, 0, '2021-03-01 12:00:07.261535+00', NULL, NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.261535+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 9, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, 'cd5c69940b411667a88276fb65224c24', NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (19, 'shop.Digest', '{"ref": "mid-turn, replaced", "edition": "first"}', 'waiting', 1, 0, '2021-03-02 12:00:07.007429+00', NULL, NULL, NULL, NULL, NULL, false, 'default', 'd', NULL, '2021-03-01 12:00:06.024218+00', '2021-03-01 12:00:07.001905+00', NULL, NULL, NULL, NULL, NULL, NULL, 8, 1, 1, 1, '06699066-ec74-411e-b11f-a86713a2bc2b', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 2, '{"reason": null, "seconds": null, "max_fires": null, "description": "every second"}', '2021-03-01 12:00:06.024218+00', 1, NULL, NULL, NULL, NULL, '{"at": "2021-03-01T12:00:07.001717+00:00", "due": "2021-03-01T12:00:07+00:00", "name": null, "timer": {"reason": null, "seconds": null, "max_fires": null, "description": "every second"}, "number": 1, "armed_at": "2021-03-01T12:00:06.024218+00:00"}', 0, NULL, '{"at": "2021-03-01T12:00:07.014502+00:00", "tick": null, "since": "2021-03-01T12:00:07.014502+00:00", "timer": {"reason": null, "seconds": null, "max_fires": null, "description": "every year on january 1 at 00:00"}, "fields": {"ref": "rescheduled", "edition": "second"}, "run_at": "2022-01-01T00:00:00+00:00", "version": 1}', NULL, 1);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (33, 'shop.Alarms', '{"ref": "alarms"}', 'waiting', 0, 0, '2021-03-02 09:00:00+00', NULL, NULL, NULL, 'null', NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.288033+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 9, 1, 1, NULL, '6d0e29b8-5fdb-4804-805e-be5c39a95273', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 0, NULL, NULL, 0, '9000-01-01 00:00:00+00', NULL, '{"soon": {"due": "2021-03-02T09:00:00+00:00", "spec": {"reason": null, "seconds": null, "max_fires": 1, "description": "every business day at 09:00 with US holidays"}, "fires": 0, "armed_at": "2021-03-01T12:00:07.311772+00:00"}, "far off": {"due": "2121-02-05T12:00:07.322022+00:00", "spec": {"reason": null, "seconds": 3153600000.0, "max_fires": null, "description": "every 36500 days"}, "fires": 0, "armed_at": "2021-03-01T12:00:07.322022+00:00"}}', NULL, NULL, 1, NULL, NULL, NULL, 1);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (21, 'shop.Await', '{"ref": "awaiting", "names": ["a", "b", "c"]}', 'waiting', 1, 0, '9000-01-01 00:00:00+00', NULL, NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.023341+00', '2021-03-01 12:00:07.064711+00', NULL, NULL, NULL, NULL, NULL, NULL, 9, 1, 1, NULL, '2d4d6ab9-f28e-4f12-8fce-29e02ae240ba', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 3, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (28, 'shop.Part', '{"ref": "blamed 0.1", "bench": "blamed 0.1", "trouble": "give up"}', 'failed', 1, 0, '2021-03-01 12:00:07.161164+00', 'Traceback (most recent call last):
  File "tests/release/workshop.py", line 21, in run
    done = await self.work()
           ^^^^^^^^^^^^^^^^^
  File "tests/release/workshop.py", line 44, in work
    await self.get_past_obstacle(self.trouble)
  File "tests/release/workshop.py", line 28, in get_past_obstacle
    raise JobFailed("The workshop is closed.")
elements_cron.jobs.errors.JobFailed: The workshop is closed.', NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.161164+00', '2021-03-01 12:00:07.163641+00', '2021-03-01 12:00:07.16932+00', '2320-12-19 12:00:07.16932+00', NULL, NULL, 26, 1, 9, 1, 1, NULL, 'da6c9e1d-7263-43ed-8145-41fc5c694fad', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 1, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (26, 'shop.Assemble', '{"ref": "blamed", "rounds": [["", "give up"]]}', 'failed', 1, 0, '2021-03-01 12:00:07.172525+00', 'Traceback (most recent call last):
  File "tests/release/workshop.py", line 21, in run
    done = await self.work()
           ^^^^^^^^^^^^^^^^^
  File "tests/release/workshop.py", line 56, in work
    parts += await self.context.gather(jobs)
             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  File "elements_cron/jobs/running/context.py", line 73, in gather
    return await gather(self._claim, self._journal, jobs, return_exceptions)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  File "elements_cron/jobs/running/children.py", line 58, in gather
    raise ChildFailed(f"{len(failures):,} of {len(found):,} children failed. {failures[0]}", failures[0].job_id)
elements_cron.jobs.errors.ChildFailed: 1 of 2 children failed. Job 28 (shop.Part) failed.
Traceback (most recent call last):
  File "tests/release/workshop.py", line 21, in run
    done = await self.work()
           ^^^^^^^^^^^^^^^^^
  File "tests/release/workshop.py", line 44, in work
    await self.get_past_obstacle(self.trouble)
  File "tests/release/workshop.py", line 28, in get_past_obstacle
    raise JobFailed("The workshop is closed.")
elements_cron.jobs.errors.JobFailed: The workshop is closed.', NULL, NULL, NULL, NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.156465+00', '2021-03-01 12:00:07.172845+00', '2021-03-01 12:00:07.176172+00', '2320-12-19 12:00:07.176172+00', NULL, NULL, NULL, NULL, 9, 1, 1, NULL, 'd13d9e50-b192-4a90-a3e0-5df646672cc0', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 2, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (35, 'shop.Assistant', '{"ref": "conversation"}', 'waiting', 1, 0, '2021-03-01 13:00:07.717227+00', NULL, NULL, NULL, NULL, NULL, false, 'default', 'ada', NULL, '2021-03-01 12:00:07.415709+00', '2021-03-01 12:00:07.687099+00', NULL, NULL, NULL, NULL, NULL, NULL, 9, 1, 1, 1, '9df16537-7a6b-4fda-b198-9c831ba95251', NULL, 'shop:6301', NULL, NULL, '', 'transit', NULL, 8, NULL, NULL, 0, '9000-01-01 00:00:00+00', NULL, NULL, '{message}', '{"at": "2021-03-01T12:00:07.42184+00:00", "signal": 7}', 2, NULL, NULL, NULL, 2);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (37, 'shop.Digest', '{"ref": "jittered", "edition": "first"}', 'waiting', 0, 0, '2022-01-01 08:47:34.071955+00', NULL, NULL, NULL, NULL, NULL, false, 'default', 'e', NULL, '2021-03-01 12:00:07.733062+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 9, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, 0, '{"seed": "shop.Digest\ne", "jitter": 3600.0, "reason": null, "seconds": null, "max_fires": null, "description": "every year on january 1 at 08:00"}', '2021-03-01 12:00:07.733062+00', 0, NULL, '2022-01-01 08:00:00+00', NULL, NULL, NULL, 0, NULL, NULL, NULL, 0);
INSERT INTO elements.jobs OVERRIDING SYSTEM VALUE VALUES (34, 'shop.Books', '{"ref": "books"}', 'waiting', 0, 0, '2021-03-01 12:00:07.739053+00', NULL, NULL, NULL, 'null', NULL, false, 'default', NULL, NULL, '2021-03-01 12:00:07.334222+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 9, 1, 1, NULL, '53e96c26-0d38-4217-ba69-4a459542d5b0', NULL, 'shop:6301', NULL, NULL, '', NULL, NULL, 0, NULL, NULL, 0, '9000-01-01 00:00:00+00', NULL, NULL, '{entry}', NULL, 4, NULL, NULL, NULL, 4);
INSERT INTO elements.migrations VALUES (1, '2026-12-31 13:38:09.11675+00');
INSERT INTO elements.migrations VALUES (2, '2026-12-31 13:38:09.11675+00');
INSERT INTO elements.migrations VALUES (3, '2026-12-31 13:38:09.11675+00');
INSERT INTO elements.migrations VALUES (4, '2026-12-31 13:38:09.11675+00');
INSERT INTO elements.migrations VALUES (5, '2026-12-31 13:38:09.11675+00');
INSERT INTO elements.migrations VALUES (6, '2026-12-31 13:38:09.11675+00');
INSERT INTO elements.migrations VALUES (7, '2026-12-31 13:38:09.11675+00');
INSERT INTO elements.migrations VALUES (8, '2026-12-31 13:38:09.11675+00');
INSERT INTO elements.migrations VALUES (9, '2026-12-31 13:38:09.11675+00');
INSERT INTO elements.processes VALUES ('8db48288-5b67-481d-b3fd-dfcbd0605d1c', 'worker', 'shop:6301', '2021-03-01 12:00:04.790911+00', '2021-03-01 12:00:05.293515+00', '2021-03-01 12:00:20.293515+00', '{}', '{shop.Mail,shop.Bill,shop.Digest,shop.Poll,shop.Remind,shop.Await,shop.Part,shop.Assemble,shop.Rationed,shop.Books,shop.Alarms,shop.Assistant}', '{default,mail}', 10, '{1,1,1,1,1,1,1,1,1,1,1,1}', 9, NULL);
INSERT INTO elements.processes VALUES ('19f032b6-5c14-475e-a6e8-da833e3e7ed5', 'replica', 'shop:6301', '2021-03-01 12:00:04.69805+00', '2021-03-01 12:00:07.807818+00', '2021-03-01 12:00:52.807818+00', '{1,2,3,4}', '{}', '{}', NULL, NULL, 8, 6334);
INSERT INTO public.effects VALUES (1, 'sent', 'ünï "quoted"', 6301);
INSERT INTO public.effects VALUES (2, 'asleep', 'drafted', 6301);
INSERT INTO public.effects VALUES (3, 'asleep for long', 'drafted', 6301);
INSERT INTO public.effects VALUES (4, 'cancelled asleep', 'drafted', 6301);
INSERT INTO public.effects VALUES (5, 'backing off', 'drafted', 6301);
INSERT INTO public.effects VALUES (6, 'beat', '1614600005', 6301);
INSERT INTO public.effects VALUES (7, 'failed', 'drafted', 6301);
INSERT INTO public.effects VALUES (8, 'running', 'drafted', 6301);
INSERT INTO public.effects VALUES (9, 'replaced', 'drafted', 6301);
INSERT INTO public.effects VALUES (10, 'cancelled running', 'drafted', 6301);
INSERT INTO public.effects VALUES (11, 'beat', '1614600006', 6301);
INSERT INTO public.effects VALUES (12, 'beat', '1614600007', 6301);
INSERT INTO public.effects VALUES (13, 'in flight 0.0', 'in flight 0.0, same key: True', 6301);
INSERT INTO public.effects VALUES (14, 'in flight 1.0', 'in flight 1.0, same key: True', 6301);
INSERT INTO public.effects VALUES (15, 'blamed 0.0', 'blamed 0.0, same key: True', 6301);
INSERT INTO public.effects VALUES (16, 'rationed', 'served, same key: True', 6301);
INSERT INTO public.effects VALUES (17, 'books', 'good after [], same key: True', 6301);
INSERT INTO public.effects VALUES (18, 'books', 'fine after [''good'', ''bad''], same key: True', 6301);
INSERT INTO public.effects VALUES (19, 'conversation', 'I have seen 1.', 6301);
INSERT INTO public.effects VALUES (20, 'conversation', 'looked up 7', 6301);
INSERT INTO public.effects VALUES (21, 'archive', 'begun', 6301);
INSERT INTO public.job_records VALUES ('[{"id": 37, "name": "shop.Digest", "fields": {"ref": "jittered", "edition": "first"}, "state": "waiting", "attempts": 0, "run_at": "2022-01-01 08:47:34.071955+00:00", "error": null, "queue": "default", "key": "e", "idempotency_key": null, "reason": null, "repeat": "every year on january 1 at 08:00", "created_at": "2021-03-01 12:00:07.733062+00:00", "finished_at": null, "phase": "between_turns", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 35, "name": "shop.Assistant", "fields": {"ref": "conversation"}, "state": "waiting", "attempts": 1, "run_at": "2021-03-01 13:00:07.717227+00:00", "error": null, "queue": "default", "key": "ada", "idempotency_key": null, "reason": "transit", "repeat": null, "created_at": "2021-03-01 12:00:07.415709+00:00", "finished_at": null, "phase": "sleeping", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 34, "name": "shop.Books", "fields": {"ref": "books"}, "state": "waiting", "attempts": 0, "run_at": "2021-03-01 12:00:07.739053+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.334222+00:00", "finished_at": null, "phase": "between_turns", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 33, "name": "shop.Alarms", "fields": {"ref": "alarms"}, "state": "waiting", "attempts": 0, "run_at": "2021-03-02 09:00:00+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.288033+00:00", "finished_at": null, "phase": "between_turns", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 32, "name": "shop.Rationed", "fields": {"ref": "over the rate"}, "state": "pending", "attempts": 0, "run_at": "2021-03-01 12:00:07.261535+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.261535+00:00", "finished_at": null, "phase": "held", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 31, "name": "shop.Rationed", "fields": {"ref": "rationed"}, "state": "succeeded", "attempts": 1, "run_at": "2021-03-01 12:00:07.235268+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.235268+00:00", "finished_at": "2021-03-01 12:00:07.244753+00:00", "phase": "succeeded", "version": 1, "result": "served", "progress": null, "parent_id": null, "warning": null}, {"id": 30, "name": "shop.Part", "fields": {"ref": "held", "bench": "one", "trouble": ""}, "state": "pending", "attempts": 0, "run_at": "2021-03-01 12:00:07.207753+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.207753+00:00", "finished_at": null, "phase": "held", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 29, "name": "shop.Part", "fields": {"ref": "at the bench", "bench": "one", "trouble": "hang"}, "state": "running", "attempts": 1, "run_at": "2021-03-01 12:00:07.182070+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.182070+00:00", "finished_at": null, "phase": "running", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 28, "name": "shop.Part", "fields": {"ref": "blamed 0.1", "bench": "blamed 0.1", "trouble": "give up"}, "state": "failed", "attempts": 1, "run_at": "2021-03-01 12:00:07.161164+00:00", "error": "Traceback (most recent call last):\n  File \"tests/release/workshop.py\", line 21, in run\n    done = await self.work()\n           ^^^^^^^^^^^^^^^^^\n  File \"tests/release/workshop.py\", line 44, in work\n    await self.get_past_obstacle(self.trouble)\n  File \"tests/release/workshop.py\", line 28, in get_past_obstacle\n    raise JobFailed(\"The workshop is closed.\")\nelements_cron.jobs.errors.JobFailed: The workshop is closed.", "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.161164+00:00", "finished_at": "2021-03-01 12:00:07.169320+00:00", "phase": "failed", "version": 1, "result": null, "progress": null, "parent_id": 26, "warning": null}, {"id": 27, "name": "shop.Part", "fields": {"ref": "blamed 0.0", "bench": "blamed 0.0", "trouble": ""}, "state": "succeeded", "attempts": 1, "run_at": "2021-03-01 12:00:07.161164+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.161164+00:00", "finished_at": "2021-03-01 12:00:07.171903+00:00", "phase": "succeeded", "version": 1, "result": "blamed 0.0", "progress": null, "parent_id": 26, "warning": null}, {"id": 26, "name": "shop.Assemble", "fields": {"ref": "blamed", "rounds": [["", "give up"]]}, "state": "failed", "attempts": 1, "run_at": "2021-03-01 12:00:07.172525+00:00", "error": "Traceback (most recent call last):\n  File \"tests/release/workshop.py\", line 21, in run\n    done = await self.work()\n           ^^^^^^^^^^^^^^^^^\n  File \"tests/release/workshop.py\", line 56, in work\n    parts += await self.context.gather(jobs)\n             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"elements_cron/jobs/running/context.py\", line 73, in gather\n    return await gather(self._claim, self._journal, jobs, return_exceptions)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"elements_cron/jobs/running/children.py\", line 58, in gather\n    raise ChildFailed(f\"{len(failures):,} of {len(found):,} children failed. {failures[0]}\", failures[0].job_id)\nelements_cron.jobs.errors.ChildFailed: 1 of 2 children failed. Job 28 (shop.Part) failed.\nTraceback (most recent call last):\n  File \"tests/release/workshop.py\", line 21, in run\n    done = await self.work()\n           ^^^^^^^^^^^^^^^^^\n  File \"tests/release/workshop.py\", line 44, in work\n    await self.get_past_obstacle(self.trouble)\n  File \"tests/release/workshop.py\", line 28, in get_past_obstacle\n    raise JobFailed(\"The workshop is closed.\")\nelements_cron.jobs.errors.JobFailed: The workshop is closed.", "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.156465+00:00", "finished_at": "2021-03-01 12:00:07.176172+00:00", "phase": "failed", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 25, "name": "shop.Part", "fields": {"ref": "in flight 1.1", "bench": "in flight 1.1", "trouble": "hang"}, "state": "running", "attempts": 1, "run_at": "2021-03-01 12:00:07.141512+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.141512+00:00", "finished_at": null, "phase": "running", "version": 1, "result": null, "progress": null, "parent_id": 22, "warning": null}, {"id": 24, "name": "shop.Part", "fields": {"ref": "in flight 1.0", "bench": "in flight 1.0", "trouble": ""}, "state": "succeeded", "attempts": 1, "run_at": "2021-03-01 12:00:07.141512+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.141512+00:00", "finished_at": "2021-03-01 12:00:07.153658+00:00", "phase": "succeeded", "version": 1, "result": "in flight 1.0", "progress": null, "parent_id": 22, "warning": null}, {"id": 23, "name": "shop.Part", "fields": {"ref": "in flight 0.0", "bench": "in flight 0.0", "trouble": ""}, "state": "succeeded", "attempts": 1, "run_at": "2021-03-01 12:00:07.110313+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.110313+00:00", "finished_at": "2021-03-01 12:00:07.129627+00:00", "phase": "succeeded", "version": 1, "result": "in flight 0.0", "progress": null, "parent_id": 22, "warning": null}, {"id": 22, "name": "shop.Assemble", "fields": {"ref": "in flight", "rounds": [[""], ["", "hang"]]}, "state": "waiting", "attempts": 1, "run_at": "9000-01-01 00:00:00+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": "2 children", "repeat": null, "created_at": "2021-03-01 12:00:07.089775+00:00", "finished_at": null, "phase": "sleeping", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 21, "name": "shop.Await", "fields": {"ref": "awaiting", "names": ["a", "b", "c"]}, "state": "waiting", "attempts": 1, "run_at": "9000-01-01 00:00:00+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:07.023341+00:00", "finished_at": null, "phase": "sleeping", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 19, "name": "shop.Digest", "fields": {"ref": "rescheduled", "edition": "second"}, "state": "waiting", "attempts": 1, "run_at": "2021-03-02 12:00:07.007429+00:00", "error": null, "queue": "default", "key": "d", "idempotency_key": null, "reason": null, "repeat": "every year on january 1 at 00:00", "created_at": "2021-03-01 12:00:06.024218+00:00", "finished_at": null, "phase": "sleeping", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 18, "name": "shop.Digest", "fields": {"ref": "mid-turn", "edition": "first"}, "state": "waiting", "attempts": 1, "run_at": "2021-03-02 12:00:06.006250+00:00", "error": null, "queue": "default", "key": "c", "idempotency_key": null, "reason": null, "repeat": "every second", "created_at": "2021-03-01 12:00:05.383983+00:00", "finished_at": null, "phase": "sleeping", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 17, "name": "shop.Digest", "fields": {"ref": "cancelled timer", "edition": "first"}, "state": "cancelled", "attempts": 0, "run_at": "2022-01-01 00:00:00+00:00", "error": null, "queue": "default", "key": "b", "idempotency_key": null, "reason": null, "repeat": "every year on january 1 at 00:00", "created_at": "2021-03-01 12:00:05.371223+00:00", "finished_at": "2021-03-01 12:00:05.376998+00:00", "phase": "cancelled", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 16, "name": "shop.Digest", "fields": {"ref": "between turns", "edition": "first"}, "state": "waiting", "attempts": 0, "run_at": "2022-01-01 07:00:00+00:00", "error": null, "queue": "default", "key": "a", "idempotency_key": null, "reason": null, "repeat": "every year on january 1 at 08:00 in Europe/Berlin", "created_at": "2021-03-01 12:00:05.360237+00:00", "finished_at": null, "phase": "between_turns", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 15, "name": "shop.Remind", "fields": {"ref": "one-shot"}, "state": "waiting", "attempts": 0, "run_at": "2021-03-15 00:30:00+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": "every month on the 15th at 09:30 in Asia/Tokyo", "created_at": "2021-03-01 12:00:05.285199+00:00", "finished_at": null, "phase": "between_turns", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 14, "name": "shop.Poll", "fields": {"ref": "polling"}, "state": "waiting", "attempts": 0, "run_at": "2021-03-01 13:00:05.246349+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": "poll", "repeat": "every 1 hour", "created_at": "2021-03-01 12:00:05.221003+00:00", "finished_at": null, "phase": "between_turns", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 13, "name": "shop.Bill", "fields": {"ref": "cancelled running", "sleep": null, "trouble": "hang"}, "state": "cancelled", "attempts": 1, "run_at": "2021-03-01 12:00:05.151881+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:05.151881+00:00", "finished_at": "2021-03-01 12:00:05.217197+00:00", "phase": "cancelled", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 11, "name": "shop.Bill", "fields": {"ref": "replacement", "sleep": null, "trouble": ""}, "state": "running", "attempts": 1, "run_at": "2021-03-01 12:00:05.104286+00:00", "error": null, "queue": "default", "key": "busy", "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:05.104286+00:00", "finished_at": null, "phase": "running", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 10, "name": "shop.Bill", "fields": {"ref": "running", "sleep": null, "trouble": "hang"}, "state": "running", "attempts": 1, "run_at": "2021-03-01 12:00:05.074483+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:05.074483+00:00", "finished_at": null, "phase": "running", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 9, "name": "shop.Bill", "fields": {"ref": "failed", "sleep": null, "trouble": "give up"}, "state": "failed", "attempts": 1, "run_at": "2021-03-01 12:00:05.014058+00:00", "error": "Traceback (most recent call last):\n  File \"tests/release/shop.py\", line 59, in run\n    raise {\"give up\": JobFailed, \"raise\": ConnectionError}[self.trouble](\"The bank is closed.\")\nelements_cron.jobs.errors.JobFailed: The bank is closed.", "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:05.014058+00:00", "finished_at": "2021-03-01 12:00:05.054950+00:00", "phase": "failed", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 8, "name": "shop.Bill", "fields": {"ref": "backing off", "sleep": null, "trouble": "raise"}, "state": "pending", "attempts": 1, "run_at": "2021-03-01 13:04:30.093416+00:00", "error": "Traceback (most recent call last):\n  File \"tests/release/shop.py\", line 59, in run\n    raise {\"give up\": JobFailed, \"raise\": ConnectionError}[self.trouble](\"The bank is closed.\")\nConnectionError: The bank is closed.", "queue": "default", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:04.986465+00:00", "finished_at": null, "phase": "queued", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 7, "name": "shop.Bill", "fields": {"ref": "cancelled asleep", "sleep": 86400.0, "trouble": ""}, "state": "cancelled", "attempts": 1, "run_at": "2021-03-02 12:00:04.960554+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": "grace", "repeat": null, "created_at": "2021-03-01 12:00:04.954766+00:00", "finished_at": "2021-03-01 12:00:04.985180+00:00", "phase": "cancelled", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 6, "name": "shop.Bill", "fields": {"ref": "asleep for long", "sleep": "2200-01-01T00:00:00Z", "trouble": ""}, "state": "waiting", "attempts": 1, "run_at": "2200-01-01 00:00:00+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": "until paid", "repeat": null, "created_at": "2021-03-01 12:00:04.922258+00:00", "finished_at": null, "phase": "sleeping", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 5, "name": "shop.Bill", "fields": {"ref": "asleep", "sleep": 86400.0, "trouble": ""}, "state": "waiting", "attempts": 1, "run_at": "2021-03-02 12:00:04.914867+00:00", "error": null, "queue": "default", "key": null, "idempotency_key": null, "reason": "grace", "repeat": null, "created_at": "2021-03-01 12:00:04.899409+00:00", "finished_at": null, "phase": "sleeping", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 4, "name": "shop.Mail", "fields": {"ref": "cancelled", "text": "hello"}, "state": "cancelled", "attempts": 0, "run_at": "2021-03-01 13:00:04.867661+00:00", "error": null, "queue": "mail", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:04.867661+00:00", "finished_at": "2021-03-01 12:00:04.890508+00:00", "phase": "cancelled", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 3, "name": "shop.Mail", "fields": {"ref": "far off", "text": "hello"}, "state": "pending", "attempts": 0, "run_at": "2200-01-01 00:00:00+00:00", "error": null, "queue": "mail", "key": null, "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:04.865264+00:00", "finished_at": null, "phase": "queued", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 2, "name": "shop.Mail", "fields": {"ref": "delayed", "text": "hello"}, "state": "pending", "attempts": 0, "run_at": "2021-03-01 13:00:04.857612+00:00", "error": null, "queue": "mail", "key": "delayed", "idempotency_key": null, "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:04.857612+00:00", "finished_at": null, "phase": "queued", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}, {"id": 1, "name": "shop.Mail", "fields": {"ref": "sent", "text": "\u00fcn\u00ef \"quoted\""}, "state": "succeeded", "attempts": 1, "run_at": "2021-03-01 12:00:04.821637+00:00", "error": null, "queue": "mail", "key": null, "idempotency_key": "once", "reason": null, "repeat": null, "created_at": "2021-03-01 12:00:04.821637+00:00", "finished_at": "2021-03-01 12:00:04.841873+00:00", "phase": "succeeded", "version": 1, "result": null, "progress": null, "parent_id": null, "warning": null}]');
INSERT INTO public.obstacles VALUES ('backing off');
INSERT INTO public.obstacles VALUES ('failed');
INSERT INTO public.obstacles VALUES ('running');
INSERT INTO public.obstacles VALUES ('replaced');
INSERT INTO public.obstacles VALUES ('cancelled running');
INSERT INTO public.obstacles VALUES ('archive');
INSERT INTO public.obstacles VALUES ('in flight 1.1');
INSERT INTO public.obstacles VALUES ('blamed 0.1');
INSERT INTO public.obstacles VALUES ('at the bench');
INSERT INTO public.obstacles VALUES ('books');
SELECT pg_catalog.setval('elements.cron_actions_id_seq', 4, true);
SELECT pg_catalog.setval('elements.cron_requests_id_seq', 3, true);
SELECT pg_catalog.setval('elements.cron_runs_id_seq', 5, true);
SELECT pg_catalog.setval('elements.cron_schedules_id_seq', 4, true);
SELECT pg_catalog.setval('elements.cron_tasks_id_seq', 8, true);
SELECT pg_catalog.setval('elements.job_actions_id_seq', 4, true);
SELECT pg_catalog.setval('elements.job_errors_id_seq', 5, true);
SELECT pg_catalog.setval('elements.job_lanes_ticket_seq', 10, true);
SELECT pg_catalog.setval('elements.job_memories_id_seq', 8, true);
SELECT pg_catalog.setval('elements.job_places_id_seq', 7, true);
SELECT pg_catalog.setval('elements.job_signals_id_seq', 8, true);
SELECT pg_catalog.setval('elements.jobs_id_seq', 37, true);
SELECT pg_catalog.setval('public.effects_id_seq', 21, true);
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
ALTER TABLE ONLY elements.job_actions
    ADD CONSTRAINT job_actions_pkey PRIMARY KEY (job_id, id);
ALTER TABLE ONLY elements.job_errors
    ADD CONSTRAINT job_errors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY elements.job_journal
    ADD CONSTRAINT job_journal_pkey PRIMARY KEY (job_id, "position");
ALTER TABLE ONLY elements.job_lanes
    ADD CONSTRAINT job_lanes_pkey PRIMARY KEY (ticket);
ALTER TABLE ONLY elements.job_memories
    ADD CONSTRAINT job_memories_pkey PRIMARY KEY (job_id, turn, id);
ALTER TABLE ONLY elements.job_past_journal
    ADD CONSTRAINT job_past_journal_pkey PRIMARY KEY (job_id, turn, "position");
ALTER TABLE ONLY elements.job_pauses
    ADD CONSTRAINT job_pauses_pkey PRIMARY KEY (name);
ALTER TABLE ONLY elements.job_places
    ADD CONSTRAINT job_places_pkey PRIMARY KEY (id);
ALTER TABLE ONLY elements.job_signals
    ADD CONSTRAINT job_signals_pkey PRIMARY KEY (job_id, id);
ALTER TABLE ONLY elements.job_turns
    ADD CONSTRAINT job_turns_pkey PRIMARY KEY (job_id, number);
ALTER TABLE ONLY elements.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY elements.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY elements.processes
    ADD CONSTRAINT processes_pkey PRIMARY KEY (id);
CREATE INDEX cron_actions_name_id_idx ON elements.cron_actions USING btree (name, id);
CREATE INDEX cron_requests_task_id_idx ON elements.cron_requests USING btree (task_id);
CREATE INDEX cron_runs_missed ON elements.cron_runs USING btree (ran_at) WHERE (missed_count IS NOT NULL);
CREATE INDEX cron_runs_name_id_idx ON elements.cron_runs USING btree (name, id);
CREATE INDEX cron_runs_ran_at_id_idx ON elements.cron_runs USING btree (ran_at, id);
CREATE INDEX job_errors_job_id_id_idx ON elements.job_errors USING btree (job_id, id);
CREATE INDEX job_errors_keep_until_idx ON elements.job_errors USING btree (keep_until);
CREATE INDEX job_journal_open ON elements.job_journal USING btree (job_id) WHERE ((finished_at IS NULL) AND (kind = ANY (ARRAY['signal'::text, 'gather'::text])));
CREATE INDEX job_lanes_name_lane_key_idx ON elements.job_lanes USING btree (name, lane_key);
CREATE INDEX job_lanes_parked ON elements.job_lanes USING btree (parked_on) WHERE (ready_at IS NULL);
CREATE INDEX job_lanes_rotation ON elements.job_lanes USING btree (name, ready_at, ticket) WHERE (ready_at IS NOT NULL);
CREATE INDEX job_places_bucket ON elements.job_places USING btree (bucket, frees_at);
CREATE INDEX job_places_job ON elements.job_places USING btree (job_id) WHERE (job_id IS NOT NULL);
CREATE INDEX job_places_spent ON elements.job_places USING btree (frees_at) WHERE (job_id IS NULL);
CREATE UNIQUE INDEX job_signals_once ON elements.job_signals USING btree (job_id, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX job_signals_taken ON elements.job_signals USING btree (taken_at) WHERE (taken_at IS NOT NULL);
CREATE INDEX job_signals_unread ON elements.job_signals USING btree (job_id, id) WHERE (taken_at IS NULL);
CREATE INDEX job_turns_failed ON elements.job_turns USING btree (finished_at) WHERE (status = 'failed'::text);
CREATE INDEX job_turns_keep_until_idx ON elements.job_turns USING btree (keep_until);
CREATE INDEX jobs_children ON elements.jobs USING btree (parent_id, id) WHERE (parent_id IS NOT NULL);
CREATE INDEX jobs_cron_run ON elements.jobs USING btree (cron_run_id) WHERE (cron_run_id IS NOT NULL);
CREATE INDEX jobs_finished ON elements.jobs USING btree (state, keep_until) WHERE (keep_until IS NOT NULL);
CREATE INDEX jobs_finished_key ON elements.jobs USING btree (key) WHERE ((key IS NOT NULL) AND (finished_at IS NOT NULL));
CREATE INDEX jobs_history ON elements.jobs USING btree (state, name, id) WHERE (finished_at IS NOT NULL);
CREATE UNIQUE INDEX jobs_idempotency_key ON elements.jobs USING btree (idempotency_key, name) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX jobs_running ON elements.jobs USING btree (lease_until) WHERE (state = 'running'::text);
CREATE INDEX jobs_stopping ON elements.jobs USING btree (lease_until) WHERE ((state <> 'running'::text) AND (lease_until IS NOT NULL));
CREATE INDEX jobs_unfinished ON elements.jobs USING btree (name, lane_key, run_at, id) WHERE (state = ANY (ARRAY['pending'::text, 'waiting'::text]));
CREATE UNIQUE INDEX jobs_unfinished_key ON elements.jobs USING btree (key, name) WHERE ((key IS NOT NULL) AND (finished_at IS NULL));
CREATE TRIGGER jobs_bare_prune BEFORE DELETE ON elements.jobs FOR EACH ROW WHEN (((old.parent_id IS NOT NULL) OR (old.lease_until IS NOT NULL))) EXECUTE FUNCTION elements.jobs_keep_if_needed();
CREATE TRIGGER jobs_cancelled AFTER UPDATE OF finished_at ON elements.jobs FOR EACH ROW WHEN (((new.state = 'cancelled'::text) AND (old.finished_at IS NULL))) EXECUTE FUNCTION elements.jobs_complete_cancel();
CREATE TRIGGER jobs_moves AFTER UPDATE OF state ON elements.jobs FOR EACH ROW WHEN (((old.state <> 'running'::text) AND (COALESCE(old.finished_at, old.lease_until, new.finished_at) IS NOT NULL))) EXECUTE FUNCTION elements.jobs_check_move();
ALTER TABLE ONLY elements.cron_requests
    ADD CONSTRAINT cron_requests_task_id_fkey FOREIGN KEY (task_id) REFERENCES elements.cron_tasks(id) ON DELETE CASCADE;
ALTER TABLE ONLY elements.cron_schedules
    ADD CONSTRAINT cron_schedules_task_id_fkey FOREIGN KEY (task_id) REFERENCES elements.cron_tasks(id) ON DELETE CASCADE;
ALTER TABLE ONLY elements.job_actions
    ADD CONSTRAINT job_actions_job_id_fkey FOREIGN KEY (job_id) REFERENCES elements.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY elements.job_errors
    ADD CONSTRAINT job_errors_job_id_fkey FOREIGN KEY (job_id) REFERENCES elements.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY elements.job_journal
    ADD CONSTRAINT job_journal_job_id_fkey FOREIGN KEY (job_id) REFERENCES elements.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY elements.job_memories
    ADD CONSTRAINT job_memories_job_id_fkey FOREIGN KEY (job_id) REFERENCES elements.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY elements.job_past_journal
    ADD CONSTRAINT job_past_journal_job_id_turn_fkey FOREIGN KEY (job_id, turn) REFERENCES elements.job_turns(job_id, number) ON DELETE CASCADE;
ALTER TABLE ONLY elements.job_places
    ADD CONSTRAINT job_places_job_id_fkey FOREIGN KEY (job_id) REFERENCES elements.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY elements.job_signals
    ADD CONSTRAINT job_signals_job_id_fkey FOREIGN KEY (job_id) REFERENCES elements.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY elements.job_turns
    ADD CONSTRAINT job_turns_job_id_fkey FOREIGN KEY (job_id) REFERENCES elements.jobs(id) ON DELETE CASCADE;
