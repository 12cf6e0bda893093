-- The turns of a recurring job, which its timers and the signals that it listens for begin.
-- The worker works out when each timer is next due.

create or replace function {schema}.jobs_await_next_turn(target bigint) returns void language plpgsql as $$
begin
    update {schema}.jobs
    set phase = 'between_turns', state = 'waiting', partition_key = '', started_at = null, attempts = 0,
        earlier_attempts = 0, reason = null, affinity = null, least_version = version,
        run_at = coalesce((select min(due) from {schema}.job_timers where job_id = target), {schema}.never())
    where id = target;
    perform {schema}.jobs_wake(target);
end $$;

-- Notes why the turn begins: the timer that has been due longest, or a signal that came before that.
create or replace function {schema}.jobs_begin_turn(job {schema}.jobs, class_version integer)
returns void language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    timer {schema}.job_timers;
    signal {schema}.job_signals;
    wake jsonb;
begin
    select * into timer from {schema}.job_timers where job_id = job.id order by due, name limit 1;
    select s.* into signal
    from {schema}.job_listeners l, {schema}.job_next_signal(job.id, signals, coalesce(timer.due, {schema}.never())) s
    where l.job_id = job.id;
    if signal.id is not null then
        wake := jsonb_build_object('signal', signal.id, 'at', signal.sent_at);
        insert into {schema}.job_journal (
            job_id, turn, position, kind, name, status, result, version, started_at, finished_at)
        values (job.id, job.turn, 0, 'signal', signal.name, 'succeeded', {schema}.jobs_take_signal(signal),
            class_version,
                moment, moment);
    elsif timer.name is not null then
        wake := jsonb_build_object(
            'name', nullif(timer.name, ''), 'timer', timer.spec, 'armed_at', timer.armed_at,
            'due', least(timer.due, job.run_at), 'at', moment, 'number', timer.fires + 1);
        update {schema}.job_timers set fires = fires + 1, due = null, tick = null
        where job_id = job.id and name = timer.name;
    end if;
    insert into {schema}.job_turns (job_id, number, status, wake, version, started_at)
    values (job.id, job.turn, 'running', wake, class_version, coalesce(signal.sent_at, moment));
    update {schema}.jobs set least_version = class_version, progress = null, warning = null, revision = revision + 1
    where id = job.id;
end $$;

create or replace function {schema}.jobs_record_turn(job {schema}.jobs, ending text, kept_until timestamptz)
returns void language plpgsql as $$
begin
    insert into {schema}.job_turns (
        job_id, number, status, version, error, warning, result, started_at, finished_at, keep_until)
    values (job.id, job.turn, ending, job.version, job.error, job.warning, job.result, job.created_at, {schema}.clock(),
            kept_until)
    on conflict (job_id, number) do update
    set status = ending, error = job.error, warning = job.warning, result = job.result,
        finished_at = excluded.finished_at, keep_until = kept_until;
end $$;

create or replace function {schema}.jobs_reopen_turn(target bigint, turn_number integer) returns void language sql as $$
    update {schema}.job_turns set status = 'running', finished_at = null, keep_until = null
    where job_id = target and number = turn_number
$$;

-- Moves on from a turn that has been recorded. Only one that failed may run again, and so needs its results.
create or replace function {schema}.jobs_leave_turn(inout job {schema}.jobs) language plpgsql as $$
begin
    update {schema}.job_journal set result = null
    where job_id = job.id and turn = job.turn and result is not null and job.error is null;
    delete from {schema}.job_standings where job_id = job.id and turn = job.turn and job.error is null;
    update {schema}.jobs
    set turns = greatest(turns, turn), turn = greatest(turns, turn) + 1,
        -- The job's own error is that of its last turn, which a rerun need not be.
        error = (select error from {schema}.job_turns where job_id = job.id and number = greatest(turns, turn))
    where id = job.id returning * into job;
end $$;

-- The move end_turn. "timers" are all that the job has from now on. A change that was set aside takes effect here.
create or replace function {schema}.jobs_end_turn(job {schema}.jobs, timers jsonb) returns void language plpgsql as $$
begin
    with given as (select * from jsonb_populate_recordset(null::{schema}.job_timers, timers)), ended as (
        delete from {schema}.job_timers where job_id = job.id and name not in (select name from given)
    )
    insert into {schema}.job_timers as t (job_id, name, spec, armed_at, fires, due, tick)
    select job.id, name, spec, armed_at, fires, due, tick from given
    on conflict (job_id, name) do update
    set spec = excluded.spec, armed_at = excluded.armed_at, fires = excluded.fires, due = excluded.due,
        tick = excluded.tick
    where t is distinct from excluded;
    perform {schema}.jobs_take_fields(job.id, job.replacement) where job.replacement is not null;
    perform {schema}.jobs_await_next_turn(job.id);
end $$;

-- Runs a failed turn again, with its wake-up and its journal. The timers keep their places. False if it did not fail.
create or replace function {schema}.jobs_rerun_turn(job {schema}.jobs, turn_number integer)
returns boolean language plpgsql as $$
declare
    began_under integer;
begin
    select version into began_under from {schema}.job_turns
    where job_id = job.id and number = turn_number and status = 'failed' for no key update;
    if not found then
        return false;
    end if;
    perform {schema}.jobs_reopen_turn(job.id, turn_number);
    update {schema}.jobs
    set phase = 'queued', state = 'pending', partition_key = '', run_at = {schema}.clock(),
        started_at = {schema}.clock(),
        error = null, turn = turn_number, least_version = greatest(version, began_under), revision = revision + 1,
        earlier_attempts = (select coalesce(max(attempt), 0) from {schema}.job_errors
                            where job_id = job.id and turn = turn_number)
    where id = job.id;
    perform {schema}.jobs_notify(job.name);
    return true;
end $$;

-- Sets one timer, or with a null spec ends it. An equal one changes nothing. "evicted" are spent ones to forget.
create or replace function {schema}.jobs_arm(target bigint, timer_name text, new_spec jsonb, evicted text[])
returns setof {schema}.jobs language plpgsql {by_index} as $$
begin
    delete from {schema}.job_timers
    where job_id = target and (name = any(evicted) or (name = timer_name and spec is distinct from new_spec));
    insert into {schema}.job_timers (job_id, name, spec, armed_at)
    select target, timer_name, new_spec, {schema}.clock() where new_spec is not null on conflict do nothing;
    return query select * from {schema}.jobs where id = target;
end $$;

create or replace function {schema}.jobs_listen_for(target bigint, names text[])
returns setof {schema}.jobs language plpgsql {by_index} as $$
begin
    delete from {schema}.job_listeners where job_id = target;
    insert into {schema}.job_listeners select target, names where names is not null;
    return query select * from {schema}.jobs where id = target;
end $$;
