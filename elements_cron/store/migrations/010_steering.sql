alter table {schema}.job_signals add column sent_by text;
alter table {schema}.job_actions add column detail jsonb;

create table {schema}.admin_requests (
    id text primary key,
    asked_at timestamptz not null,
    answer text not null
);
