-- expires= and max_delay=. Both ride among the job's hints, so a replace renews them and other jobs pay nothing.
-- "expires" is in seconds since 1970, and is taken out when the job starts or is retried.

-- When the first of the worker's jobs expires. One that has done so and is locked is left for a later look.
create or replace function {schema}.jobs_next_deadline(own_id uuid) returns timestamptz language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
begin
    if not exists (select from {schema}.jobs where hints ? 'expires' and state = 'pending') then
        return null;
    elsif {schema}.jobs_lock_expired(own_id, 1) <> '{}' then
        return moment;
    end if;
    return (
        select to_timestamp(min(deadline::float8)) from {schema}.worker_classes c, lateral (
            select hints -> 'expires' as deadline from {schema}.jobs
            where name = c.name and hints ? 'expires' and state = 'pending'
              and hints -> 'expires' > to_jsonb(extract(epoch from moment))
            order by hints -> 'expires' limit 1
        ) first where worker_id = own_id);
end $$;

create or replace function {schema}.jobs_lock_expired(own_id uuid, most integer)
returns bigint[] language plpgsql as $$
declare
    moment jsonb := to_jsonb(extract(epoch from {schema}.clock()));
begin
    return array(
        select id from {schema}.worker_classes c, lateral (
            select id from {schema}.jobs
            where name = c.name and hints ? 'expires' and state = 'pending' and hints -> 'expires' <= moment
              and phase <> 'stopping'
            limit most for no key update skip locked
        ) expired where worker_id = own_id limit most);
end $$;

-- Claims jobs that have expired, whatever holds them back, so that the worker can fail them as it fails any other.
create or replace function {schema}.jobs_take_expired(claim uuid, own_id uuid, worker_name text, lease interval)
returns setof {schema}.jobs language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    expired bigint[] := {schema}.jobs_lock_expired(own_id, 200);
begin
    if expired <> '{}' then
        insert into {schema}.job_leases values (claim, own_id, moment + lease) on conflict do nothing;
        return query
        update {schema}.jobs
        set phase = 'running', state = 'running', token = claim, worker = worker_name, started_at = moment,
            partition_key = '', affinity = null, reason = null, attempts = attempts + 1
        where id = any(expired) returning *;
    end if;
end $$;

-- The job has started in time. False if its row is locked.
create or replace function {schema}.jobs_lift_deadline(target bigint) returns boolean language plpgsql as $$
begin
    update {schema}.jobs set hints = hints - 'expires'
    where id = (select id from {schema}.jobs where id = target for no key update skip locked);
    return found;
end $$;

-- Brings a replacement's run_at forward to at most max_delay after the first enqueue that has not yet led to an
-- attempt.
create or replace function {schema}.job_change_within_max_delay(job {schema}.jobs, change jsonb)
returns jsonb language plpgsql as $$
declare
    first timestamptz := case
        when job.replacement is not null
        then coalesce(job.replacement #>> '{hints,pending_since}', job.replacement ->> 'at')::timestamptz
        when job.started_at is null then coalesce((job.hints ->> 'pending_since')::timestamptz, job.created_at)
        else {schema}.clock() end;
    latest timestamptz := first + make_interval(secs => (change #> '{hints,max_delay}')::float8);
begin
    return case when latest is null then change else jsonb_set(change, '{hints,pending_since}', to_jsonb(first))
        || jsonb_build_object('run_at', least((change ->> 'run_at')::timestamptz, latest)) end;
end $$;
