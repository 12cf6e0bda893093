-- Streams. A row of job_events is a chunk: events with consecutive ids and one source, as lines of JSON. The attempt
-- that holds the job numbers them, so ids are in the order of their commits. jobs/streams/writer.py explains
-- checkpoints.

-- One commit for the chunks of many jobs. Returns job_is_ours for each batch, in order. A batch may be sent again.
create or replace function {schema}.jobs_append_events(batches json)
returns setof boolean language plpgsql {by_index} as $$
declare
    batch record;
    ours boolean;
begin
    for batch in
        select * from json_to_recordset(batches) b(id bigint, token uuid, turn integer, chunks json, checkpoints json)
    loop
        ours := {schema}.job_is_ours(batch.id, batch.token);
        if ours then
            insert into {schema}.job_events (job_id, last_id, count, turn, step, data)
            select batch.id, last_id, count, batch.turn, step, data
            from json_to_recordset(batch.chunks) c(last_id bigint, count integer, step integer, data text)
            on conflict do nothing;
            update {schema}.job_events e set checkpoint = c.entry
            from json_to_recordset(batch.checkpoints) c(last_id bigint, entry integer)
            where (e.job_id, e.last_id) = (batch.id, c.last_id);
            perform {schema}.jobs_tell_readers(batch.id);
        end if;
        return next ours;
    end loop;
end $$;

create or replace function {schema}.jobs_tell_readers(target bigint) returns void language plpgsql as $$
begin
    perform pg_notify('{channel}_results', '+' || id) from {schema}.jobs where id = target and watched;
end $$;

-- Takes back the events that the turn will emit again: those of steps that are not over, and those from outside steps
-- after the last checkpoint. Later events that stay follow the reset, under new ids. "unreached" checkpoints
-- don't count.
create or replace function {schema}.jobs_rewind_stream(
    target bigint, turn_number integer, unreached integer[],
    out newest_id bigint, out bytes bigint, out checkpoints integer[]
) language plpgsql {by_index} as $$
declare
    kept_through bigint;
    dropped bigint[];
    back_to bigint;
begin
    newest_id := coalesce((select max(last_id) from {schema}.job_events where job_id = target), 0);
    update {schema}.job_events e set checkpoint = null
    where job_id = target and turn = turn_number and checkpoint is not null and (checkpoint = any(unreached)
        or not exists (select from {schema}.job_journal
                       where (job_id, turn, position) = (target, turn_number, e.checkpoint) and kind <> 'once'));
    select coalesce(max(last_id), 0), coalesce(array_agg(checkpoint), '{}') into kept_through, checkpoints
    from {schema}.job_events where job_id = target and turn = turn_number and checkpoint is not null;
    dropped := array(
        select last_id from {schema}.job_events e
        where job_id = target and turn = turn_number and kind = 'data' and case
            when step is null then last_id > kept_through
            else not exists (select from {schema}.job_journal
                             where (job_id, turn, position) = (target, turn_number, e.step)
                               and kind = 'step' and status in ('succeeded', 'failed')) end
        order by last_id);
    -- A reader may have been given the next id for the job's end, before somebody retried it.
    newest_id := newest_id + exists (select from {schema}.job_actions where job_id = target)::integer;
    if dropped <> '{}' then
        back_to := coalesce((select max(last_id) from {schema}.job_events
                             where job_id = target and last_id < dropped[1]), 0);
        delete from {schema}.job_events where job_id = target and last_id = any(dropped);
        with later as (delete from {schema}.job_events where job_id = target and last_id > back_to returning *)
        insert into {schema}.job_events (job_id, last_id, count, turn, kind, step, checkpoint, data)
        select target, newest_id + 1, 1, turn_number, 'reset', null, null, back_to::text
        union all
        select target, newest_id + 1 + sum(count) over (order by last_id), count, turn, kind, step, checkpoint, data
        from later where kind = 'data';
        newest_id := (select max(last_id) from {schema}.job_events where job_id = target);
        perform {schema}.jobs_tell_readers(target);
    end if;
    bytes := (select coalesce(sum(octet_length(data)), 0) from {schema}.job_events
              where job_id = target and turn = turn_number);
end $$;

-- For each reader, in order: how its job stands, and at least one of the chunks after its cursor, if there are any.
create or replace function {schema}.jobs_read_events(targets bigint[], cursors bigint[], most_bytes integer)
returns table (
    job_state text, job_progress text, newest_id bigint, last_ids bigint[], kinds text[], texts text[]
) language plpgsql stable {by_index} as $$
begin
    return query
    select j.state, j.progress::text,
           coalesce((select max(last_id) from {schema}.job_events where job_id = target), 0), page.*
    from unnest(targets, cursors) with ordinality reader(target, after, place)
    left join {schema}.jobs j on j.id = target, lateral (
        select array_agg(last_id order by last_id), array_agg(kind order by last_id), array_agg(data order by last_id)
        from (
            select *, sum(octet_length(data)) over (
                order by last_id rows between unbounded preceding and 1 preceding) as bytes_before
            from {schema}.job_events where job_id = target and last_id > after order by last_id limit 500
        ) chunks where coalesce(bytes_before, 0) < most_bytes
    ) page order by place;
end $$;
