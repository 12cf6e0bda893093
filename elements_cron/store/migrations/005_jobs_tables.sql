create table {schema}.jobs (
    id bigint generated always as identity primary key,
    name text not null,
    fields jsonb not null,
    state text not null,
    attempts integer not null default 0,  -- A waiting job with none is between turns.
    run_at timestamptz not null,
    error text,
    queue text not null,
    key text,
    idempotency_key text,
    created_at timestamptz not null,
    started_at timestamptz,
    finished_at timestamptz,
    keep_until timestamptz,
    cron_run_id bigint,
    trace text,
    -- The claim, while the state is running.
    token uuid,
    lease_until timestamptz,
    worker text,
    spared_until timestamptz,  -- Equal to lease_until while the claim is on its one reprieve.
    -- The present wait.
    reason text,
    affinity uuid,
    journal_length integer not null default 0,
    -- The recurring timer, and a copy of it as it was when it began the present turn.
    timer jsonb,
    armed_at timestamptz,
    fires integer not null default 0,
    wake jsonb,
    -- An update that came while the job was busy. The revision makes the worker notice it.
    replacement jsonb,
    revision integer not null default 0
) with (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);

-- Led by name, so that neither other jobs' backlogs nor future jobs lie in a claim's way.
create index jobs_due on {schema}.jobs (name, run_at, id) where state in ('pending', 'waiting');
create index jobs_running on {schema}.jobs (lease_until) where state = 'running';
create index jobs_finished on {schema}.jobs (state, keep_until) where keep_until is not null;
create unique index jobs_unfinished_key on {schema}.jobs (key, name) where key is not null and finished_at is null;
create index jobs_finished_key on {schema}.jobs (key) where key is not null and finished_at is not null;
create unique index jobs_idempotency_key on {schema}.jobs (idempotency_key, name) where idempotency_key is not null;
create index jobs_cron_run on {schema}.jobs (cron_run_id) where cron_run_id is not null;

create table {schema}.job_errors (
    id bigint generated always as identity primary key,
    job_id bigint not null references {schema}.jobs on delete cascade,
    attempt integer not null,
    status text not null,  -- failed, timed_out or lost
    error text not null,
    gave_up boolean not null,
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
    kind text not null,  -- step or wait
    name text not null,
    result text,
    until timestamptz,
    primary key (job_id, position)
);
