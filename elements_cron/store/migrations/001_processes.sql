-- Every statement takes "now" from here. The test harness replaces this function in its own schema.
create function {schema}.clock() returns timestamptz language sql volatile as 'select clock_timestamp()';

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
    concurrency integer
);
