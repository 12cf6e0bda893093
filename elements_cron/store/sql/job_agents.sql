-- What an agent's conversation has besides a job's: approvals, a budget, and fields that come with each message.

-- Returns the call's id and its deadline. A provider may use an id again, and a late decision must not meet that call.
create or replace function {schema}.jobs_ask_approval(
    target bigint, signal_name text, given_id text, tool_name text, tool_args text, timeout interval
) returns table (id text, deadline timestamptz) language plpgsql {by_index} as $$
begin
    insert into {schema}.job_approvals (job_id, signal, call_id, turn, tool, args, asked_at, expires_at)
    select target, signal_name, given_id || case
               when exists (select from {schema}.job_approvals where job_id = target and call_id = given_id)
               then '-' || right(signal_name, 8) else '' end,
           j.turn, tool_name, tool_args, moment, moment + timeout
    from {schema}.jobs j, {schema}.clock() moment
    where j.id = target
      and not exists (select from {schema}.job_approvals where job_id = target and signal = signal_name);
    return query select call_id, expires_at from {schema}.job_approvals where job_id = target and signal = signal_name;
end $$;

create or replace view {schema}.job_open_approvals as
select a.* from {schema}.job_approvals a join {schema}.jobs j on (j.id, j.turn) = (a.job_id, a.turn)
where approved is null and expires_at > {schema}.clock() and j.finished_at is null;

-- Decides a call of the job with this id, or else of the unfinished one with this name and key.
-- Returns done, closed if it is decided or has lapsed, or unknown. Only another decision ever waits for this one.
create or replace function {schema}.jobs_decide(
    target bigint, job_name text, job_key text, wanted text, is_approved boolean, why text, who text
) returns text language plpgsql {by_index} as $$
declare
    signal_name text;
begin
    target := coalesce(target, (select id from {schema}.jobs where key = job_key and name = job_name
                                order by id desc limit 1));
    update {schema}.job_approvals set approved = is_approved
    where job_id = target and call_id = wanted and approved is null
      and exists (select from {schema}.job_open_approvals where job_id = target and call_id = wanted)
    returning signal into signal_name;
    if not found then
        return coalesce(
            (select 'closed' from {schema}.job_approvals where job_id = target and call_id = wanted), 'unknown');
    end if;
    perform {schema}.jobs_signal(
        target, null, null, signal_name, json_build_object('approved', is_approved, 'reason', why)::text,
        once => null, most_unread => 2147483647);
    insert into {schema}.job_actions (job_id, action, asked_at, asked_by)
    values (target, case when is_approved then 'approve' else 'deny' end, {schema}.clock(), who);
    return 'done';
end $$;

-- When the conversation may make its next request, if not now: a day after the one that took it to a limit.
create or replace function {schema}.job_budget_frees_at(target bigint, most_requests integer, most_tokens bigint)
returns timestamptz language plpgsql {by_index} as $$
declare
    last {schema}.job_spending;
begin
    select * into last from {schema}.job_spending where job_id = target order by number desc limit 1;
    return (select frees_at from (
        select interval '24 hours' + greatest(
            (select spent_at from {schema}.job_spending
             where job_id = target and number = last.number - most_requests + 1),
            (select spent_at from {schema}.job_spending
             where job_id = target and tokens_before <= last.tokens_before + last.tokens - most_tokens
             order by tokens_before desc, number desc limit 1))
    ) limits(frees_at) where frees_at > {schema}.clock());
end $$;

create or replace function {schema}.jobs_note_spending(target bigint, spent bigint)
returns void language plpgsql {by_index} as $$
declare
    last {schema}.job_spending;
begin
    perform pg_advisory_xact_lock('{schema}.job_spending'::regclass::oid::integer, (target % 2147483647)::integer);
    select * into last from {schema}.job_spending where job_id = target order by number desc limit 1;
    insert into {schema}.job_spending values (
        target, coalesce(last.number, 0) + 1, coalesce(last.tokens_before + last.tokens, 0), spent, {schema}.clock());
    delete from {schema}.job_spending where job_id = target and number < (
        select number from {schema}.job_spending
        where job_id = target and spent_at > {schema}.clock() - interval '24 hours' order by number limit 1);
end $$;

-- Replaces a running job's fields, for this turn and later ones. Its other hints, such as carried values, stay.
-- False if the job is locked.
create or replace function {schema}.jobs_adopt_fields(target bigint, new_fields jsonb, new_hints jsonb, new_shape text)
returns boolean language plpgsql {by_index} as $$
begin
    if not {schema}.job_try_lock(target) then
        return false;
    end if;
    perform {schema}.job_shape_rank(new_shape);
    update {schema}.jobs
    set fields = new_fields, shape = new_shape,
        hints = nullif(coalesce(hints - '{zones,order,defaulted}'::text[], '{}') || coalesce(new_hints, '{}'), '{}')
    where id = target and turn > turns;
    return true;
end $$;
