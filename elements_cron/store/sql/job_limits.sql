-- Limits. A rule allows "most" places in a bucket: one bucket for all of its jobs, or one for each value of the field
-- "per". A place is held while an attempt runs or, if the rule has "seconds", for that long after it has started.
--
-- A due job of a class with rules leaves the claim's sight for a lane: the jobs of one class whose "per" fields agree.
-- Lanes are served in rotation. One whose bucket is full is parked, until an instant or until a place is freed, so
-- the claim never reads a job that it can't start. All of this happens under jobs_lock, with one exception: a bulk
-- enqueue puts its jobs straight into their lanes. It must wait for nobody, so it adds rows to job_lanes whether or
-- not those lanes have any, and they are merged when the lane is next served.
--
-- Functions that seek the first lane turn enable_sort off, since a plan made with one lane would sort them all.

create or replace function {schema}.job_lane(rules jsonb, fields jsonb) returns text language sql immutable as $$
    select md5(rules::text || array(select fields ->> (rule ->> 'per') from jsonb_array_elements(rules) rule)::text)
$$;

create or replace function {schema}.job_bucket(rule jsonb, fields jsonb) returns text language sql immutable
as $$ select (rule ->> 'bucket') || coalesce(' ' || md5(fields ->> (rule ->> 'per')), '') $$;

-- How many more may start. With no room, "frees" is when there may be some, or null if that is up to a running job.
create or replace function {schema}.jobs_room(rule jsonb, fields jsonb, out room integer, out frees timestamptz)
language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    wanted text := {schema}.job_bucket(rule, fields);
begin
    select (rule -> 'most')::integer - count(*), nullif(min(frees_at), {schema}.never()) into room, frees
    from {schema}.job_places where bucket = wanted and frees_at > moment;
end $$;

-- When some lane of this class can next be served. Null if none can until a running job has ended or started.
create or replace function {schema}.jobs_lanes_due(job_name text, rules jsonb)
returns timestamptz language plpgsql {by_index} set enable_sort = off as $$
declare
    due timestamptz := (
        select ready_at from {schema}.job_lanes where name = job_name and ready_at is not null order by 1 limit 1);
    bucket record;
begin
    for bucket in
        select * from jsonb_array_elements(rules) rule, {schema}.jobs_room(rule, null)
        where due is not null and not rule ? 'per' and room <= 0
    loop
        if bucket.frees is null then
            return null;
        end if;
        due := greatest(due, bucket.frees);
    end loop;
    return due;
end $$;

-- The lane that is first in the rotation, or null if none can be served now.
create or replace function {schema}.jobs_next_lane(job_name text, rules jsonb)
returns text language plpgsql {by_index} set enable_sort = off as $$
begin
    if {schema}.jobs_lanes_due(job_name, rules) <= {schema}.clock() then
        return (select lane_key from {schema}.job_lanes where name = job_name and ready_at is not null
                order by ready_at, ticket limit 1);
    end if;
    return null;
end $$;

-- Moves due jobs into their lanes, a batch for each class. True if there may be more.
create or replace function {schema}.jobs_sort_into_lanes(limits jsonb) returns boolean language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
    batch constant integer := 1000;
    class record;
    sorted integer;
    more boolean := false;
begin
    for class in
        select * from jsonb_each(limits) c(name, rules)
        where (select true from {schema}.jobs
               where name = c.name and lane_key = '' and state in ('pending', 'waiting') and run_at <= moment limit 1)
    loop
        perform {schema}.jobs_lock();
        with moved as (
            update {schema}.jobs
            set needs = greatest(needs, {schema}.this_release()), lane_key = {schema}.job_lane(class.rules, fields)
            where id = any(array(
                select id from {schema}.jobs
                where name = class.name and lane_key = '' and state in ('pending', 'waiting') and run_at <= moment
                  and lease_until is null
                order by run_at, id limit batch for no key update skip locked))
            returning lane_key, run_at, id
        ), lanes as (
            insert into {schema}.job_lanes (name, lane_key, rules, ready_at, served_at)
            select class.name, lane_key, class.rules, moment, moment from moved group by lane_key
            having not exists (select from {schema}.job_lanes where name = class.name and lane_key = moved.lane_key)
            order by min(run_at), min(id)
        )
        select count(*) into sorted from moved;
        more := more or sorted = batch;
    end loop;
    return more;
end $$;

-- Chooses and locks up to "wanted" jobs that the rules let start, one from each lane in rotation, and gives them places.
create or replace function {schema}.jobs_admit(
    job_name text, rules jsonb, class_version integer, schema_version integer, worker_id uuid, lease interval,
    wanted integer
) returns bigint[] language plpgsql {by_index} set enable_sort = off as $$
declare
    moment timestamptz;
    chosen bigint[] := '{}';
    next_lane text;
    job record;
    full_bucket record;
