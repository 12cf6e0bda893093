-- Each deletes at most one batch from each of its tables.

-- True if there may be more.
create or replace function {schema}.cron_prune(batch integer, age interval) returns boolean language plpgsql as $$
declare
    actions integer;
begin
    -- A task's last action stays, because it says who paused it.
    delete from {schema}.cron_actions where id = any(array(
        select id from {schema}.cron_actions a
        where asked_at < {schema}.clock() - age
          and id < (select max(id) from {schema}.cron_actions later where later.name = a.name and later.action <> 'run')
        limit batch for update skip locked));
    get diagnostics actions = row_count;
    delete from {schema}.hung_runs where ctid = any(array(
        select ctid from {schema}.hung_runs where valid_until < {schema}.clock() limit batch for update skip locked));
    delete from {schema}.processes where id = any(array(
        select id from {schema}.processes where alive_until < {schema}.clock() - interval '1 day'
        limit batch for update skip locked));
    return found or actions = batch;
end $$;

-- A finished job stays while its parent may need it, or while one of its turns is unresolved.
create or replace function {schema}.job_must_stay(job {schema}.jobs) returns boolean language plpgsql as $$
begin
    return (job.parent_id is not null and {schema}.job_is_needed(job))
        or (job.state <> 'cancelled' and exists (select from {schema}.jobs_unresolved_turns where job_id = job.id));
end $$;

-- "age" is how long a signal that has been taken is remembered. Returns the "since" of the next batch, or null if there
-- is none. While an old snapshot keeps the deleted rows, a batch that began at the start would read them all again.
create or replace function {schema}.jobs_prune(batch integer, age interval, since timestamptz default '-infinity')
returns timestamptz language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    finished text;
    expired bigint[];
    left_off timestamptz;
begin
    foreach finished in array array['succeeded', 'failed', 'cancelled'] loop
        select array_agg(id), least(left_off, case when count(*) = batch then max(keep_until) end)
        into expired, left_off from (
            select id, keep_until from {schema}.jobs
            where state = finished and keep_until >= since and keep_until < moment and phase <> 'stopping'
            order by keep_until limit batch for update skip locked) old;
        continue when expired is null;
        -- Those that must stay are moved out of the way, so that no later batch reads them again.
        update {schema}.jobs j set keep_until = {schema}.never(), retention = {schema}.job_retention(j)
        where id = any(expired) and {schema}.job_must_stay(j);
        -- Adding an interval keeps the planner off the index on keep_until, so that it looks the ids up.
        expired := array(select id from {schema}.jobs where id = any(expired) and keep_until + interval '0' < moment);
        perform {schema}.jobs_detach_keys(expired);
        delete from {schema}.jobs where id = any(expired);
    end loop;
    with gone as (
        delete from {schema}.job_keys where ctid = any(array(
            select ctid from {schema}.job_keys where keep_until >= since and keep_until < moment
            order by keep_until limit batch for update skip locked)) returning keep_until
    ) select least(left_off, case when count(*) = batch then max(keep_until) end) into left_off from gone;
    with gone as (
        delete from {schema}.job_errors where id = any(array(
            select id from {schema}.job_errors where keep_until >= since and keep_until < moment
            order by keep_until limit batch for update skip locked)) returning keep_until
    ) select least(left_off, case when count(*) = batch then max(keep_until) end) into left_off from gone;
    with old as (
        -- An unresolved turn stays, unless its job has so many that they would pile up without end.
        select job_id, number, keep_until,
               unresolved and number > (select turns - 10000 from {schema}.jobs where id = t.job_id) as stays
        from {schema}.job_turns t
        -- A finished job's last turn stays with the job, for a retry.
        where keep_until >= since and keep_until < moment
          and number <> (select turn from {schema}.jobs where id = t.job_id)
        order by keep_until limit batch for update skip locked
    ), kept as (
        update {schema}.job_turns t set keep_until = {schema}.never()
        from old where stays and (t.job_id, t.number) = (old.job_id, old.number)
    ), events as (  -- The newest stays, since the next ids follow from it.
        delete from {schema}.job_events e using old where not stays and (e.job_id, e.turn) = (old.job_id, old.number)
          and last_id < (select max(last_id) from {schema}.job_events where job_id = old.job_id)
    ), entries as (
        delete from {schema}.job_journal e using old where not stays and (e.job_id, e.turn) = (old.job_id, old.number)
    ), standings as (
        delete from {schema}.job_standings s using old where not stays and (s.job_id, s.turn) = (old.job_id, old.number)
    ), turns as (
        delete from {schema}.job_turns t using old where not stays and (t.job_id, t.number) = (old.job_id, old.number)
    )
    select least(left_off, case when count(*) = batch then max(keep_until) end) into left_off from old;
    with old as (
        select job_id, id, idempotency_key, taken_at from {schema}.job_signals
        where taken_at >= since - age and taken_at < moment - age order by taken_at limit batch for update skip locked
    ), repeats as (
        delete from {schema}.job_signals s using old
        where (s.job_id, s.idempotency_key) = (old.job_id, old.idempotency_key) and s.id <> old.id
    ), signals as (
        delete from {schema}.job_signals s using old where (s.job_id, s.id) = (old.job_id, old.id)
    )
    select least(left_off, case when count(*) = batch then max(taken_at) + age end) into left_off from old;
    with gone as (
        delete from {schema}.job_places where id = any(array(
            select id from {schema}.job_places where token is null and frees_at >= since and frees_at <= moment
            order by frees_at limit batch for update skip locked)) returning frees_at
    ) select least(left_off, case when count(*) = batch then max(frees_at) end) into left_off from gone;
    return left_off;
end $$;

-- Lets the jobs expire that jobs_prune kept and that need no longer stay. True if it found any.
-- It also notices a job that was deleted by hand while others waited behind it.
create or replace function {schema}.jobs_release_kept(batch integer) returns boolean language plpgsql {by_index} as $$
begin
    perform {schema}.jobs_recheck_order(array(
        select job_id from {schema}.job_order where not exists (select from {schema}.jobs where id = job_id)));
    update {schema}.jobs set keep_until = finished_at where id = any(array(
        select id from {schema}.jobs j
        where state in ('succeeded', 'failed', 'cancelled') and keep_until = {schema}.never()
          and not {schema}.job_must_stay(j)
        limit batch for no key update skip locked));
    return found;
end $$;
