-- What the other files about jobs share. docs/jobs.md has the table of phases and moves.

-- The run_at of a job that no clock will wake.
create or replace function {schema}.never() returns timestamptz language sql immutable
as $$ select timestamptz '9000-01-01 00:00+00' $$;

-- What a job "needs" of a worker once it uses something that the previous release lacks.
create or replace function {schema}.this_release() returns integer language sql immutable as 'select 9';

create or replace function {schema}.job_recurs(job {schema}.jobs) returns boolean language sql immutable
as $$ select job.timer is not null or job.timers is not null or job.listens is not null $$;

-- A turn's first claim counts an attempt, so a waiting job with none has no turn under way.
create or replace function {schema}.job_between_turns(job {schema}.jobs) returns boolean language sql immutable
as $$ select job.state = 'waiting' and job.attempts = 0 and {schema}.job_recurs(job) $$;

create or replace function {schema}.job_phase(job {schema}.jobs) returns text language sql immutable as $$
    select case
        when job.state = 'running' then 'running'
        when job.lease_until is not null then 'stopping'
        when job.finished_at is not null then job.state
        when job.lane_key <> '' then 'held'
        when job.state = 'pending' then 'queued'
        when {schema}.job_between_turns(job) then 'between_turns'
        else 'sleeping'
    end
$$;

-- The number of the turn that is under way, or that comes next.
create or replace function {schema}.job_turn(job {schema}.jobs) returns integer language sql immutable
as $$ select coalesce(job.rerun, job.turns + 1) $$;

-- The lane of a job that is moved from outside: none, unless an attempt that has yet to end holds places through it.
create or replace function {schema}.job_lane_kept(lane_key text, lease_until timestamptz) returns text
language sql immutable as $$ select case when lease_until is null then '' else lane_key end $$;

-- Whether a worker has what the job needs: a class that is new enough, and a release that is.
create or replace function {schema}.job_suits(job {schema}.jobs, class_version integer, schema_version integer)
returns boolean language sql immutable as $$
    select job.least_version <= class_version and job.needs <= schema_version
       and (job.rerun is null or schema_version >= {schema}.this_release())
$$;

-- Workers take this before they touch what several jobs share: limits, and a parent's count of children.
create or replace function {schema}.jobs_lock() returns void language sql
as $$ select pg_advisory_xact_lock('{schema}.job_lanes'::regclass::oid::integer, 0) $$;

create or replace function {schema}.jobs_check_move() returns trigger language plpgsql as $$
begin
    if old.state <> new.state and (case new.state
        when 'running' then old.finished_at is not null or old.lease_until is not null
        when 'cancelled' then old.finished_at is not null
        else old.state = 'succeeded' or new.finished_at is not null
    end) then
        raise check_violation using message = format(
            'Job %s can''t go from %s to %s.', old.id, {schema}.job_phase(old), {schema}.job_phase(new));
    end if;
    return null;
end $$;

-- The condition keeps claims and outcomes from calling the function. Every statement parses it anew, so keep it short.
create trigger jobs_moves after update of state on {schema}.jobs for each row
when (old.state <> 'running' and coalesce(old.finished_at, old.lease_until, new.finished_at) is not null)
execute function {schema}.jobs_check_move();
