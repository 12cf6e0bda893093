-- What accounts for every period: owed and unresolved turns, past fields, and idempotency keys that outlast their jobs.

-- With an empty salt, an install keeps the idempotency keys that it has handed out.
create table {schema}.install (salt text primary key);
insert into {schema}.install values ('');

create table {schema}.hung_runs (
    process text not null,
    kind text not null,
    name text not null,
    job_id bigint,
    since timestamptz not null,
    fills_worker boolean not null,
    valid_until timestamptz not null
);
alter table {schema}.hung_runs replica identity full;

create table {schema}.cron_repeats (
    task_id integer not null,
    tick timestamptz not null,
    salt uuid not null,
    primary key (task_id, tick)
);

create table {schema}.cron_pruned (
    name text primary key,
    first_tick timestamptz not null,
    last_tick timestamptz not null
);
-- Pruning leaves each task's last 100 runs, so only a task with that many can have lost any.
insert into {schema}.cron_pruned
select t.name, least(s.since, (select min(applied_at) from {schema}.migrations)), oldest.scheduled_at
from {schema}.cron_tasks t
join (select task_id, min(since) as since from {schema}.cron_schedules group by task_id) s on s.task_id = t.id
cross join lateral (
    select scheduled_at from {schema}.cron_runs where name = t.name
    order by status <> 'succeeded' or requested_by is not null, id limit 1
) oldest
where exists (select from {schema}.cron_runs where name = t.name offset 99);

alter table {schema}.jobs add column task_tick jsonb;

create table {schema}.job_keys (
    name text not null,
    key text not null,
    job_id bigint references {schema}.jobs on delete cascade,
    pruned_job_id bigint,
    keep_until timestamptz,
    primary key (name, key)
);
create index on {schema}.job_keys (job_id) where job_id is not null;
create index on {schema}.job_keys (keep_until) where keep_until is not null;
insert into {schema}.job_keys (name, key, job_id)
select name, idempotency_key, id from {schema}.jobs where idempotency_key is not null;

-- Wake-ups that are overdue by now were never owed, so only the latest of them runs, and the others are recorded.
alter table {schema}.job_timers add column lapsed_until timestamptz;
update {schema}.job_timers set lapsed_until = now() where coalesce(due <= now(), true);

drop index if exists {schema}.job_turns_failed;
alter table {schema}.job_turns add column unresolved boolean not null default false;
update {schema}.job_turns set unresolved = true, wake = wake || '{"accounted": true}' where status = 'failed';
create index job_turns_unsuccessful on {schema}.job_turns (job_id, number) where status in ('failed', 'missed');
create index job_turns_unresolved on {schema}.job_turns (finished_at) where unresolved;

create table {schema}.job_owed_turns (
    job_id bigint not null references {schema}.jobs on delete cascade,
    id bigint generated always as identity,
    due timestamptz,
    wake jsonb,
    turn integer,
    primary key (job_id, id)
);

create table {schema}.job_past_fields (
    job_id bigint not null references {schema}.jobs on delete cascade,
    id bigint generated always as identity,
    fields jsonb not null,
    hints jsonb,
    until timestamptz not null,
    last_turn integer not null,
    last_signal bigint,
    primary key (job_id, id)
);

-- An RRULE with BYWEEKNO and no days used to run on all seven. Stored timers go on doing so, and now say it.
create function {schema}.job_with_all_days(stored jsonb) returns jsonb language sql as $function$
    select regexp_replace(
        stored::text,
        '("description": "[^"]*FREQ=(?:YEAR|MONTH|WEEK)LY(?:;(?:UNTIL|WKST)=\w+)*)'
        '((?:;(?:INTERVAL|COUNT|BYMONTH)=[0-9,]+)*;BYWEEKNO=[-0-9,]+(?:;BY(?:H|MI|S)|[ "]))',
        '\1;BYDAY=MO,TU,WE,TH,FR,SA,SU\2')::jsonb
$function$;
update {schema}.job_timers set spec = {schema}.job_with_all_days(spec) where spec ->> 'description' ~ 'BYWEEKNO';
update {schema}.job_turns set wake = jsonb_set(wake, '{timer}', {schema}.job_with_all_days(wake -> 'timer'))
where wake -> 'timer' ->> 'description' ~ 'BYWEEKNO';
update {schema}.jobs
set replacement = jsonb_set(replacement, '{timer}', {schema}.job_with_all_days(replacement -> 'timer'))
where replacement -> 'timer' ->> 'description' ~ 'BYWEEKNO';
drop function {schema}.job_with_all_days;
