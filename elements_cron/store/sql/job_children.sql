-- Children. Those of one gather are the jobs with its parent_id and an id from first_child to last_child, and its
-- journal entry counts how many have yet to finish.

-- Stores the children and the entry in one statement, unless they are stored. No row when the claim is gone.
create or replace function {schema}.jobs_gather(
    target bigint, claim uuid, class_version integer, entry_at integer, label text, names text[], queues text[],
    all_fields text[], versions integer[], all_needs integer[], limits jsonb, from_trace text
) returns setof {schema}.job_journal language plpgsql as $$
declare
    job {schema}.jobs;
    ids bigint[];
begin
    job := {schema}.jobs_lock_for_wait(
        target => target, claim => claim, class_version => class_version, entry_at => entry_at);
    if job.id is null then
        return;
    elsif not exists (select from {schema}.job_journal where job_id = target and position = entry_at) then
        ids := {schema}.jobs_enqueue_many(
            names => names, queues => queues, all_fields => all_fields, versions => versions, all_needs => all_needs,
            limits => limits, instant => null, delay => 0, from_run => null, from_trace => from_trace,
            parent => target, turn_of_parent => {schema}.job_turn(job));
        insert into {schema}.job_journal (
            job_id, position, kind, name, started_at, until, first_child, last_child, children_left)
        values (target, entry_at, 'gather', label, {schema}.clock(), {schema}.never(), ids[1], ids[cardinality(ids)],
                cardinality(ids));
    end if;
    perform {schema}.jobs_close_gather(e) from {schema}.job_journal e where job_id = target and position = entry_at;
    return query select * from {schema}.job_journal where job_id = target and position = entry_at;
end $$;

-- False while children have yet to finish. The entry lists those that failed, so that a replay sees the same
-- failures even after one of them has been retried.
create or replace function {schema}.jobs_close_gather(entry {schema}.job_journal) returns boolean language plpgsql as $$
begin
    if entry.finished_at is not null then
        return true;
    elsif entry.children_left > 0 then
        return false;
    end if;
    update {schema}.job_journal set finished_at = {schema}.clock(), result = (
        select coalesce(json_agg(id order by id), '[]') from {schema}.jobs
        where parent_id = entry.job_id and id between entry.first_child and entry.last_child and state <> 'succeeded')
    where job_id = entry.job_id and position = entry.position;
    return true;
end $$;

-- Always before the children, so that two people can't deadlock by acting on a parent and on its child.
create or replace function {schema}.jobs_lock_parents(ids bigint[]) returns void language plpgsql {by_index} as $$
begin
    perform from {schema}.jobs where id = any(array(select distinct parent_id from {schema}.jobs where id = any(ids)))
    order by id for no key update;
end $$;

-- These jobs have finished (-1) or been retried (1). A parent that waited for the last of them wakes.
create or replace function {schema}.jobs_count_children(ids bigint[], change integer)
returns void language plpgsql {by_index} as $$
declare
    family record;
    still_left integer;
begin
    for family in
        select parent_id, array_agg(id) as children from {schema}.jobs
        where id = any(ids) and parent_id + 0 is not null group by parent_id  -- "+ 0" keeps it off the parents' index.
    loop
        update {schema}.job_journal
        set children_left = children_left + change * (
            select count(*) from unnest(family.children) child where child between first_child and last_child)
        where job_id = family.parent_id and kind = 'gather' and finished_at is null
          and position = (select journal_length - 1 from {schema}.jobs where id = family.parent_id)
        returning children_left into still_left;
        if still_left = 0 then
            perform {schema}.jobs_rouse(family.parent_id);
        end if;
    end loop;
end $$;

-- Nobody waits for them any more. They are kept as long as a cancelled parent is, or else for 30 days.
create or replace function {schema}.jobs_cancel_children(parents bigint[]) returns void language plpgsql {by_index} as $$
declare
    children bigint[] := array(select id from {schema}.jobs where parent_id = any(parents) and finished_at is null);
begin
    if children <> '{}' then
        perform {schema}.jobs_cancel(children, who => null, keep => (
            select extract(epoch from coalesce(max(keep_until - finished_at), '30 days'))::float8
            from {schema}.jobs where id = any(parents)));
    end if;
end $$;

-- Whether a replay or a retry of its parent could still ask for this child.
create or replace function {schema}.job_is_needed(child {schema}.jobs) returns boolean language plpgsql stable as $$
begin
    return child.parent_id is not null and exists (
        select from {schema}.jobs parent where id = child.parent_id and state <> 'succeeded' and (
            child.parent_turn = {schema}.job_turn(parent) or exists (
                select from {schema}.job_turns
                where job_id = parent.id and number = child.parent_turn and status = 'failed')));
end $$;
