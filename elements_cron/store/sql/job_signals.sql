-- Signals. A sender only inserts. A signal that had committed when another was sent has the lower id, and no snapshot
-- shows the later one without it. So taking the lowest id keeps their order.

-- Signals the job with this id, or else the newest with this name and key. That job must be unfinished, or have failed,
-- since it may be retried. Returns sent, no job, full, or undecided if only jobs_decide may send it.
create or replace function {schema}.jobs_signal(
    target bigint, job_name text, job_key text, signal_name text, signal_data text, once text, most_unread integer,
    who text default null
) returns text language plpgsql {by_index} as $$
declare
    unread integer;
    has_failed boolean;
begin
    if target is null then  -- One statement, so that a job which fails or is retried just now is found either way.
        target := coalesce(
            (select id from {schema}.jobs where key = job_key and name = job_name and finished_at is null),
            (select id from {schema}.jobs where key = job_key and name = job_name and finished_at is not null
             order by finished_at desc, id desc limit 1));
    end if;
    select id, name, state = 'failed' into target, job_name, has_failed from {schema}.jobs
    where id = target and state <> all('{succeeded, cancelled}');
    if has_failed then  -- It must not be pruned before the signal is stored.
        select id into target from {schema}.jobs where id = target for key share;
    end if;
    if target is null then
        return 'no job';
    elsif once is not null and exists (
        select from {schema}.job_signals where job_id = target and idempotency_key = once
    ) then
        return 'sent';
    elsif starts_with(signal_name, 'approval ') then
        perform from {schema}.job_approvals a where job_id = target and a.signal = signal_name and approved is null;
        if found then
            return 'undecided';
        end if;
    end if;
    -- The last signal carries an estimate of how many are unread. Counting them for each signal would be quadratic.
    select backlog into unread from {schema}.job_signals where job_id = target order by id desc limit 1;
    if unread is null or unread % 1000 = 0 or unread >= most_unread then
        select count(*) into unread from {schema}.job_signals where job_id = target and taken_at is null;
    end if;
    if unread >= most_unread then
        return 'full';
    end if;
    insert into {schema}.job_signals (job_id, name, data, idempotency_key, sent_at, backlog, sent_by)
    values (target, signal_name, signal_data, once, {schema}.clock(), unread + 1, who);
    perform {schema}.jobs_ask_recheck(target, job_name);
    return 'sent';
end $$;

-- The oldest unread signal of these names that was sent by the deadline. Its id is null if there is none.
-- Open transactions can't see each other's keys, so a repeat may have been stored. It is passed over here.
create or replace function {schema}.job_next_signal(
    target bigint, names text[], deadline timestamptz, out signal {schema}.job_signals
) language plpgsql {by_index} as $$
begin
    select first.* into signal from unnest(names) wanted(name), lateral (
        select * from {schema}.job_signals s
        where job_id = target and name = wanted.name and taken_at is null and sent_at <= deadline
          and (idempotency_key is null or not exists (
              select from {schema}.job_signals
              where job_id = target and idempotency_key = s.idempotency_key and taken_at + interval '0' is not null))
        order by name, id limit 1
    ) first order by id limit 1;
end $$;

-- Marks it as taken, and returns it as the journal has it. The row stays for its key, and for the job's page.
create or replace function {schema}.jobs_take_signal(signal {schema}.job_signals) returns text language plpgsql as $$
begin
    update {schema}.job_signals set taken_at = {schema}.clock(), data = null
    where job_id = signal.job_id and id = signal.id;
    if signal.idempotency_key is not null then
        delete from {schema}.job_signals
        where job_id = signal.job_id and idempotency_key = signal.idempotency_key and id <> signal.id;
    end if;
    return json_build_object('name', signal.name, 'data', signal.data::json, 'sent_at', signal.sent_at)::text;
end $$;

-- Opens a wait for a signal, unless it is open, and closes it if it is over.
create or replace function {schema}.jobs_await_signal(
    target bigint, turn_number integer, entry_at integer, class_version integer, class_shape text, names text[],
    instant timestamptz, seconds float8
) returns setof {schema}.job_journal language plpgsql {by_index} as $$
declare
    -- Read before the search, which so sees every signal that committed before the deadline.
    moment timestamptz := {schema}.clock();
    entry {schema}.job_journal;
    signal {schema}.job_signals;
begin
    insert into {schema}.job_journal (
        job_id, turn, position, kind, name, status, version, shape, signals, started_at, until)
    values (target, turn_number, entry_at, 'signal', array_to_string(names, ', '), 'waiting', class_version,
            class_shape, names, moment, coalesce(instant, moment + make_interval(secs => seconds), {schema}.never()))
    on conflict do nothing;
    select * into entry from {schema}.job_journal where (job_id, turn, position) = (target, turn_number, entry_at);
    if entry.status = 'waiting' then
        signal := {schema}.job_next_signal(target, entry.signals, deadline => entry.until);
        if signal.id is not null or entry.until <= moment then
            update {schema}.job_journal
            set status = 'succeeded', finished_at = moment,
                result = case when signal.id is not null then {schema}.jobs_take_signal(signal) end
            where (job_id, turn, position) = (target, turn_number, entry_at) returning * into entry;
        end if;
    end if;
    return next entry;
end $$;
