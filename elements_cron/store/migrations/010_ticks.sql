alter table {schema}.processes drop column if exists job_versions, drop column if exists schema_version;

create table {schema}.worker_classes (
    worker_id uuid not null references {schema}.processes on delete cascade,
    name text not null,
    version integer not null,
    priority integer not null,
    rules jsonb,
    shape_rank integer not null,
    catch_up text not null,
    primary key (worker_id, name)
);
create index on {schema}.worker_classes (name);

update {schema}.cron_schedules set description = true_description where true_description is not null;
alter table {schema}.cron_schedules drop column true_description;

alter table {schema}.cron_runs add column dismissed_at timestamptz;
