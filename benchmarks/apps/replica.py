"""An app with the plan's tasks and default settings."""

from benchmarks.apps.page import ROUTES
from benchmarks.plan import daily_crontab
from benchmarks.probe import PLAN, stamp
from elements_cron import App

app = App(routes=ROUTES, database_url=PLAN.url)


async def task() -> None:
    stamp()


phrase = f"every {PLAN.period}s" + (f" between 00:00:{PLAN.phase:02.0f} and 23:59:59" if PLAN.phase else "")
for number in range(PLAN.tasks):
    app.cron(phrase, f"task {number}", task, serial=PLAN.serial)
for number in range(PLAN.daily):
    app.cron(daily_crontab(), f"daily {number}", task)
