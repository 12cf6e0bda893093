-- Cancelling.

-- Returns the ids of those that had not finished. A running attempt keeps its lease, and its places, until it ends.
create or replace function {schema}.jobs_cancel(ids bigint[], keep float8, who text)
returns bigint[] language plpgsql {by_index} as $$
declare
    cancelled bigint[] := {schema}.jobs_mark_cancelled(ids, keep);
begin
    insert into {schema}.job_actions (job_id, action, asked_at, asked_by)
    select unnest(cancelled), 'cancel', {schema}.clock(), who;
    perform {schema}.jobs_cancel_descendants(cancelled);
    return cancelled;
end $$;

-- With no "keep", each is kept for its own retention.
create or replace function {schema}.jobs_mark_cancelled(ids bigint[], keep float8)
returns bigint[] language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    cancelled bigint[];
    any_running boolean;
begin
    with moved as (
        update {schema}.jobs
        set phase = case when phase in ('running', 'stopping') then 'stopping' else 'cancelled' end,
            state = 'cancelled', finished_at = moment,
            keep_until = moment + make_interval(secs => coalesce(keep, retention)),
            partition_key = '', revision = revision + 1
        where id = any(ids) and finished_at is null returning id, phase
    )
    select coalesce(array_agg(id), '{}'), bool_or(phase = 'stopping') into cancelled, any_running from moved;
    if any_running then
        perform pg_notify('{channel}_jobs', '');
    end if;
    perform {schema}.jobs_record_turn(j, 'cancelled', keep_until) from {schema}.jobs j
    where id = any(cancelled) and started_at is not null
      and ({schema}.job_recurs(id) or exists (select from {schema}.job_turns where job_id = j.id and number = j.turn));
    perform {schema}.jobs_tell_waiters(cancelled), {schema}.jobs_recheck_order(cancelled);
    return cancelled;
end $$;

-- A generation at a time. It waits for no lock, so it can't deadlock with somebody who acts on one of them first.
create or replace function {schema}.jobs_cancel_descendants(parents bigint[])
returns void language plpgsql {by_index} as $$
declare
    children bigint[];
    free bigint[];
begin
    loop
        children := array(select id from {schema}.jobs where parent_id = any(parents) and finished_at is null);
        exit when children = '{}';
        free := array(select id from {schema}.jobs where id = any(children) for no key update skip locked);
        perform {schema}.jobs_ask_recheck(id, name, orphaned => true) from {schema}.jobs
        where id = any(array(select unnest(children) except select unnest(free)));
        parents := {schema}.jobs_mark_cancelled(free, keep => null);
    end loop;
end $$;
