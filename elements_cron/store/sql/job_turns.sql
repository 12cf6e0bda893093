-- The turns of a recurring job. Its unnamed timer has columns of its own, its named ones are in "timers", and
-- "listens" names the signals that begin a turn. The worker works out when each timer is next due.

-- Puts the job between turns. "due" is the next wake-up of its unnamed timer.
create or replace function {schema}.jobs_await_next_turn(target bigint, due timestamptz)
returns void language plpgsql as $$
begin
    update {schema}.jobs
    set state = 'waiting', attempts = 0, started_at = null, reason = null, affinity = null, earlier_attempts = 0,
        lane_key = {schema}.job_lane_kept(lane_key, lease_until), least_version = version, turn_version = null,
        run_at = least(due, (select min((value ->> 'due')::timestamptz) from jsonb_each(timers)), {schema}.never()),
        timer_due = case when timers is not null or listens is not null then coalesce(due, {schema}.never()) end
    where id = target;
    perform {schema}.jobs_rouse(target);
end $$;

-- Notes why the turn begins: the timer that has been due longest, or a signal that came before that.
create or replace function {schema}.jobs_begin_turn(job {schema}.jobs, class_version integer)
returns void language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    first record;
    signal {schema}.job_signals;
begin
    select * into first from (
        select null as name, job.timer as spec, job.armed_at, job.fires, coalesce(job.timer_due, job.run_at) as due
        where job.timer is not null
        union all
        select key, value -> 'spec', (value ->> 'armed_at')::timestamptz, (value -> 'fires')::integer,
               (value ->> 'due')::timestamptz
        from jsonb_each(job.timers)
    ) timers order by due, name nulls first limit 1;
    if job.listens is not null then
        signal := {schema}.jobs_take_signal(job.id, job.listens, first.due);
    end if;
    if signal.id is not null then
        job.wake := jsonb_build_object('signal', signal.id, 'at', signal.sent_at);
        job.journal_length := 1;
        insert into {schema}.job_journal (job_id, position, kind, name, result, started_at, finished_at)
        values (job.id, 0, 'signal', signal.name, {schema}.signal_entry(signal), moment, moment);
    else
        job.wake := jsonb_build_object(
            'name', first.name, 'timer', first.spec, 'armed_at', first.armed_at, 'due', first.due, 'at', moment,
            'number', first.fires + 1);
        if first.name is null then
            job.fires := job.fires + 1;
            job.timer_due := null;
        else
            job.timers := jsonb_set(job.timers, array[first.name],
                                    (job.timers -> first.name) - 'due' || jsonb_build_object('fires', first.fires + 1));
        end if;
    end if;
    update {schema}.jobs
    set wake = job.wake, journal_length = job.journal_length, fires = job.fires, timer_due = job.timer_due,
        timers = job.timers, turn_version = class_version, least_version = class_version,
        progress = null, warning = null
    where id = job.id;
end $$;

create or replace function {schema}.jobs_record_turn(job {schema}.jobs, ending text, kept_until timestamptz)
returns void language plpgsql as $$
begin
    insert into {schema}.job_turns (
        job_id, number, status, wake, version, error, warning, result, started_at, finished_at, keep_until)
    values (
        job.id, {schema}.job_turn(job), ending, job.wake, coalesce(job.turn_version, job.version), job.error,
        job.warning, job.result, coalesce((job.wake ->> 'at')::timestamptz, job.created_at), {schema}.clock(),
        kept_until)
    on conflict (job_id, number) do update
    set status = ending, error = job.error, warning = job.warning, result = job.result,
        finished_at = excluded.finished_at, keep_until = kept_until;
end $$;

-- The moves end_turn and restart. A change that was set aside takes effect here.
create or replace function {schema}.jobs_end_turn(job {schema}.jobs, outcome jsonb) returns void language plpgsql as $$
declare
    failed boolean := outcome ? 'failure';
    change jsonb := job.replacement;
