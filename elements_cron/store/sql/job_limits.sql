-- Limits. A rule allows "most" places in a bucket: one bucket for all of its jobs, or one for each value of the field
-- "per". A place is held while an attempt runs or, if the rule has "seconds", for that long after it has started.
-- Each worker counts places against its own rules, so workers that disagree on a number have nothing to undo.
-- job_partitions.sql keeps the jobs that wait. All of this happens under jobs_lock_shared_state.

-- Workers with limits listen for this. No job can have it for a name.
create or replace function {schema}.job_limits_topic() returns text language sql immutable as $$ select ' ' $$;

create or replace function {schema}.job_bucket(rule jsonb, fields jsonb) returns text language sql immutable
as $$ select (rule ->> 'bucket') || coalesce(' ' || md5(fields ->> (rule ->> 'per')), '') $$;

-- How many more may start. With no room, "frees" is when there may be some, or null if that is up to a running job.
create or replace function {schema}.job_room(rule jsonb, fields jsonb, moment timestamptz)
returns table (room bigint, frees timestamptz) language sql stable as $$
    select (rule -> 'most')::integer - count(*), nullif(min(frees_at), {schema}.never())
    from {schema}.job_present_places where bucket = {schema}.job_bucket(rule, fields) and frees_at > moment
$$;

-- A class with partitions of one "version" that are ready. "newest" is the version of the class that would run them.
create type {schema}.limited_class as (
    name text, version integer, newest integer, priority integer, rules jsonb, is_own boolean, run_at timestamptz
);

-- This worker's limited classes that have jobs ready, and the "rivals": other workers' classes that share a limit.
create or replace function {schema}.jobs_limited_classes(own_id uuid)
returns {schema}.limited_class[] language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
begin
    return array(
        with recursive first as (  -- Hops along the index, so classes with nothing ready cost nothing.
            (select name, version, key, first_at from {schema}.job_present_partitions where ready_at is not null
             order by name, version, ready_at, ticket limit 1)
            union all
            select next.* from first, lateral (
                select name, version, key, first_at from {schema}.job_present_partitions
                where ready_at is not null and (name, version) > (first.name, first.version)
                order by name, version, ready_at, ticket limit 1
            ) next
        )
        select row(f.name, f.version, c.version, priority, rules, worker_id = own_id, (
            select min(run_at) from {schema}.jobs
            where name = f.name and partition_key = f.key and least_version = f.version
              and state in ('pending', 'waiting') and run_at >= f.first_at
        ))::{schema}.limited_class
        from first f, lateral (
            select * from {schema}.worker_classes where worker_id = own_id and name = f.name and version >= f.version
            union all
            select * from {schema}.worker_classes
            where name = f.name and version >= f.version and rules @> '[{"shared": true}]'
              and (select alive_until > moment from {schema}.processes where id = worker_id)
              and not exists (select from jsonb_array_elements(rules) rule, {schema}.job_room(rule, null, moment)
                              where not rule ? 'per' and room <= 0)
            limit 1
        ) c
        where rules is not null and f.name not in (select name from {schema}.job_pauses));
end $$;

-- Chooses and locks up to "wanted" jobs of one priority that the rules let start, and gives them their places.
-- Each round takes at most one job from each class.
create or replace function {schema}.jobs_admit(
    claim uuid, own_id uuid, lease interval, wanted integer, classes {schema}.limited_class[], of_priority integer,
    out chosen bigint[], out next_due timestamptz
) language plpgsql set enable_sort = off as $$  -- A plan made with one partition would sort them all to find the first.
declare
    moment timestamptz;
    open {schema}.limited_class[] := array(select c from unnest(classes) c where is_own and priority = of_priority);
    rivals {schema}.limited_class[] := array(
        select c from unnest(classes) c where not is_own and priority >= of_priority);
    round {schema}.limited_class[];
    full_rules jsonb[] := '{}';
    visits_left integer := wanted + 500;
    next record;
    obstacle record;
begin
    perform {schema}.jobs_lock_shared_state();
    moment := {schema}.clock();
    chosen := '{}';
    <<rounds>>
    while open <> '{}' loop
        round := open;
        open := '{}';
        for next in
            select c as class, p as part from unnest(round) c, lateral (
                select row(p.*)::{schema}.job_partitions as p from {schema}.job_present_partitions p
                where name = c.name and version = c.version and ready_at is not null
                order by ready_at, ticket limit 1
            ) first order by (p).ticket
        loop
            continue when (next.class).rules @> any(full_rules);
            if (next.part).ready_at > moment then
                next_due := least(next_due, (next.part).ready_at);
                continue;
            end if;
            obstacle := {schema}.jobs_obstacle(next.class, next.part, null, rivals, moment);
            if obstacle.bucket is not null then  -- The whole class is held, so its partitions stay as they are.
                next_due := least(next_due, obstacle.frees);
                full_rules := full_rules || jsonb_build_array(jsonb_build_object('bucket', obstacle.bucket));
                continue;
            end if;
            chosen := {schema}.jobs_visit_partition(
                next.class, next.part, chosen, rivals, moment, claim, own_id, lease);
            open := open || next.class;
            visits_left := visits_left - 1;
            if cardinality(chosen) = wanted or visits_left = 0 then
                next_due := moment;
                exit rounds;
            end if;
        end loop;
    end loop;
    if chosen <> '{}' then  -- The rivals may be next in line now.
        perform {schema}.jobs_notify(name) from unnest(classes) where not is_own;
    end if;
