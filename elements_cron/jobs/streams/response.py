"""A job's stream as server-sent events."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from elements_cron.errors import NotFound, no_such_job
from elements_cron.jobs.finding.watcher import Watcher, watching
from elements_cron.jobs.streams.reader import pages_of
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.jobs.streams import StreamCursor

_RECONNECT_MS = 1000
_FIRST_LOOK_TIMEOUT = 2.0


def response_for(runtime: Runtime, job_id: int, last_event_id: str) -> Response:
    if not re.fullmatch(r"[0-9]{0,18}", last_event_id):
        return PlainTextResponse("Last-Event-ID must be the id of an event of this stream.", 400)
    return _StreamResponse(runtime, StreamCursor(job_id, int(last_event_id or 0)))


class _StreamResponse(EventSourceResponse):
    """sse-starlette keeps the connection alive, and ends it when the server shuts down."""

    def __init__(self, runtime: Runtime, cursor: StreamCursor) -> None:
        self._runtime, self._cursor = runtime, cursor
        super().__init__(self._body())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with watching(self._runtime, self._cursor.job_id, events=False) as (watcher, _):
            respond = await self._refusal(watcher) or super().__call__
            await respond(scope, receive, send)

    async def _refusal(self, watcher: Watcher) -> Response | None:
        """A browser reconnects after a 200 and after nothing else. So an outage gets a 200, and the stream waits."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_LOOK_TIMEOUT):
                page = await watcher.read(self._cursor._replace(after=2**63 - 1))
            if page.state is None:
                return PlainTextResponse(str(no_such_job(self._cursor.job_id)), 404)
            if page.has_ended and self._cursor.after > page.newest_id:
                return Response(status_code=204)
        return None

    async def _body(self) -> AsyncGenerator[bytes, None]:
        yield ServerSentEvent(retry=_RECONNECT_MS).encode()
        with suppress(NotFound):
            async with aclosing(pages_of(self._runtime, self._cursor)) as pages:
                async for events in pages:
                    yield b"".join(
                        ServerSentEvent(each.json, event=each.kind, id=str(each.id)).encode() for each in events
                    )
