"""A request with a `token` acts once, however often it is sent."""

import json
from collections.abc import Awaitable, Callable, Mapping
from hashlib import sha256
from uuid import uuid4

from starlette.requests import Request

from elements_cron.admin.documents import Document
from elements_cron.errors import NotFound
from elements_cron.store import admin_requests
from elements_cron.store.session import Session

UNFINISHED = "A request with this token is under way, or was cut off. Look at what it did before you send another."


def fingerprint(request: Request, fields: Mapping[str, str]) -> str:
    """A form that was edited after going back has the same token, but is another request.

    One with no token is unlike any other.
    """
    fields = {**fields, "token": fields.get("token") or uuid4().hex}
    whole = [request.scope["path"], sorted(request.query_params.multi_items()), sorted(fields.items())]
    return sha256(json.dumps(whole).encode()).hexdigest()[:32]


async def act_once(
    session: Session, request_id: str, asked: Document, act: Callable[[], Awaitable[Document]]
) -> Document:
    """Returns `asked` with what `act` answered, now or before. It is `asked` alone while another is still at it."""
    if not await admin_requests.begin(session, request_id, asked):
        earlier = await admin_requests.answer_to(session, request_id)
        return earlier[1] if earlier else asked
    try:
        answer = asked | await act()
    except (ValueError, NotFound):  # It was refused before it did anything.
        await admin_requests.forget(session, request_id)
        raise
    await admin_requests.finish(session, request_id, answer)
    return answer
