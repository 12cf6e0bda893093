-- Storing a job, and replacing one that is stored.
-- A "change" is what a replace asks for: fields, version, timer, run_at, and "at", the instant at which it came.
-- If jitter puts run_at off, "tick" is what it stands for. A tick that has passed is owed, whatever changes after it.

create or replace function {schema}.jobs_enqueue(
    job_name text, job_queue text, job_fields jsonb, job_version integer, job_needs integer, instant timestamptz,
    delay float8, job_key text, job_idempotency_key text, job_timer jsonb, first_tick timestamptz, replacing boolean,
    from_run bigint, from_trace text
) returns bigint language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    due timestamptz := coalesce(instant, moment + make_interval(secs => delay));
    job_id bigint;
    existing {schema}.jobs;
begin
    loop  -- The job in the way may finish, or be pruned, between the two statements.
        insert into {schema}.jobs (
            name, queue, fields, version, least_version, needs, state, run_at, key, idempotency_key, timer, armed_at,
            timer_tick, created_at, cron_run_id, trace)
        values (
            job_name, job_queue, job_fields, job_version, job_version, job_needs,
            case when job_timer is null then 'pending' else 'waiting' end, due, job_key, job_idempotency_key,
            job_timer, case when job_timer is not null then moment end, first_tick, moment, from_run, from_trace)
        on conflict do nothing returning id into job_id;
        exit when found;
        select * into existing from {schema}.jobs where idempotency_key = job_idempotency_key and name = job_name;
        if not found then
            select * into existing from {schema}.jobs where key = job_key and name = job_name and finished_at is null;
            continue when not found;
        end if;
        job_id := existing.id;
        if not replacing or existing.finished_at is not null then
            return job_id;
        end if;
        select * into existing from {schema}.jobs where id = job_id and finished_at is null for no key update;
        continue when not found;
        if job_timer is not null and coalesce(first_tick, due) <= {schema}.clock() then
            return null;  -- The old timer may have fired for that instant meanwhile. The caller works it out again.
        end if;
        update {schema}.jobs set needs = job_needs where id = job_id and needs < job_needs;
        perform {schema}.jobs_change(existing, jsonb_build_object(
            'fields', job_fields, 'version', job_version, 'timer', job_timer, 'run_at', due, 'tick', first_tick,
            'at', {schema}.clock()));
        exit;
    end loop;
    perform {schema}.jobs_ring(job_name);
    return job_id;
end $$;

-- Stores jobs with no keys, and returns their ids in order. "limits" maps the names of classes to their rules.
create or replace function {schema}.jobs_enqueue_many(
    names text[], queues text[], all_fields text[], versions integer[], all_needs integer[], limits jsonb,
    instant timestamptz, delay float8, from_run bigint, from_trace text, parent bigint, turn_of_parent integer
) returns bigint[] language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    due timestamptz := coalesce(instant, moment + make_interval(secs => delay));
    ids bigint[];
begin
    with inserted as (
        insert into {schema}.jobs (
            name, queue, fields, version, least_version, needs, state, run_at, created_at, cron_run_id, trace,
            parent_id, parent_turn, lane_key)
        select name, queue, fields::jsonb, version, version,
               greatest(needs, case when parent is not null then {schema}.this_release() end),
               'pending', due, moment, from_run, from_trace, parent, turn_of_parent,
               case when limits ? name and due <= moment then {schema}.job_lane(limits -> name, fields::jsonb)
                    else '' end
        from unnest(names, queues, all_fields, versions, all_needs)
             with ordinality new(name, queue, fields, version, needs, position)
        order by position returning id, name, lane_key
    ), lanes as (
        insert into {schema}.job_lanes (name, lane_key, rules, ready_at, served_at)
        select name, lane_key, limits -> name, moment, moment from inserted
        where lane_key <> '' group by name, lane_key order by min(id)
    )
    select coalesce(array_agg(id order by id), '{}') into ids from inserted;
    perform {schema}.jobs_ring(name) from (select distinct unnest(names) as name) distinct_names;
    return ids;
