-- Retrying. "way" is null, anyway or afresh.

-- Retries a job, or a failed or missed turn of one: the last, unless a number is given. "holder" is the job that has
-- taken the key meanwhile, else this job's id, or null if there is nothing to retry or it has a "refusal".
create or replace function {schema}.jobs_retry(
    target bigint, turn_number integer, who text, way text, out holder bigint, out refusal text
) language plpgsql {by_index} as $$
declare
    job {schema}.jobs;
    generation bigint[] := array[target];
begin
    select * into job from {schema}.jobs where id = target for no key update;
    if job.state in ('failed', 'cancelled') and coalesce(turn_number = job.turn, true) then
        turn_number := job.turn;
        generation := {schema}.jobs_revive(generation, way);
    elsif {schema}.job_fits_no_worker(job) and way = 'anyway' and coalesce(turn_number = job.turn, true) then
        turn_number := job.turn;
        update {schema}.job_standings set waived = waived || obstacle where job_id = target and turn = job.turn;
        update {schema}.jobs set phase = 'queued', partition_key = '', reason = null where id = target;
        perform {schema}.jobs_notify(job.name);
        generation := '{}';
    else
        turn_number := coalesce(turn_number, {schema}.job_turn_to_retry(target));
        if job.state in ('failed', 'cancelled') or not {schema}.jobs_owe_turn(job, turn_number) then
            return;
        end if;
        generation := {schema}.jobs_resume_waiting(target, turn_number, way);
    end if;
    while generation <> '{}' loop
        generation := {schema}.jobs_revive(generation, way);
    end loop;
    insert into {schema}.job_actions (job_id, turn, action, asked_at, asked_by)
    values (target, turn_number, concat_ws(' ', 'retry', way), {schema}.clock(), who);
    holder := target;
exception
    when unique_violation then
        holder := (select id from {schema}.jobs where key = job.key and name = job.name and finished_at is null);
    when sqlstate 'EC002' then
        refusal := sqlerrm;
end $$;

-- For retrying many jobs: the job itself if "whole", and then these turns of it. One turn's refusal stops no other.
create or replace function {schema}.jobs_retry_with_turns(
    target bigint, whole boolean, numbers integer[], who text, way text, out holder bigint, out refusal text
) language plpgsql as $$
declare
    turn_number integer;
    tried record;
begin
    foreach turn_number in array case when whole then array_prepend(null, numbers) else numbers end loop
        tried := {schema}.jobs_retry(target, turn_number, who, way);
        holder := coalesce(tried.holder, holder);
        refusal := coalesce(refusal, tried.refusal);
        exit when holder <> target;
    end loop;
end $$;

-- Gives failed and cancelled jobs all their attempts again, and returns the children to do the same for.
-- The journal stays, so that no finished step is repeated.
create or replace function {schema}.jobs_revive(ids bigint[], way text) returns bigint[] language plpgsql as $$
declare
    job {schema}.jobs;
    between_turns boolean;
    children bigint[] := '{}';
begin
    for job in select * from {schema}.jobs where id = any(ids) and state like any('{failed,cancelled}')
    for no key update loop
        between_turns := job.started_at is null and {schema}.job_recurs(job.id);
        perform {schema}.jobs_keep_cancelled_attempt(job) where job.state = 'cancelled';
        update {schema}.jobs
        set phase = case when phase = 'stopping' then phase when between_turns then 'between_turns' else 'queued' end,
            state = case when between_turns then 'waiting' else 'pending' end,
            -- A job cancelled while asleep keeps its run_at, so that a retry never makes it early.
            run_at = case when between_turns then run_at else greatest(run_at, {schema}.clock()) end,
            earlier_attempts = earlier_attempts + attempts, attempts = 0, error = null, finished_at = null,
            hints = hints - 'expires', keep_until = null, revision = revision + 1
        where id = job.id;
        update {schema}.job_timers set lapsed_until = {schema}.clock()
        where job_id = job.id and job.state = 'cancelled';
        perform {schema}.jobs_reopen_turn(job.id, job.turn);
        if job.replacement is null or {schema}.job_recurs(job.id) then
            children := children || {schema}.jobs_resume_waiting(job.id, job.turn, way);
        -- It was replaced, so its old fields must not run again. While it is stopping, jobs_stopped does this later.
        elsif job.phase <> 'stopping' then
            perform {schema}.jobs_start_afresh(job, job.replacement);
        end if;
        perform {schema}.jobs_notify(job.name);
    end loop;
    return children;
end $$;

-- After a retry: a job with an open wait goes back to it. Returns the children of that wait which did not succeed.
create or replace function {schema}.jobs_resume_waiting(target bigint, turn_number integer, way text)
returns bigint[] language plpgsql as $$
declare
    job {schema}.jobs;
    entry {schema}.job_journal;
