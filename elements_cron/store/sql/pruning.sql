-- Each deletes at most one batch from each of its tables, and returns whether there may be more.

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
    delete from {schema}.processes where id = any(array(
        select id from {schema}.processes where alive_until < {schema}.clock() - interval '1 day'
        limit batch for update skip locked));
    return found or actions = batch;
end $$;

-- "age" is how long a signal that has been taken is remembered.
create or replace function {schema}.jobs_prune(batch integer, age interval)
returns boolean language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    finished text;
    expired bigint[];
    more boolean := false;
begin
    foreach finished in array array['succeeded', 'failed', 'cancelled'] loop
        expired := array(select id from {schema}.jobs
            where state = finished and keep_until < moment and phase <> 'stopping'
                         order by keep_until limit batch for update skip locked);
        -- Children that must stay are moved out of the way, so that no later batch reads them again.
        update {schema}.jobs j set keep_until = {schema}.never()
        where id = any(expired) and parent_id + 0 is not null and {schema}.job_is_needed(j);
        delete from {schema}.jobs where id = any(expired) and keep_until + interval '0' < moment;  -- By id, not by age.
        more := more or cardinality(expired) = batch;
    end loop;
    delete from {schema}.job_errors where id = any(array(
        select id from {schema}.job_errors where keep_until < moment
        order by keep_until limit batch for update skip locked));
    more := more or found;
    with old as (
        select job_id, number from {schema}.job_turns t
        -- A finished job's last turn stays with the job, for a retry.
        where keep_until < moment and number <> (select turn from {schema}.jobs where id = t.job_id)
        order by keep_until limit batch for update skip locked
    ), events as (  -- The newest stays, since the next ids follow from it.
        delete from {schema}.job_events e using old where (e.job_id, e.turn) = (old.job_id, old.number)
          and last_id < (select max(last_id) from {schema}.job_events where job_id = old.job_id)
    ), entries as (
        delete from {schema}.job_journal e using old where (e.job_id, e.turn) = (old.job_id, old.number)
    ), standings as (
        delete from {schema}.job_standings s using old where (s.job_id, s.turn) = (old.job_id, old.number)
    )
    delete from {schema}.job_turns t using old where (t.job_id, t.number) = (old.job_id, old.number);
    more := more or found;
    with old as (
        select job_id, id, idempotency_key from {schema}.job_signals where taken_at < moment - age
        order by taken_at limit batch for update skip locked
    ), repeats as (
        delete from {schema}.job_signals s using old
        where (s.job_id, s.idempotency_key) = (old.job_id, old.idempotency_key) and s.id <> old.id
    )
    delete from {schema}.job_signals s using old where (s.job_id, s.id) = (old.job_id, old.id);
    more := more or found;
    delete from {schema}.job_places where id = any(array(
        select id from {schema}.job_places where token is null and frees_at <= moment
        order by frees_at limit batch for update skip locked));
    return more or found;
end $$;

-- Lets the children expire that jobs_prune kept for a parent which no longer needs them. True if it found any.
-- It also notices a job that was deleted by hand while others waited behind it.
create or replace function {schema}.jobs_release_kept(batch integer) returns boolean language plpgsql {by_index} as $$
begin
    perform {schema}.jobs_recheck_order(array(
        select job_id from {schema}.job_order where not exists (select from {schema}.jobs where id = job_id)));
    update {schema}.jobs set keep_until = finished_at where id = any(array(
        select id from {schema}.jobs j
        where state in ('succeeded', 'failed', 'cancelled') and keep_until = {schema}.never()
          and not {schema}.job_is_needed(j)
        limit batch for no key update skip locked));
    return found;
end $$;