begin
    if job.wake is not null or {schema}.job_recurs(job) then
        perform {schema}.jobs_record_turn(
            job, case when failed then 'failed' else 'succeeded' end,
            {schema}.clock() + make_interval(secs => (outcome -> 'keep')::float8));
        if job.journal_length > 0 then  -- Only a turn that may run again needs its results.
            insert into {schema}.job_past_journal
            select job_id, {schema}.job_turn(job), position, kind, name, case when failed then result end, until,
                   started_at, finished_at, signals, first_child, last_child, children_left
            from {schema}.job_journal where job_id = job.id and position < job.journal_length;
        end if;
        update {schema}.jobs set turns = turns + 1 where id = job.id and rerun is null;
    end if;
    if outcome ->> 'move' = 'restart' then
        perform {schema}.jobs_start_afresh(job.id, change);
        return;
    end if;
    delete from {schema}.job_journal where job_id = job.id;
    if outcome ? 'rearms' then
        job.timer := change -> 'timer';
        job.armed_at := change ->> 'at';
        job.fires := 0;
    end if;
    if job.rerun < job.turns then  -- The job's own error is that of its last turn.
        job.error := (select error from {schema}.job_turns where job_id = job.id and number = job.turns);
    end if;
    update {schema}.jobs
    set wake = null, rerun = null, journal_length = 0, revision = revision + 1, replacement = null, error = job.error,
        fields = coalesce(change -> 'fields', fields), version = coalesce((change -> 'version')::integer, version),
        timer = job.timer, armed_at = job.armed_at, fires = job.fires, timers = outcome -> 'timers',
        timer_tick = (outcome ->> 'timer_tick')::timestamptz
    where id = job.id;
    perform {schema}.jobs_await_next_turn(job.id, (outcome ->> 'timer_due')::timestamptz);
end $$;

-- Runs a failed turn again, with its wake-up and its journal. The timers keep their places. False if it did not fail.
create or replace function {schema}.jobs_rerun_turn(job {schema}.jobs, turn_number integer)
returns boolean language plpgsql as $$
declare
    failed {schema}.job_turns;
    entries integer;
begin
    select * into failed from {schema}.job_turns
    where job_id = job.id and number = turn_number and status = 'failed' for no key update;
    if not found then
        return false;
    end if;
    with past as (delete from {schema}.job_past_journal where job_id = job.id and turn = turn_number returning *)
    insert into {schema}.job_journal (
        job_id, position, kind, name, result, until, started_at, finished_at, signals, first_child, last_child,
        children_left)
    select job_id, position, kind, name, result, until, started_at, finished_at, signals, first_child, last_child,
           children_left
    from past;
    get diagnostics entries = row_count;
    update {schema}.jobs
    set state = 'pending', run_at = {schema}.clock(), started_at = {schema}.clock(), error = null,
        lane_key = {schema}.job_lane_kept(lane_key, lease_until),
        timer_due = coalesce(timer_due, run_at), rerun = turn_number, wake = failed.wake, journal_length = entries,
        turn_version = failed.version, least_version = greatest(version, failed.version), revision = revision + 1,
        earlier_attempts = (select coalesce(max(attempt), 0) from {schema}.job_errors
                            where job_id = job.id and turn = turn_number)
    where id = job.id;
    perform {schema}.jobs_resume_waiting(job.id);
    perform {schema}.jobs_ring(job.name);
    return true;
end $$;

-- Sets one timer, or with a null spec ends it. An equal one changes nothing. "evicted" are spent ones to forget.
create or replace function {schema}.jobs_arm(
    target bigint, claim uuid, timer_name text, spec jsonb, job_needs integer, evicted text[]
) returns setof {schema}.jobs language plpgsql as $$
declare
    job {schema}.jobs;
begin
    select * into job from {schema}.jobs where id = target and token = claim and state = 'running' for no key update;
    if not found then
        return;
    elsif timer_name is null and job.timer is distinct from spec then
        update {schema}.jobs
        set timer = spec, armed_at = {schema}.clock(), fires = 0, timer_due = null, needs = greatest(needs, job_needs)
        where id = target;
    elsif timer_name is not null and job.timers -> timer_name -> 'spec' is distinct from spec then
        job.timers := coalesce(job.timers, '{}') - timer_name - evicted;
        if spec is not null then
            job.timers := job.timers || jsonb_build_object(
                timer_name, jsonb_build_object('spec', spec, 'armed_at', {schema}.clock(), 'fires', 0));
        end if;
        update {schema}.jobs set timers = nullif(job.timers, '{}'), needs = greatest(needs, job_needs)
        where id = target;
    end if;
    return query select * from {schema}.jobs where id = target;
end $$;