end $$;

-- When a change takes effect depends on the job's phase. The caller has locked the job.
create or replace function {schema}.jobs_change(job {schema}.jobs, change jsonb) returns void language plpgsql as $$
declare
    between_turns boolean := {schema}.job_between_turns(job);
    -- If a one-shot timer that has yet to fire were kept, the job would run at its old time and at its new one.
    unfired_one_shot boolean := between_turns and change -> 'timer' = 'null' and job.timers is null
        and job.listens is null and job.timer -> 'max_fires' = '1' and job.run_at > (change ->> 'at')::timestamptz;
begin
    if job.replacement is null and change -> 'timer' = job.timer and change -> 'fields' = job.fields
        and change -> 'version' = to_jsonb(job.version)
    then
        return;
    elsif between_turns and not unfired_one_shot then
        perform {schema}.jobs_change_next_turn(job, change);
    elsif job.state = 'running' or ({schema}.job_recurs(job) and not between_turns) then
        perform {schema}.jobs_set_change_aside(job, change);
    else
        perform {schema}.jobs_start_afresh(job.id, change);
    end if;
end $$;

create or replace function {schema}.jobs_change_next_turn(job {schema}.jobs, change jsonb)
returns void language plpgsql as $$
declare
    moment timestamptz := change ->> 'at';
    new_timer jsonb := coalesce(nullif(change -> 'timer', 'null'), job.timer);
    due timestamptz := case when job.timer is not null then coalesce(job.timer_due, job.run_at) end;
begin
    update {schema}.jobs set fields = change -> 'fields', version = (change -> 'version')::integer where id = job.id;
    if new_timer is distinct from job.timer then
        if coalesce(job.timer_tick, due) <= moment then
            due := coalesce(job.timer_tick, due);
            job.timer_tick := null;
        else
            due := change ->> 'run_at';
            job.timer_tick := change ->> 'tick';
        end if;
        update {schema}.jobs set timer = new_timer, armed_at = moment, fires = 0, timer_tick = job.timer_tick
        where id = job.id;
    end if;
    perform {schema}.jobs_await_next_turn(job.id, due);
end $$;

-- The change waits on the row until the attempt or the turn ends. The revision makes the worker notice it.
create or replace function {schema}.jobs_set_change_aside(job {schema}.jobs, change jsonb)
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
            case when new_timer is not null and new_timer is distinct from job.timer then change ->> 'at' end));
        if earlier_timer is not null and earlier_tick <= (change ->> 'at')::timestamptz then
            change := change || jsonb_build_object('run_at', earlier_tick, 'tick', null);
        end if;
    end if;
    update {schema}.jobs set replacement = change, revision = revision + 1 where id = job.id;
end $$;

-- The job becomes what the change would have made as a new job, and keeps only its id, keys and unread signals.
create or replace function {schema}.jobs_start_afresh(target bigint, change jsonb) returns void language plpgsql as $$
declare
    new_timer jsonb := nullif(change -> 'timer', 'null');
    new_version integer := coalesce((change -> 'version')::integer, 1);
begin
    delete from {schema}.job_journal where job_id = target;
    update {schema}.jobs
    set state = case when new_timer is null then 'pending' else 'waiting' end,
        fields = change -> 'fields', version = new_version, least_version = new_version, turn_version = null,
        run_at = (change ->> 'run_at')::timestamptz, attempts = 0, started_at = null, journal_length = 0,
        timer = new_timer, armed_at = (change ->> 'at')::timestamptz, fires = 0, timer_due = null, timers = null,
        timer_tick = (change ->> 'tick')::timestamptz, listens = null, wake = null, rerun = null, earlier_attempts = 0,
        restart = gen_random_uuid(),
        error = null, reason = null, affinity = null, progress = null, warning = null, result = null, unsaved = null,
        lane_key = {schema}.job_lane_kept(lane_key, lease_until), replacement = null, revision = revision + 1
    where id = target;
    perform {schema}.jobs_cancel_children(array[target]);
end $$;
