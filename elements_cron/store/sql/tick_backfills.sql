-- Running past ticks: making up those that have no successful run, or repeating them all under new keys.

-- "Run now" takes the moment at which it was asked for as its tick, which is no tick of the schedule.
create or replace function {schema}.cron_is_run_now(task_name text, instant timestamptz)
returns boolean language sql stable as $$
    select exists (select from {schema}.cron_actions
                   where name = task_name and action = 'run' and tick is null and asked_at = instant)
$$;

-- Asks for a run of each of "ticks" that needs one, and returns how many it "asked" for. That is null, and nothing is
-- done, if history has "forgotten" whether a tick succeeded, or shows a "stray" tick of another schedule among them.
--
-- Ticks after "settled" are taken from the ticker, which would run them too. Any that lie between "settled" and the
-- first of them come as "owed", to be run, or as a "gap", to be recorded as missed. If the ticker has moved on since the
-- caller worked those out, all three results are null.
create or replace function {schema}.cron_backfill(
    task_name text, ticks timestamptz[], again boolean, who text, remark text, settled timestamptz,
    owed timestamptz[], gap json,
    out asked integer, out forgotten timestamptz, out stray timestamptz
) language plpgsql set jit = off as $$
declare
    task {schema}.cron_tasks;
    last timestamptz := ticks[cardinality(ticks)];
    wanted timestamptz[];
begin
    -- One backfill of a task at a time, and no claim of it in between.
    select * into task from {schema}.cron_tasks where name = task_name for no key update;
    if last > settled and task.last_tick > settled then
        return;
    end if;
    if again then
        wanted := array(select unnest(ticks) except select tick from {schema}.cron_requests
                        join {schema}.cron_repeats using (task_id, tick) where task_id = task.id order by 1);
        insert into {schema}.cron_repeats select task.id, unnest(wanted), gen_random_uuid()
        on conflict (task_id, tick) do update set salt = excluded.salt;
    else
        with runs as materialized (
            select * from {schema}.cron_runs
            where name = task_name and scheduled_at <= last and coalesce(missed_until, scheduled_at) >= ticks[1]
        ), lacking as (
            select unnest(ticks) as tick
            except select scheduled_at from runs where status in ('succeeded', 'running')
            except select tick from {schema}.cron_requests where task_id = task.id
        ), doubtful as (
            select tick from lacking, {schema}.cron_pruned p
            where p.name = task_name and tick between first_tick and last_tick and not exists (
                select from runs
                where tick between scheduled_at and coalesce(missed_until, scheduled_at)
                  and requested_by is null and status <> 'interrupted')
        )
        select array(select tick from lacking order by tick),
               (select max(tick) from doubtful),
               (select min(scheduled_at) from (
                    select scheduled_at from runs where status = 'succeeded' and requested_by is null
                    except select unnest(ticks)) others)
        into wanted, forgotten, stray;
        if forgotten is not null or stray is not null then
            return;
        end if;
    end if;
    insert into {schema}.cron_runs (name, scheduled_at, ran_at, status, error, replica, missed_count, missed_until)
    select task_name, g.first, {schema}.clock(), 'missed', g.reason, who, g.ticks, g.last
    from json_to_record(gap) g(first timestamptz, last timestamptz, ticks bigint, reason text) where gap is not null;
    update {schema}.cron_tasks set last_tick = last where id = task.id and last > settled;
    insert into {schema}.cron_requests (task_id, tick) select task.id, unnest(owed);
    insert into {schema}.cron_requests (task_id, tick, requested_by)
    select task.id, tick, who from (
        select unnest(wanted) as tick except select tick from {schema}.cron_requests where task_id = task.id
    ) new order by tick;
    asked := cardinality(wanted);
    insert into {schema}.cron_actions (name, action, tick, asked_at, asked_by, note)
    select task_name, 'backfill', wanted[1], {schema}.clock(), who, remark where asked > 0;
    perform pg_notify('{channel}_cron', '');
end $$;

-- A run that somebody asked for has succeeded. If its tick was missed, it counts as missed no longer.
create or replace function {schema}.cron_made_up(task integer, task_name text, instant timestamptz, run bigint)
returns void language plpgsql as $$
declare
    missed {schema}.cron_runs;
begin
    delete from {schema}.cron_repeats where task_id = task and tick = instant
        and not exists (select from {schema}.cron_requests where task_id = task and tick = instant);
    select * into missed from {schema}.cron_runs
    where missed_count is not null and ran_at >= instant and name = task_name
      and instant between scheduled_at and missed_until
    limit 1;
    if not found or {schema}.cron_is_run_now(task_name, instant) or exists (
        select from {schema}.cron_runs
        where name = task_name and id > missed.id and id <> run and scheduled_at = instant and status = 'succeeded'
    ) then
        return;
    elsif missed.missed_count > 1 then
        update {schema}.cron_runs set missed_count = missed_count - 1 where id = missed.id;
    else
        delete from {schema}.cron_runs where id = missed.id;
    end if;
end $$;
