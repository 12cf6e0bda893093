"""A small CRM. Serve it with `uvicorn index:app`, on as many replicas as you like."""

import os

from elements_cron import App

from crm import database, housekeeping, newsletter, pages, trials

deployed = os.environ.get("DATABASE_URL") or os.environ.get("ELEMENTS_DATABASE_URL")

app = App(
    routes=pages.routes,
    exception_handlers=pages.exception_handlers,
    lifespan=database.lifespan,
    # On a laptop: an embedded Postgres, jobs in this process, and /_elements/cron open to this machine.
    dev=None if deployed else True,
)

app.cron("every 5s", "refresh stats", housekeeping.refresh_stats, timeout="30s")
app.cron("every hour", "expire trials", trials.expire_trials, atomic=True)
app.cron("every day at 2am", "archive old rows", housekeeping.archive_old_rows)
app.cron("every monday at 9am", "weekly newsletter", newsletter.fan_out, tz="America/New_York", atomic=True)