end $$;

-- A bucket that has no place for a job with these fields or, with no fields, for any job of the class.
create or replace function {schema}.jobs_obstacle(
    class {schema}.limited_class, part {schema}.job_partitions, fields jsonb, rivals {schema}.limited_class[],
    moment timestamptz, out bucket text, out frees timestamptz
) language plpgsql as $$
begin
    select {schema}.job_bucket(rule, fields), case when room > 0 then moment + interval '0.1 seconds' else r.frees end
    into bucket, frees
    from jsonb_array_elements(class.rules) rule, {schema}.job_room(rule, fields, moment) r
    where (rule ? 'per') = (fields is not null) and room <= case when rivals = '{}' or room <= 0 then 0 else
        {schema}.jobs_places_owed(rule, fields, class.priority, part.ticket, rivals, moment) end
    order by 2 desc nulls first limit 1;
end $$;

-- How many of a bucket's places to leave for other workers, whose jobs come first by priority or by turn: as many as
-- those workers have free slots, but one even if they have none, or a busy worker's jobs would never get a place.
create or replace function {schema}.jobs_places_owed(
    rule jsonb, fields jsonb, own_priority integer, own_ticket bigint, rivals {schema}.limited_class[],
    moment timestamptz
) returns bigint language plpgsql as $$
begin
    return (
        select coalesce(sum(greatest(1, concurrency - (
            select count(*) from {schema}.job_leases l join {schema}.jobs j using (token)
            where l.worker_id = w.id and phase = 'running'))), 0)
        from {schema}.processes w
        where alive_until > moment and id in (
            select c.worker_id
            from unnest(rivals) r join {schema}.worker_classes c on c.name = r.name and c.version >= r.version,
            lateral (
                (select ticket, ready_at from {schema}.job_present_partitions
                 where not rule ? 'per' and name = r.name and version = r.version and ready_at is not null
                 order by ready_at, ticket limit 1)
                union all
                (select ticket, ready_at from {schema}.job_present_partitions
                 where bucket = {schema}.job_bucket(rule, fields) and name = r.name and version = r.version
                 order by ticket limit 1)
            ) first
            where r.rules @> jsonb_build_array(jsonb_build_object('bucket', rule -> 'bucket')) and ready_at <= moment
              and (r.priority > own_priority or ticket < own_ticket)));
end $$;

-- The worker says which attempts have started, and which have "ended". That frees a place even while the job is locked.
-- A rate's window counts from here, not from the claim. So however long the job took to get going, the next one in
-- that place starts a whole window after it.
create or replace function {schema}.jobs_report_places(reports json) returns void language plpgsql as $$
declare
    moment timestamptz;
    freed record;
begin
    perform {schema}.jobs_lock_shared_state();
    moment := {schema}.clock();
    for freed in
        -- Each is looked up alone. As a join, a plan made for few live rows would read all the dead ones too.
        with report as materialized (
            select place, ended from json_to_recordset(reports) r(id bigint, token uuid, ended boolean), lateral (
                select ctid as place from {schema}.job_places where token = r.token and job_id = r.id offset 0) p
        ), timed as (
            update {schema}.job_places
            set job_id = null, token = null, frees_at = moment + make_interval(secs => seconds)
            where ctid = any(array(select place from report)) and seconds is not null returning bucket, frees_at
        ), ended as (
            delete from {schema}.job_places
            where ctid = any(array(select place from report where ended)) and seconds is null returning bucket, moment
        )
        select bucket, min(frees_at) as at from (table timed union all table ended) places group by bucket
    loop
        perform {schema}.jobs_offer_bucket(freed.bucket, freed.at);
    end loop;
    perform {schema}.jobs_notify({schema}.job_limits_topic());
end $$;

-- For the admin page: the limit that holds this job back, in words. Null if it only waits for a worker.
create or replace function {schema}.job_held_by(job {schema}.jobs) returns text language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
begin
    if job.partition_key = {schema}.job_behind_another() then
        return '1 at a time, in order';
    end if;
    return (select rule ->> 'words'
            from {schema}.job_present_partitions p, jsonb_array_elements(p.rules) rule,
                 {schema}.job_room(rule, job.fields, moment)
            where p.name = job.name and p.key = job.partition_key and room <= 0
            order by frees desc nulls first limit 1);
end $$;
