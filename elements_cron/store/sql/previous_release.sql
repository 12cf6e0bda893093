-- Only for the sake of the release with schema 8, which may run beside this one or after a rollback.
-- Delete this file, and drop what it makes, once that release is no longer supported.

create or replace function {schema}.jobs_enqueue(
    job_name text, job_queue text, job_fields jsonb, instant timestamptz, delay interval, job_key text,
    job_idempotency_key text, job_timer jsonb, replacing boolean, from_run bigint, from_trace text
) returns bigint language plpgsql as $$
begin
    return {schema}.jobs_enqueue(
        job_name => job_name, job_queue => job_queue, job_fields => job_fields, job_version => 1, job_needs => 8,
        instant => instant, delay => extract(epoch from delay)::float8, job_key => job_key,
        job_idempotency_key => job_idempotency_key, job_timer => job_timer, first_tick => null,
        replacing => replacing, from_run => from_run, from_trace => from_trace);
end $$;

create or replace function {schema}.jobs_retry(job_id bigint) returns bigint language plpgsql as $$
begin
    if exists (select from {schema}.jobs where id = job_id and state in ('failed', 'cancelled')) then
        return {schema}.jobs_retry(job_id, turn_number => null, who => null);
    end if;
    return null;
end $$;

create or replace function {schema}.jobs_take_abandoned(claim uuid, lease interval, names text[])
returns setof {schema}.jobs language plpgsql as $$
begin
    return query select * from {schema}.jobs_take_abandoned(claim, lease, names, schema_version => 8, own_claims => '{}');
end $$;

create or replace function {schema}.jobs_exchange(
    outcomes json, claim uuid, worker_id uuid, worker_name text, lease interval, names text[], priorities integer[],
    wanted integer, repeated boolean, look_ahead boolean
) returns table (
    job {schema}.jobs, written bigint[], next_due timestamptz, passed_over boolean, next_expiry timestamptz
) language plpgsql {by_index} as $$
declare
    taken bigint[];
begin
    -- It expects a notification of every job, so it counts as asleep for as long as its session lasts.
    perform pg_try_advisory_lock_shared('{schema}.jobs'::regclass::oid::integer, hashtext(name) & 31)
    from unnest(names) name;
    update {schema}.jobs j set token = o.token from json_to_recordset(outcomes) o(id bigint, token uuid)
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
    from {schema}.jobs_exchange(
        outcomes => outcomes, entangled => false, started => null, claim => claim, worker_id => worker_id,
        worker_name => worker_name, lease => lease, names => names, priorities => priorities,
        versions => array(select 1 from unnest(names)), limits => null, schema_version => 8, wanted => wanted,
        largest => 0, bells => null, insist => false, repeated => repeated, look_ahead => look_ahead,
        success_ids => null, success_tokens => null, success_keeps => null, success_results => null,
        bookmarks => null) e;
    return query select j, null::bigint[], null::timestamptz, null::boolean, null::timestamptz
    from {schema}.jobs j where id = any(taken) order by run_at, id;
    passed_over := passed_over or {schema}.jobs_ringing(names);
    return next;
end $$;

-- Two repairs share this trigger, because each trigger slows every statement that finishes jobs.
create or replace function {schema}.jobs_complete_cancel() returns trigger language plpgsql as $$
begin
    -- It cancels with a bare update, which drops the lease and tells nobody. Ours raises the revision.
    if new.revision = old.revision then
        update {schema}.jobs set token = old.token, lease_until = old.lease_until, revision = revision + 1
        where id = new.id;
        perform {schema}.jobs_lock_parents(array[new.id]);
        perform {schema}.jobs_finished(array[new.id]);
        perform {schema}.jobs_cancel_children(array[new.id]);
    end if;
    -- Its workers save steps for as long as they have the token, so that is disguised until the attempt has ended.
    if old.state = 'running' then
        update {schema}.jobs set token = md5(old.token::text)::uuid
        where id = new.id and exists (
            select from {schema}.processes where kind = 'worker' and name = old.worker and schema_version = 8);
    end if;
    return null;
end $$;

create trigger jobs_cancelled after update of finished_at on {schema}.jobs for each row
when (new.state = 'cancelled' and old.finished_at is null)
execute function {schema}.jobs_complete_cancel();

-- It prunes by keep_until alone.
create or replace function {schema}.jobs_keep_if_needed() returns trigger language plpgsql as $$
begin
    if old.keep_until < {schema}.clock() and (old.lease_until is not null or {schema}.job_is_needed(old)) then
        return null;
    end if;
    return old;
end $$;

create trigger jobs_bare_prune before delete on {schema}.jobs for each row
when (old.parent_id is not null or old.lease_until is not null)
execute function {schema}.jobs_keep_if_needed();
