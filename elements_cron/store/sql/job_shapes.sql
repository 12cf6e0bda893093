-- An older class leaves a newer job alone, where running it would lose something. A "shape" is a digest of a class's
-- fields and code, and the shape that the database saw first, at an enqueue or on a worker, is taken for the older.

-- No index is unique on the shape, since one enqueue would then wait for another. Its lowest rank counts.
create or replace function {schema}.job_shape_rank(seen text) returns integer language plpgsql as $$
declare
    first integer := (select rank from {schema}.job_shapes where shape = seen order by rank limit 1);
begin
    if first is null and seen is not null then
        insert into {schema}.job_shapes (shape) values (seen) returning rank into first;
    end if;
    return first;
end $$;

-- Whether a newer shape wrote the job's fields, or with "positions" one of those entries of its journal.
create or replace function {schema}.job_is_newer_than(own text, target bigint, positions integer[])
returns boolean language plpgsql {by_index} as $$
begin
    return exists (
        select from (
            select shape from {schema}.jobs where id = target and positions is null
            union
            select e.shape from {schema}.jobs j join {schema}.job_journal e on (e.job_id, e.turn) = (j.id, j.turn)
            where j.id = target and position = any(positions)
        ) written where {schema}.job_shape_rank(shape) > {schema}.job_shape_rank(own));
end $$;

-- The partition_key of a job that is held for a shape above this rank. These keys sort by it, and no partition has one.
create or replace function {schema}.job_left_by(rank integer) returns text language sql immutable
as $$ select 'newer' || lpad(rank::text, 10, '0') $$;

create or replace function {schema}.job_fits_no_worker(job {schema}.jobs) returns boolean language sql immutable
as $$ select job.partition_key like 'newer%' $$;

-- The move "leave": the job goes to a live worker with a newer class, or is held until one comes.
create or replace function {schema}.jobs_leave_to_newer(job {schema}.jobs, own text) returns void language plpgsql as $$
declare
    own_rank integer := {schema}.job_shape_rank(own);
    newer uuid := (
        select worker_id from {schema}.worker_classes c join {schema}.processes p on p.id = worker_id
        where c.name = job.name and shape_rank > own_rank and version >= job.least_version
          and alive_until > {schema}.clock()
        order by shape_rank desc, random() limit 1);
begin
    if newer is null then
        update {schema}.jobs set phase = 'held', partition_key = {schema}.job_left_by(own_rank) where id = job.id;
    else
        update {schema}.jobs set affinity = newer where id = job.id;
    end if;
end $$;

-- Takes a batch of the jobs that workers with an older class have left alone. True if there may be more.
create or replace function {schema}.jobs_take_from_older(own_id uuid) returns boolean language plpgsql as $$
begin
    update {schema}.jobs set phase = 'queued', partition_key = '', affinity = own_id, reason = null
    where id = any(array(
        select id from {schema}.worker_classes c, lateral (
            select id from {schema}.jobs
            where name = c.name and state in ('pending', 'waiting') and least_version + 0 <= c.version
              and partition_key >= {schema}.job_left_by(0) and partition_key < {schema}.job_left_by(c.shape_rank)
            limit 200 for no key update skip locked
        ) left_alone where worker_id = own_id));
    return found;
end $$;
