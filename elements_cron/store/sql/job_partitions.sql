-- Where the jobs of a class with limits wait. A due job is held in a partition: the jobs of one class and version
-- whose "per" fields agree. So the claim reads one job of a partition to learn whether any of them may start.
--
-- Each partition stands in line at one bucket: the one that last had no room for it, or else that of its first "per"
-- field. Only the first in a line is made ready, and when it has been visited the next is. So a freed place costs the
-- same however many wait for it, and a tenant gets one turn at a time however many partitions it has.

create or replace function {schema}.job_partition(rules jsonb, fields jsonb) returns text language sql immutable as $$
    select md5(array(select distinct (rule ->> 'per', fields ->> (rule ->> 'per')) from jsonb_array_elements(rules) rule
                     where rule ? 'per' order by 1)::text)
$$;

create or replace function {schema}.job_home_bucket(rules jsonb, fields jsonb) returns text language sql immutable
as $$ select coalesce({schema}.job_bucket(jsonb_path_query_first(rules, '$[*] ? (exists (@.per))'), fields), '') $$;

-- Moves due jobs into their partitions, a batch for each class. True if there may be more.
create or replace function {schema}.jobs_hold_due(own_id uuid, since timestamptz)
returns boolean language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    batch constant integer := 1000;
    class record;
    due bigint[];
    more boolean := false;
begin
    for class in
        select * from {schema}.jobs_first_of_classes(own_id, since, moment, limited => true, bookmarks => null)
    loop
        perform {schema}.jobs_lock_shared_state();
        due := array(
            select id from {schema}.jobs
            where name = class.name and partition_key = '' and state in ('pending', 'waiting')
              and least_version = class.version and run_at between class.run_at and moment and phase <> 'stopping'
            order by run_at, id limit batch for no key update skip locked);
        more := more or cardinality(due) = batch;
        if class.rules @> '[{"ordered": true}]' then
            due := {schema}.jobs_keep_order(due, jsonb_path_query_first(class.rules, '$[*] ? (@.ordered == true)'));
        end if;
        update {schema}.jobs set phase = 'held', partition_key = {schema}.job_partition(class.rules, fields)
        where id = any(due);
        perform {schema}.jobs_add_partitions(
            due, jsonb_build_object(class.name, jsonb_build_object('rules', class.rules)), under_lock => true);
    end loop;
    return more;
end $$;

-- Returns held jobs to the phase that they came from.
create or replace function {schema}.jobs_release(ids bigint[]) returns void language plpgsql as $$
begin
    update {schema}.jobs j
    set partition_key = '', phase = case when state = 'pending' then 'queued'
                                         when {schema}.job_between_turns(j) then 'between_turns' else 'sleeping' end
    where id = any(ids) and phase = 'held';
end $$;

-- A bulk enqueue must wait for nobody, so it is not "under_lock" and can rely on no row that is there. It may add a
-- second row for a partition, and the two are merged at the next visit.
create or replace function {schema}.jobs_add_partitions(ids bigint[], classes jsonb, under_lock boolean)
returns void language plpgsql {by_index} as $$
declare
    present bigint := {schema}.job_generation();
begin
    with first as (
        select distinct on (name, least_version, partition_key)
               name, least_version as version, partition_key as key, classes -> name -> 'rules' as rules,
               fields, run_at, id
        from {schema}.jobs where id = any(ids) order by name, least_version, partition_key, run_at, id
    ), brought_forward as (
        update {schema}.job_partitions p set first_at = run_at from first
        where under_lock and (generation, p.name, p.key) = (present, first.name, first.key)
          and p.version + 0 = first.version and run_at < first_at
    )
    insert into {schema}.job_partitions (generation, name, version, key, rules, bucket, first_at, ready_at)
    select present, name, version, key, rules, home, run_at, case
        when row_number() over (partition by name, version, home order by run_at, id) = 1
          and not (under_lock and exists (
            select from {schema}.job_partitions p
            where (generation, bucket, p.name, p.version) = (present, home, first.name, first.version)
        )) then (select {schema}.clock()) end
    from first, {schema}.job_home_bucket(rules, fields) home
    where not (under_lock and exists (
        select from {schema}.job_partitions p
        where (generation, p.name, p.key) = (present, first.name, first.key) and p.version + 0 = first.version))
    order by run_at, id;
    if not under_lock then
        insert into {schema}.job_rechecks (job_id, asked_at, generation) values (0, {schema}.clock(), present);
    end if;
end $$;

-- Adds the partition's next job to "chosen" if the rules let it start, and moves the partition on.
create or replace function {schema}.jobs_visit_partition(
    class {schema}.limited_class, part {schema}.job_partitions, inout chosen bigint[], rivals {schema}.limited_class[],
    moment timestamptz, claim uuid, own_id uuid, lease interval
) language plpgsql as $$
declare
    oldest_version integer := part.version;
    since timestamptz := (
        select min(first_at) from {schema}.job_partitions
        where (generation, name, key) = (part.generation, part.name, part.key));
    job record;
    obstacle record;
