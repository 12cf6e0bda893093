-- The moves that a person makes: cancelling and retrying.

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
        set phase = case when phase in ('running', 'stopping')
        then 'stopping' else 'cancelled' end, state = 'cancelled',
            finished_at = moment, keep_until = moment + make_interval(secs => coalesce(keep, retention)),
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

-- Retries a job, or a failed or missed turn of a recurring one: the last, unless a number is given.
-- Returns the job that has taken the key meanwhile, else this job's id, or null if there is nothing to retry.
create or replace function {schema}.jobs_retry(target bigint, turn_number integer, who text)
returns bigint language plpgsql {by_index} as $$
declare
    job {schema}.jobs;
    generation bigint[] := array[target];
begin
    select * into job from {schema}.jobs where id = target for no key update;
    if job.state in ('failed', 'cancelled') and coalesce(turn_number = job.turn, true) then
        turn_number := job.turn;
        generation := {schema}.jobs_revive(generation);
    else
        turn_number := coalesce(turn_number, {schema}.job_turn_to_retry(target));
        if job.state in ('failed', 'cancelled') or not {schema}.jobs_owe_turn(job, turn_number) then
            return null;
        end if;
        generation := {schema}.jobs_resume_waiting(target, turn_number);
    end if;
    while generation <> '{}' loop
        generation := {schema}.jobs_revive(generation);
    end loop;
    insert into {schema}.job_actions (job_id, turn, action, asked_at, asked_by)
    values (target, turn_number, 'retry', {schema}.clock(), who);
    return target;
exception when unique_violation then
    return (select id from {schema}.jobs where key = job.key and name = job.name and finished_at is null);
end $$;

-- Gives failed and cancelled jobs all their attempts again, and returns the children to do the same for.
-- The journal stays, so that no finished step is repeated.
create or replace function {schema}.jobs_revive(ids bigint[]) returns bigint[] language plpgsql as $$
declare
    job {schema}.jobs;
    between_turns boolean;
    children bigint[] := '{}';
begin
    for job in select * from {schema}.jobs where id = any(ids) and state like any('{failed,cancelled}')
    for no key update loop
        between_turns := job.started_at is null and {schema}.job_recurs(job.id);
        update {schema}.jobs
        set phase = case when phase = 'stopping' then phase when between_turns then 'between_turns' else 'queued' end,
            state = case when between_turns then 'waiting' else 'pending' end,
            -- A job cancelled while asleep keeps its run_at, so that a retry never makes it early.
            run_at = case when between_turns then run_at else greatest(run_at, {schema}.clock()) end,
            earlier_attempts = earlier_attempts + attempts, attempts = 0, error = null, finished_at = null,
            keep_until = null, revision = revision + 1
        where id = job.id;
        update {schema}.job_timers set lapsed_until = {schema}.clock() where job_id = job.id and job.state = 'cancelled';
        perform {schema}.jobs_reopen_turn(job.id, job.turn);
        if job.replacement is null or {schema}.job_recurs(job.id) then
            children := children || {schema}.jobs_resume_waiting(job.id, job.turn);
        elsif job.phase <> 'stopping' then  -- Its old fields must not run again. Else jobs_stopped sees to that.
            perform {schema}.jobs_start_afresh(job, job.replacement);
        end if;
        perform {schema}.jobs_notify(job.name);
    end loop;
    return children;
end $$;

-- After a retry: a job with an open wait goes back to it. Returns the children of that wait which did not succeed.
create or replace function {schema}.jobs_resume_waiting(target bigint, turn_number integer)
returns bigint[] language plpgsql as $$
declare
    entry {schema}.job_journal;
    unsuccessful bigint[];
begin
    select * into entry from {schema}.job_journal
    where job_id = target and turn = turn_number and status <> 'succeeded' order by position limit 1;
    if entry.status = 'failed' then  -- The entries after it answered its children's failure, and no longer apply.
        delete from {schema}.job_journal where job_id = target and turn = entry.turn and position > entry.position;
        update {schema}.job_journal set status = 'waiting', result = null, error = null, finished_at = null
        where job_id = target and turn = entry.turn and position = entry.position;
    end if;
    update {schema}.jobs set phase = 'sleeping', state = 'waiting', attempts = 1, run_at = entry.until
    where id = target and phase = 'queued' and turn = entry.turn;
    perform {schema}.jobs_ask_recheck(id, name) from {schema}.jobs where id = target and state like 'waiting';
    return array(select id from {schema}.jobs
                 where parent_id = target and id between entry.first_child and entry.last_child
                   and state like any('{failed,cancelled}'));
end $$;
