-- The turns that a job owes besides those of its timers. A row of job_owed_turns is one of two things:
--   a stretch of ticks from "due" to its wake's "until", of a timer that was replaced or that were missed and retried;
--   or a failed "turn" that was retried, and waits for the one under way to end.

create or replace function {schema}.jobs_owe_ticks(timer {schema}.job_timers, first timestamptz, until timestamptz)
returns void language sql as $$
    insert into {schema}.job_owed_turns (job_id, due, wake)
    select timer.job_id, first, jsonb_build_object(
        'name', nullif(timer.name, ''), 'timer', timer.spec - 'jitter', 'armed_at', timer.armed_at, 'due', first,
        'until', until, 'number', timer.fires + 1
    ) || case when first <= timer.lapsed_until then jsonb '{"catch_up": "latest"}' else '{}' end
    where first <= until
$$;

-- When the unnamed timer stopped counting, if a replace has brought another schedule that waits for the turn's end.
create or replace function {schema}.job_timer_stopped_at(job {schema}.jobs) returns timestamptz language sql as $$
    select coalesce(job.replacement ->> 'since', job.replacement ->> 'at')::timestamptz
    where job.replacement -> 'timer' <> 'null'
$$;

-- Accounts for the other ticks of a turn that has ended: see Details in store/jobs/attempts.py.
create or replace function {schema}.jobs_account_for_ticks(inout job {schema}.jobs, details jsonb)
language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    missed jsonb := details -> 'missed';
    others jsonb;
begin
    if details ? 'owed_from' then
        perform {schema}.jobs_owe_ticks(t, (details ->> 'owed_from')::timestamptz, {schema}.job_timer_stopped_at(job))
        from {schema}.job_timers t where job_id = job.id and name = '';
    end if;
    update {schema}.job_turns set wake = wake || '{"accounted": true}'
    where job_id = job.id and number = job.turn and details ?| '{missed, next_owed}'
    returning wake - '{accounted, restart, at}'::text[] into others;
    if details ? 'next_owed' then
        insert into {schema}.job_owed_turns (job_id, due, wake)
        values (job.id, (details ->> 'next_owed')::timestamptz, others || jsonb_build_object(
            'due', details -> 'next_owed', 'number', (others -> 'number')::integer + 1));
    end if;
    if missed is not null then
        update {schema}.jobs set turns = greatest(turns, turn) + 1 where id = job.id returning * into job;
        insert into {schema}.job_turns (
            job_id, number, status, unresolved, wake, version, error, started_at, finished_at, keep_until)
        values (job.id, job.turns, 'missed', true, others || (missed - '{why, keep}'::text[]), job.version,
                missed ->> 'why', moment, moment, moment + make_interval(secs => (missed -> 'keep')::float8));
    end if;
end $$;

-- The failed and missed turns that nobody has retried or dismissed.
create or replace view {schema}.jobs_unresolved_turns as
select job_id, number, status, error, finished_at from {schema}.job_turns
where unresolved and status in ('failed', 'missed');

-- The turn that a retry means when it names none: the last that failed, or else the last that was missed.
create or replace function {schema}.job_turn_to_retry(target bigint) returns integer language plpgsql as $$
begin
    return (select coalesce(max(number) filter (where status = 'failed'), max(number))
            from {schema}.jobs_unresolved_turns where job_id = target);
end $$;

-- Has a failed turn run again, or each wake-up of a missed one run, as soon as no other is under way.
-- False if the turn is neither, or has been retried already. The caller has locked the job.
create or replace function {schema}.jobs_owe_turn(job {schema}.jobs, turn_number integer)
returns boolean language plpgsql as $$
declare
    past {schema}.job_turns;
begin
    update {schema}.job_turns
    set unresolved = false, status = case status when 'missed' then 'retried' else status end,
        keep_until = case status when 'missed' then coalesce(nullif(keep_until, {schema}.never()), finished_at) end
    where job_id = job.id and number = turn_number and status in ('failed', 'missed') and keep_until is not null
    returning * into past;
    if not found then
        return false;
    elsif past.status = 'failed' then
        insert into {schema}.job_owed_turns (job_id, turn) values (job.id, turn_number);
    else
        insert into {schema}.job_owed_turns (job_id, due, wake)
        values (job.id, (past.wake ->> 'due')::timestamptz, past.wake - 'count' || jsonb_build_object(
            'retried', true, 'catch_up', 'all', 'timer', (past.wake -> 'timer') - 'jitter' || '{"max_fires": null}'));
    end if;
    update {schema}.jobs set revision = revision + 1 where id = job.id;
    if job.state = 'succeeded' then  -- It comes back for this turn alone.
        perform {schema}.jobs_leave_turn(job);
        update {schema}.job_timers set due = {schema}.never(), tick = null where job_id = job.id;
        update {schema}.jobs set phase = 'between_turns', state = 'waiting', finished_at = null, keep_until = null
        where id = job.id;
    end if;
    if job.state = 'succeeded' or {schema}.job_between_turns(job) then
        perform {schema}.jobs_await_next_turn(job.id), {schema}.jobs_notify(job.name);
    end if;
    return true;
end $$;

-- Takes these turns off the list of problems. They can still be retried until they are pruned. False if none was on it.
create or replace function {schema}.jobs_dismiss(target bigint, numbers integer[], who text)
returns boolean language plpgsql {by_index} as $$
begin
    with dismissed as (
        update {schema}.job_turns
        set unresolved = false, keep_until = coalesce(nullif(keep_until, {schema}.never()), finished_at)
        where job_id = target and number = any(numbers) and unresolved returning number
    )
    insert into {schema}.job_actions (job_id, turn, action, asked_at, asked_by)
    select target, max(number), 'dismiss', {schema}.clock(), who from dismissed having count(*) > 0;
    return found;
end $$;
