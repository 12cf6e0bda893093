"""The class and the queue that a person means, whatever the letter case and the spaces around them."""

from collections.abc import Collection
from typing import Any

from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.store.jobs import search
from elements_cron.store.session import Session


async def as_meant(session: Session, filters: dict[str, Any]) -> dict[str, Any]:
    meant = dict(filters)
    if (name := filters.get("name")) and name not in JOB_CLASSES:
        meant["name"] = _one_of(name, {*JOB_CLASSES, *await search.class_names(session)})
    if queue := filters.get("queue"):
        meant["queue"] = _one_of(queue, {job.__job_options__.queue for job in JOB_CLASSES.values()})
    return meant


def _one_of(typed: str, known: Collection[str]) -> str:
    """Where two names differ only in case, neither is guessed."""
    if typed in known:
        return typed
    alike = [name for name in known if name.casefold() == typed.strip().casefold()]
    return alike[0] if len(alike) == 1 else typed.strip()
