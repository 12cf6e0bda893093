"""The POST routes."""

from typing import Literal

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from elements_cron.admin import inputs
from elements_cron.admin.access import asker
from elements_cron.admin.answers import Refusal, wants_page
from elements_cron.admin.links import Links
from elements_cron.admin.patience import promptly
from elements_cron.admin.site import Site
from elements_cron.jobs.directory import check_cancelled, existing_job
from elements_cron.ticker.controls import control, read_tick


async def steer_task(request: Request, site: Site, name: str, action: Literal["run", "pause", "resume"]) -> Response:
    fields = await inputs.body(request, ("note", "scheduled_at") if action == "run" else ("note",))
    try:
        asking = control(
            site.runtime.reports,
            action,
            inputs.task_name(request, name),
            by=asker(request, site.runtime.settings),
            note=fields.get("note"),
            scheduled_at=read_tick("scheduled_at", fields["scheduled_at"]) if "scheduled_at" in fields else None,
            declared=site.tasks,
        )
        return _done(request, await promptly(asking))
    except ValueError as error:
        raise Refusal(400, str(error)) from None


async def steer_job(request: Request, site: Site, job_id: str, action: Literal["retry", "cancel"]) -> Response:
    async def steer() -> bool:
        # The app's own pool may be the very thing that a runaway job has exhausted.
        async with site.runtime.reports.connection() as connection:
            if action == "retry":
                await site.jobs.retry(int(job_id), connection=connection)
                return True
            changed = await site.jobs.cancel(int(job_id), connection=connection)
        check_cancelled(await existing_job(site.runtime.reports, int(job_id)))
        return changed

    await inputs.body(request, ())
    try:
        return _done(request, await promptly(steer()))
    except ValueError as error:
        raise Refusal(409, str(error)) from None


def _done(request: Request, changed: bool) -> Response:
    return RedirectResponse(Links(request).back(), 303) if wants_page(request) else JSONResponse({"changed": changed})
