alter table {schema}.processes add column if not exists backend integer;
alter table {schema}.cron_schedules add column if not exists true_description text;
create index if not exists cron_runs_missed on {schema}.cron_runs (ran_at) where missed_count is not null;
