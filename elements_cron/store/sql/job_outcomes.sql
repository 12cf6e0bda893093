-- The moves out of the phases "running" and "stopping".

-- Writes how attempts ended, and returns the ids written. Each outcome names its move: see jobs/working/settling.py.
-- It passes over a job that is locked, or that was changed after the worker chose the move.
create or replace function {schema}.jobs_end_attempts(outcomes json) returns bigint[] language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    written bigint[];
    claims uuid[];
    stopped bigint[];
    finished bigint[];
    unusual bigint[];
begin
    with locked as (
        select o.*, j.*, move in ('succeed', 'fail') as finishes
        from json_to_recordset(outcomes) o(
            id bigint, token uuid, revision integer, move text, keep float8, run_at timestamptz, delay float8,
            error text, reason text, affinity uuid, result text, unsaved text, warning text, progress jsonb,
            details json)
        cross join lateral (
            -- With a test of the phase, the planner might read the index of all claimed jobs.
            select ctid, state = 'running' as running from {schema}.jobs j
            where j.id = o.id and j.token = o.token
              and case phase when 'running' then j.revision = o.revision else phase = 'stopping' end
              and (move = 'succeed' or {schema}.job_is_quiet(j.id))
            for no key update skip locked
        ) j
    ), moved as (
        update {schema}.jobs j
        set phase = case move when 'succeed' then 'succeeded' when 'fail' then 'failed' when 'sleep' then 'sleeping'
                              when 'linger' then 'stopping' else 'queued' end,
            state = case move when 'succeed' then 'succeeded' when 'fail' then 'failed' when 'sleep' then 'waiting'
                              else 'pending' end,
            attempts = attempts - (move in ('hand_back', 'linger'))::integer, revision = j.revision + 1,
            run_at = coalesce(o.run_at, moment + make_interval(secs => delay), j.run_at),
            finished_at = case when finishes then moment end,
            keep_until = case when finishes then moment + make_interval(secs => keep) end,
            error = o.error, reason = o.reason, affinity = o.affinity, result = o.result, unsaved = o.unsaved,
            warning = coalesce(o.warning, j.warning), progress = coalesce(o.progress, j.progress), overdue_at = null
        from locked o where j.id = o.id and running
    )
    select coalesce(array_agg(id) filter (where running or move = 'linger'), '{}'), array_agg(distinct token),
           array_agg(id) filter (where not running and move <> 'linger'),
           array_agg(id) filter (where running and finishes),
           array_agg(id) filter (where running and (move <> 'succeed' or details::text <> '{}'))
    into written, claims, stopped, finished, unusual from locked;

    if unusual is not null then
        perform {schema}.jobs_complete_move(j, move, moment + make_interval(secs => keep), coalesce(details, '{}'))
        from json_to_recordset(outcomes) o(id bigint, move text, keep float8, details jsonb)
        join {schema}.jobs j using (id) where o.id = any(unusual);
    end if;
    if stopped is not null then
        perform {schema}.jobs_stopped(j) from {schema}.jobs j where id = any(stopped);
    end if;
    if finished is not null then
        perform {schema}.jobs_finished(finished);
    end if;
    delete from {schema}.job_leases where token = any(array(
        select token from {schema}.job_leases l
        where token = any(claims)
          and not exists (select from {schema}.jobs j where j.token = l.token and phase in ('running', 'stopping') offset 0)
        for update skip locked));
    return written;
end $$;

-- What a move writes besides the job's row.
create or replace function {schema}.jobs_complete_move(
    job {schema}.jobs, move text, kept_until timestamptz, details jsonb
) returns void language plpgsql as $$
begin
    if details ? 'failure' then
        insert into {schema}.job_errors (
            job_id, turn, attempt, status, error, gave_up, started_at, failed_at, worker, keep_until)
        values (job.id, job.turn, job.earlier_attempts + job.attempts, details ->> 'failure', job.error,
                (details -> 'gave_up')::boolean, job.started_at, {schema}.clock(), job.worker, kept_until);
    end if;
    if details ? 'blames' then  -- It failed because these children did, so a retry goes back to waiting for them.
        update {schema}.job_journal set status = 'failed', error = job.error
        where job_id = job.id and turn = job.turn and position = (details -> 'blames')::integer;
    end if;
    if details ? 'ends_turn' then
        perform {schema}.jobs_record_turn(
            job, case when details ? 'failure' then 'failed' else 'succeeded' end, kept_until);
        if job.finished_at is null then
            job := {schema}.jobs_leave_turn(job);
        end if;
    end if;
    if move = 'restart' then
        perform {schema}.jobs_start_afresh(job, job.replacement);
    elsif move = 'end_turn' then
        perform {schema}.jobs_end_turn(job, details -> 'timers');
    elsif move <> 'succeed' then
        perform {schema}.jobs_require_version(job);
    end if;
    if move = 'sleep' then  -- What it waits for may have come while it was unwinding.
        perform {schema}.jobs_wake(job.id);
    end if;
    if job.finished_at is null then
        perform {schema}.jobs_notify(job.name);
    end if;
end $$;

-- For an attempt whose journal a later one will read, which an older class could not.
create or replace function {schema}.jobs_require_version(job {schema}.jobs) returns void language plpgsql as $$
declare
    written_by integer := (
        select version from {schema}.job_journal where job_id = job.id and turn = job.turn order by position desc limit 1);
begin
    if written_by > job.least_version then
        update {schema}.jobs set least_version = written_by where id = job.id;
    end if;
end $$;

-- The attempt of a job that was cancelled or handed back has ended at last. How it ended does not count.
create or replace function {schema}.jobs_stopped(job {schema}.jobs) returns void language plpgsql as $$
begin
    update {schema}.jobs
    set phase = case state when 'cancelled' then 'cancelled' else 'queued' end, token = null, overdue_at = null,
        revision = revision + 1
    where id = job.id;
    perform {schema}.jobs_require_version(job);
    if job.state = 'cancelled' then  -- It may have made children that the cancel could not yet see.
        perform {schema}.jobs_cancel_descendants(array[job.id]);
    elsif job.replacement is not null and not {schema}.job_recurs(job.id) then
        perform {schema}.jobs_start_afresh(job, job.replacement);
    end if;
    perform {schema}.jobs_notify(job.name);
end $$;

-- Follows every way of finishing, and tells whoever waits for these jobs.
create or replace function {schema}.jobs_finished(ids bigint[]) returns void language plpgsql as $$
declare
    parents bigint[];
begin
    select array_agg(distinct parent_id) filter (where parent_id is not null) into parents from (
        select parent_id, case when watched then pg_notify('{channel}_results', id::text) end
        from {schema}.jobs where id = any(ids)
    ) finished;
    if parents is not null then
        perform {schema}.jobs_ask_recheck(id, name) from {schema}.jobs where id = any(parents);
    end if;
    perform {schema}.jobs_recheck_order(ids);
end $$;
