-- One row. The salt keeps this install's idempotency keys apart from any other's.
create table {schema}.install (salt text primary key);
insert into {schema}.install values (gen_random_uuid());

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
    backend integer
);

-- The runs and attempts that seem to have hung. Their process writes them again for as long as that lasts.
create table {schema}.hung_runs (
    process text not null,
    kind text not null,
    name text not null,
    job_id bigint,
    since timestamptz not null,
    fills_worker boolean not null,
    valid_until timestamptz not null
);
alter table {schema}.hung_runs replica identity full;  -- Or a publication of all tables would forbid deletes.

-- The classes that each worker runs, with their options. "rules" are the limits: see job_limits.sql.
create table {schema}.worker_classes (
    worker_id uuid not null references {schema}.processes on delete cascade,
    name text not null,
    version integer not null,
    priority integer not null,
    rules jsonb,
    shape_rank integer not null,  -- See job_shapes.sql.
    catch_up text not null,  -- all, latest, or calendar for all on a calendar schedule only
    primary key (worker_id, name)
);
create index on {schema}.worker_classes (name);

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
    rivalled boolean not null default false,  -- Its task has, or has had, another schedule.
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

-- The ticks that a backfill runs again, with what makes their idempotency keys new, until they have succeeded.
create table {schema}.cron_repeats (
    task_id integer not null,
    tick timestamptz not null,
    salt uuid not null,
    primary key (task_id, tick)
);

-- Between these ticks of a task, successful runs have been pruned, so history can't say that a tick had none.
create table {schema}.cron_pruned (
    name text primary key,
    first_tick timestamptz not null,
    last_tick timestamptz not null
);

create table {schema}.cron_actions (
    id bigint generated always as identity primary key,
    name text not null,
    action text not null,  -- pause, resume, run, backfill, dismiss or withdraw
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
    missed_until timestamptz,
    dismissed_at timestamptz  -- When somebody said that these missed ticks need no run.
) with (fillfactor = 90);
create index on {schema}.cron_runs (name, id);
create index on {schema}.cron_runs (ran_at, id);
create index cron_runs_missed on {schema}.cron_runs (ran_at) where missed_count is not null;

-- docs/jobs.md has the table of phases. "state" is the coarser name that users filter by.
-- An update compares every indexed column, and finds those near the start soonest.
create table {schema}.jobs (
    id bigint generated always as identity primary key,
    -- Its place in the queue.
    run_at timestamptz not null,
    least_version integer not null default 1,  -- No older class may run it.
    name text not null,
    phase text not null,
    state text not null,
    partition_key text not null default '',  -- Set while limits hold it back.
    token uuid,  -- Of its latest claim.
    finished_at timestamptz,
    keep_until timestamptz,
    reason text,
    affinity uuid,
    -- What was enqueued.
    parent_id bigint,
    key text,
    idempotency_key text,
    cron_run_id bigint,
    task_tick jsonb,  -- Of a job that is declared as a task.
    queue text not null,
    fields jsonb not null,
    hints jsonb,  -- What the fields' JSON does not say (jobs/serializing/fields.py), carried values and deadlines.
    shape text,  -- Of the class that enqueued it: see job_shapes.sql.
    version integer not null default 1,
    created_at timestamptz not null,
    trace text,
    retention float8,  -- In seconds, for when a child is cancelled with its parent, or a job is kept longer.
    -- Its latest attempt.
    worker text,
    started_at timestamptz,  -- Null before the first attempt, and between turns.
    attempts integer not null default 0,
    earlier_attempts integer not null default 0,  -- Those from before somebody retried it.
    turn integer not null default 1,  -- The one that is under way, or that comes next.
    turns integer not null default 0,  -- How many are over. Not always turn - 1, since a failed turn can run again.
    progress jsonb,
    overdue_at timestamptz,  -- When a thread that still runs passed its timeout.
    result text,
    unsaved text,  -- Why a job that succeeded has no result.
    error text,
    warning text,
    -- What others have done to it.
    revision integer not null default 0,  -- 0 until it has been changed, or has come back from an attempt.
    replacement jsonb,  -- A change that came while it was busy.
    restart uuid,  -- Marks its last fresh start, and goes into its idempotency key.
    watched boolean not null default false,  -- Somebody waits for the result.
    constraint jobs_phase check (
        phase || ' ' || state = any('{queued pending, sleeping waiting, between_turns waiting, held pending,
            held waiting, running running, stopping pending, stopping cancelled, succeeded succeeded, failed failed,
            cancelled cancelled}')
        and (phase = 'held') = (partition_key <> '')
        and (finished_at is null) = (state = any('{pending, waiting, running}'))
        and (token is not null or phase <> all('{running, stopping}')))
) with (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);

