create table {schema}.processes (
    id uuid primary key,
    kind text not null,  -- replica or worker
    name text not null,
    started_at timestamptz not null,
    seen_at timestamptz not null,
    alive_until timestamptz not null,
    schedule_ids integer[] not null default '{}',
    job_names text[] not null default '{}',
    queues text[] not null default '{}',
    concurrency integer,
    job_versions integer[],
    schema_version integer not null default 8,  -- The newest that its release knows.
    backend integer
);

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
    true_description text,  -- Set where description is a stand-in, because the previous release could not read this.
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
    action text not null,  -- pause, resume, run or withdraw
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
create index cron_runs_missed on {schema}.cron_runs (ran_at) where missed_count is not null;

-- A job's phase follows from these columns: see job_phase in job_basics.sql.
create table {schema}.jobs (
    id bigint generated always as identity primary key,
    name text not null,
    fields jsonb not null,
    state text not null,
    attempts integer not null default 0,
    earlier_attempts integer not null default 0,  -- Those from before somebody retried it.
    run_at timestamptz not null,
    error text,
    warning text,
    progress jsonb,
    result text,
    unsaved text,  -- Why a job that succeeded has no result.
    watched boolean not null default false,  -- Somebody waits for the result.
    queue text not null,
    key text,
    idempotency_key text,
    created_at timestamptz not null,
    started_at timestamptz,  -- Null between turns.
    finished_at timestamptz,
    keep_until timestamptz,
    cron_run_id bigint,
    trace text,
    parent_id bigint,
    parent_turn integer,
    -- What it asks of a worker: a release with this schema, and a class of this version.
    needs integer not null default 8,
    least_version integer not null default 1,
    version integer not null default 1,
    turn_version integer,
    -- The claim, until the attempt is known to have ended.
    token uuid,
    lease_until timestamptz,
    worker text,
    spared_until timestamptz,  -- Equals lease_until if that ran out, and was extended once for a worker seen alive.
    overdue_at timestamptz,  -- When a thread that still runs passed its timeout.
    lane_key text not null default '',  -- Set while limits hold it back, or it has places in them.
    -- The present wait.
    reason text,
    affinity uuid,
    journal_length integer not null default 0,
    -- What begins its turns, and what began the present one.
    timer jsonb,
    armed_at timestamptz,
    fires integer not null default 0,
    timer_due timestamptz,  -- The unnamed timer's next wake-up, where run_at may be another's or a rerun's.
    timer_tick timestamptz,  -- The tick that this wake-up stands for, if jitter puts it off.
    timers jsonb,
    listens text[],
    wake jsonb,
    turns integer not null default 0,  -- How many are over.
    rerun integer,  -- The failed turn that is running again.
    -- A change that came while the job was busy, and the mark of its last fresh start.
    replacement jsonb,
    restart uuid,  -- Goes into its idempotency key.
    revision integer not null default 0,  -- Rises when the row or the journal changes behind a worker's back.
    -- Postgres parses this anew for every statement, so keep it short.
    constraint jobs_phase check (state = any(case
        when finished_at is not null then
            case when lease_until is null then '{succeeded,failed,cancelled}'::text[] else '{cancelled}' end
        when token is null or lease_until is null then '{pending,waiting}'
        else '{pending,waiting,running}'
    end))
) with (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);

-- Led by name, so that other jobs' backlogs, held jobs and future jobs are all out of a claim's way.
create index jobs_unfinished on {schema}.jobs (name, lane_key, run_at, id) where state in ('pending', 'waiting');
create index jobs_stopping on {schema}.jobs (lease_until) where state <> 'running' and lease_until is not null;
create index jobs_children on {schema}.jobs (parent_id, id) where parent_id is not null;
create index jobs_history on {schema}.jobs (state, name, id) where finished_at is not null;
create index jobs_running on {schema}.jobs (lease_until) where state = 'running';
create index jobs_finished on {schema}.jobs (state, keep_until) where keep_until is not null;
create unique index jobs_unfinished_key on {schema}.jobs (key, name) where key is not null and finished_at is null;
create index jobs_finished_key on {schema}.jobs (key) where key is not null and finished_at is not null;
create unique index jobs_idempotency_key on {schema}.jobs (idempotency_key, name) where idempotency_key is not null;
create index jobs_cron_run on {schema}.jobs (cron_run_id) where cron_run_id is not null;

create table {schema}.job_errors (
    id bigint generated always as identity primary key,
    job_id bigint not null references {schema}.jobs on delete cascade,
    turn integer,
    attempt integer not null,
    status text not null,  -- failed, timed_out or lost
    error text not null,
    gave_up boolean not null,
    started_at timestamptz,
    failed_at timestamptz not null,
    worker text,
    keep_until timestamptz not null
);
create index on {schema}.job_errors (job_id, id);
create index on {schema}.job_errors (keep_until);

-- Results are text because jsonb reorders keys, and a replay must see what the first run saw.
create table {schema}.job_journal (
    job_id bigint not null references {schema}.jobs on delete cascade,
    position integer not null,
    kind text not null,  -- step, wait, signal, gather or memory
    name text not null,
    result text,
    until timestamptz,
    started_at timestamptz,
    finished_at timestamptz,
    signals text[],
    first_child bigint,
    last_child bigint,
    children_left integer,
    primary key (job_id, position)
);
create index job_journal_open on {schema}.job_journal (job_id)
where finished_at is null and kind in ('signal', 'gather');

-- A record of each turn of a recurring job, and the journals of those that are over.
create table {schema}.job_turns (
    job_id bigint not null references {schema}.jobs on delete cascade,
    number integer not null,
    status text not null,  -- succeeded, failed or cancelled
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

-- Who retried or cancelled a job.
create table {schema}.job_actions (
    job_id bigint not null references {schema}.jobs on delete cascade,
    id bigint generated always as identity,
    turn integer,
    action text not null,
    asked_at timestamptz not null,
    asked_by text,
    primary key (job_id, id)
);

-- The classes whose jobs no worker starts.
create table {schema}.job_pauses (
    name text primary key,
    paused_at timestamptz not null,
    paused_by text not null,
    note text
);

-- job_limits.sql explains these two.
create table {schema}.job_lanes (
    name text not null,
    lane_key text not null,
    rules jsonb not null,
    ready_at timestamptz,  -- Null until a place in the bucket parked_on is freed.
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
    job_id bigint references {schema}.jobs on delete cascade,  -- Null once frees_at is known.
    worker uuid not null,
    seconds float8
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create index job_places_bucket on {schema}.job_places (bucket, frees_at);
create index job_places_job on {schema}.job_places (job_id) where job_id is not null;
create index job_places_spent on {schema}.job_places (frees_at) where job_id is null;
