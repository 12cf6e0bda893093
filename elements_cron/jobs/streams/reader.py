"""Following a job's stream. Each reader fetches pages at its own pace, so a slow one holds up nobody."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Literal, NamedTuple

from elements_cron.errors import no_such_job
from elements_cron.jobs.finding.watcher import watching
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.jobs.streams import RawEvent, StreamCursor


class StreamEvent(NamedTuple):
    """To go on after this event, pass its `id` as `after=`. A `progress` event has the id of the one before it."""

    id: int
    kind: Literal["data", "progress", "reset", "end"]
    data: Any


async def events_of(runtime: Runtime, cursor: StreamCursor) -> AsyncGenerator[StreamEvent, None]:
    async with aclosing(pages_of(runtime, cursor)) as pages:
        async for events in pages:
            for event in events:
                yield StreamEvent(event.id, event.kind, json.loads(event.json))


async def pages_of(runtime: Runtime, cursor: StreamCursor) -> AsyncGenerator[list[RawEvent], None]:
    """Progress and the end are not stored as events, so a job that has no reader pays nothing for them."""
    (job_id, after), progress = cursor, None
    with watching(runtime, job_id, events=True) as (watcher, changed):
        while True:
            changed.clear()
            page = await watcher.read(StreamCursor(job_id, after))
            if page.state is None:
                raise no_such_job(job_id)
            if page.events:
                after = page.events[-1].id
                yield page.events
            if after < page.newest_id:
                continue
            if page.progress not in (None, progress):
                yield [RawEvent(after, "progress", progress := page.progress or "")]
            if page.has_ended:
                yield [RawEvent(max(after, page.newest_id + 1), "end", json.dumps({"state": page.state}))]
                return
            await changed.wait()
