-- The first job of each class and version that is not held, and the first that is. It hops along the index, so its
-- cost does not grow with the backlog.
create or replace view {schema}.jobs_first_unfinished as
with recursive first as (
    (select id, name, queue, partition_key, least_version, run_at from {schema}.jobs
        where state in ('pending', 'waiting')
     order by name, partition_key, least_version, run_at limit 1)
    union all
    select next.* from first, lateral (
        select id, name, queue, partition_key, least_version, run_at from {schema}.jobs
        where state in ('pending', 'waiting') and (name, partition_key, least_version)
              -- 'z' sorts after every partition_key, so this skips the class's other held jobs.
              > (first.name, case first.partition_key when '' then '' else 'z' end, first.least_version)
        order by name, partition_key, least_version, run_at limit 1
    ) next
)
table first;

-- The names of jobs that have been due for a while, and that no live worker may take.
create or replace function {schema}.jobs_unserved(patience interval) returns text[] language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
begin
    return array(
        select distinct name from {schema}.jobs_first_unfinished j
        where run_at <= moment - patience and not exists (
            select from {schema}.worker_classes c join {schema}.processes p on p.id = worker_id
            where c.name = j.name and version >= least_version and alive_until > moment)
        or exists (
            select from {schema}.jobs
            where name = j.name and state in ('pending', 'waiting') and run_at <= moment - patience
              and partition_key between {schema}.job_left_by(0) and {schema}.job_left_by(2147483647)));
end $$;

-- A saved result is a line of JSON. A second line may say what JSON would lose: see jobs/serializing/results.py.
create or replace function {schema}.job_plain_result(result text) returns text language sql immutable
as $$ select split_part(result, E'\n', 1) $$;

-- What failures of one cause have in common: the line of the error that names it, with ids and addresses left out.
-- That line is a sentence before the traceback, as a timeout has, or else the exception after the last frame.
create or replace function {schema}.error_kind(error text) returns text language plpgsql immutable strict as $$
declare
    frames text[] := string_to_array(error, '  File "');
    tail text := left(frames[cardinality(frames)], 5000);
    line text := split_part(frames[1], E'\n', 1);
begin
    if cardinality(frames) > 1 and left(frames[1], 1000) !~ '^\w+ [^\n]*\n\n' then
        line := coalesce(substring(tail from '\n[^ \n][^\n]*'), substring(tail from '.*\| ([^ \n][^\n]*)'), line);
    end if;
    -- A status code or an errno says what went wrong, and any other number only to whom.
    line := left(ltrim(line, E'\n'), 300);
    line := regexp_replace(line, '((?:errno|http|status|code|error)\W{1,3})(\d{1,3})\M', '\1_\2', 'gi');
    line := regexp_replace(line, '[\w.+-]+@[\w.-]+'  -- An address,
        '|\m[0-9a-f]{8}-[0-9a-f-]{27}\M'  -- a UUID,
        '|\m[0-9a-f]*\d[\w.]*'  -- a number,
        '|\m[a-z]+_(?=[a-z]*\d)\w{4,}',  -- or an id like cus_N4ffr9.
        '#', 'gi');
    return coalesce(nullif(regexp_replace(line, '\m_(?=\d)', '', 'g'), ''), '#');
end $$;
