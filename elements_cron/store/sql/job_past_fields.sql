-- A turn keeps the fields that its job had when it fell due. So a change leaves the old ones in job_past_fields, with
-- the last instant, signal and turn that they are for, unless no turn could still need them.

-- Whether a turn that has fallen due, and is later than "after_turn", is yet to run or may run again.
create or replace function {schema}.job_has_turns_left(target bigint, after_turn integer)
returns boolean language plpgsql as $$
begin
    return exists (select from {schema}.job_timers where job_id = target and coalesce(tick, due) <= {schema}.clock())
        or exists (select from {schema}.job_owed_turns where job_id = target)
        or exists (select from {schema}.job_turns
                   where job_id = target and number > after_turn and status in ('failed', 'missed'))
        or exists (select from {schema}.job_listeners l join {schema}.job_signals s using (job_id)
                   where job_id = target and name = any(signals) and taken_at is null);
end $$;

create or replace function {schema}.jobs_keep_past_fields(job {schema}.jobs, change jsonb)
returns void language plpgsql as $$
declare
    newest jsonb := coalesce(job.replacement -> 'fields', job.fields);
    its_hints jsonb := nullif(
        case when job.replacement is null then job.hints else job.replacement -> 'hints' end, 'null');
    between_turns boolean := {schema}.job_between_turns(job);
begin
    if newest = change -> 'fields' and its_hints is not distinct from nullif(change -> 'hints', 'null') then
        return;
    end if;
    insert into {schema}.job_past_fields (job_id, fields, hints, until, last_turn, last_signal)
    select job.id, newest, its_hints, (change ->> 'at')::timestamptz,
           case when between_turns then job.turns else greatest(job.turns, job.turn) end,
           (select max(id) from {schema}.job_signals where job_id = job.id)
    where not between_turns or {schema}.job_has_turns_left(job.id, after_turn => coalesce(
        (select last_turn from {schema}.job_past_fields where job_id = job.id order by id desc limit 1), 0));
end $$;

-- The old fields that a turn must run with, or no row if it takes the job's own. "instant" is its tick, if it has one.
create or replace function {schema}.job_past_fields_of(target bigint, turn_number integer, instant timestamptz)
returns setof {schema}.job_past_fields language sql stable as $$
    select * from {schema}.job_past_fields
    where job_id = target and (until >= instant or last_turn >= turn_number or last_signal >= (
        select (wake -> 'signal')::bigint from {schema}.job_turns where job_id = target and number = turn_number))
    order by id limit 1
$$;

-- The job as its present turn sees it.
create or replace function {schema}.job_with_fields_of_turn(inout job {schema}.jobs, instant timestamptz)
language plpgsql as $$
declare
    past {schema}.job_past_fields;
begin
    select * into past from {schema}.job_past_fields_of(job.id, job.turn, instant);
    if found then
        job.fields := past.fields;
        job.hints := past.hints;
    end if;
end $$;

-- Deletes the old fields of a job that is between turns, once no turn could need them.
create or replace function {schema}.jobs_forget_past_fields(target bigint) returns void language plpgsql as $$
begin
    if exists (select from {schema}.job_past_fields where job_id = target) then
        delete from {schema}.job_past_fields
        where job_id = target and (select not {schema}.job_has_turns_left(target, after_turn => 0));
    end if;
end $$;
