-- Idempotency keys. Each has a row in job_keys, whether its enqueue made a job or found one by "key". The row names the
-- job, and outlasts it: once the job is pruned, its id moves to pruned_job_id and the row gets a keep_until.

-- Returns the job that an earlier enqueue with this key ended in. Null if this is the first, which must then call
-- jobs_remember_key. A repeat waits here until the transaction of the first has ended.
create or replace function {schema}.jobs_reserve_key(job_name text, once text)
returns bigint language plpgsql {by_index} as $$
declare
    known bigint;
begin
    loop  -- The row in the way may be pruned between the statements.
        insert into {schema}.job_keys (name, key) values (job_name, once) on conflict do nothing;
        exit when found;
        select coalesce(job_id, pruned_job_id) into known from {schema}.job_keys where name = job_name and key = once;
        exit when found;
    end loop;
    return known;
end $$;

-- Returns "target". If that is null, the enqueue will be made again, and the key is freed for it.
create or replace function {schema}.jobs_remember_key(job_name text, once text, target bigint)
returns bigint language plpgsql as $$
begin
    if once is null then
        return target;
    elsif target is null then
        delete from {schema}.job_keys where name = job_name and key = once and job_id + 0 is null;
    else
        update {schema}.job_keys set job_id = target where name = job_name and key = once and job_id + 0 is null;
    end if;
    return target;
end $$;

-- In seconds. A job that has failed is kept for three times as long.
create or replace function {schema}.job_retention(job {schema}.jobs) returns float8 language sql immutable as $$
    select coalesce(job.retention, date_part('epoch', job.keep_until - job.finished_at)
                                   / case job.state when 'failed' then 3 else 1 end)
$$;

-- For jobs that are about to be pruned. Thirteen times the default retention covers a yearly key.
create or replace function {schema}.jobs_detach_keys(ids bigint[]) returns void language plpgsql as $$
begin
    update {schema}.job_keys k
    set job_id = null, pruned_job_id = j.id,
        keep_until = j.finished_at + make_interval(secs => 13 * {schema}.job_retention(j))
    from {schema}.jobs j where k.job_id = any(ids) and j.id = k.job_id;
end $$;
