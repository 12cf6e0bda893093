-- Rechecks. A transaction that sends a signal, or finishes a child, must not lock the job that waits for it, and can't
-- see what other transactions are doing to that job. So it only inserts a row into job_rechecks. A worker finds the
-- row once it has committed, locks the job, and then sees everything.

create or replace function {schema}.jobs_ask_recheck(target bigint, job_name text, orphaned boolean default false)
returns void language plpgsql as $$
begin
    insert into {schema}.job_rechecks values (target, {schema}.clock(), orphaned);
    perform {schema}.jobs_notify(job_name);
end $$;

-- Looks at a batch of jobs, of any class. A locked one keeps its row for later. True if there may be more.
create or replace function {schema}.jobs_recheck(since timestamptz) returns boolean language plpgsql as $$
declare
    batch constant integer := 200;
    target bigint;
    was_orphaned boolean;
    generations bigint[];
    seen bigint[] := '{}';
    done integer := 0;
begin
    perform {schema}.jobs_lock_shared_state();
    for target in select job_id from {schema}.job_rechecks where asked_at >= since order by asked_at loop
        continue when target = any(seen);
        seen := seen || target;
        continue when not {schema}.job_try_lock(target);
        -- Deleted first, so that the statements below see all that these rows were about.
        with asked as (delete from {schema}.job_rechecks where job_id = target and asked_at >= since returning *)
        select bool_or(orphaned), array_agg(distinct generation) filter (where generation is not null)
        into was_orphaned, generations from asked;
        if generations is not null then
            perform {schema}.jobs_adopt_partitions(old) from unnest(generations) old;
        end if;
        if was_orphaned and not (select {schema}.job_is_awaited(j) from {schema}.jobs j where id = target) then
            perform {schema}.jobs_cancel_descendants({schema}.jobs_mark_cancelled(array[target], keep => null));
        end if;
        perform {schema}.jobs_wake(target);
        perform {schema}.jobs_advance_order(target);
        done := done + 1;
        exit when done = batch;
    end loop;
    return done = batch;
end $$;

-- Makes a waiting job due, if what it waits for has come. The caller has locked the job.
-- A signal is left for the attempt to take, so that it is not lost with the journal if the job is replaced first.
create or replace function {schema}.jobs_wake(target bigint) returns void language plpgsql as $$
declare
    job record;
    entry {schema}.job_journal;
    ready boolean;
begin
    select name, turn, phase into job from {schema}.jobs where id = target and run_at > {schema}.clock();
    if job.phase = 'between_turns' then
        select ({schema}.job_next_signal(target, signals, {schema}.never())).id is not null into ready
        from {schema}.job_listeners where job_id = target;
    elsif job.phase = 'sleeping' then
        select * into entry from {schema}.job_journal where job_id = target and turn = job.turn and status = 'waiting';
        ready := case entry.kind
            when 'signal' then ({schema}.job_next_signal(target, entry.signals, entry.until)).id is not null
            when 'gather' then {schema}.job_children_finished(entry) end;
    end if;
    if ready then
        update {schema}.jobs set run_at = {schema}.clock() where id = target;
        perform {schema}.jobs_notify(job.name);
    end if;
end $$;
