-- Children. Those of one gather are the jobs with its parent_id and an id from first_child to last_child.

-- Stores the children and the entry, unless they are stored, and closes the entry if they have all finished.
-- Its result lists those that failed, so that a replay sees the same failures even after one has been retried. It also
-- has the first page of their results, so that a replay of all but the largest gathers reads no children.
create or replace function {schema}.jobs_gather(
    target bigint, turn_number integer, entry_at integer, class_version integer, class_shape text, label text,
    call_digest text, ranks integer[], names text[], all_fields text[], all_hints text[], classes jsonb, from_trace text
) returns setof {schema}.job_journal language plpgsql {by_index} as $$
declare
    entry {schema}.job_journal;
    ids bigint[];
begin
    select * into entry from {schema}.job_journal where (job_id, turn, position) = (target, turn_number, entry_at);
    if not found then
        ids := {schema}.jobs_enqueue_many(
            names, all_fields, all_hints, classes, instant => null, delay => 0, from_run => null,
            from_trace => from_trace, parent => target);
        insert into {schema}.job_journal (
            job_id, turn, position, kind, name, status, version, shape, digest, lineage, started_at, until,
            first_child, last_child)
        values (target, turn_number, entry_at, 'gather', label, 'waiting', class_version, class_shape, call_digest,
                ranks, {schema}.clock(), {schema}.never(), ids[1], ids[cardinality(ids)])
        returning * into entry;
    end if;
    if entry.status = 'waiting' and {schema}.job_children_finished(entry) then
        update {schema}.job_journal set finished_at = {schema}.clock(), (status, horizon, result) = (
            select case when bool_or(state <> 'succeeded') then 'failed' else 'succeeded' end, (
                select max(position) + 1 from {schema}.job_journal where (job_id, turn) = (target, turn_number)
            ), json_build_object(
                'bytes', coalesce(sum(octet_length(result)), 0),
                'failed', coalesce(json_agg(id order by id) filter (where state <> 'succeeded'), '[]'),
                'page', {schema}.job_results_page(target, entry.first_child, entry.last_child))
            from {schema}.jobs where parent_id = target and id between entry.first_child and entry.last_child)
        where (job_id, turn, position) = (target, turn_number, entry_at) returning * into entry;
    end if;
    return next entry;
end $$;

-- It looks from the last, because children finish roughly in order and leave dead entries in the index.
create or replace function {schema}.job_children_finished(entry {schema}.job_journal)
returns boolean language plpgsql {by_index} as $$
begin
    return (select id from {schema}.jobs
            where parent_id = entry.job_id and id between entry.first_child and entry.last_child and finished_at is null
            order by parent_id desc, id desc limit 1) is null;
end $$;

-- How the first of these children ended: at least one, and about a megabyte.
create or replace function {schema}.job_results_page(parent bigint, first_id bigint, last_id bigint)
returns json language plpgsql {by_index} as $$
begin
    return (
        select coalesce(
            json_agg(json_build_array(id, name, state, result, unsaved, right(error, 2000)) order by id), '[]')
        from (
            select *, sum(coalesce(octet_length(result), 2000)) over (
                order by id rows between unbounded preceding and 1 preceding) as bytes_before
            from {schema}.jobs where parent_id = parent and id between first_id and last_id order by id limit 5000
        ) children where coalesce(bytes_before, 0) < 1000000);
end $$;

-- The gather that made this child, unless its parent has gone or started afresh.
create or replace function {schema}.job_gather_of(child {schema}.jobs) returns setof {schema}.job_journal
language sql stable as $$
    select * from (
        select * from {schema}.job_journal where job_id = child.parent_id and first_child <= child.id
        order by first_child desc limit 1
    ) entry where last_child >= child.id
$$;

create or replace function {schema}.job_is_awaited(child {schema}.jobs) returns boolean language plpgsql as $$
begin
    return exists (select from {schema}.job_gather_of(child) entry join {schema}.jobs parent on parent.id = entry.job_id
                   where entry.status = 'waiting' and parent.finished_at is null);
end $$;

-- Whether a replay or a retry of its parent could still ask for this child.
create or replace function {schema}.job_is_needed(child {schema}.jobs) returns boolean language plpgsql as $$
begin
    return exists (
        select from {schema}.job_gather_of(child) entry join {schema}.jobs parent on parent.id = entry.job_id
        where (parent.state <> 'succeeded' and entry.turn = parent.turn) or exists (
            select from {schema}.job_turns where job_id = parent.id and number = entry.turn and status = 'failed'));
end $$;
