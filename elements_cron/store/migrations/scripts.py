"""The transactions that change the schema. Each is sent whole, so that no lock is held across a round trip."""

import re

from elements_cron.store.migrations import sources
from elements_cron.store.migrations.sources import LATEST, Step

# The previous release takes this same lock to install its schema.
_LOCK_KEY = "hashtext('elements_cron migrations'), hashtext('{channel}')"
_VERSION = "(select coalesce(max(version), 0) from {schema}.migrations)"
# An unfinished upgrade keeps its place in a comment, which commits with each step and needs no table of its own.
_STEPS_DONE = "coalesce(substring(obj_description('{schema}.migrations'::regclass, 'pg_class') from '^\\d+')::int, 0)"
PROGRESS = f"select {_VERSION}, {_STEPS_DONE}"

# Several statements in one message are one transaction, so these settings end with the message, behind a pooler too.
_SETTINGS = """\
set transaction isolation level read committed;
set local statement_timeout = 0;
set local lock_timeout = 0;
set local check_function_bodies = off;
"""

_RECORD_VERSION = f"""\
insert into {{schema}}.migrations select generate_series(1, {LATEST}), now() on conflict do nothing;
comment on table {{schema}}.migrations is null;
"""

_INSTALL = """\
do $migration$ begin
perform pg_advisory_xact_lock({lock_key});
if not exists (select from pg_namespace where nspname = '{channel}') then
    create schema {schema};
end if;
create table if not exists {schema}.migrations (version integer primary key, applied_at timestamptz not null);
if not exists (select from {schema}.migrations) then
{body}
end if;
end $migration$;
"""

_CHANGE = """\
do $migration$
declare
    steps_done integer;
    old_objects oid[];
    command text;
begin
if not pg_try_advisory_xact_lock({lock_key}) or exists (
    select from pg_stat_progress_create_index build join pg_locks using (pid) join pg_class c on c.oid = relation
    where build.datname = current_database() and relnamespace = '{schema}'::regnamespace and relname = any({names})
) then
    raise lock_not_available using message = 'Another process is upgrading the schema {schema}.';
end if;
if {version} >= {latest} then
    return;
end if;
steps_done := {steps_done};
-- What is made here gets the owner of what is there, whoever runs this.
perform set_config('role', pg_get_userbyid(relowner), true) from pg_class
where oid = '{schema}.jobs'::regclass and has_schema_privilege(relowner, relnamespace, 'create');
old_objects := array(select oid from pg_class where relnamespace = '{schema}'::regnamespace
                     union all select oid from pg_proc where pronamespace = '{schema}'::regnamespace);
loop begin
    -- Waiting for this lock holds up no reader or writer, and after deadlock_timeout autovacuum gives way to it.
    perform set_config('lock_timeout', (setting::int + 1000)::text, true)
    from pg_settings where name = 'deadlock_timeout';
    for command in
        select format('lock table %s in share update exclusive mode', oid::regclass) from pg_class
        where relnamespace = '{schema}'::regnamespace and relkind = 'r' and relname = any({names}) order by oid
    loop
        execute command;
    end loop;
    -- Everyone queues behind a wait for any stronger lock, so that wait is short.
    set local lock_timeout = {lock_milliseconds};

{body}
    exit;
exception when lock_not_available or deadlock_detected then
    -- The pause is spent under the advisory lock, so that many processes get in the way no more often than one.
    perform pg_sleep({pause});
    {after_pause}
end; end loop;
-- Each role gets the rights on a new table, sequence or function that it has on an old one.
for command in
    with made as (
        select case relkind when 'S' then 'sequence' else 'table' end as kind, oid::regclass::text as name
        from pg_class
        where relnamespace = '{schema}'::regnamespace and relkind in ('r', 'v', 'S') and oid <> all(old_objects)
          and oid in (select relation from pg_locks where pid = pg_backend_pid())
        union all
        select 'routine', oid::regprocedure::text from pg_proc
        where pronamespace = '{schema}'::regnamespace and proname = any({names}) and oid <> all(old_objects)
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
end $migration$;
"""

_DROP_IF_INVALID = """\
if exists (select from pg_index where indexrelid = to_regclass('{schema}.{index}') and not indisvalid) then
    drop index {schema}.{index};  -- A build that was interrupted left it.
end if;
"""

_HEADING = """\
-- Installs or upgrades the schema {schema}, and does nothing when it is up to date.
-- An upgrade by this script is one transaction, so jobs and ticks wait while it builds indexes.
-- `elements db migrate` takes the same steps one by one, and stops nothing.
"""

_LOCK_MILLISECONDS = (100, 200, 400)
_PAUSES = (0.3, 0.6, 1.2, 2.4)


def install(schema: str) -> str:
    """Does nothing to a schema that any release has installed."""
    return sources.in_schema(_SETTINGS + _install(), schema)


def take_step(schema: str, number: int, tries: int) -> str:
    """The SQL raises `lock_not_available` if it must be tried again.

    It builds no index: it drops a half-built one, or records the step as done if a whole one is there.
    """
    step = sources.steps()[number]
    if step.builds:
        work = _cleared(step) + _when(f"to_regclass('{{schema}}.{step.builds}') is not null", _record(number))
    else:
        work = f"{step.in_transaction}\n{_record(number)}"
    return sources.in_schema(
        _SETTINGS + _change(_when(f"steps_done = {number}", work), [step], tries, after_pause="raise;"), schema
    )


def script(schema: str) -> str:
    """Everything in one transaction, which any client or migration tool can run."""
    steps = sources.steps()
    work = "".join(
        _when(f"steps_done <= {number}", f"{_cleared(step)}{step.in_transaction}") for number, step in enumerate(steps)
    )
    upgrade = _change(work + _RECORD_VERSION, steps, tries=2, after_pause="")
    return sources.in_schema(f"{_HEADING}begin;\n{_SETTINGS}\n{_install()}\n{upgrade}\ncommit;\n", schema)


def _install() -> str:
    return _filled(_INSTALL, lock_key=_LOCK_KEY, body=f"{sources.tables()}\n{sources.functions()}\n{_RECORD_VERSION}")


def _change(body: str, steps: list[Step], tries: int, after_pause: str) -> str:
    names = sorted({name for step in steps for name in re.findall(r"\{schema\}\.(\w+)", step.sql)})
    return _filled(
        _CHANGE,
        lock_key=_LOCK_KEY,
        version=_VERSION,
        latest=LATEST,
        steps_done=_STEPS_DONE,
        names=f"array{names}::name[]",
        lock_milliseconds=_LOCK_MILLISECONDS[: tries + 1][-1],
        pause=_PAUSES[: tries + 1][-1],
        after_pause=after_pause,
        body=body,
    )


def _cleared(step: Step) -> str:
    return _filled(_DROP_IF_INVALID, index=step.builds) if step.builds else ""


def _record(number: int) -> str:
    if number + 1 == len(sources.steps()):
        return _RECORD_VERSION
    return f"comment on table {{schema}}.migrations is '{number + 1} steps of the upgrade to {LATEST} are done';"


def _when(condition: str, body: str) -> str:
    return f"if {condition} then\n{body}\nend if;\n"


def _filled(template: str, **values: object) -> str:
    return re.sub(r"\{(\w+)\}", lambda match: str(values.get(match[1], match[0])), template)
