-- Waking workers. Postgres commits transactions that have called NOTIFY one at a time, so we call it only when a
-- worker is idle. The names of jobs are hashed into 32 groups, and each group has two advisory locks:
--   "listening", shared by the sessions of workers that want a notification;
--   "notifying", shared by open transactions that have work to announce.
-- Each side takes its own lock and then tests the other's. So either the worker is notified, or it sees that
-- somebody has yet to commit, and looks again by itself.

create or replace function {schema}.job_group(job_name text) returns integer language sql immutable
as $$ select hashtext(job_name) & 31 $$;

create or replace function {schema}.jobs_lock_is_held(number integer) returns boolean language sql as $$
    select case when pg_try_advisory_lock('{schema}.jobs'::regclass::oid::integer, number)
                then not pg_advisory_unlock('{schema}.jobs'::regclass::oid::integer, number) else true end
$$;

create or replace function {schema}.jobs_notify(job_name text) returns void language plpgsql as $$
declare
    listening integer := {schema}.job_group(job_name);
begin
    perform pg_advisory_xact_lock_shared('{schema}.jobs'::regclass::oid::integer, listening + 32);
    if {schema}.jobs_lock_is_held(listening) then
        perform pg_notify('{channel}_jobs', job_name);
    end if;
end $$;

-- Asks to be notified, unless work is pouring in anyway. False when the worker must also look again by itself.
create or replace function {schema}.jobs_listen(own_id uuid, even_if_notifying boolean)
returns boolean language plpgsql as $$
declare
    groups integer[] := array(
        select {schema}.job_group(name) from {schema}.worker_classes where worker_id = own_id
        union select {schema}.job_group({schema}.job_limits_topic()) from {schema}.worker_classes
              where worker_id = own_id and rules is not null);
    listening boolean;
begin
    perform pg_advisory_unlock_all();
    if not even_if_notifying and exists (select from unnest(groups) g where {schema}.jobs_lock_is_held(g + 32)) then
        return false;
    end if;
    select bool_and(pg_try_advisory_lock_shared('{schema}.jobs'::regclass::oid::integer, g)) into listening
    from unnest(groups) g;
    return listening is not false
      and not exists (select from unnest(groups) g where {schema}.jobs_lock_is_held(g + 32));
end $$;
