-- The moves out of the phases "running" and "stopping".

-- Writes how running attempts ended, and returns the ids written. Each outcome has the "ids" of the jobs that ended
-- so, and names its move: see jobs/working/settling.py. It passes over a job that is locked, or that was changed
-- after the worker chose the move.
create or replace function {schema}.jobs_end_attempts(outcomes json) returns bigint[] language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    ended record;
    written bigint[] := '{}';
    awaited bigint[];
begin
    for ended in
        update {schema}.jobs j
        set phase = o.phase, state = o.state, revision = j.revision + 1,
            attempts = attempts - (move = any('{hand_back,linger,leave}'))::integer,
            run_at = coalesce(o.run_at, moment + make_interval(secs => delay), j.run_at),
            finished_at = case when o.phase = o.state then moment end,
            keep_until = case when o.phase = o.state then moment + make_interval(secs => keep) end,
            error = o.error, reason = o.reason, affinity = o.affinity, result = o.result, unsaved = o.unsaved,
            warning = coalesce(o.warning, j.warning), progress = coalesce(o.progress, j.progress), overdue_at = null
        from json_to_recordset(outcomes) o(
            ids bigint[], token uuid, revision integer, move text, phase text, state text, keep float8,
            run_at timestamptz, delay float8, error text, reason text, affinity uuid, result text, unsaved text,
            warning text, progress jsonb, details jsonb),
        unnest(ids) job_id, lateral (
            select ctid from {schema}.jobs
            where id = job_id and token = o.token and phase = 'running' and revision = o.revision
              and (move = 'succeed' or {schema}.job_is_quiet(id))
            for no key update skip locked
        ) locked
        where j.ctid = locked.ctid
        returning id, move, keep, details, finished_at is not null and (watched or parent_id is not null) as is_awaited
    loop
        written := written || ended.id;
        if ended.is_awaited then
            awaited := awaited || ended.id;
        end if;
        if ended.move <> 'succeed' or ended.details is not null then
            perform {schema}.jobs_complete_move(
                j, ended.move, moment + make_interval(secs => ended.keep), coalesce(ended.details, '{}'))
            from {schema}.jobs j where id = ended.id;
        end if;
    end loop;
    if awaited is not null then
        perform {schema}.jobs_tell_waiters(awaited);
    end if;
    return written;
end $$;

-- The outcomes that jobs_end_attempts passed over. Returns the jobs that are still ours, and whether each "is_written".
create or replace function {schema}.jobs_end_stopping(outcomes json, written bigint[])
returns table (job {schema}.jobs, is_written boolean) language plpgsql as $$
declare
    outcome record;
begin
    for outcome in
        select id, token, move from json_to_recordset(outcomes) o(ids bigint[], token uuid, move text), unnest(ids) id
        where id <> all(written)
    loop
        select * into job from {schema}.jobs
        where id = outcome.id and token = outcome.token and phase = 'stopping' and outcome.move <> 'linger'
          and {schema}.job_is_quiet(id)
        for no key update skip locked;
        if found then
            perform {schema}.jobs_stopped(job);
        elsif not {schema}.job_is_quiet(outcome.id) then
            perform {schema}.jobs_evict(id) from {schema}.jobs where id = outcome.id and token = outcome.token;
        end if;
        -- The outcome also counts as written if an earlier try wrote it, and only the reply was lost.
        return query select j, phase <> 'running' and (phase <> 'stopping' or outcome.move = 'linger')
        from {schema}.jobs j where id = outcome.id and token = outcome.token;
    end loop;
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
    if details ? 'standing' then
        perform {schema}.jobs_record_standing(job, details -> 'standing');
    end if;
    if details ? 'causes' then
        update {schema}.job_journal set is_cause = true
        where job_id = job.id and turn = job.turn and details -> 'causes' @> to_jsonb(position);
    end if;
    if details ? 'handler' then
        perform {schema}.jobs_enqueue_handler(
            {schema}.job_with_fields_of_turn(job, (details ->> 'tick')::timestamptz), details ->> 'handler');
    end if;
    if details ? 'ends_turn' then
        perform {schema}.jobs_record_turn(
            job, case when details ? 'failure' then 'failed' else 'succeeded' end, kept_until);
        if details ?| '{missed, next_owed, owed_from}' then
            job := {schema}.jobs_account_for_ticks(job, details);
        end if;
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
    if move = 'leave' then
        perform {schema}.jobs_leave_to_newer(job, details ->> 'shape');
    elsif move = 'sleep' then  -- What it waits for may have come while it was unwinding.
        perform {schema}.jobs_wake(job.id);
    end if;
    if job.finished_at is null then
        perform {schema}.jobs_notify(job.name);
    end if;
end $$;

-- "given" has what the worker has worked out: see jobs/working/settling.py.
create or replace function {schema}.jobs_record_standing(job {schema}.jobs, given jsonb)
returns void language plpgsql as $$
begin
    insert into {schema}.job_standings (job_id, turn, failures, saved_entries, suspect, obstacle)
    select job.id, job.turn, failures, {schema}.job_saved_entries(job), suspect, obstacle
    from jsonb_to_record(given) g(failures integer, suspect boolean, obstacle text)
    on conflict (job_id, turn) do update
    set (failures, saved_entries, suspect, obstacle, accompanied, on_trial)
        = (excluded.failures, excluded.saved_entries, excluded.suspect, excluded.obstacle, false, false);
end $$;

-- on_failure runs as a job of its own, which is stored by the commit that fails this job or its turn.
create or replace function {schema}.jobs_enqueue_handler(job {schema}.jobs, handler text)
returns void language plpgsql as $$
begin
    with enqueued as (
        insert into {schema}.jobs (
            name, queue, fields, shape, version, least_version, phase, state, run_at, created_at, trace, task_tick,
            revision, hints)
        select handler, job.queue, job.fields, job.shape, job.version, job.least_version, 'queued', 'pending', moment,
               moment, job.trace, job.task_tick, (job.task_tick is not null)::integer,
               coalesce(job.hints - 'expires', '{}') || jsonb_build_object('failure', jsonb_build_object(
                   'id', job.id, 'error', job.error,
                   'wake', (select wake from {schema}.job_turns where job_id = job.id and number = job.turn)))
        from {schema}.clock() moment returning id
    )
    update {schema}.job_standings set handler_id = (table enqueued) where job_id = job.id and turn = job.turn;
    perform {schema}.jobs_notify(handler);
end $$;

-- Keeps the job from workers whose class has a lower version than the one that wrote its journal.
create or replace function {schema}.jobs_require_version(job {schema}.jobs) returns void language plpgsql as $$
declare
    written_by integer := (
        select max(version) from {schema}.job_journal where job_id = job.id and turn = job.turn);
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

-- These jobs have finished, and their parents or callers of result() may be waiting.
create or replace function {schema}.jobs_tell_waiters(ids bigint[]) returns void language plpgsql as $$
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
end $$;
