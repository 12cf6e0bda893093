"""Which jobs a request means, and in which way it would retry them."""

from typing import Any

from starlette.requests import Request

from elements_cron.admin.web import inputs
from elements_cron.jobs.finding import bulk
from elements_cron.jobs.finding.filters import read_filter
from elements_cron.jobs.finding.names import as_meant
from elements_cron.store.jobs.controls import Way
from elements_cron.store.jobs.phases import STATES
from elements_cron.store.jobs.search import JobFilter
from elements_cron.store.session import Session

FILTERS = ("q", "state", "name", "queue", "since", "until", "error", "parent", "before")
WAYS = ("anyway", "afresh")


def way_asked(request: Request) -> Way:
    with inputs.refusing():
        return bulk.way_of(*(inputs.choice(request, way, ("true", "false")) == "true" for way in WAYS))


def as_typed(request: Request) -> dict[str, Any]:
    typed = {name: request.query_params.get(name, "") for name in FILTERS if name != "before"}
    state = {"state": inputs.choice(request, "state", STATES)}
    return {name: value if value.strip() else None for name, value in typed.items()} | state


async def wanted_jobs(request: Request, session: Session) -> JobFilter:
    typed = await as_meant(session, as_typed(request))
    typed.update({name: inputs.number(request, name) for name in ("parent", "before")})
    with inputs.refusing():
        return await read_filter(session, search=typed.pop("q"), **typed)