begin
    if class.newest > 1 then  -- The jobs of one key start in order, whichever versions they have.
        select p.version into oldest_version from {schema}.job_present_partitions p, lateral (
            select run_at, id from {schema}.jobs
            where name = p.name and partition_key = p.key and least_version = p.version
              and state in ('pending', 'waiting') and run_at >= since and id <> all(chosen)
            order by run_at, id limit 1
        ) first
        where p.name = part.name and p.key = part.key and p.version + 0 <= class.newest order by run_at, id limit 1;
    end if;
    select id, fields into job from {schema}.jobs
    where name = part.name and partition_key = part.key and least_version = oldest_version
      and state in ('pending', 'waiting') and run_at >= since and id <> all(chosen)
      and (affinity is null or affinity = own_id or {schema}.job_may_move(affinity, lease))
    order by run_at, id limit 1 for no key update skip locked;
    if not found then  -- It is empty, or its jobs are locked or for another worker. It must hold up no line meanwhile.
        perform {schema}.jobs_move_partition(part, part.key, moment + interval '0.1 seconds', chosen, moment);
        return;
    elsif part.rules <> class.rules and part.key = {schema}.job_partition(class.rules, job.fields) then
        part.rules := class.rules;
    end if;
    obstacle := {schema}.jobs_obstacle(class, part, job.fields, rivals, moment);
    if obstacle.bucket is not null then
        perform {schema}.jobs_move_partition(part, obstacle.bucket, obstacle.frees, chosen, moment);
        return;
    end if;
    chosen := chosen || job.id;
    insert into {schema}.job_places (generation, bucket, frees_at, job_id, token, seconds)
    select part.generation, {schema}.job_bucket(rule, job.fields), {schema}.never(), job.id, claim,
           (rule -> 'seconds')::float8
    from jsonb_array_elements(class.rules) rule;
    part.ticket := nextval('{schema}.job_partitions_ticket_seq');
    perform {schema}.jobs_move_partition(
        part, {schema}.job_home_bucket(class.rules, job.fields), moment, chosen, moment);
end $$;

-- Puts a partition in line at a bucket, which may have room at "ready". It goes if only "leaving" jobs are left in it.
create or replace function {schema}.jobs_move_partition(
    part {schema}.job_partitions, to_bucket text, ready timestamptz, leaving bigint[], moment timestamptz
) returns void language plpgsql as $$
declare
    left_lines text[];
    since timestamptz;
begin
    with merged as (
        delete from {schema}.job_partitions
        where (generation, name, key) = (part.generation, part.name, part.key) and version + 0 = part.version
        returning bucket, first_at
    )
    select array_agg(distinct bucket) filter (where bucket <> to_bucket), min(first_at) into left_lines, since
    from merged;
    insert into {schema}.job_partitions (generation, ticket, name, version, key, rules, bucket, first_at)
    select part.generation, part.ticket, part.name, part.version, part.key, part.rules, to_bucket, run_at
    from {schema}.jobs
    where name = part.name and partition_key = part.key and least_version = part.version
      and state in ('pending', 'waiting') and run_at >= since and id <> all(leaving)
    order by run_at, id limit 1;
    if ready is not null then
        perform {schema}.jobs_ready_first(to_bucket, part.name, part.version, ready);
    end if;
    if left_lines is not null then
        perform {schema}.jobs_ready_first(line, part.name, part.version, moment) from unnest(left_lines) line;
    end if;
end $$;

create or replace function {schema}.jobs_ready_first(line text, job_name text, job_version integer, ready timestamptz)
returns void language plpgsql as $$
begin
    update {schema}.job_partitions set ready_at = ready
    where (ready_at <= ready) is not true and (generation, ticket) = (
        select generation, ticket from {schema}.job_present_partitions
        where (bucket, name, version) = (line, job_name, job_version) order by bucket, name, version, ticket limit 1);
end $$;

-- Each class has its own line at a shared bucket, since the first might have no worker to visit it.
create or replace function {schema}.jobs_offer_bucket(line text, ready timestamptz) returns void language plpgsql as $$
declare
    job_name text := '';
    job_version integer := 0;
begin
    loop
        select name, version into job_name, job_version from {schema}.job_present_partitions
        where bucket = line and (bucket, name, version) > (line, job_name, job_version)
        order by bucket, name, version limit 1;
        exit when not found;
        perform {schema}.jobs_ready_first(line, job_name, job_version, ready);
    end loop;
end $$;

-- Brings the partitions whose rules no live worker has under this worker's, a batch at a time.
-- True if there may be more.
create or replace function {schema}.jobs_follow_new_rules(own_id uuid) returns boolean language plpgsql as $$
declare
    moment timestamptz := {schema}.clock();
    stale record;
    part {schema}.job_partitions;
    held bigint[];
    budget integer := 1000;
begin
    for stale in
        select p.ticket, c.rules
        from {schema}.worker_classes c join {schema}.job_present_partitions p using (name)
        where worker_id = own_id and p.version + 0 <= c.version and p.rules is distinct from c.rules and not exists (
            select from {schema}.worker_classes other join {schema}.processes on id = other.worker_id
            where other.name = p.name and other.rules = p.rules and alive_until > moment)
    loop
        perform {schema}.jobs_lock_shared_state();
        update {schema}.job_present_partitions p set rules = stale.rules, ready_at = moment
        where ticket = stale.ticket and stale.rules is not null and key = (
            select {schema}.job_partition(stale.rules, fields) from {schema}.jobs
            where name = p.name and partition_key = p.key and state in ('pending', 'waiting') limit 1);
        if not found then  -- Its jobs belong in other partitions, or in none.
            select * into part from {schema}.job_present_partitions where ticket = stale.ticket;
            held := array(
                select id from {schema}.jobs
                where name = part.name and partition_key = part.key and least_version = part.version
                  and state in ('pending', 'waiting')
                order by run_at, id limit budget for no key update skip locked);
            perform {schema}.jobs_release(held);
            perform {schema}.jobs_move_partition(part, part.key, moment, '{}', moment);
            budget := budget - cardinality(held);
        end if;
        budget := budget - 1;
        exit when budget <= 0;
    end loop;
    return budget <= 0;
end $$;
