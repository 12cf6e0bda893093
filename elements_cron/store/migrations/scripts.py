"""The transaction that installs or upgrades the schema. It is sent whole, so no lock is held across a round trip.

An upgrade first locks the jobs' tables, which enqueues wait for, and takes the steps that may be slow. Only at its
very end does it lock anything that ticks use.
"""

import re

from elements_cron.store.migrations import sources

# Several statements in one message are one transaction, so these settings end with the message, behind a pooler too.
_SETTINGS = """\
set transaction isolation level read committed;
set local statement_timeout = 0;
set local lock_timeout = 0;
set local check_function_bodies = off;
"""

_MIGRATE = """\
do $migration$
declare
    stored integer;
    old_objects oid[];
    command text;
begin
perform pg_advisory_xact_lock(hashtext('elements_cron migrations'), hashtext('{channel}'));
-- Not to_regclass, whose cache may not yet show what the lock's last holder made.
if exists (select from pg_tables where schemaname = '{channel}' and tablename = 'migrations') then
    stored := (select max(version) from {schema}.migrations);
end if;
if stored >= {latest} then
    return;
elsif stored < {oldest} then
    raise 'The schema {schema} is at version %, and no release has stored one below {oldest}.', stored;
elsif stored is null then
    if not exists (select from pg_namespace where nspname = '{channel}') then
        create schema {schema};
    end if;
    create table if not exists {schema}.migrations (version integer primary key, applied_at timestamptz not null);
{tables}
else
{upgrade}
end if;
{functions}
if stored is not null then
{grant}
end if;
insert into {schema}.migrations select generate_series(1, {latest}), now() on conflict do nothing;
perform pg_notify('{channel}_jobs', ''), pg_notify('{channel}_cron', '');
end $migration$;
"""

_UPGRADE = """\
-- What is made here gets the owner of what is there, whoever runs this.
perform set_config('role', pg_get_userbyid(relowner), true) from pg_class
where oid = '{schema}.jobs'::regclass and has_schema_privilege(relowner, relnamespace, 'create');
old_objects := array(select oid from pg_class where relnamespace = '{schema}'::regnamespace
                     union all select oid from pg_proc where pronamespace = '{schema}'::regnamespace);
comment on table {schema}.migrations is null;
{lock_jobs}
-- Our triggers and views would be in the way of the steps, and so would an index whose build was cut off.
for command in
    select format('drop trigger %I on %s', tgname, tgrelid::regclass) from pg_trigger t join pg_proc p on p.oid = tgfoid
    where pronamespace = '{schema}'::regnamespace and proname ~ '^jobs_'
    union all
    select format('drop view %s', oid::regclass) from pg_class
    where relnamespace = '{schema}'::regnamespace and relname = any({views}) and relname ~ '^job' and relkind = 'v'
    union all
    select format('drop index %s', oid::regclass) from pg_class join pg_index on indexrelid = oid
    where relnamespace = '{schema}'::regnamespace and relname ~ '^job' and not indisvalid
loop
    execute command;
end loop;
{slow_steps}
{lock_ticks}
for command in
    select format('drop function %s', oid::regprocedure) from pg_proc
    where pronamespace = '{schema}'::regnamespace and proname ~ '^(jobs?_|cron_|this_release$|signal_entry$)'
    union all
    select format('drop %s %s', case relkind when 'v' then 'view' when 'i' then 'index' else 'type' end, oid::regclass)
    from pg_class left join pg_index on indexrelid = oid
    where relnamespace = '{schema}'::regnamespace
      and (relname = any({views} || {types}) and relkind in ('v', 'c') or not indisvalid)
loop
    begin
        execute command;
    exception when dependent_objects_still_exist then
        null;  -- A user's view calls it. It is replaced where it stands.
    end;
end loop;
{quick_steps}
"""

