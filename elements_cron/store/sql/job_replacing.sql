-- replace=True. A "change" is what it asks for: fields with their hints and shape, version, timer, run_at, and
-- "at", the instant at which it came. If jitter puts run_at off, "tick" is what it stands for.
-- A tick that has passed is owed, whatever changes after it.

create or replace function {schema}.job_is_unchanged_by(job {schema}.jobs, change jsonb)
returns boolean language plpgsql as $$
begin
    return job.replacement is null and change -> 'fields' = job.fields and change -> 'version' = to_jsonb(job.version)
        and change -> 'hints' = coalesce(job.hints, 'null')
        and exists (select from {schema}.job_timers where job_id = job.id and name = '' and spec = change -> 'timer');
end $$;

-- When a change takes effect depends on the job's phase. The caller has locked the job.
create or replace function {schema}.jobs_change(job {schema}.jobs, change jsonb) returns void language plpgsql as $$
declare
    between_turns boolean := {schema}.job_between_turns(job);
    timer {schema}.job_timers;
    unfired_one_shot boolean;
begin
    select * into timer from {schema}.job_timers where job_id = job.id and name = '';
    -- If a one-shot timer that has yet to fire were kept, the job would run at its old time and at its new one.
    unfired_one_shot := between_turns and change -> 'timer' = 'null' and timer.spec -> 'max_fires' = '1'
        and job.run_at > (change ->> 'at')::timestamptz
        and not exists (select from {schema}.job_timers where job_id = job.id and name <> '')
        and not exists (select from {schema}.job_listeners where job_id = job.id)
        and not exists (select from {schema}.job_owed_turns where job_id = job.id);
    perform {schema}.jobs_keep_past_fields(job, change);
    if between_turns and unfired_one_shot is not true then
        perform {schema}.jobs_change_next_turn(job.id, timer, change);
    elsif job.phase in ('running', 'stopping') or (not between_turns and {schema}.job_recurs(job.id)) then
        perform {schema}.jobs_set_change_aside(job, timer, change);
    else
        perform {schema}.jobs_start_afresh(job, change);
    end if;
end $$;

create or replace function {schema}.jobs_change_next_turn(target bigint, timer {schema}.job_timers, change jsonb)
returns void language plpgsql as $$
begin
    perform {schema}.jobs_take_fields(target, change);
    if change -> 'timer' <> 'null' and change -> 'timer' is distinct from timer.spec then
        perform {schema}.jobs_owe_ticks(timer, coalesce(timer.tick, timer.due), (change ->> 'at')::timestamptz);
        delete from {schema}.job_timers where job_id = target and name = '';
        perform {schema}.jobs_arm_from_change(target, change);
    end if;
    perform {schema}.jobs_await_next_turn(target);
end $$;

create or replace function {schema}.jobs_take_fields(target bigint, change jsonb) returns void language sql as $$
    update {schema}.jobs
    set fields = change -> 'fields', hints = nullif(change -> 'hints', 'null'), shape = change ->> 'shape',
        version = (change -> 'version')::integer, replacement = null
    where id = target
$$;

create or replace function {schema}.jobs_arm_from_change(target bigint, change jsonb) returns void language sql as $$
    insert into {schema}.job_timers (job_id, name, spec, armed_at, due, tick)
    select target, '', timer, at, run_at, tick
    from jsonb_to_record(change) c(timer jsonb, at timestamptz, run_at timestamptz, tick timestamptz)
    where timer is not null
$$;

-- Keeps the change in jobs.replacement until the attempt or the turn ends. The new revision makes the worker notice.
create or replace function {schema}.jobs_set_change_aside(job {schema}.jobs, timer {schema}.job_timers, change jsonb)
returns void language plpgsql as $$
declare
    earlier jsonb := job.replacement;
    earlier_timer jsonb := nullif(earlier -> 'timer', 'null');
    earlier_tick timestamptz := coalesce(earlier ->> 'tick', earlier ->> 'run_at');
    new_timer jsonb := nullif(change -> 'timer', 'null');
begin
    if earlier_timer = coalesce(new_timer, earlier_timer) then
        -- The schedule that waits is unchanged, so it keeps counting from when it came.
        change := earlier || (change - '{timer,run_at,tick,at}'::text[]);
    else
        -- "since" is when the present timer stopped counting.
        change := change || jsonb_build_object('since', coalesce(
            earlier ->> 'since',
            case when new_timer is not null and new_timer is distinct from timer.spec then change ->> 'at' end));
        if earlier_timer is not null and earlier ->> 'since' is not null then
            select job.id, '', earlier_timer, earlier ->> 'at', 0
            into timer.job_id, timer.name, timer.spec, timer.armed_at, timer.fires;
            perform {schema}.jobs_owe_ticks(timer, earlier_tick, (change ->> 'at')::timestamptz);
        end if;
    end if;
    update {schema}.jobs set replacement = change, revision = revision + 1 where id = job.id;
end $$;

-- The job becomes what the change would have made as a new job. It keeps only its id, keys, unread signals and history.
create or replace function {schema}.jobs_start_afresh(job {schema}.jobs, change jsonb)
returns void language plpgsql as $$
declare
    recurs boolean := change -> 'timer' <> 'null';
begin
    delete from {schema}.job_turns where job_id = job.id and number = job.turn and status = 'running';
    delete from {schema}.job_journal where job_id = job.id and turn = job.turn;
    delete from {schema}.job_standings where job_id = job.id and turn = job.turn;
    delete from {schema}.job_past_fields where job_id = job.id and last_turn > job.turns;
    delete from {schema}.job_memories where job_id = job.id;
    delete from {schema}.job_listeners where job_id = job.id;
    delete from {schema}.job_timers where job_id = job.id;
    perform {schema}.jobs_arm_from_change(job.id, change), {schema}.jobs_take_fields(job.id, change);
    update {schema}.jobs
    set phase = case when recurs then 'between_turns' else 'queued' end,
        state = case when recurs then 'waiting' else 'pending' end,
        least_version = (change -> 'version')::integer, run_at = (change ->> 'run_at')::timestamptz,
        partition_key = '', reason = null, affinity = null, started_at = null, attempts = 0, earlier_attempts = 0,
        turn = turns + 1, revision = revision + 1, restart = gen_random_uuid(),
        result = null, unsaved = null, error = null, warning = null, progress = null
    where id = job.id;
    perform {schema}.jobs_cancel_descendants(array[job.id]);
    perform {schema}.jobs_recheck_order(array[job.id]);
end $$;