-- Other classes' jobs, held jobs, jobs of a newer version and future jobs are all out of a claim's way.
create index jobs_unfinished on {schema}.jobs (name, partition_key, least_version, run_at, id)
where state in ('pending', 'waiting');
create index jobs_claimed on {schema}.jobs (token, id) where phase in ('running', 'stopping');
create index jobs_expiring on {schema}.jobs (name, (hints -> 'expires'))
where hints ? 'expires' and state = 'pending';
create index jobs_children on {schema}.jobs (parent_id, id) where parent_id is not null;
create index jobs_unfinished_children on {schema}.jobs (parent_id, id)
where parent_id is not null and finished_at is null;
create index jobs_history on {schema}.jobs (state, name, id) where finished_at is not null;
create index jobs_finished on {schema}.jobs (state, keep_until) where keep_until is not null;
create unique index jobs_unfinished_key on {schema}.jobs (key, name) where key is not null and finished_at is null;
create index jobs_finished_key on {schema}.jobs (key) where key is not null and finished_at is not null;
create unique index jobs_idempotency_key on {schema}.jobs (idempotency_key, name) where idempotency_key is not null;
create index jobs_cron_run on {schema}.jobs (cron_run_id) where cron_run_id is not null;

-- job_keys.sql explains this.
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

-- One row for all the jobs that a worker has claimed in one statement.
create table {schema}.job_leases (
    token uuid primary key,
    worker_id uuid not null,
    expires_at timestamptz not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- Jobs that a worker must look at again: see job_rechecks.sql.
create table {schema}.job_rechecks (
    job_id bigint not null,
    asked_at timestamptz not null,
    orphaned boolean not null default false,  -- Its parent was cancelled or replaced while it was locked.
    generation bigint  -- Set if the row is about the partitions of that generation, and about no job.
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
alter table {schema}.job_rechecks replica identity full;
create index on {schema}.job_rechecks (job_id, asked_at);
create index job_rechecks_asked on {schema}.job_rechecks (asked_at);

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
    turn integer not null,
    position integer not null,
    kind text not null,  -- step, wait, signal, gather, memory or once
    name text not null,
    status text not null check (status in ('waiting', 'retrying', 'succeeded', 'failed')),
    attempts integer not null default 1,
    result text,  -- For a step that failed, its exception.
    error text,
    version integer not null default 1,  -- This and the shape are those of the class that wrote it.
    shape text,
    -- Which call it belongs to: see replay.py and sends.py. A gather's lineage has the order of its children.
    digest text,
    lineage integer[],
    site text,
    horizon integer,  -- For a failure: the first position that was saved after it was raised in "run".
    is_cause boolean not null default false,  -- Its failure is why the job gave up.
    started_at timestamptz,
    finished_at timestamptz,
    until timestamptz,
    signals text[],
    first_child bigint,
    last_child bigint,
    primary key (job_id, turn, position)
);
create index job_journal_waiting on {schema}.job_journal (job_id, turn) where status = 'waiting';
create index job_journal_gathers on {schema}.job_journal (job_id, first_child) where first_child is not null;

-- A turn's failures and deaths. It has a row once one of its attempts has gone wrong.
create table {schema}.job_standings (
    job_id bigint not null references {schema}.jobs on delete cascade,
    turn integer not null,
    failures integer not null default 0,  -- Deaths, and failures outside steps, since the turn last saved an entry.
    saved_entries integer not null default 0,  -- How many entries it had saved at the last failure.
    accompanied boolean not null default false,  -- Its worker died with other jobs too.
    suspect boolean not null default false,  -- Its last attempt died, so it runs apart from other suspects.
    on_trial boolean not null default false,  -- It has started as its worker's only suspect.
    obstacle text,  -- What stopped it that anyway=True can waive: a "mismatch" or an "older class".
    waived text[] not null default '{}',
    handler_id bigint,  -- The job that calls on_failure.
    restart uuid,  -- Marks a retry with afresh=True, and goes into the idempotency key.
    primary key (job_id, turn)
);

-- job_shapes.sql explains this.
create table {schema}.job_shapes (
    shape text not null,
    rank integer generated always as identity,
    primary key (shape, rank)
);

create table {schema}.job_timers (
    job_id bigint not null references {schema}.jobs on delete cascade,
    name text not null,  -- Empty for the timer that has none.
    spec jsonb not null,
    armed_at timestamptz not null,
    fires integer not null default 0,
    due timestamptz,  -- Null from when it is set or fires until that turn ends, when the worker works it out.
    tick timestamptz,  -- The schedule's own instant, if jitter has put "due" off.
    lapsed_until timestamptz,  -- Of the ticks up to here only the latest is owed, as when its job was cancelled.
    primary key (job_id, name)
);

-- The names of the signals that begin a job's turns.
create table {schema}.job_listeners (
    job_id bigint primary key references {schema}.jobs on delete cascade,
    signals text[] not null,
    spacing float8,  -- The fewest seconds between two turns that timers begin.
    timers_from timestamptz  -- No timer begins a turn before this, to keep that spacing.
);

-- The turns of recurring jobs. A first turn that nothing woke gets its row when it ends.
create table {schema}.job_turns (
    job_id bigint not null references {schema}.jobs on delete cascade,
    number integer not null,
    status text not null,  -- running, succeeded, failed, cancelled, missed, or retried once it was missed
    unresolved boolean not null default false,  -- Failed or missed, and neither retried nor dismissed since.
    wake jsonb,
    version integer not null,
    error text,
    warning text,
    result text,
    started_at timestamptz not null,
    finished_at timestamptz,  -- It stays while the turn runs again.
    keep_until timestamptz,
    primary key (job_id, number)
);
create index on {schema}.job_turns (keep_until);
create index job_turns_unsuccessful on {schema}.job_turns (job_id, number) where status in ('failed', 'missed');
create index job_turns_unresolved on {schema}.job_turns (finished_at) where unresolved;

-- job_owed_turns.sql explains this.
create table {schema}.job_owed_turns (
    job_id bigint not null references {schema}.jobs on delete cascade,
    id bigint generated always as identity,
    due timestamptz,
    wake jsonb,
    turn integer,
    primary key (job_id, id)
);

-- job_past_fields.sql explains this.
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

-- No index is unique on the idempotency key, since one sender would then wait for another.
create table {schema}.job_signals (
    job_id bigint not null references {schema}.jobs on delete cascade,
    id bigint generated always as identity,
    name text not null,
    data text,
    idempotency_key text,
    sent_at timestamptz not null,
    taken_at timestamptz,
    backlog integer not null default 0,  -- The most that were unread when it was sent, itself included.
    sent_by text,
    primary key (job_id, id)
);
create index job_signals_unread on {schema}.job_signals (job_id, name, id) where taken_at is null;
create index job_signals_taken on {schema}.job_signals (taken_at) where taken_at is not null;
create index job_signals_key on {schema}.job_signals (job_id, idempotency_key) where idempotency_key is not null;

create table {schema}.job_memories (
    job_id bigint not null references {schema}.jobs on delete cascade,
    turn integer not null,
    id bigint generated always as identity,
    data text not null,
    remembered_at timestamptz not null,
    primary key (job_id, turn, id)
);

-- job_streams.sql explains this.
create table {schema}.job_events (
    job_id bigint not null references {schema}.jobs on delete cascade,
    last_id bigint not null,
    count integer not null,
    turn integer not null,
    kind text not null default 'data',  -- Or reset.
    step integer,  -- The position of the step that emitted them, if one did.
    checkpoint integer,  -- The position of the entry that "run" came to next.
    data text not null,
    primary key (job_id, last_id)
);
create index on {schema}.job_events (job_id, turn);

-- Each class as the last worker to start knew it, for the SQL function enqueue, which must work while none is up.
create table {schema}.job_classes (
    name text primary key,
    queue text not null,
    version integer not null,
    order_rule jsonb
);

-- Who steered a job, and how. A "revive" row is no person's action: it records an attempt that was cancelled.
create table {schema}.job_actions (
    job_id bigint not null references {schema}.jobs on delete cascade,
    id bigint generated always as identity,
    turn integer,
    action text not null,
    asked_at timestamptz not null,
    asked_by text,
    detail jsonb,
    primary key (job_id, id)
);

-- An agent's tool calls that need a person's approval.
create table {schema}.job_approvals (
    job_id bigint not null references {schema}.jobs on delete cascade,
    signal text not null,  -- The name of the signal that brings the decision.
    call_id text not null,
    turn integer not null,
    tool text not null,
    args text not null,
    asked_at timestamptz not null,
    expires_at timestamptz not null,
    approved boolean,
    primary key (job_id, signal),
    unique (job_id, call_id)
);

-- An agent's requests of the last day, with running totals, so that its budget is checked without adding them up.
create table {schema}.job_spending (
    job_id bigint not null references {schema}.jobs on delete cascade,
    number bigint not null,
    tokens_before bigint not null,
    tokens bigint not null,
    spent_at timestamptz not null,
    primary key (job_id, number)
);
create index on {schema}.job_spending (job_id, tokens_before, number);

-- What the admin page answered to a form that must act once, however often it is sent.
create table {schema}.admin_requests (
    id text primary key,
    asked_at timestamptz not null,
    answer text not null
);

-- The classes whose jobs no worker starts.
create table {schema}.job_pauses (
    name text primary key,
    paused_at timestamptz not null,
    paused_by text not null,
    note text
);

-- job_generations.sql explains this.
create table {schema}.job_generations (
    number bigint primary key
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
insert into {schema}.job_generations values (1);

-- job_limits.sql explains these two.
create table {schema}.job_places (
    id bigint generated always as identity primary key,
    bucket text not null,
    frees_at timestamptz not null,
    job_id bigint,  -- Null, like the token, once frees_at is known.
    seconds float8,
    token uuid,
    generation bigint not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create index job_places_bucket on {schema}.job_places (generation, bucket, frees_at);
create index job_places_held on {schema}.job_places (token, job_id) where token is not null;
create index job_places_spent on {schema}.job_places (frees_at) where token is null;

create table {schema}.job_partitions (
    generation bigint not null,
    ticket bigint generated by default as identity,  -- The lowest has waited longest for its turn.
    name text not null,
    version integer not null,
    key text not null,
    rules jsonb not null,
    bucket text not null,
    first_at timestamptz not null,  -- Its jobs are due no earlier. Before that the index has only those that have left.
    ready_at timestamptz,  -- Null while it is behind another in its bucket, or waits for a running job to end.
    primary key (ticket, generation)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
-- An expression, so that a plan made when the table was small can't use it in place of the others.
create index job_partitions_generation on {schema}.job_partitions ((generation + 0));
create index on {schema}.job_partitions (name, key, generation);
create index on {schema}.job_partitions (bucket, generation, name, version, ticket);
create index job_partitions_ready on {schema}.job_partitions (generation, name, version, ready_at, ticket)
where ready_at is not null;

-- job_order.sql explains this.
create table {schema}.job_order (
    job_id bigint primary key,
    bucket text not null,
    leads boolean not null default false
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create index on {schema}.job_order (bucket, leads desc, job_id);
