alter table {schema}.processes
    add column job_versions integer[],
    add column schema_version integer not null default 8,
    add column backend integer;

alter table {schema}.cron_schedules add column true_description text;

alter table {schema}.jobs
    add column earlier_attempts integer not null default 0,
    add column warning text,
    add column progress jsonb,
    add column result text,
    add column unsaved text,
    add column watched boolean not null default false,
    add column parent_id bigint,
    add column parent_turn integer,
    add column needs integer not null default 8,
    add column least_version integer not null default 1,
    add column version integer not null default 1,
    add column turn_version integer,
    add column overdue_at timestamptz,
    add column lane_key text not null default '',
    add column timer_due timestamptz,
    add column timer_tick timestamptz,
    add column timers jsonb,
    add column listens text[],
    add column turns integer not null default 0,
    add column rerun integer,
    add column restart uuid,
    add constraint jobs_phase check (state = any(case
        when finished_at is not null then
            case when lease_until is null then '{succeeded,failed,cancelled}'::text[] else '{cancelled}' end
        when token is null or lease_until is null then '{pending,waiting}'
        else '{pending,waiting,running}'
    end)) not valid;

alter table {schema}.jobs validate constraint jobs_phase;

alter table {schema}.job_errors
    add column turn integer,
    add column started_at timestamptz;

alter table {schema}.job_journal
    add column started_at timestamptz,
    add column finished_at timestamptz,
    add column signals text[],
    add column first_child bigint,
    add column last_child bigint,
    add column children_left integer;

create table {schema}.job_turns (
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
create index on {schema}.job_turns (keep_until);
create index job_turns_failed on {schema}.job_turns (finished_at) where status = 'failed';
create table {schema}.job_past_journal (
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

create table {schema}.job_signals (
    job_id bigint not null references {schema}.jobs on delete cascade,
    id bigint generated always as identity,
    name text not null,
    data text,
    idempotency_key text,
    sent_at timestamptz not null,
    taken_at timestamptz,
    primary key (job_id, id)
);
create index job_signals_unread on {schema}.job_signals (job_id, id) where taken_at is null;
create index job_signals_taken on {schema}.job_signals (taken_at) where taken_at is not null;
create unique index job_signals_once on {schema}.job_signals (job_id, idempotency_key) where idempotency_key is not null;

create table {schema}.job_memories (
    job_id bigint not null references {schema}.jobs on delete cascade,
    turn integer not null,
    id bigint generated always as identity,
    data text not null,
    remembered_at timestamptz not null,
    primary key (job_id, turn, id)
);

create table {schema}.job_actions (
    job_id bigint not null references {schema}.jobs on delete cascade,
    id bigint generated always as identity,
    turn integer,
    action text not null,
    asked_at timestamptz not null,
    asked_by text,
    primary key (job_id, id)
);

create table {schema}.job_pauses (
    name text primary key,
    paused_at timestamptz not null,
    paused_by text not null,
    note text
);

create table {schema}.job_lanes (
    name text not null,
    lane_key text not null,
    rules jsonb not null,
    ready_at timestamptz,
    parked_on text,
    served_at timestamptz not null,
    ticket bigint generated always as identity primary key
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create index on {schema}.job_lanes (name, lane_key);
create index job_lanes_rotation on {schema}.job_lanes (name, ready_at, ticket) where ready_at is not null;
create index job_lanes_parked on {schema}.job_lanes (parked_on) where ready_at is null;
create table {schema}.job_places (
    id bigint generated always as identity primary key,
    bucket text not null,
    frees_at timestamptz not null,
    job_id bigint references {schema}.jobs on delete cascade,
    worker uuid not null,
    seconds float8
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create index job_places_bucket on {schema}.job_places (bucket, frees_at);
create index job_places_job on {schema}.job_places (job_id) where job_id is not null;
create index job_places_spent on {schema}.job_places (frees_at) where job_id is null;

create index concurrently if not exists jobs_unfinished on {schema}.jobs (name, lane_key, run_at, id)
where state in ('pending', 'waiting');

create index concurrently if not exists jobs_stopping on {schema}.jobs (lease_until)
where state <> 'running' and lease_until is not null;

create index concurrently if not exists jobs_children on {schema}.jobs (parent_id, id)
where parent_id is not null;

create index concurrently if not exists jobs_history on {schema}.jobs (state, name, id)
where finished_at is not null;

create index concurrently if not exists job_journal_open on {schema}.job_journal (job_id)
where finished_at is null and kind in ('signal', 'gather');

create index concurrently if not exists cron_runs_missed on {schema}.cron_runs (ran_at)
where missed_count is not null;