begin
    perform {schema}.jobs_lock();
    moment := {schema}.clock();
    select least(wanted, min(room)) into wanted
    from jsonb_array_elements(rules) rule, {schema}.jobs_room(rule, null) where not rule ? 'per';
    for visit in 1..wanted + 500 loop
        exit when cardinality(chosen) >= wanted;
        select lane_key into next_lane from {schema}.job_lanes
        where name = job_name and ready_at <= moment order by ready_at, ticket limit 1;
        exit when not found;
        select id, fields into job from {schema}.jobs j
        where name = job_name and lane_key = next_lane and state in ('pending', 'waiting') and id <> all(chosen)
          and lease_until is null and {schema}.job_suits(j, class_version, schema_version)
          and (affinity is null or affinity = worker_id or {schema}.job_may_move(affinity, lease))
        order by run_at, id limit 1;
        perform from {schema}.jobs where id = job.id and lane_key = next_lane for no key update skip locked;
        if not found then  -- It is empty, its jobs are for another worker, or the first is locked and must stay first.
            perform {schema}.jobs_requeue_lane(
                job_name, its_lane => next_lane, leaving => chosen, ready => moment + interval '0.1 seconds');
            continue;
        end if;
        select {schema}.job_bucket(rule, job.fields) as bucket, frees into full_bucket
        from jsonb_array_elements(rules) rule, {schema}.jobs_room(rule, job.fields)
        where rule ? 'per' and room <= 0 order by frees desc nulls first limit 1;
        if found then
            perform {schema}.jobs_requeue_lane(
                job_name, its_lane => next_lane, leaving => chosen, ready => full_bucket.frees,
                full_bucket => full_bucket.bucket);
            continue;
        end if;
        chosen := chosen || job.id;
        insert into {schema}.job_places (bucket, frees_at, job_id, worker, seconds)
        select {schema}.job_bucket(rule, job.fields), {schema}.never(), job.id, worker_id, (rule -> 'seconds')::float8
        from jsonb_array_elements(rules) rule;
        perform {schema}.jobs_requeue_lane(job_name, its_lane => next_lane, leaving => chosen, ready => moment);
    end loop;
    return nullif(chosen, '{}');
end $$;

-- Sends a lane to the back of the rotation, or parks it. It goes if only jobs that are about to start are left in it.
create or replace function {schema}.jobs_requeue_lane(
    job_name text, its_lane text, leaving bigint[], ready timestamptz, full_bucket text default null
) returns void language plpgsql {by_index} as $$
begin
    with merged as (delete from {schema}.job_lanes where name = job_name and lane_key = its_lane returning *)
    insert into {schema}.job_lanes (name, lane_key, rules, ready_at, parked_on, served_at)
    select name, lane_key, rules, ready, full_bucket, case when full_bucket is null then ready else served_at end
    from merged
    where (select true from {schema}.jobs
           where name = job_name and lane_key = its_lane and state in ('pending', 'waiting') and id <> all(leaving)
           order by run_at, id limit 1)
    order by served_at limit 1;
end $$;

-- A rate's window counts from when the worker reports the start, not from the claim. So however long the job took
-- to get going, the next one in that place starts a whole window after it.
create or replace function {schema}.jobs_confirm_starts(ids bigint[], worker_id uuid)
returns void language plpgsql {by_index} as $$
declare
    buckets text[];
begin
    perform {schema}.jobs_lock();
    with confirmed as (
        update {schema}.job_places set job_id = null, frees_at = {schema}.clock() + make_interval(secs => seconds)
        where job_id = any(ids) and seconds is not null and worker = coalesce(worker_id, worker) returning bucket
    )
    select array_agg(distinct bucket) into buckets from confirmed;
    perform {schema}.jobs_unpark(buckets);
end $$;

create or replace function {schema}.jobs_free_places(ids bigint[]) returns void language plpgsql {by_index} as $$
declare
    buckets text[];
begin
    perform {schema}.jobs_confirm_starts(ids, null);
    with freed as (delete from {schema}.job_places where job_id = any(ids) returning bucket)
    select array_agg(distinct bucket) into buckets from freed;
    perform {schema}.jobs_unpark(buckets);
end $$;

create or replace function {schema}.jobs_unpark(buckets text[]) returns void language plpgsql {by_index} as $$
begin
    if buckets is not null then
        update {schema}.job_lanes set ready_at = served_at where parked_on = any(buckets) and ready_at is null;
        perform {schema}.jobs_ring(' ');  -- No job has this name. Every worker with limits listens for it.
    end if;
end $$;

-- Now and then: hands back the jobs of lanes that were made under other rules, a batch at a time, and wakes any
-- lane whose running jobs were deleted by hand. True if there may be more to do.
create or replace function {schema}.jobs_mend_lanes(names text[], limits jsonb)
returns boolean language plpgsql {by_index} as $$
declare
    stale record;
    budget integer := 1000;
    moved integer;
begin
    for stale in
        select name, lane_key, rules is distinct from limits -> name as outdated from {schema}.job_lanes
        where name = any(names) and (rules is distinct from limits -> name or (ready_at is null and not exists (
            select from {schema}.job_places where bucket = parked_on and frees_at = {schema}.never())))
    loop
        perform {schema}.jobs_lock();
        update {schema}.jobs set lane_key = '' where id = any(array(
            select id from {schema}.jobs
            where stale.outdated and name = stale.name and lane_key = stale.lane_key and state in ('pending', 'waiting')
              and lease_until is null
            order by run_at, id limit budget for no key update skip locked));
        get diagnostics moved = row_count;
        perform {schema}.jobs_requeue_lane(
            stale.name, its_lane => stale.lane_key, leaving => '{}', ready => {schema}.clock());
        budget := budget - greatest(moved, 1);
        exit when budget <= 0;
    end loop;
    return budget <= 0;
end $$;

-- For the admin page: the limit that holds this job back, in words. Null if it only waits for a worker.
create or replace function {schema}.job_held_by(job {schema}.jobs) returns text language plpgsql as $$
begin
    return (select rule ->> 'words'
            from {schema}.job_lanes l, jsonb_array_elements(l.rules) rule, {schema}.jobs_room(rule, job.fields)
            where l.name = job.name and l.lane_key = job.lane_key and room <= 0 order by frees desc nulls first limit 1);
end $$;
