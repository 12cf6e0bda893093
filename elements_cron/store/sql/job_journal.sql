-- What a running job writes. A wait for a signal or for children is "waiting" until an attempt finds that it is over.

-- One commit for the steps, waits, memories and progress of many jobs, whose ids are the "targets". It does for them
-- all what job_is_ours does for one, and "saved" is what that would return. Only the notes that were not saved, and
-- the waits, get a row in the answer. A note may be sent again, if the reply to it was lost.
create or replace function {schema}.jobs_save(targets bigint[], notes json)
returns table (number bigint, saved boolean, ends timestamptz) language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
begin
    perform {schema}.job_break_quiet(target) from unnest(targets) target order by target;
    return query
    with given as materialized (
        select r.*, coalesce(instant, moment + make_interval(secs => seconds)) as until, coalesce(
            (select true from {schema}.jobs where id = r.id and token = r.token and phase = 'running'
             for key share skip locked),
            {schema}.job_is_ours(id, token)) as ours
        from rows from (json_to_recordset(notes) as (
            id bigint, token uuid, turn integer, position integer, version integer, shape text, kind text, name text,
            status text, attempts integer, result text, error text, digest text, lineage integer[], site text,
            horizon integer, instant timestamptz, seconds float8, took float8, progress jsonb, overdue boolean
        )) with ordinality r
    ), entries as (
        insert into {schema}.job_journal as e (
            job_id, turn, position, kind, name, status, attempts, result, error, version, shape, digest, lineage, site,
            horizon, until, started_at, finished_at)
        select id, turn, position, kind, name, coalesce(status, 'succeeded'), coalesce(attempts, 1),
               case when kind <> 'memory' then result end, error, version, shape, digest, lineage, site, horizon, until,
               moment - make_interval(secs => coalesce(took, 0) / 1e6), coalesce(until, moment)
        from given where ours and kind is not null
        on conflict (job_id, turn, position) do update
        set (status, attempts, result, error, version, shape, digest, lineage, site, horizon, finished_at) = (
            excluded.status, excluded.attempts, excluded.result, coalesce(excluded.error, e.error), excluded.version,
            excluded.shape, excluded.digest, excluded.lineage, excluded.site, excluded.horizon, excluded.finished_at)
        where e.status = 'retrying'
        returning job_id, position
    ), memories as (
        insert into {schema}.job_memories (job_id, turn, data, remembered_at)
        select id, turn, result, moment from given where kind = 'memory' and (id, position) in (table entries)
    ), answers as materialized (
        select ordinality, case when ours and overdue is not null
                                then {schema}.jobs_save_progress(id, progress, overdue) else ours end as done, until
        from given
    )
    select * from answers where done is not true or until is not null;
end $$;

-- Ties a transaction of the user's to an attempt, which can't end until the transaction has. Returns the latter's id.
create or replace function {schema}.jobs_join_attempt(target bigint, claim uuid) returns text language plpgsql as $$
begin
    if not {schema}.job_is_ours(target, claim) then
        raise 'This attempt at job % is over: the job was cancelled or taken over.', target using errcode = 'EC001';
    end if;
    return pg_current_xact_id()::text;
end $$;

-- Saves one entry with the work that it stands for, or raises so that neither commits.
create or replace function {schema}.jobs_save_with_work(note jsonb) returns boolean language plpgsql as $$
begin
    while exists (select from {schema}.jobs_save(array[(note -> 'id')::bigint], json_build_array(note))) loop
        perform {schema}.jobs_join_attempt((note -> 'id')::bigint, (note ->> 'token')::uuid);
        perform from {schema}.jobs where id = (note -> 'id')::bigint for key share;
    end loop;
    return true;
end $$;

-- How many steps and waits the turn has finished. Its count of failures starts again when this grows.
create or replace function {schema}.job_saved_entries(job {schema}.jobs) returns integer language plpgsql as $$
begin
    return (select count(*) from {schema}.job_journal
            where job_id = job.id and turn = job.turn and status in ('succeeded', 'failed') and kind <> 'once');
end $$;

-- Null if the job is locked. The worker sends its progress again, and need not wait.
create or replace function {schema}.jobs_save_progress(target bigint, reading jsonb, overdue boolean)
returns boolean language plpgsql as $$
begin
    update {schema}.jobs
    set progress = coalesce(reading, progress),
        overdue_at = case when overdue then coalesce(overdue_at, {schema}.clock()) end
    where id = (select id from {schema}.jobs where id = target for no key update skip locked);
    if not found then
        return null;
    end if;
    perform {schema}.jobs_tell_readers(target);
    return true;
end $$;
