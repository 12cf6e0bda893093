-- Leases, timers and listeners leave the job's row, which gets a stored phase. The two journals become one.

drop view if exists {schema}.job_leases;
drop table if exists {schema}.job_lanes;
drop index if exists {schema}.jobs_unfinished, {schema}.jobs_stopping, {schema}.jobs_running, {schema}.job_journal_open,
    {schema}.job_signals_unread, {schema}.job_signals_once, {schema}.job_places_job, {schema}.job_places_spent,
    {schema}.job_places_bucket;

-- With a default, the rows of jobs that have succeeded, which are most, need not be rewritten.
alter table {schema}.jobs
    drop constraint if exists jobs_phase,
    add column retention float8,
    add column hints jsonb,
    add column shape text,
    add column phase text not null default 'succeeded',
    add column partition_key text not null default '',
    add column turn integer not null default 1;
alter table {schema}.jobs alter column phase drop default;

create table {schema}.job_leases (
    token uuid primary key,
    worker_id uuid not null,
    expires_at timestamptz not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
insert into {schema}.job_leases
select token, gen_random_uuid(), max(lease_until) from {schema}.jobs
where lease_until is not null and token is not null group by token;

create table {schema}.job_timers (
    job_id bigint not null references {schema}.jobs on delete cascade,
    name text not null,
    spec jsonb not null,
    armed_at timestamptz not null,
    fires integer not null default 0,
    due timestamptz,
    tick timestamptz,
    primary key (job_id, name)
);
insert into {schema}.job_timers
select id, '', timer, armed_at, fires,
       coalesce(timer_due, case when started_at is null or (state = 'waiting' and attempts = 0) then run_at end),
       timer_tick
from {schema}.jobs where timer is not null
union all
select id, each.key, value -> 'spec', (value ->> 'armed_at')::timestamptz, (value -> 'fires')::integer,
       (value ->> 'due')::timestamptz, null
from {schema}.jobs, jsonb_each(timers) each where timers is not null;

create table {schema}.job_listeners (
    job_id bigint primary key references {schema}.jobs on delete cascade,
    signals text[] not null,
    spacing float8,
    timers_from timestamptz
);
insert into {schema}.job_listeners select id, listens from {schema}.jobs where listens is not null;

-- The turn that is under way gets its row. So does the last one of a finished job, where 0.1.0 left it none.
alter table {schema}.job_turns alter column finished_at drop not null, alter column keep_until drop not null;
insert into {schema}.job_turns (job_id, number, status, wake, version, error, started_at, finished_at, keep_until)
select id, coalesce(rerun, turns + 1), case when finished_at is null then 'running' else state end, wake,
       coalesce(turn_version, version), error, coalesce((wake ->> 'at')::timestamptz, created_at), finished_at,
       keep_until
from {schema}.jobs where wake is not null or rerun is not null
on conflict (job_id, number) do update
set status = excluded.status, finished_at = excluded.finished_at, keep_until = excluded.keep_until;
update {schema}.job_turns t set status = 'running', finished_at = null, keep_until = null
from {schema}.jobs j where (t.job_id, t.number) = (j.id, j.turns + 1) and j.finished_at is null;

-- What was in flight runs again once its lease has run out, and uses no attempt. Held jobs are sorted anew.
update {schema}.jobs
set turn = coalesce(rerun, turns + 1), revision = revision + 1, overdue_at = null,
    phase = case
        when lease_until is not null and token is not null then 'stopping'
        when finished_at is not null then state
        when state = 'pending' then 'queued'
        when attempts = 0 and num_nonnulls(timer, timers, listens) > 0 then 'between_turns'
        else 'sleeping' end,
    state = case when lease_until is not null and token is not null and finished_at is null
                 then 'pending' else state end,
    attempts = attempts - (state = 'running')::integer,
    started_at = case
        when state <> 'waiting' then started_at
        when attempts > 0 or num_nonnulls(timer, timers, listens) = 0 then coalesce(started_at, created_at) end,
    retention = case when parent_id is not null then 30 * 86400 end,
    replacement = jsonb_build_object('version', 1) || replacement
where state <> 'succeeded' or turns > 0;

alter table {schema}.job_journal
    drop constraint job_journal_pkey,
    add column turn integer not null default 1,
    add column status text not null default 'succeeded'
        check (status in ('waiting', 'retrying', 'succeeded', 'failed')),
    add column attempts integer not null default 1,
    add column error text,
    add column shape text,
    add column digest text,
    add column lineage integer[],
    add column site text,
    add column horizon integer,
    add column is_cause boolean not null default false,
    add column version integer not null default 1;
alter table {schema}.job_journal alter column turn drop default, alter column status drop default;
delete from {schema}.job_journal e using {schema}.jobs j where e.job_id = j.id and position >= journal_length;
update {schema}.job_journal e set turn = j.turn from {schema}.jobs j where e.job_id = j.id and j.turn <> 1;
insert into {schema}.job_journal (
    job_id, turn, position, kind, name, status, result, until, started_at, finished_at, signals, first_child,
    last_child)
select job_id, turn, position, kind, name, 'succeeded', result, until, started_at, finished_at, signals, first_child,
       last_child
from {schema}.job_past_journal;
drop table {schema}.job_past_journal;
-- In version 9, a gather's result was the list of its failed children, and one that failed its job had no end time.
update {schema}.job_journal e
set status = case when finished_at is not null then 'succeeded' when result is null then 'waiting' else 'failed' end,
    result = case when kind = 'signal' then result when result is not null then (
        select json_build_object('bytes', coalesce(sum(octet_length(child.result)), 0),
                                 'failed', e.result::json, 'page', '[]'::json)::text
        from {schema}.jobs child where parent_id = e.job_id and id between first_child and last_child) end
where kind = 'gather' or (kind = 'signal' and finished_at is null);
update {schema}.job_journal set status = 'failed', horizon = position + 1, is_cause = (status = 'failed')
where kind = 'gather' and result::jsonb -> 'failed' <> '[]';
alter table {schema}.job_journal drop column children_left, add primary key (job_id, turn, position);
create index job_journal_waiting on {schema}.job_journal (job_id, turn) where status = 'waiting';
create index job_journal_gathers on {schema}.job_journal (job_id, first_child) where first_child is not null;

create table {schema}.job_standings (
    job_id bigint not null references {schema}.jobs on delete cascade,
    turn integer not null,
    failures integer not null default 0,
    saved_entries integer not null default 0,
    accompanied boolean not null default false,
    suspect boolean not null default false,
    on_trial boolean not null default false,
    obstacle text,
    waived text[] not null default '{}',
    handler_id bigint,
    restart uuid,
    primary key (job_id, turn)
);
insert into {schema}.job_standings (job_id, turn, failures, saved_entries)
select id, turn, attempts - (state = 'waiting')::integer, (
    select count(*) from {schema}.job_journal e where (job_id, e.turn) = (j.id, j.turn) and status <> 'waiting')
from {schema}.jobs j where finished_at is null and attempts > (state = 'waiting')::integer;

create table {schema}.job_shapes (
    shape text not null,
    rank integer generated always as identity,
    primary key (shape, rank)
);

alter table {schema}.job_signals add column backlog integer not null default 0;
create index job_signals_unread on {schema}.job_signals (job_id, name, id) where taken_at is null;
create index job_signals_key on {schema}.job_signals (job_id, idempotency_key) where idempotency_key is not null;

create table {schema}.job_generations (
    number bigint primary key
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
insert into {schema}.job_generations values (1);

alter table {schema}.job_places
    drop constraint if exists job_places_job_id_fkey, drop column if exists worker, add column token uuid,
    add column generation bigint not null default 1;
alter table {schema}.job_places alter column generation drop default;
update {schema}.job_places p set token = j.token from {schema}.jobs j where j.id = p.job_id and j.phase = 'stopping';
delete from {schema}.job_places where job_id is not null and token is null;
create index job_places_bucket on {schema}.job_places (generation, bucket, frees_at);
create index job_places_held on {schema}.job_places (token, job_id) where token is not null;
create index job_places_spent on {schema}.job_places (frees_at) where token is null;

alter table {schema}.jobs
    drop column parent_turn, drop column needs, drop column turn_version, drop column lease_until,
    drop column spared_until, drop column lane_key, drop column journal_length,
    drop column timer, drop column armed_at, drop column fires, drop column timer_due, drop column timer_tick,
    drop column timers, drop column listens, drop column wake, drop column rerun,
    add constraint jobs_phase check (
        phase || ' ' || state = any('{queued pending, sleeping waiting, between_turns waiting, held pending,
            held waiting, running running, stopping pending, stopping cancelled, succeeded succeeded, failed failed,
            cancelled cancelled}')
        and (phase = 'held') = (partition_key <> '')
        and (finished_at is null) = (state = any('{pending, waiting, running}'))
        and (token is not null or phase <> all('{running, stopping}')));
create index jobs_unfinished on {schema}.jobs (name, partition_key, least_version, run_at, id)
where state in ('pending', 'waiting');
create index jobs_claimed on {schema}.jobs (token, id) where phase in ('running', 'stopping');
create index jobs_unfinished_children on {schema}.jobs (parent_id, id)
where parent_id is not null and finished_at is null;

create table {schema}.job_rechecks (
    job_id bigint not null,
    asked_at timestamptz not null,
    orphaned boolean not null default false,
    generation bigint
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
alter table {schema}.job_rechecks replica identity full;
create index on {schema}.job_rechecks (job_id, asked_at);
create index job_rechecks_asked on {schema}.job_rechecks (asked_at);

create table {schema}.job_partitions (
    generation bigint not null,
    ticket bigint generated by default as identity,
    name text not null,
    version integer not null,
    key text not null,
    rules jsonb not null,
    bucket text not null,
    first_at timestamptz not null,
    ready_at timestamptz,
    primary key (ticket, generation)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create index job_partitions_generation on {schema}.job_partitions ((generation + 0));
create index on {schema}.job_partitions (name, key, generation);
create index on {schema}.job_partitions (bucket, generation, name, version, ticket);
create index job_partitions_ready on {schema}.job_partitions (generation, name, version, ready_at, ticket)
where ready_at is not null;

create table {schema}.job_order (
    job_id bigint primary key,
    bucket text not null,
    leads boolean not null default false
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create index on {schema}.job_order (bucket, leads desc, job_id);
