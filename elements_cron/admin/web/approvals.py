"""The routes that decide an agent's tool call."""

from typing import Literal

from starlette.requests import Request
from starlette.responses import Response

from elements_cron.admin.site import Site
from elements_cron.admin.web import inputs
from elements_cron.admin.web.access import who_asks
from elements_cron.admin.web.answers import Refusal, done
from elements_cron.admin.web.patience import Impatient
from elements_cron.jobs.finding.directory import Jobs, decide_call


async def decide(request: Request, site: Site, job_id: str, action: Literal["approve", "deny"]) -> Response:
    fields = await inputs.body(request, ("call_id", "reason") if action == "deny" else ("call_id",))
    if not fields.get("call_id"):
        raise Refusal(400, "Say which call is meant: send call_id, as the job's `approvals` give it.")
    jobs = Jobs(lambda: site.runtime, session=Impatient(site.runtime.reports))
    reason, by = fields.get("reason", "").strip() or None, who_asks(request, site.runtime.settings)
    with inputs.refusing():
        changed = await decide_call(jobs, int(job_id), fields["call_id"], action == "approve", reason, by)
    if not changed:
        raise Refusal(409, "That call has been decided already, or its time has run out. Nothing was changed.")
    return done(request, True)
