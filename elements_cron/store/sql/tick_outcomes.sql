-- duration_ms holds up to 24.8 days, and widening it would rewrite the table under a lock.
create or replace function {schema}.cron_duration(took bigint) returns integer language sql immutable
as 'select (case when took > 2147483647 then 2147483647 else took end)::integer';

-- Starts a task that waited in line. Null when the claim is gone or the task has been paused meanwhile.
create or replace function {schema}.cron_start(task integer, claim uuid) returns bigint language plpgsql as $$
declare
    owned record;
begin
    update {schema}.cron_tasks
    set waiting = false, run_id = nextval('{schema}.cron_runs_id_seq'), last_tick = tick
    where id = task and token = claim and waiting and paused_at is null and (tick > last_tick) is not false
    returning run_id, name, tick, replica into owned;
    if not found then  -- or this is a repeat, after a lost reply
        return (select run_id from {schema}.cron_tasks where id = task and token = claim);
    end if;
    insert into {schema}.cron_runs (id, name, scheduled_at, ran_at, status, replica)
    values (owned.run_id, owned.name, owned.tick, {schema}.clock(), 'running', owned.replica);
    return owned.run_id;
end $$;

-- Ends the claim's run, if it has one, and returns the status recorded. Null when the claim is gone.
create or replace function {schema}.cron_end(
    task integer, claim uuid, outcome text, took integer, message text, died boolean, keep_claim boolean
) returns text language plpgsql as $$
declare
    owned record;
begin
    select name, run_id, waiting, tick, atomic, deaths + died::integer as deaths, requested_by into owned
    from {schema}.cron_tasks where id = task and token = claim for no key update;
    if not found then
        return null;
    end if;
    if owned.waiting then  -- Handed back. The other replicas believe that this tick is taken care of.
        perform pg_notify('{channel}_cron', '');
    elsif owned.run_id is not null and owned.atomic and outcome in ('interrupted', 'lost') then
        outcome := case when owned.deaths < 3 then 'interrupted' else 'lost' end;
        if outcome = 'interrupted' then
            message := message || ' Its transaction was rolled back, and the tick runs again.';
            insert into {schema}.cron_requests (task_id, tick, deaths, requested_by)
            values (task, owned.tick, owned.deaths, owned.requested_by);
            perform pg_notify('{channel}_cron', '');
        else
            message := message || ' That was the third death of this tick, so it is not tried again.';
        end if;
    end if;
    update {schema}.cron_runs set status = outcome, duration_ms = took, error = message where id = owned.run_id;
    if outcome = 'succeeded' and owned.requested_by is not null then
        perform {schema}.cron_made_up(task, owned.name, owned.tick, owned.run_id);
    end if;
    update {schema}.cron_tasks
    set run_id = null, waiting = false,
        token = case when keep_claim then token end, lease_until = case when keep_claim then lease_until end,
        last_success_at = case when outcome = 'succeeded' then {schema}.clock() else last_success_at end
    where id = task;
    return outcome;
end $$;

-- Marks an atomic run's transaction, so that it can be found. False when the run has been taken over already.
create or replace function {schema}.cron_enter(task integer, claim uuid, run bigint) returns boolean language plpgsql as $$
begin
    -- After a switchover the task's first write would fail, and that would be recorded as the task's own failure.
    if current_setting('transaction_read_only')::boolean then
        raise read_only_sql_transaction using message = 'This server is read-only.';
    end if;
    perform pg_advisory_xact_lock('{schema}.cron_runs'::regclass::oid::integer, (run % 2147483647)::integer);
    return exists (select from {schema}.cron_tasks where id = task and token = claim);
end $$;

-- Ends the backend of an atomic run whose owner is frozen or cut off, so that its row locks go.
create or replace function {schema}.cron_evict(run bigint) returns void language plpgsql as $$
begin
    perform pg_terminate_backend(pid) from pg_locks
    where locktype = 'advisory' and objsubid = 2 and granted
      and database = (select oid from pg_database where datname = current_database())
      and classid = '{schema}.cron_runs'::regclass and objid = (run % 2147483647)::oid;
exception when insufficient_privilege then
    null;  -- Another role's backend. The claim still keeps it from committing.
end $$;

-- Adds a finished run of a task that every replica runs, unless a lost reply hid that it is there already.
create or replace function {schema}.cron_add_unclaimed(columns json, outcome text, took integer, message text)
returns bigint language plpgsql as $$
declare
    run {schema}.cron_runs := json_populate_record(null::{schema}.cron_runs, columns);
begin
    select outcome, took, message into run.status, run.duration_ms, run.error;
    select id into run.id from {schema}.cron_runs r
    where (r.ran_at, r.name, r.replica, r.scheduled_at) = (run.ran_at, run.name, run.replica, run.scheduled_at);
    if not found then
        run.id := nextval('{schema}.cron_runs_id_seq');
        insert into {schema}.cron_runs select (run).*;
    end if;
    -- The replicas finish together and write much the same, so none waits for another.
    update {schema}.cron_tasks
    set last_tick = greatest(last_tick, case when run.requested_by is null
                                        then least(coalesce(run.missed_until, run.scheduled_at), {schema}.clock()) end),
        last_success_at = case when run.status = 'succeeded' then {schema}.clock() else last_success_at end
    where id = (select id from {schema}.cron_tasks where name = run.name for no key update skip locked);
    return run.id;
end $$;

-- One commit for a batch of endings and starts. Returns, in order, each ending's status and each start's run.
create or replace function {schema}.cron_record(changes json) returns json language plpgsql as $$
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
            answer := {schema}.cron_add_unclaimed(
                change.unclaimed, outcome => change.status, took => {schema}.cron_duration(change.took),
                message => change.error);
        elsif change.start then
            answer := {schema}.cron_start(change.task, change.claim);
        else
            if change.evict then
                perform {schema}.cron_evict(change.run);
            end if;
            answer := {schema}.cron_end(
                task => change.task, claim => change.claim, outcome => change.status,
                took => {schema}.cron_duration(change.took), message => change.error,
                died => change.died, keep_claim => change.keep_claim);
            -- The claim is gone. If the run has a duration, which only its owner writes, a reply was lost.
            if answer is null then
                answer := (select status from {schema}.cron_runs where id = change.run and duration_ms is not null);
            end if;
        end if;
        answers := array_append(answers, answer);
    end loop;
    return to_json(answers);
end $$;

-- Ends the runs of owners that stopped renewing, and frees the tasks that waited in their lines.
create or replace function {schema}.cron_reap() returns bigint[] language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    owned record;
    reaped bigint[] := '{}';
begin
    perform {schema}.cron_evict(run_id) from {schema}.cron_tasks
    where lease_until < moment and atomic and run_id is not null;
    for owned in select * from {schema}.cron_tasks where lease_until < moment for no key update skip locked loop
        perform {schema}.cron_end(
            task => owned.id, claim => owned.token, outcome => 'lost', took => null, died => true, keep_claim => false,
            message => format(
                'Replica %s stopped renewing its lease: it died, froze or lost the database.', owned.replica));
        reaped := array_append(reaped, owned.run_id);
    end loop;
    return reaped;
end $$;
