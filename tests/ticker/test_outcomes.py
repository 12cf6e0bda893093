"""Nothing that goes wrong with one outcome, or with the jobs, holds up the ticks."""

from elements_cron.runtime.runs.execution import Execution
from tests.support.apps import runs, serving, until_runs


async def test_an_outcome_that_postgres_rejects_is_recorded_and_holds_up_no_other(app, db, overdue, monkeypatch):
    monkeypatch.setattr(Execution, "seconds", 30 * 86_400)
    app.cron("every year", "long", lambda: None, serial=False)
    app.cron("every year", "long and atomic", lambda: None, atomic=True, serial=False)
    app.cron("every year", "unspeakable", lambda: 1 / 0, serial=False)
    app.cron("every year", "unrecordable", lambda: None, serial=False)
    async with app.cron.connect():
        await db.execute("""
            alter table elements.cron_runs add check (error not like '%ZeroDivision%'),
                                           add check ((name, status) <> ('unrecordable', 'succeeded'))
        """)
    async with overdue(app):
        (failed,) = await until_runs(db, "unspeakable", "failed")
        for name in ("long", "long and atomic"):
            assert (await until_runs(db, name))[0]["duration_ms"] == 2**31 - 1
        await app.cron.run_now("long")
        await until_runs(db, "long", count=2)
    assert "Postgres rejected this error's text" in failed["error"]
    assert [row["status"] for row in await runs(db, "unrecordable")] in (["running"], ["lost"])


async def test_ticks_go_on_while_every_table_of_jobs_is_locked(app, db):
    app.cron("every second", "beat", lambda: None)
    app.cron("every february 29", "asked for", lambda: None)
    async with serving(app), db.transaction():
        tables = await db.fetch("select tablename from pg_tables where schemaname = 'elements' and tablename ~ '^job'")
        await db.execute(f"lock table {', '.join(f'elements.{table}' for (table,) in tables)}")
        await app.cron.run_now("asked for")  # Which takes a survey.
        await until_runs(db, "asked for")
        await until_runs(db, "beat", count=len(await runs(db, "beat")) + 1)
