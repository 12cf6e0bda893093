"""Remembering the admin page's answer to a form, so that a double click or a reload gets the same one."""

import json
from datetime import datetime
from typing import Any

from elements_cron.store.session import Session, fetch


async def begin(session: Session, request_id: str, answer: dict[str, Any]) -> bool:
    """False if this request has been made before. They are few, so each new one prunes the old."""
    query = """
        with pruned as (
            delete from {schema}.admin_requests where id = any(array(
                select id from {schema}.admin_requests
                where asked_at < {schema}.clock() - interval '7 days' and id <> $id for update skip locked))
        )
        insert into {schema}.admin_requests values ($id::text, {schema}.clock(), $answer::text)
        on conflict do nothing returning id
    """
    return bool(await fetch(session, query, id=request_id, answer=json.dumps(answer)))


async def finish(session: Session, request_id: str, answer: dict[str, Any]) -> None:
    query = "update {schema}.admin_requests set answer = $answer::text where id = $id::text"
    await fetch(session, query, id=request_id, answer=json.dumps(answer))


async def forget(session: Session, request_id: str) -> None:
    await fetch(session, "delete from {schema}.admin_requests where id = $id::text", id=request_id)


async def answer_to(session: Session, request_id: str) -> tuple[datetime, dict[str, Any]] | None:
    query = "select asked_at, answer from {schema}.admin_requests where id = $id::text"
    return next(((row[0], json.loads(row[1])) for row in await fetch(session, query, id=request_id)), None)
