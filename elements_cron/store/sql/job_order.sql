-- Limit(ordered=True). Each unfinished job of such a class has a row in job_order, from its enqueue or else from when
-- it falls due. Of a bucket's jobs only one gets as far as the other limits: the one that "leads", which is the oldest
-- and stays so through its retries and waits. Only workers choose a leader, under jobs_lock_shared_state.

-- The partition_key of the jobs that wait behind a leader. No real partition has this key.
create or replace function {schema}.job_behind_another() returns text language sql immutable as $$ select 'order' $$;

create or replace function {schema}.job_first_in_order(line text) returns bigint language plpgsql as $$
begin
    return (select job_id from {schema}.job_order where bucket = line order by bucket, leads desc, job_id limit 1);
end $$;

-- Returns those of these due jobs that lead, and holds the rest.
create or replace function {schema}.jobs_keep_order(due bigint[], rule jsonb) returns bigint[] language plpgsql as $$
declare
    leaders bigint[];
    left_lines text[];
begin
    with moved as (  -- A replace, or a new rule, has put them in another bucket.
        delete from {schema}.job_order o using {schema}.jobs j
        where job_id = any(due) and id = job_id and bucket <> {schema}.job_bucket(rule, fields) returning bucket
    )
    select array_agg(distinct bucket) into left_lines from moved;
    insert into {schema}.job_rechecks (job_id, asked_at)
    select first, {schema}.clock() from unnest(left_lines) line, {schema}.job_first_in_order(line) first
    where first is not null;
    insert into {schema}.job_order (job_id, bucket)
    select id, {schema}.job_bucket(rule, fields) from {schema}.jobs where id = any(due) on conflict do nothing;
    leaders := array(
        select job_id from {schema}.job_order where job_id = any(due) and job_id = {schema}.job_first_in_order(bucket));
    update {schema}.job_order set leads = true where job_id = any(leaders) and not leads;
    update {schema}.jobs set phase = 'held', partition_key = {schema}.job_behind_another()
    where id = any(array(select unnest(due) except select unnest(leaders)));
    return leaders;
end $$;

-- Asks a worker to let the next job in order go on, after these may have finished or ended a turn.
create or replace function {schema}.jobs_recheck_order(ids bigint[]) returns void language plpgsql as $$
begin
    perform {schema}.jobs_ask_recheck(job_id, {schema}.job_limits_topic()) from {schema}.job_order
    where job_id = any(ids);
end $$;

-- Takes a job out of the order if it has no more to do there, and lets the first of its bucket go on.
create or replace function {schema}.jobs_advance_order(target bigint) returns void language plpgsql as $$
declare
    line text := (select bucket from {schema}.job_order where job_id = target);
    first record;
begin
    if line is null then
        return;
    end if;
    delete from {schema}.job_order where job_id = target and not exists (
        select from {schema}.jobs where id = target and finished_at is null and phase <> 'between_turns');
    select id, name into first from {schema}.jobs
    where id = (select {schema}.job_first_in_order(line)) and partition_key = {schema}.job_behind_another();
    if found and {schema}.job_try_lock(first.id) then
        perform {schema}.jobs_release(array[first.id]), {schema}.jobs_notify(first.name);
    elsif found then
        perform {schema}.jobs_ask_recheck(first.id, first.name);
    end if;
end $$;
