-- Leases. A job is claimed while its phase is running or stopping, and abandoned once its token has no lease.

-- Returns each claim's running jobs. A cancelled job is not among them, but keeps its lease until its attempt has
-- ended.
create or replace function {schema}.jobs_renew_leases(claims uuid[], lease interval)
returns table (claim uuid, ids bigint[]) language plpgsql {by_index} as $$
declare
    renewed uuid[];
begin
    with leases as (
        update {schema}.job_leases set expires_at = {schema}.clock() + lease where token = any(claims) returning token
    )
    select array_agg(token) into renewed from leases;
    return query select token, array_agg(id) from {schema}.jobs where token = any(renewed) and phase = 'running'
    group by 1;
end $$;

create or replace function {schema}.jobs_drop_finished_leases(own_id uuid) returns void language plpgsql as $$
begin
    delete from {schema}.job_leases where token = any(array(
        select token from {schema}.job_leases l
        where worker_id = own_id and not exists (
            select from {schema}.jobs j where j.token = l.token and phase in ('running', 'stopping') offset 0)
        for update skip locked));
end $$;

-- The claimed jobs whose lease is gone.
create or replace view {schema}.jobs_abandoned as
select id, name, token from {schema}.jobs j
where phase in ('running', 'stopping') and not exists (select from {schema}.job_leases l where l.token = j.token);

-- "thorough" also looks for jobs whose lease another worker has ended, and which it could not take.
create or replace function {schema}.jobs_next_expiry(own_id uuid, thorough boolean)
returns timestamptz language plpgsql as $$
begin
    if thorough and exists (
        select from {schema}.jobs_abandoned j
        where (select true from {schema}.worker_classes c where worker_id = own_id and c.name = j.name)
    ) then
        return {schema}.clock() - interval '1 second';
    end if;
    return (select min(expires_at) from {schema}.job_leases);
end $$;

-- Ends the leases that have run out, and takes over their jobs in order to end those attempts. That runs none of the
-- job's code, so a worker with any version of the class may do it.
create or replace function {schema}.jobs_take_abandoned(claim uuid, own_id uuid, lease interval, own_claims uuid[])
returns setof {schema}.jobs language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    expired uuid[];
begin
    if pg_postmaster_start_time() > clock_timestamp() - lease then
        return;  -- After a restart of Postgres, owners get one lease in which to come back.
    end if;
    with ended as (
        delete from {schema}.job_leases where token = any(array(
            select token from {schema}.job_leases where expires_at < moment and token <> all(own_claims)
            for update skip locked))
        returning token, worker_id
    ), claimed as (  -- The dead worker's other leases count too: when they expire, these jobs will be gone.
        select job.*, count(*) over (partition by worker_id) as jobs from {schema}.job_leases l, lateral (
            select id, turn from {schema}.jobs where token = l.token and phase in ('running', 'stopping')
            for key share skip locked
        ) job
        where worker_id in (select worker_id from ended e where exists (
            select from {schema}.jobs where token = e.token and phase in ('running', 'stopping')))
    ), marked as (
        insert into {schema}.job_standings (job_id, turn, accompanied)
        select id, turn, true from claimed where jobs > 1 order by id
        on conflict (job_id, turn) do update set accompanied = true
    )
    select array_agg(token) into expired from ended;
    perform {schema}.jobs_evict(id) from {schema}.jobs_abandoned
    where token <> all(own_claims) and not {schema}.job_is_quiet(id);
    perform {schema}.jobs_report_places(json_agg(json_build_object('id', job_id, 'token', token, 'ended', true)))
    from {schema}.job_places where token = any(expired) having count(*) > 0;
    return query
    update {schema}.jobs j set token = claim where id = any(array(
        select job.id from {schema}.jobs_abandoned a cross join lateral (
            select id from {schema}.jobs
            where id = a.id and token = a.token and phase in ('running', 'stopping') and {schema}.job_is_quiet(id)
            for no key update skip locked
        ) job
        where a.token <> all(own_claims)
          and (select true from {schema}.worker_classes c where worker_id = own_id and c.name = a.name)
        limit 200))
    returning j.*;
    if found then
        insert into {schema}.job_leases values (claim, own_id, moment + lease) on conflict do nothing;
    end if;
end $$;

create or replace function {schema}.jobs_begin_trial(target bigint) returns void language sql as $$
    update {schema}.job_standings set on_trial = true where job_id = target and suspect
$$;

-- Each write of a running job calls this first. True if the job is still ours, and null if it must be tried again.
-- It does not lock the job against users, so the attempt goes on while somebody's transaction cancels or replaces it.
create or replace function {schema}.job_is_ours(target bigint, claim uuid)
returns boolean language plpgsql {by_index} as $$
begin
    perform {schema}.job_break_quiet(target);
    -- The foreign keys of what is written take this same lock, and would wait for a "for update" made by hand.
    perform from {schema}.jobs where id = target and token = claim and phase = 'running' for key share skip locked;
    return found or nullif(
        exists (select from {schema}.jobs where id = target and token = claim and phase = 'running'), true);
end $$;

-- A job is "quiet" when no write that has passed job_is_ours is under way. Its attempt must not end until it is.
create or replace function {schema}.job_is_quiet(target bigint) returns boolean language sql as $$
    select pg_try_advisory_xact_lock('{schema}.job_journal'::regclass::oid::integer, (target % 2147483647)::integer)
$$;

-- Until this transaction ends, the job is not quiet.
create or replace function {schema}.job_break_quiet(target bigint) returns void language sql as $$
    select pg_advisory_xact_lock_shared('{schema}.job_journal'::regclass::oid::integer, (target % 2147483647)::integer)
$$;

-- job_is_ours, for a write that reads first. A try that timed out may still be running, and its repeat must wait.
create or replace function {schema}.job_is_ours_alone(target bigint, claim uuid) returns boolean language plpgsql as $$
begin
    perform pg_advisory_xact_lock('{schema}.job_timers'::regclass::oid::integer, (target % 2147483647)::integer);
    return {schema}.job_is_ours(target, claim);
end $$;

-- Ends the transactions that an attempt left open when it froze or was cut off. They keep the job from being quiet.
create or replace function {schema}.jobs_evict(target bigint) returns void language plpgsql as $$
begin
    perform pg_terminate_backend(pid) from pg_locks join pg_stat_activity using (pid)
    where locktype = 'advisory' and classid = '{schema}.job_journal'::regclass and objsubid = 2
      and objid = (target % 2147483647)::integer and datname = current_database() and granted
      and state like 'idle in transaction%' and state_change < clock_timestamp() - interval '1 second';
exception when insufficient_privilege then
    null;  -- Another role's transaction ends when its connection does.
end $$;