begin
    select * into job from {schema}.jobs where id = target;
    job.turn := turn_number;  -- It may be waiting for another turn to end.
    perform {schema}.jobs_rewind(job, way);
    select * into entry from {schema}.job_journal where job_id = target and turn = turn_number and status = 'waiting';
    update {schema}.jobs set phase = 'sleeping', state = 'waiting', attempts = 1, run_at = entry.until
    where id = target and phase = 'queued' and turn = entry.turn;
    perform {schema}.jobs_ask_recheck(id, name) from {schema}.jobs where id = target and state like 'waiting';
    return array(select id from {schema}.jobs
                 where parent_id = target and id between entry.first_child and entry.last_child
                   and state like any('{failed,cancelled}'));
end $$;

-- Takes the turn back to its failure, or with "afresh" to its start, and gives it all its attempts.
create or replace function {schema}.jobs_rewind(job {schema}.jobs, way text) returns void language plpgsql as $$
declare
    since integer := (
        select min(horizon) from {schema}.job_journal where job_id = job.id and turn = job.turn and is_cause);
    handler bigint := (select handler_id from {schema}.job_standings where job_id = job.id and turn = job.turn);
    aftermath text := case when way is null then {schema}.job_aftermath(job.id, job.turn) end;
begin
    if aftermath is not null then
        raise 'since job % (%) failed, %', job.id, job.name, aftermath using errcode = 'EC002';
    elsif way = 'afresh' then  -- The signal that began the turn stays its first entry.
        since := (select count(*) from {schema}.job_turns
                  where job_id = job.id and number = job.turn and wake ? 'signal');
    end if;
    if since is not null then
        perform {schema}.jobs_forget_entries(job, since);
    end if;
    if handler is not null then
        perform {schema}.jobs_cancel_descendants({schema}.jobs_mark_cancelled(array[handler], keep => 86400));
    end if;
    update {schema}.job_journal
    set status = case kind when 'gather' then 'waiting' else 'retrying' end, attempts = (kind = 'gather')::integer,
        finished_at = case when kind = 'step' then finished_at end, result = null, horizon = null, is_cause = false
    where job_id = job.id and turn = job.turn and (is_cause or status = 'retrying');
    insert into {schema}.job_standings (job_id, turn) select job.id, job.turn where way = 'afresh'
    on conflict do nothing;
    update {schema}.job_standings
    set failures = 0, handler_id = null, obstacle = null,
        restart = case way when 'afresh' then gen_random_uuid() else restart end,
        waived = case way when 'afresh' then '{}' when 'anyway' then array_remove(waived || obstacle, null)
                 else waived end
    where job_id = job.id and turn = job.turn;
end $$;

-- In words, what has been done about a failure, such as a refund. To go on as if it had not would be wrong.
create or replace function {schema}.job_aftermath(target bigint, turn_number integer)
returns text language plpgsql as $$
declare
    handler bigint := (select handler_id from {schema}.job_standings where job_id = target and turn = turn_number);
    done record;
begin
    select job_id, kind, name into done from (
        select * from {schema}.job_journal where job_id = target and turn = turn_number and position >= (
            select min(horizon) from {schema}.job_journal where job_id = target and turn = turn_number and is_cause)
        union all select * from {schema}.job_journal where job_id = handler
    ) entries where kind = 'gather' or (kind in ('step', 'once') and status = 'succeeded') limit 1;
    if found then
        return case done.job_id when handler then 'its on_failure' else 'it' end || ' has ' || case done.kind
            when 'step' then 'saved the step ' || done.name when 'gather' then 'gathered ' || done.name
            else 'called ' || done.name end;
    end if;
    return (select 'its on_failure has not finished' from {schema}.jobs
            where id = handler and (finished_at is null or phase = 'stopping'));
end $$;

-- Deletes the turn's entries from the position "since" on. Signals that they took are unread again, and memories go.
create or replace function {schema}.jobs_forget_entries(job {schema}.jobs, since integer)
returns void language plpgsql as $$
declare
    entry {schema}.job_journal;
    signal record;
begin
    for entry in
        with forgotten as (
            delete from {schema}.job_journal where job_id = job.id and turn = job.turn and position >= since returning *
        )
        select * from forgotten where kind = 'memory' or (kind = 'signal' and result is not null) order by position desc
    loop
        if entry.kind = 'memory' then
            delete from {schema}.job_memories where job_id = job.id and turn = job.turn and id = (
                select max(id) from {schema}.job_memories where job_id = job.id and turn = job.turn);
            continue;
        end if;
        select * into signal from json_to_record(entry.result::json) s(name text, data json, sent_at timestamptz);
        update {schema}.job_signals set taken_at = null, data = coalesce(signal.data::text, 'null')
        where job_id = job.id and id = (
            select max(id) from {schema}.job_signals
            where job_id = job.id and name = signal.name and sent_at = signal.sent_at and taken_at is not null);
        if not found then  -- It has been pruned.
            insert into {schema}.job_signals (job_id, name, data, sent_at)
            values (job.id, signal.name, coalesce(signal.data::text, 'null'), signal.sent_at);
        end if;
    end loop;
end $$;
