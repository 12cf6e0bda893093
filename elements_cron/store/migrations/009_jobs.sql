-- Release 0.2.0 took this step in many transactions, so any part of it may be done already.
-- It leaves out the constraints and indexes that the next step would only drop.

alter table {schema}.jobs
    add column if not exists earlier_attempts integer not null default 0,
    add column if not exists warning text,
    add column if not exists progress jsonb,
    add column if not exists result text,
    add column if not exists unsaved text,
    add column if not exists watched boolean not null default false,
    add column if not exists parent_id bigint,
    add column if not exists parent_turn integer,
    add column if not exists needs integer not null default 8,
    add column if not exists least_version integer not null default 1,
    add column if not exists version integer not null default 1,
    add column if not exists turn_version integer,
    add column if not exists overdue_at timestamptz,
    add column if not exists lane_key text not null default '',
    add column if not exists timer_due timestamptz,
    add column if not exists timer_tick timestamptz,
    add column if not exists timers jsonb,
    add column if not exists listens text[],
    add column if not exists turns integer not null default 0,
    add column if not exists rerun integer,
    add column if not exists restart uuid;

alter table {schema}.job_errors
    add column if not exists turn integer,
    add column if not exists started_at timestamptz;

alter table {schema}.job_journal
    add column if not exists started_at timestamptz,
    add column if not exists finished_at timestamptz,
    add column if not exists signals text[],
    add column if not exists first_child bigint,
    add column if not exists last_child bigint,
    add column if not exists children_left integer;

create table if not exists {schema}.job_turns (
    job_id bigint not null references {schema}.jobs on delete cascade,
    number integer not null,
    status text not null,
    wake jsonb,
    version integer not null,
    error text,
    warning text,
    result text,
    started_at timestamptz not null,
    finished_at timestamptz not null,
    keep_until timestamptz not null,
    primary key (job_id, number)
);
create index if not exists job_turns_keep_until_idx on {schema}.job_turns (keep_until);
create index if not exists job_turns_failed on {schema}.job_turns (finished_at) where status = 'failed';
create table if not exists {schema}.job_past_journal (
    job_id bigint not null,
    turn integer not null,
    position integer not null,
    kind text not null,
    name text not null,
    result text,
    until timestamptz,
    started_at timestamptz,
    finished_at timestamptz,
    signals text[],
    first_child bigint,
    last_child bigint,
    children_left integer,
    primary key (job_id, turn, position),
    foreign key (job_id, turn) references {schema}.job_turns on delete cascade
);

create table if not exists {schema}.job_signals (
    job_id bigint not null references {schema}.jobs on delete cascade,
    id bigint generated always as identity,
    name text not null,
    data text,
    idempotency_key text,
    sent_at timestamptz not null,
    taken_at timestamptz,
    primary key (job_id, id)
);
create index if not exists job_signals_taken on {schema}.job_signals (taken_at) where taken_at is not null;

create table if not exists {schema}.job_memories (
    job_id bigint not null references {schema}.jobs on delete cascade,
    turn integer not null,
    id bigint generated always as identity,
    data text not null,
    remembered_at timestamptz not null,
    primary key (job_id, turn, id)
);

create table if not exists {schema}.job_actions (
    job_id bigint not null references {schema}.jobs on delete cascade,
    id bigint generated always as identity,
    turn integer,
    action text not null,
    asked_at timestamptz not null,
    asked_by text,
    primary key (job_id, id)
);

create table if not exists {schema}.job_pauses (
    name text primary key,
    paused_at timestamptz not null,
    paused_by text not null,
    note text
);

create table if not exists {schema}.job_places (
    id bigint generated always as identity primary key,
    bucket text not null,
    frees_at timestamptz not null,
    job_id bigint,
    seconds float8
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create index if not exists job_places_bucket on {schema}.job_places (bucket, frees_at);

create index if not exists jobs_children on {schema}.jobs (parent_id, id) where parent_id is not null;
create index if not exists jobs_history on {schema}.jobs (state, name, id) where finished_at is not null;
drop index if exists {schema}.jobs_due;
