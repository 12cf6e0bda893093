-- Signals. A sender locks the job's row until it commits. So signals are numbered in the order of their commits, and
-- no worker can decide that time has run out while one is on its way.

-- To the job with this id, or else to the unfinished one with this name and key. Returns sent, no job, or full.
create or replace function {schema}.jobs_signal(
    target bigint, job_name text, job_key text, signal_name text, signal_data text, once text, most_unread integer
) returns text language plpgsql {by_index} as $$
declare
    wanted bigint;
begin
    loop  -- While this waits for the lock, that job may finish and another take its key.
        wanted := coalesce(
            target, (select id from {schema}.jobs where key = job_key and name = job_name and finished_at is null));
        update {schema}.jobs set needs = greatest(needs, {schema}.this_release())
        where id = wanted and finished_at is null;
        exit when found;
        if target is not null or wanted is null then
            return 'no job';
        end if;
    end loop;
    if once is not null and exists (select from {schema}.job_signals where job_id = wanted and idempotency_key = once)
    then
        return 'sent';
    elsif (select count(*) from {schema}.job_signals where job_id = wanted and taken_at is null) >= most_unread then
        return 'full';
    end if;
    insert into {schema}.job_signals (job_id, name, data, idempotency_key, sent_at)
    values (wanted, signal_name, signal_data, once, {schema}.clock());
    perform {schema}.jobs_rouse(wanted);
    return 'sent';
end $$;

-- The oldest unread signal of these names that was sent by the deadline. Its id is null if there is none.
create or replace function {schema}.jobs_take_signal(target bigint, names text[], deadline timestamptz)
returns {schema}.job_signals language plpgsql {by_index} as $$
declare
    signal {schema}.job_signals;
begin
    select * into signal from {schema}.job_signals
    where job_id = target and taken_at is null and name = any(names) order by id limit 1;
    if not found or signal.sent_at > deadline then
        return null;
    end if;
    -- The journal has the data from here on. The row stays for its idempotency key, and for the job's page.
    update {schema}.job_signals set taken_at = {schema}.clock(), data = null where job_id = target and id = signal.id;
    return signal;
end $$;

create or replace function {schema}.signal_entry(signal {schema}.job_signals) returns text language sql stable
as $$ select json_build_object('name', signal.name, 'data', signal.data::json, 'sent_at', signal.sent_at)::text $$;

-- Opens a wait for a signal, unless it is open, and closes it if it is over. No row when the claim is gone.
create or replace function {schema}.jobs_await_signal(
    target bigint, claim uuid, class_version integer, entry_at integer, names text[], instant timestamptz, seconds float8
) returns setof {schema}.job_journal language plpgsql as $$
declare
    moment timestamptz;
    job {schema}.jobs;
    entry {schema}.job_journal;
    signal {schema}.job_signals;
begin
    job := {schema}.jobs_lock_for_wait(
        target => target, claim => claim, class_version => class_version, entry_at => entry_at);
    if job.id is null then
        return;
    end if;
    moment := {schema}.clock();
    insert into {schema}.job_journal (job_id, position, kind, name, signals, started_at, until)
    values (target, entry_at, 'signal', array_to_string(names, ', '), names, moment,
            coalesce(instant, moment + make_interval(secs => seconds), {schema}.never()))
    on conflict do nothing;
    select * into entry from {schema}.job_journal where job_id = target and position = entry_at;
    if entry.finished_at is null then
        signal := {schema}.jobs_take_signal(target, names => entry.signals, deadline => entry.until);
        if signal.id is not null or entry.until <= moment then
            update {schema}.job_journal
            set result = case when signal.id is not null then {schema}.signal_entry(signal) end, finished_at = moment
            where job_id = target and position = entry_at returning * into entry;
        end if;
    end if;
    return next entry;
end $$;
