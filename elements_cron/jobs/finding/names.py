"""The names of the classes of jobs that this process or the database knows."""

from elements_cron.errors import NotFound, near_names
from elements_cron.jobs.declaring.registry import JOB_CLASSES, name_of
from elements_cron.store.jobs import search
from elements_cron.store.session import Session


async def known_names(session: Session) -> set[str]:
    return {*JOB_CLASSES, *await search.class_names(session)}


async def known_name(session: Session, job: object) -> str:
    """Acting on a misspelt class would do nothing, and look as if it had."""
    if (name := name_of(job)) in JOB_CLASSES or name in (known := await known_names(session)):
        return name
    raise NotFound(f"There is no class of jobs called {name!r}.", near_names(name, known))
