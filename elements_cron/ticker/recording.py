"""Writing the starts and endings of runs."""

import logging

from elements_cron.runtime.runs.batcher import Batcher
from elements_cron.store.connections.failures import REJECTIONS
from elements_cron.store.connections.link import Link
from elements_cron.store.text import storable
from elements_cron.store.ticks import claims
from elements_cron.store.ticks.claims import RunUpdate

log = logging.getLogger("elements_cron")

Changes = Batcher[RunUpdate, str | None]


async def write_changes(link: Link, changes: list[RunUpdate], *, bare: bool = False) -> list[str | None]:
    """However long Postgres is away. A change that it rejects by itself is written without its error's text."""
    try:
        return await link.persist(lambda _: claims.record(link, changes), giving_up_on=REJECTIONS)
    except REJECTIONS as rejection:
        if len(changes) > 1:
            raise
        if changes[0].get("error") and not bare:
            error = storable(f"Postgres rejected this error's text ({rejection.message}). See the log.")
            return await write_changes(link, [changes[0] | {"error": error}], bare=True)
        log.error(
            "Postgres will not record a run (%s), which will show as lost: %s", changes[0].get("status"), rejection
        )
        return [None]
