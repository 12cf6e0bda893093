-- The journal, and what a job can wait for besides the clock: a signal, or its children.
-- Such a wait is the last entry of the journal, and is open until its finished_at is set. Whoever opens, closes or
-- feeds one has locked the job's row, so each sees what the others did.

-- One commit for the steps, waits, memories and progress of many jobs. Each has at most one note in a batch.
-- "saved" is null for a job that somebody's open transaction has locked, and false for one that is no longer ours.
create or replace function {schema}.jobs_save(notes json)
returns table (job bigint, saved boolean, ends timestamptz) language plpgsql {by_index} as $$
declare
    moment timestamptz := {schema}.clock();
begin
    return query
    with given as (
        select r.*, coalesce(r.instant, moment + make_interval(secs => r.seconds)) as until, j.*
        from json_to_recordset(notes) r(
            id bigint, token uuid, position integer, kind text, name text, result text, instant timestamptz,
            seconds float8, took float8, version integer, progress jsonb, overdue boolean)
        left join lateral (
            select true as locked, journal_length, {schema}.job_turn(j) as turn from {schema}.jobs j
            where j.id = r.id and j.token = r.token and state = 'running' for no key update skip locked
        ) j on true
    ), entries as (
        insert into {schema}.job_journal (job_id, position, kind, name, result, until, started_at, finished_at)
        select id, position, kind, name, case when kind <> 'memory' then result end, until,
               moment - make_interval(secs => coalesce(took, 0)), coalesce(until, moment)
        from given where locked and kind is not null
        on conflict (job_id, position) do update
        set kind = excluded.kind, name = excluded.name, result = excluded.result, until = excluded.until
    ), memories as (
        insert into {schema}.job_memories (job_id, turn, data, remembered_at)
        select id, turn, result, moment from given where locked and kind = 'memory' and position >= journal_length
    ), noted as (
        update {schema}.jobs j
        set journal_length = greatest(j.journal_length, g.position + 1),
            least_version = greatest(least_version, g.version), progress = coalesce(g.progress, j.progress),
            needs = greatest(needs, case when g.kind = 'memory' then {schema}.this_release() end),
            overdue_at = coalesce(overdue_at, case when g.overdue then moment end)
        from given g where j.id = g.id and locked
    )
    select id, coalesce(locked, case when not exists (
               select from {schema}.jobs j where j.id = given.id and j.token = given.token and state = 'running'
           ) then false end), until
    from given;
end $$;

-- Locks a running job, and makes room in its journal for a wait at "entry_at". Its id is null when the claim is gone.
create or replace function {schema}.jobs_lock_for_wait(
    target bigint, claim uuid, class_version integer, entry_at integer, out job {schema}.jobs
) language plpgsql as $$
begin
    update {schema}.jobs
    set journal_length = greatest(journal_length, entry_at + 1), needs = greatest(needs, {schema}.this_release()),
        least_version = greatest(least_version, class_version)
    where id = target and token = claim and state = 'running' returning * into job;
end $$;

-- Makes a waiting job due, if what it waits for has come. A signal is left for the attempt to take, so that it is
-- not lost with the journal if the job is replaced first.
create or replace function {schema}.jobs_rouse(target bigint) returns void language plpgsql as $$
declare
    job {schema}.jobs;
    entry {schema}.job_journal;
    ready boolean;
begin
    select * into job from {schema}.jobs where id = target and state = 'waiting';
    if not found then
        return;
    end if;
    select * into entry from {schema}.job_journal where job_id = target and position = job.journal_length - 1;
    if entry.kind = 'gather' then
        ready := {schema}.jobs_close_gather(entry);
    else
        ready := job.run_at > {schema}.clock() and exists (
            select from {schema}.job_signals where job_id = target and taken_at is null
              and name = any(case when {schema}.job_between_turns(job) then job.listens else entry.signals end));
    end if;
    if ready and job.run_at > {schema}.clock() then
        update {schema}.jobs set run_at = {schema}.clock() where id = target;
        perform {schema}.jobs_ring(job.name);
    end if;
end $$;

-- After a retry: a job with an open wait goes back to it, and the children that did not succeed are retried too.
create or replace function {schema}.jobs_resume_waiting(target bigint) returns void language plpgsql as $$
declare
    entry {schema}.job_journal;
begin
    select * into entry from {schema}.job_journal
    where job_id = target and kind in ('signal', 'gather') and finished_at is null order by position limit 1;
    if found then
        -- The retry resumes at this wait. Entries after it answered its children's failure, and no longer apply.
        delete from {schema}.job_journal where job_id = target and position > entry.position;
        update {schema}.jobs
        set state = 'waiting', attempts = 1, run_at = entry.until, journal_length = entry.position + 1
        where id = target;
    end if;
    if entry.kind = 'gather' then
        perform {schema}.jobs_revive(array(
            select id from {schema}.jobs where parent_id = target and id between entry.first_child and entry.last_child
              and state in ('failed', 'cancelled')));
        update {schema}.job_journal set children_left = (
            select count(*) from {schema}.jobs
            where parent_id = target and id between entry.first_child and entry.last_child and finished_at is null)
        where job_id = target and position = entry.position;
    end if;
    perform {schema}.jobs_rouse(target);
end $$;
