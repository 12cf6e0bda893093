-- What a running job writes. A wait for a signal or for children is "waiting" until an attempt finds that it is over.

-- One commit for the steps, waits, memories and progress of many jobs. Returns a row for each note, in order:
-- job_is_ours, and the end of a wait. A note may be sent again, if the reply to it was lost.
create or replace function {schema}.jobs_save(notes json)
returns table (saved boolean, ends timestamptz) language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
begin
    return query
    with given as materialized (
        select r.*, coalesce(instant, moment + make_interval(secs => seconds)) as until,
               {schema}.job_is_ours(id, token) as ours
        from rows from (json_to_recordset(notes) as (
            id bigint, token uuid, turn integer, position integer, version integer, kind text, name text, result text,
            instant timestamptz, seconds float8, took float8, progress jsonb, overdue boolean
        )) with ordinality r order by id
    ), entries as (
        insert into {schema}.job_journal (
            job_id, turn, position, kind, name, status, result, version, until, started_at, finished_at)
        select id, turn, position, kind, name, 'succeeded', case when kind <> 'memory' then result end, version, until,
               moment - make_interval(secs => coalesce(took, 0)), coalesce(until, moment)
        from given where ours and kind is not null
        on conflict do nothing returning job_id, position
    ), memories as (
        insert into {schema}.job_memories (job_id, turn, data, remembered_at)
        select id, turn, result, moment from given where kind = 'memory' and (id, position) in (table entries)
    )
    select case when ours and overdue is not null
    then {schema}.jobs_save_progress(id, progress, overdue) else ours end, until
    from given order by ordinality;
end $$;

-- Null if the job is locked. The worker sends its progress again, and need not wait.
create or replace function {schema}.jobs_save_progress(target bigint, reading jsonb, overdue boolean)
returns boolean language plpgsql as $$
begin
    update {schema}.jobs
    set progress = coalesce(reading, progress), overdue_at = case when overdue
    then coalesce(overdue_at, {schema}.clock()) end
    where id = (select id from {schema}.jobs where id = target for no key update skip locked);
    return nullif(found, false);
end $$;
