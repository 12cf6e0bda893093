-- The moves out of the phase "running", and those that a person makes: cancelling and retrying.

-- Writes how attempts ended, and returns the ids written. Each outcome names its move: see jobs/working/settling.py.
-- An attempt that "lingers" has a thread that only the end of its process will stop, so its lease is left to run out.
-- A row that somebody's open transaction has locked is skipped, so that it can't hold up the others.
create or replace function {schema}.jobs_end_attempts(outcomes json) returns bigint[] language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    written bigint[];
    stopped bigint[];
    limited bigint[];
    finished bigint[];
    special bigint[];
    unfinished text[];
begin
    with locked as (
        select o.*, j.*, o.move in ('succeed', 'fail') as finishes
        from json_to_recordset(outcomes) o(
            id bigint, token uuid, revision integer, move text, keep float8, run_at timestamptz, delay float8,
            error text, failure text, gave_up boolean, reason text, affinity uuid, result text, unsaved text,
            warning text, progress jsonb, blames integer, lingers boolean)
        -- Not a plain join: statistics taken while nothing ran would have that read the whole table.
        cross join lateral (
            select state = 'running' as running, earlier_attempts + attempts as attempt, started_at, worker,
                   name, lane_key, parent_id, {schema}.job_turn(j) as turn,
                   needs >= {schema}.this_release() as may_be_roused,  -- Waiting for a signal or children raises it.
                   watched or wake is not null or {schema}.job_recurs(j) as noted
            from {schema}.jobs j
            where j.id = o.id and j.token = o.token and j.lease_until is not null
              and (j.revision = o.revision or state <> 'running')
            for no key update skip locked
        ) j
        where case when j.parent_id is null then true else {schema}.job_lock_if_free(j.parent_id) end
    ), errors as (
        insert into {schema}.job_errors (
            job_id, turn, attempt, status, error, gave_up, started_at, failed_at, worker, keep_until)
        select id, turn, attempt, failure, error, gave_up, started_at, moment, worker,
               moment + make_interval(secs => keep)
        from locked where running and failure is not null
    ), moved as (
        update {schema}.jobs j
        set state = case o.move when 'succeed' then 'succeeded' when 'fail' then 'failed' when 'sleep' then 'waiting'
                                else 'pending' end,
            attempts = j.attempts - (o.move = 'hand_back')::integer,
            run_at = coalesce(o.run_at, moment + make_interval(secs => o.delay), j.run_at),
            finished_at = case when finishes then moment end,
            keep_until = case when finishes then moment + make_interval(secs => o.keep) end,
            lease_until = case when o.lingers then j.lease_until end,
            lane_key = case when o.lingers then j.lane_key else '' end,
            overdue_at = null, error = o.error, reason = o.reason,
            affinity = o.affinity, result = o.result, unsaved = o.unsaved, warning = coalesce(o.warning, j.warning),
            progress = coalesce(o.progress, j.progress)
        from locked o where j.id = o.id and running
    )
    select array_agg(id) filter (where running or lingers),
           array_agg(id) filter (where not running and lingers is null),
           array_agg(id) filter (where lane_key <> '' and lingers is null),
           array_agg(id) filter (where running and finishes and (noted or parent_id is not null)),
           array_agg(id) filter (where running and (
               move in ('end_turn', 'restart') or blames is not null or (move = 'sleep' and may_be_roused))),
           array_agg(name) filter (where not (running and finishes))
    into written, stopped, limited, finished, special, unfinished from locked;

    if stopped is not null then  -- These were cancelled, and nothing that they did afterwards counts.
        update {schema}.jobs set token = null, lease_until = null, lane_key = '', overdue_at = null
        where id = any(stopped);
    end if;
    if limited is not null then
        perform {schema}.jobs_free_places(limited);
    end if;
    if special is not null then
        perform {schema}.jobs_complete_move((outcome ->> 'id')::bigint, outcome::jsonb)
        from json_array_elements(outcomes) outcome where (outcome ->> 'id')::bigint = any(special);
    end if;
    if finished is not null then
        perform {schema}.jobs_finished(finished);
    end if;
    if unfinished is not null then
        perform {schema}.jobs_ring(name) from (select distinct unnest(unfinished)) names(name);
    end if;
    return written;
end $$;

-- A cheaper jobs_end_attempts for the commonest outcome: a success that leaves only a result, of a job with no timer,
-- parent or limit, whose revision shows that nobody has changed it. What this skips, the worker sends to
-- jobs_end_attempts. Its planner settings are those of its only caller, jobs_exchange.
create or replace function {schema}.jobs_succeed(ids bigint[], tokens uuid[], keeps float8[], results text[])
returns bigint[] language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    written bigint[];
    awaited bigint[];
begin
    with moved as (
        update {schema}.jobs j
        set state = 'succeeded', finished_at = moment, keep_until = moment + make_interval(secs => keeps[n]),
            lease_until = null, error = null, result = o.result
        from unnest(results) with ordinality o(result, n) cross join lateral (
            select ctid from {schema}.jobs
            where id = ids[n] and token = tokens[n] and revision = 0
              and state like 'running'  -- With "=", the planner might read the index of all running jobs.
            for no key update skip locked
        ) locked
        where j.ctid = locked.ctid returning id, watched
    )
    select array_agg(id), array_agg(id) filter (where watched) into written, awaited from moved;
    if awaited is not null then
        perform {schema}.jobs_finished(awaited);
    end if;
    return written;
