-- Storing jobs. "order_rule" is the class's limit that has ordered=True, if any.

-- Returns the job's id, or null if the caller must work out a timer's first tick again.
create or replace function {schema}.jobs_enqueue(
    job_name text, job_queue text, job_fields jsonb, job_version integer, order_rule jsonb, instant timestamptz,
    delay float8, job_key text, job_idempotency_key text, timer jsonb, first_tick timestamptz, replacing boolean,
    from_run bigint, from_trace text, job_hints jsonb, job_shape text
) returns bigint language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    due timestamptz := least(coalesce(instant, moment + make_interval(secs => delay)),
                             moment + make_interval(secs => (job_hints -> 'max_delay')::float8));
    new_id bigint;
    existing {schema}.jobs;
    change jsonb;
begin
    perform {schema}.job_shape_rank(job_shape);
    if job_idempotency_key is not null then
        new_id := {schema}.jobs_reserve_key(job_name, job_idempotency_key);
        -- A repeat may replace only the job that the key itself made.
        if new_id is not null and not (replacing and exists (
            select from {schema}.jobs
            where id = new_id and idempotency_key = job_idempotency_key and finished_at is null
        )) then
            return new_id;
        end if;
    end if;
    loop  -- The job in the way may finish, or be pruned, between the statements.
        insert into {schema}.jobs (
            name, queue, fields, version, least_version, phase, state, run_at, key, idempotency_key, created_at,
            cron_run_id, trace, hints, shape)
        values (
            job_name, job_queue, job_fields, job_version, job_version,
            case when timer is null then 'queued' else 'between_turns' end,
            case when timer is null then 'pending' else 'waiting' end,
            due, job_key, job_idempotency_key, moment, from_run, from_trace, job_hints, job_shape)
        on conflict do nothing returning id into new_id;
        exit when found;
        select * into existing from {schema}.jobs where idempotency_key = job_idempotency_key and name = job_name;
        if not found then
            select * into existing from {schema}.jobs where key = job_key and name = job_name and finished_at is null;
            continue when not found;
        end if;
        change := jsonb_build_object(
            'fields', job_fields, 'hints', job_hints, 'shape', job_shape, 'version', job_version,
            'timer', timer, 'run_at', due, 'tick', first_tick);
        if not replacing or existing.finished_at is not null or {schema}.job_is_unchanged_by(existing, change) then
            return {schema}.jobs_remember_key(job_name, job_idempotency_key, existing.id);
        end if;
        select * into existing from {schema}.jobs where id = existing.id and finished_at is null for no key update;
        continue when not found;
        if timer is not null and coalesce(first_tick, due) <= {schema}.clock() then
            -- The old timer may have fired for that instant meanwhile.
            return {schema}.jobs_remember_key(job_name, job_idempotency_key, null);
        end if;
        change := {schema}.job_change_within_max_delay(existing, change);
        perform {schema}.jobs_change(existing, change || jsonb_build_object('at', {schema}.clock()));
        perform {schema}.jobs_notify(job_name);
        return {schema}.jobs_remember_key(job_name, job_idempotency_key, existing.id);
    end loop;
    if timer is not null then
        insert into {schema}.job_timers (job_id, name, spec, armed_at, due, tick)
        values (new_id, '', timer, moment, due, first_tick);
    elsif order_rule is not null then
        insert into {schema}.job_order (job_id, bucket) values (new_id, {schema}.job_bucket(order_rule, job_fields));
    end if;
    perform {schema}.jobs_notify(job_name);
    return {schema}.jobs_remember_key(job_name, job_idempotency_key, new_id);
end $$;

-- Stores jobs with no keys, and returns their ids in order. "classes" maps each name to its queue, version, shape,
-- retention, rules and order_rule.
create or replace function {schema}.jobs_enqueue_many(
    names text[], all_fields text[], all_hints text[], classes jsonb, instant timestamptz, delay float8,
    from_run bigint, from_trace text, parent bigint
) returns bigint[] language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    due timestamptz := coalesce(instant, moment + make_interval(secs => delay));
    ids bigint[];
    held bigint[];
    ordered bigint[];
begin
    perform {schema}.job_shape_rank(value ->> 'shape') from jsonb_each(classes);
    with class as materialized (
        select key as name, c.* from jsonb_each(classes),
            jsonb_to_record(value) c(
                queue text, version integer, shape text, retention float8, rules jsonb, order_rule jsonb)
    ), given as (
        select class.*, fields::jsonb, hints::jsonb, position, case
            -- Jobs under limits go straight into their partitions. A worker sorting a large backlog would delay other
            -- jobs.
            when rules is null or due > moment then ''
            when order_rule is null then {schema}.job_partition(rules, fields::jsonb)
            else {schema}.job_behind_another() end as partition_key
        from unnest(names, all_fields, all_hints) with ordinality new(name, fields, hints, position)
        join class using (name)
    ), inserted as (
        insert into {schema}.jobs (
            name, queue, fields, version, least_version, phase, state, partition_key, run_at, created_at, cron_run_id,
            trace, parent_id, retention, hints, shape)
        select name, queue, fields, version, version, case partition_key when '' then 'queued' else 'held' end,
               'pending', partition_key, due, moment, from_run, from_trace, parent, retention, hints, shape
        from given order by position returning id, name, partition_key
    )
    select coalesce(array_agg(id order by id), '{}'),
           array_agg(id) filter (where partition_key not in ('', {schema}.job_behind_another())),
           array_agg(id) filter (where classes -> name ->> 'order_rule' is not null)
    into ids, held, ordered from inserted;
    if held is not null then
        perform {schema}.jobs_add_partitions(held, classes, under_lock => false);
    end if;
    if ordered is not null then
        with joined as (
            insert into {schema}.job_order (job_id, bucket)
            select id, {schema}.job_bucket(classes -> name -> 'order_rule', fields) from {schema}.jobs
            where id = any(ordered) returning job_id, bucket
        )
        insert into {schema}.job_rechecks (job_id, asked_at) select min(job_id), moment from joined group by bucket;
    end if;
    perform {schema}.jobs_notify(name) from jsonb_object_keys(classes) name;
    return ids;
end $$;
