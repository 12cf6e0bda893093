-- Streams, deadlines and enqueueing from SQL.

create index jobs_expiring on {schema}.jobs (name, (hints -> 'expires'))
where hints ? 'expires' and state = 'pending';

create table {schema}.job_events (
    job_id bigint not null references {schema}.jobs on delete cascade,
    last_id bigint not null,
    count integer not null,
    turn integer not null,
    kind text not null default 'data',
    step integer,
    checkpoint integer,
    data text not null,
    primary key (job_id, last_id)
);
create index on {schema}.job_events (job_id, turn);

create table {schema}.job_classes (
    name text primary key,
    queue text not null,
    version integer not null,
    order_rule jsonb
);