end $$;

-- False if somebody else holds the row. A job that is gone holds nobody up.
create or replace function {schema}.job_lock_if_free(target bigint) returns boolean language plpgsql as $$
begin
    perform from {schema}.jobs where id = target for no key update skip locked;
    return found or not exists (select from {schema}.jobs where id = target);
end $$;

-- The part of a move that plain jobs don't have.
create or replace function {schema}.jobs_complete_move(target bigint, outcome jsonb) returns void language plpgsql as $$
begin
    if outcome ? 'blames' then  -- It failed because these children did, so a retry goes back to waiting for them.
        update {schema}.job_journal set finished_at = null
        where job_id = target and position = (outcome -> 'blames')::integer;
    end if;
    if outcome ->> 'move' in ('end_turn', 'restart') then
        perform {schema}.jobs_end_turn(j, outcome) from {schema}.jobs j where id = target;
    elsif outcome ->> 'move' = 'sleep' then  -- What it waits for may have come while it was unwinding.
        perform {schema}.jobs_rouse(target);
    end if;
end $$;

-- Follows every way of finishing: records the last turn, and wakes whoever waits.
create or replace function {schema}.jobs_finished(ids bigint[]) returns void language plpgsql {by_index} as $$
begin
    perform case when watched then pg_notify('{channel}_results', id::text) end,
            case when started_at is not null and (wake is not null or {schema}.job_recurs(j))
                 then {schema}.jobs_record_turn(j, state, keep_until) end
    from {schema}.jobs j where id = any(ids);
    perform {schema}.jobs_count_children(ids, -1);
end $$;

-- Returns the ids of those that had not finished. A running attempt keeps its lease, and its places, until it ends.
create or replace function {schema}.jobs_cancel(ids bigint[], keep float8, who text)
returns bigint[] language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    cancelled bigint[];
    any_running boolean;
begin
    perform {schema}.jobs_lock_parents(ids);
    with moved as (
        update {schema}.jobs
        set state = 'cancelled', finished_at = moment, keep_until = moment + make_interval(secs => keep),
            lane_key = {schema}.job_lane_kept(lane_key, lease_until), revision = revision + 1
        where id = any(ids) and finished_at is null returning id, lease_until
    ), actions as (
        insert into {schema}.job_actions (job_id, action, asked_at, asked_by)
        select id, 'cancel', moment, who from moved where who is not null
    )
    select array_agg(id), bool_or(lease_until is not null) into cancelled, any_running from moved;
    if any_running then
        perform pg_notify('{channel}_jobs', '');
    end if;
    if cancelled is not null then
        perform {schema}.jobs_finished(cancelled);
        perform {schema}.jobs_cancel_children(cancelled);
    end if;
    return coalesce(cancelled, '{}');
end $$;

-- Retries a job, or a failed turn of a recurring one: the last, unless a number is given.
-- Returns the job that has taken the key meanwhile, else this job's id, or null if there is nothing to retry.
create or replace function {schema}.jobs_retry(target bigint, turn_number integer, who text)
returns bigint language plpgsql as $$
declare
    job {schema}.jobs;
begin
    perform {schema}.jobs_lock_parents(array[target]);
    select * into job from {schema}.jobs where id = target for no key update;
    if job.state in ('failed', 'cancelled') and coalesce(turn_number = {schema}.job_turn(job), true) then
        perform {schema}.jobs_revive(array[target]);
    elsif not coalesce({schema}.job_between_turns(job), false) then
        return null;
    elsif not {schema}.jobs_rerun_turn(job, coalesce(turn_number, job.turns)) then
        return null;
    end if;
    insert into {schema}.job_actions (job_id, turn, action, asked_at, asked_by)
    select id, {schema}.job_turn(j), 'retry', {schema}.clock(), who from {schema}.jobs j where id = target;
    return target;
exception when unique_violation then
    return (select id from {schema}.jobs where key = job.key and name = job.name and finished_at is null);
end $$;

-- Gives failed and cancelled jobs all their attempts again. The journal stays, so that no finished step is repeated.
create or replace function {schema}.jobs_revive(ids bigint[]) returns void language plpgsql {by_index} as $$
declare
    job {schema}.jobs;
begin
    -- A job cancelled while asleep keeps its run_at, so that a retry never makes it early.
    update {schema}.jobs j
    set state = case when {schema}.job_recurs(j) and started_at is null then 'waiting' else 'pending' end,
        run_at = case when {schema}.job_recurs(j) and started_at is null then run_at
                      else greatest(run_at, {schema}.clock()) end,
        earlier_attempts = earlier_attempts + attempts, attempts = 0, error = null, finished_at = null,
        keep_until = null, revision = revision + 1, lane_key = {schema}.job_lane_kept(lane_key, lease_until)
    where id = any(ids);
    perform {schema}.jobs_count_children(ids, 1);
    for job in
        select * from {schema}.jobs j
        where id = any(ids) and (journal_length > 0 or replacement is not null or listens is not null)
    loop
        if job.replacement is not null and not {schema}.job_recurs(job) then  -- Its old fields must not run again.
            perform {schema}.jobs_start_afresh(job.id, job.replacement);
        else
            perform {schema}.jobs_resume_waiting(job.id);
        end if;
    end loop;
    perform {schema}.jobs_ring(name) from (select distinct name from {schema}.jobs where id = any(ids)) names;
end $$;
