-- What the other files about jobs share. docs/jobs.md has the table of phases and moves.
--
-- Two rules keep a user's open transaction from holding up other jobs. It locks only the rows of the jobs that it
-- cancels, replaces or retries, and otherwise just inserts. And a worker skips a job's row if it is locked.

-- The run_at of a job that no clock will wake.
create or replace function {schema}.never() returns timestamptz language sql immutable
as $$ select timestamptz '9000-01-01 00:00+00' $$;

create or replace function {schema}.job_phase(job {schema}.jobs) returns text language sql immutable
as $$ select job.phase $$;

-- Unlike the phase between_turns, this is true also while limits hold the job's next turn back.
create or replace function {schema}.job_between_turns(job {schema}.jobs) returns boolean language sql immutable
as $$ select job.state = 'waiting' and job.started_at is null $$;

create or replace function {schema}.job_recurs(target bigint) returns boolean language plpgsql as $$
begin
    return exists (select from {schema}.job_timers where job_id = target)
        or exists (select from {schema}.job_listeners where job_id = target)
        or exists (select from {schema}.job_owed_turns where job_id = target);
end $$;

-- Locks the job's row, or returns false if somebody else has. A job that is gone counts as locked by us.
create or replace function {schema}.job_try_lock(target bigint) returns boolean language plpgsql as $$
begin
    perform from {schema}.jobs where id = target for no key update skip locked;
    return found or not exists (select from {schema}.jobs where id = target);
end $$;

-- Only workers take this, before they touch what several jobs share: limits and rechecks.
create or replace function {schema}.jobs_lock_shared_state() returns void language sql
as $$ select pg_advisory_xact_lock('{schema}.job_partitions'::regclass::oid::integer, 0) $$;
