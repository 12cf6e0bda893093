-- The turns of a recurring job, which its timers and the signals that it listens for begin.
-- The worker works out when each timer is next due.

create or replace function {schema}.jobs_await_next_turn(target bigint) returns void language plpgsql as $$
declare
    retried integer;
begin
    perform {schema}.jobs_spend_stopped_timers(target);
    update {schema}.jobs
    set phase = 'between_turns', state = 'waiting', partition_key = '', started_at = null, attempts = 0,
        earlier_attempts = 0, reason = null, affinity = null, least_version = version,
        run_at = greatest(
            least((select min(due) from {schema}.job_timers where job_id = target),
                  (select min(due) from {schema}.job_owed_turns where job_id = target), {schema}.never()),
            (select timers_from from {schema}.job_listeners where job_id = target))
    where id = target;
    delete from {schema}.job_owed_turns
    where job_id = target
      and turn = (select min(turn) from {schema}.job_owed_turns where job_id = target) returning turn into retried;
    if found then
        perform {schema}.jobs_rerun_turn(target, retried);
    else
        perform {schema}.jobs_forget_past_fields(target), {schema}.jobs_wake(target);
    end if;
end $$;

-- Notes why the turn begins: the wake-up that has been due longest, or a signal that came before that.
-- fired_for in jobs/timer.py works out from a timer's wake which tick the turn is for.
create or replace function {schema}.jobs_begin_turn(job {schema}.jobs, class_version integer, catch_up text)
returns void language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    timer {schema}.job_timers;
    owed {schema}.job_owed_turns;
    signal {schema}.job_signals;
    wake jsonb;
begin
    select * into timer from {schema}.job_timers where job_id = job.id order by due, name limit 1;
    select * into owed from {schema}.job_owed_turns where job_id = job.id and due is not null order by due, id limit 1;
    select s.* into signal
    from {schema}.job_listeners l,
         {schema}.job_next_signal(
             job.id, signals, greatest(least(timer.due, owed.due, {schema}.never()), timers_from)) s
    where l.job_id = job.id;
    -- Counted from when the turn was due, if it began on time, so that the spacing does not drift.
    if signal.id is null then
        update {schema}.job_listeners
        set timers_from = make_interval(secs => spacing)
            + case when job.run_at > moment - interval '1 second' then job.run_at else moment end
        where job_id = job.id and spacing is not null;
    end if;
    if signal.id is not null then
        wake := jsonb_build_object('signal', signal.id, 'at', signal.sent_at);
        insert into {schema}.job_journal (
            job_id, turn, position, kind, name, status, result, version, started_at, finished_at)
        values (job.id, job.turn, 0, 'signal', signal.name, 'succeeded', {schema}.jobs_take_signal(signal),
                class_version, moment, moment);
    elsif owed.due <= coalesce(timer.due, owed.due) then
        wake := jsonb_build_object('catch_up', catch_up) || owed.wake || jsonb_build_object('at', moment);
        delete from {schema}.job_owed_turns where job_id = job.id and id = owed.id;
    elsif timer.name is not null then
        wake := jsonb_build_object(
            'name', nullif(timer.name, ''), 'timer', timer.spec, 'armed_at', timer.armed_at,
            'due', least(timer.due, job.run_at), 'at', moment, 'number', timer.fires + 1,
            'catch_up', case when timer.due <= timer.lapsed_until then 'latest' else catch_up end);
        update {schema}.job_timers set fires = fires + 1, due = null, tick = null
        where job_id = job.id and name = timer.name;
    end if;
    insert into {schema}.job_turns (job_id, number, status, wake, version, started_at)
    values (job.id, job.turn, 'running', wake || jsonb_build_object('restart', job.restart), class_version,
            coalesce(signal.sent_at, moment));
    update {schema}.jobs set least_version = class_version, progress = null, warning = null, revision = revision + 1
    where id = job.id;
end $$;

create or replace function {schema}.jobs_record_turn(job {schema}.jobs, ending text, kept_until timestamptz)
returns void language plpgsql as $$
begin
    insert into {schema}.job_turns (
        job_id, number, status, unresolved, version, error, warning, result, started_at, finished_at, keep_until)
    values (job.id, job.turn, ending, ending = 'failed', job.version, job.error, job.warning, job.result,
            job.created_at, {schema}.clock(), kept_until)
    on conflict (job_id, number) do update
    set status = ending, unresolved = excluded.unresolved, error = job.error, warning = job.warning,
        result = job.result, finished_at = excluded.finished_at, keep_until = kept_until;
end $$;

create or replace function {schema}.jobs_reopen_turn(target bigint, turn_number integer) returns void language sql as $$
    update {schema}.job_turns set status = 'running', unresolved = false, keep_until = null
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
        error = (select error from {schema}.job_turns where job_id = job.id and status not in ('missed', 'retried')
                 order by number desc limit 1)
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

-- Runs a failed turn again, with its wake-up and its journal. The timers keep their places.
create or replace function {schema}.jobs_rerun_turn(target bigint, turn_number integer)
returns void language plpgsql as $$
begin
    perform {schema}.jobs_reopen_turn(target, turn_number);
    update {schema}.jobs j
    set phase = 'queued', state = 'pending', partition_key = '', run_at = {schema}.clock(),
        started_at = {schema}.clock(), error = null, turn = turn_number, revision = revision + 1,
        least_version = greatest(j.version, (select version from {schema}.job_turns
                                             where job_id = target and number = turn_number)),
        earlier_attempts = (select coalesce(max(attempt), 0) from {schema}.job_errors
                            where job_id = target and turn = turn_number)
    where id = target;
end $$;

-- Sets one timer, or with a null spec ends it. An equal one changes nothing. "evicted" are spent ones to forget.
-- The timer that it replaces still owes its ticks from "owed_from" on.
create or replace function {schema}.jobs_arm(
    target bigint, timer_name text, new_spec jsonb, evicted text[], owed_from timestamptz
) returns setof {schema}.jobs language plpgsql {by_index} as $$
begin
    perform {schema}.jobs_owe_ticks(t, owed_from, least({schema}.clock(), case t.name when '' then (
        select {schema}.job_timer_stopped_at(j) from {schema}.jobs j where id = target) end))
    from {schema}.job_timers t where job_id = target and name = timer_name and spec <> new_spec;
    delete from {schema}.job_owed_turns o
    where job_id = target and new_spec is null and {schema}.job_is_owed_by(o, timer_name);
    delete from {schema}.job_timers
    where job_id = target and (name = any(evicted) or (name = timer_name and spec is distinct from new_spec));
    insert into {schema}.job_timers (job_id, name, spec, armed_at)
    select target, timer_name, new_spec, {schema}.clock() where new_spec is not null on conflict do nothing;
    return query select * from {schema}.jobs where id = target;
end $$;

create or replace function {schema}.jobs_listen_for(target bigint, names text[], seconds_apart float8)
returns setof {schema}.jobs language plpgsql {by_index} as $$
begin
    delete from {schema}.job_listeners where job_id = target and names is null;
    insert into {schema}.job_listeners select target, names, seconds_apart where names is not null
    on conflict (job_id) do update set signals = names, spacing = seconds_apart;
    return query select * from {schema}.jobs where id = target;
end $$;