# The first wait holds up no reader or writer, and after deadlock_timeout autovacuum gives way to it. Everyone queues
# behind the second, so it is short. The pause is spent under the advisory lock, so that many processes get in the way
# no more often than one.
_LOCK = """\
for try in 1..{tries} loop begin
    perform set_config('lock_timeout', (setting::int + 1000)::text, true)
    from pg_settings where name = 'deadlock_timeout';
    execute format('lock table %s in share update exclusive mode', {tables});
    perform set_config('lock_timeout', least(100 * try, 400)::text, true);
    execute format('lock table %s', {tables});
    exit;
exception when lock_not_available or deadlock_detected then
    perform pg_sleep(least(0.3 * try, 2.4));
    if try = {tries} then
        raise;
    end if;
end; end loop;
"""
# A statement that holds one of these and waits for another makes a try fail, so the busiest comes first.
_JOBS_TABLES = """(
        select string_agg(oid::regclass::text, ', ' order by relname <> 'jobs', oid) from pg_class
        where relnamespace = '{schema}'::regnamespace and relkind = 'r' and relname ~ '^job')"""
_TICKS_TABLES = "'{schema}.cron_schedules, {schema}.processes'"

_GRANT = """\
-- Each role gets the rights on a new table, sequence or function that it has on an old one.
for command in
    with made as (
        select case relkind when 'S' then 'sequence' else 'table' end as kind, oid::regclass::text as name
        from pg_class
        where relnamespace = '{schema}'::regnamespace and relkind in ('r', 'v', 'S') and oid <> all(old_objects)
          and oid in (select relation from pg_locks where pid = pg_backend_pid())
        union all
        select 'routine', oid::regprocedure::text from pg_proc
        where pronamespace = '{schema}'::regnamespace and proname = any({routines}) and oid <> all(old_objects)
    ), models (kind, rights) as (
        select 'table', coalesce(relacl, acldefault('r', relowner)) from pg_class where oid = '{schema}.jobs'::regclass
        union all
        select 'sequence', coalesce(relacl, acldefault('s', relowner)) from pg_class
        where oid = '{schema}.cron_runs_id_seq'::regclass
        union all
        select 'routine', coalesce(proacl, acldefault('f', proowner)) from pg_proc
        where oid = '{schema}.clock'::regproc
    )
    select format('grant %s on %s %s to %s', privilege_type, kind, name,
                  case grantee when 0 then 'public' else grantee::regrole::text end)
    from made join models using (kind), aclexplode(rights)
loop
    execute command;
end loop;
"""

_HEADING = """\
-- Installs or upgrades the schema {schema}, and does nothing when it is up to date.
-- If it fails for want of a lock, it has changed nothing: run it again.
"""


def migration(schema: str) -> str:
    """The SQL raises `lock_not_available` or `deadlock_detected` if it must be tried again."""
    functions = sources.functions()
    upgrade = _filled(
        _UPGRADE,
        lock_jobs=_filled(_LOCK, tables=_JOBS_TABLES, tries=8),
        slow_steps=_steps(holds_up_ticks=False),
        lock_ticks=_filled(_LOCK, tables=_TICKS_TABLES, tries=3),
        quick_steps=_steps(holds_up_ticks=True),
        views=_names("view", functions),
        types=_names("type", functions),
    )
    body = _filled(
        _MIGRATE,
        latest=sources.LATEST,
        oldest=sources.OLDEST,
        tables=sources.tables(),
        upgrade=upgrade,
        functions=functions,
        grant=_filled(_GRANT, routines=_names("function", functions)),
    )
    return sources.in_schema(_SETTINGS + body, schema)


def script(schema: str) -> str:
    """The same, for any client or migration tool."""
    return f"{sources.in_schema(_HEADING, schema)}begin;\n{migration(schema)}commit;\n"


def _steps(*, holds_up_ticks: bool) -> str:
    steps = [step for step in sources.steps() if step.holds_up_ticks == holds_up_ticks]
    return "".join(f"if stored < {step.version} then\n{step.sql}end if;\n" for step in steps)


def _names(kind: str, functions: str) -> str:
    names = re.findall(rf"^create (?:or replace )?{kind} \{{schema\}}\.(\w+)", functions, re.MULTILINE)
    return f"array{names}::name[]"


def _filled(template: str, **values: object) -> str:
    return re.sub(r"\{(\w+)\}", lambda match: str(values.get(match[1], match[0])), template)
