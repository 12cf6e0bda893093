-- Keeps limits quick while some transaction holds an old snapshot. Postgres must then keep every past version of each
-- place and partition, and each lookup would read past them. So their indexes have a generation. Once dead rows
-- are in the way, a worker moves the live ones into a new generation, and leaves the dead ones behind.

create or replace function {schema}.job_generation() returns bigint language plpgsql stable as $$
begin
    return (select max(number) from {schema}.job_generations);
end $$;

create or replace view {schema}.job_present_places as
select * from {schema}.job_places where generation = (select max(number) from {schema}.job_generations);

create or replace view {schema}.job_present_partitions as
select * from {schema}.job_partitions where generation = (select max(number) from {schema}.job_generations);

-- How many index entries this session has lately read in search of partitions that are ready.
create or replace function {schema}.job_partitions_read() returns bigint language sql
as $$ select pg_stat_get_xact_tuples_returned('{schema}.job_partitions_ready'::regclass) $$;

-- For when jobs_limited_classes has read many dead entries. That marks those that no snapshot needs, so a second
-- search reads only the rest.
create or replace function {schema}.jobs_leave_dead_rows(own_id uuid) returns void language plpgsql as $$
declare
    read_before bigint := {schema}.job_partitions_read();
    classes integer := cardinality({schema}.jobs_limited_classes(own_id));
    dead bigint := {schema}.job_partitions_read() - read_before - classes;
    old bigint;
begin
    -- Each job leaves about one more, so the time spent reading them grows with their square.
    if dead < 50 or dead ^ 2 < 30 * (pg_stat_get_live_tuples('{schema}.job_partitions'::regclass)
                                     + pg_stat_get_live_tuples('{schema}.job_places'::regclass)) then
        return;
    end if;
    perform {schema}.jobs_lock_shared_state();
    old := {schema}.job_generation();
    update {schema}.job_generations set number = old + 1 where number = old;
    update {schema}.job_places set generation = old + 1 where generation = old and frees_at > {schema}.clock();
    perform {schema}.jobs_adopt_partitions(old);
end $$;

-- A bulk enqueue takes no lock, so it may commit into a past generation. It asks for a recheck, which does this.
create or replace function {schema}.jobs_adopt_partitions(old bigint) returns void language plpgsql as $$
declare
    present bigint := {schema}.job_generation();
begin
    if old < present then
        update {schema}.job_partitions set generation = present where generation + 0 = old;
    end if;
end $$;
