-- The claim row. It alone guards against running a tick twice.
create table {schema}.cron_tasks (
    id integer generated always as identity primary key,
    name text not null unique,
    last_tick timestamptz,
    last_success_at timestamptz,
    paused_at timestamptz,
    -- The rest describes the present claim, and means nothing while token is null.
    token uuid,
    lease_until timestamptz,
    replica text,
    schedule_id integer,
    tick timestamptz,
    waiting boolean not null default false,
    run_id bigint,
    atomic boolean not null default false,
    deaths integer not null default 0,
    requested_by text
) with (fillfactor = 40);

-- A task has several schedules while releases that disagree run side by side.
create table {schema}.cron_schedules (
    id integer generated always as identity primary key,
    task_id integer not null references {schema}.cron_tasks on delete cascade,
    description text not null,
    since timestamptz not null,
    superseded boolean not null default false,
    rivalled boolean not null default false,  -- Its task has, or has had, another.
    phrase text not null,
    position integer not null,
    options jsonb not null,
    declared_at timestamptz not null,
    unique (task_id, description)
);

-- Runs outside the schedule: those that somebody asked for, and atomic ticks that must be tried again.
create table {schema}.cron_requests (
    id bigint generated always as identity primary key,
    task_id integer not null references {schema}.cron_tasks on delete cascade,
    tick timestamptz not null,
    deaths integer not null default 0,
    requested_by text
);
create index on {schema}.cron_requests (task_id);

create table {schema}.cron_actions (
    id bigint generated always as identity primary key,
    name text not null,
    action text not null,  -- pause, resume or run
    tick timestamptz,
    asked_at timestamptz not null,
    asked_by text not null,
    note text
);
create index on {schema}.cron_actions (name, id);

-- No index covers status, so that ending a run writes to no index.
create table {schema}.cron_runs (
    id bigserial primary key,
    name text not null,
    scheduled_at timestamptz not null,
    ran_at timestamptz not null,
    duration_ms integer,
    status text not null,
    error text,
    replica text not null,
    requested_by text,
    missed_count bigint,
    missed_until timestamptz
) with (fillfactor = 90);
create index on {schema}.cron_runs (name, id);
create index on {schema}.cron_runs (ran_at, id);

-- A claim row as one schedule sees it. No tick up to "settled" will ever be claimed.
create view {schema}.cron_states as
select s.id as schedule_id, t.id as task_id,
       greatest(t.last_tick, s.since) as settled,
       s.rivalled,
       t.paused_at is not null as paused,
       (select true from {schema}.cron_requests r where r.task_id = t.id limit 1) is not null as requested,
       t.token, t.lease_until, t.run_id
from {schema}.cron_schedules s join {schema}.cron_tasks t on t.id = s.task_id;
