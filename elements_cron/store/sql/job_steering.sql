-- What an operator does to a job that has not finished, and what they are told of one that has failed.

-- Brings forward those that are delayed or in a backoff, and returns their ids. A wait or a timer is the job's own
-- choice of when to act, so it stays.
create or replace function {schema}.jobs_run_now(ids bigint[], who text)
returns bigint[] language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    moved bigint[];
begin
    with brought as (
        update {schema}.jobs j set run_at = moment where id = any(ids) and {schema}.job_is_put_off(j, moment)
        returning id, turn
    ), recorded as (
        insert into {schema}.job_actions (job_id, turn, action, asked_at, asked_by)
        select id, turn, 'run', moment, who from brought
    )
    select coalesce(array_agg(id), '{}') into moved from brought;
    perform {schema}.jobs_notify(name) from (select distinct name from {schema}.jobs where id = any(moved)) classes;
    return moved;
end $$;

-- After RetryLater a job sleeps too, but its journal does not end in a wait that is still open.
create or replace function {schema}.job_is_put_off(job {schema}.jobs, moment timestamptz)
returns boolean language sql stable as $$
    select job.run_at > moment and (job.phase = 'queued' or (job.phase = 'sleeping' and (
        select status = 'waiting' or (kind = 'wait' and until > moment) from {schema}.job_journal
        where job_id = job.id and turn = job.turn order by position desc limit 1) is not true))
$$;

-- Returns stopped, ended if it had, unknown, or replaced if a new schedule is waiting to take its place.
-- A running job writes its timers with no lock, and must not wait for ours. So the record of this action is all that
-- stops the timer until the turn is over.
create or replace function {schema}.jobs_stop_timer(target bigint, timer_name text, keep float8, who text)
returns text language plpgsql {by_index} as $$
declare
    job {schema}.jobs;
    timer {schema}.job_timers;
begin
    select * into job from {schema}.jobs where id = target for no key update;
    select * into timer from {schema}.job_timers where job_id = target and name = timer_name;
    if timer_name = '' and job.replacement -> 'timer' <> 'null' and job.finished_at is null then
        return 'replaced';
    elsif timer.name is null then
        return 'unknown';
    elsif job.finished_at is not null or timer.due = {schema}.never() or {schema}.job_timer_is_stopped(timer) then
        return 'ended';
    elsif {schema}.job_between_turns(job) and not {schema}.job_wakes_without(target, timer_name) then
        perform {schema}.jobs_cancel(array[target], keep, who);
        return 'stopped';
    end if;
    insert into {schema}.job_actions (job_id, action, asked_at, asked_by, detail)
    values (target, 'stop', {schema}.clock(), who,
            jsonb_build_object('timer', timer_name, 'armed_at', timer.armed_at, 'spec', timer.spec));
    update {schema}.jobs set revision = revision + 1 where id = target;
    perform {schema}.jobs_await_next_turn(target), {schema}.jobs_notify(job.name) where {schema}.job_between_turns(job);
    return 'stopped';
end $$;

create or replace function {schema}.job_timer_is_stopped(timer {schema}.job_timers)
returns boolean language plpgsql stable as $$
begin
    return exists (
        select from {schema}.job_actions
        where job_id = timer.job_id and action = 'stop' and detail ->> 'timer' = timer.name
          and detail -> 'spec' = timer.spec and (detail ->> 'armed_at')::timestamptz = timer.armed_at);
end $$;

-- A stopped timer is left spent, not deleted, so that a run which arms it at each turn does not start it again.
create or replace function {schema}.jobs_spend_stopped_timers(target bigint) returns void language plpgsql as $$
begin
    if exists (select from {schema}.job_actions where job_id = target and action = 'stop') then
        update {schema}.job_timers t set due = {schema}.never(), tick = null
        where job_id = target and due is distinct from {schema}.never() and {schema}.job_timer_is_stopped(t);
        delete from {schema}.job_owed_turns o where job_id = target and {schema}.job_is_no_longer_owed(o);
    end if;
end $$;

create or replace function {schema}.job_is_no_longer_owed(owed {schema}.job_owed_turns)
returns boolean language plpgsql stable as $$
begin
    return exists (select from {schema}.job_timers t where job_id = owed.job_id
                   and {schema}.job_is_owed_by(owed, t.name) and {schema}.job_timer_is_stopped(t));
end $$;

-- Whether an owed turn ends with this timer. One that somebody has retried runs even if the timer is stopped.
create or replace function {schema}.job_is_owed_by(owed {schema}.job_owed_turns, timer_name text)
returns boolean language sql immutable as $$
    select owed.turn is null and owed.wake ->> 'retried' is null and coalesce(owed.wake ->> 'name', '') = timer_name
$$;

create or replace function {schema}.job_wakes_without(target bigint, timer_name text)
returns boolean language plpgsql as $$
begin
    return exists (select from {schema}.job_listeners where job_id = target)
        or exists (select from {schema}.job_timers t where job_id = target and name <> timer_name
                   and due is distinct from {schema}.never() and not {schema}.job_timer_is_stopped(t))
        or exists (select from {schema}.job_owed_turns o
                   where job_id = target and not {schema}.job_is_owed_by(o, timer_name));
end $$;

-- Records a cancelled attempt for the job's page. It has no row in job_errors, and a retry overwrites the job's row.
create or replace function {schema}.jobs_keep_cancelled_attempt(job {schema}.jobs) returns void language plpgsql as $$
begin
    insert into {schema}.job_actions (job_id, turn, action, asked_at, detail)
    select job.id, job.turn, 'revive', {schema}.clock(), jsonb_build_object(
        'attempt', job.earlier_attempts + job.attempts, 'started_at', job.started_at, 'ended_at', job.finished_at,
        'worker', job.worker)
    where job.attempts > 0 and job.started_at is not null and not exists (
        select from {schema}.job_errors where job_id = job.id and started_at = job.started_at);
end $$;

-- The children that a retry of this turn would retry too.
create or replace function {schema}.job_children_of_failure(target bigint, turn_number integer)
returns setof {schema}.jobs language plpgsql stable {by_index} as $$
begin
    return query
    select c.* from {schema}.job_journal e
    join {schema}.jobs c on c.parent_id = target and c.id between e.first_child and e.last_child
    where e.job_id = target and e.first_child is not null and e.turn = turn_number
      and (e.is_cause or e.status = 'waiting');
end $$;

-- Why a plain retry would be refused, for the turn's own sake or for that of a descendant.
create or replace function {schema}.job_retry_refusal(target bigint, turn_number integer)
returns text language plpgsql as $$
declare
    refusal text := {schema}.job_aftermath(target, turn_number);
    child record;
begin
    for child in
        select id, turn from {schema}.job_children_of_failure(target, turn_number)
        where refusal is null and state in ('failed', 'cancelled')
    loop
        refusal := 'since its child #' || child.id || ' failed, ' || {schema}.job_retry_refusal(child.id, child.turn);
        exit when refusal is not null;
    end loop;
    return refusal;
end $$;
