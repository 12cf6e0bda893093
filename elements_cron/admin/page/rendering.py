"""Rendering the templates. Imported when a page is first asked for."""

from uuid import uuid4

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request

from elements_cron.admin.documents import Document, wording
from elements_cron.admin.documents.tasks import PROBLEMS
from elements_cron.admin.page import assets, charts
from elements_cron.admin.page.links import Links
from elements_cron.store.reports.failures import MOST_GROUPED
from elements_cron.store.reports.history import FAILURES, STATUSES
from elements_cron.store.reports.queue import MOST_COUNTED

_TEMPLATES = Environment(
    loader=PackageLoader("elements_cron.admin.page"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(wording.FILTERS)
_TEMPLATES.globals.update(charts=charts, version=assets.version, token=uuid4)
_TEMPLATES.globals.update(PROBLEMS=PROBLEMS, FAILURES=FAILURES, STATUSES=STATUSES, MOST_COUNTED=MOST_COUNTED)
_TEMPLATES.globals.update(MOST_GROUPED=MOST_GROUPED)


def render(request: Request, template: str, context: Document) -> str:
    return _TEMPLATES.get_template(template).render(context, links=Links(request))
