"""The names of the classes of jobs that this process or the database knows."""

from collections.abc import Collection
from typing import Any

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


async def as_meant(session: Session, filters: dict[str, Any]) -> dict[str, Any]:
    """The filters, with the class and queue that a person means, whatever the letter case and stray spaces."""
    meant = dict(filters)
    if (name := filters.get("name")) and name not in JOB_CLASSES:
        meant["name"] = _one_of(name, await known_names(session))
    if queue := filters.get("queue"):
        meant["queue"] = _one_of(queue, {job.__job_options__.queue for job in JOB_CLASSES.values()})
    return meant


def _one_of(typed: str, known: Collection[str]) -> str:
    """Where two names differ only in case, neither is guessed."""
    if typed in known:
        return typed
    alike = [name for name in known if name.casefold() == typed.strip().casefold()]
    return alike[0] if len(alike) == 1 else typed.strip()
