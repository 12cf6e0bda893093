"""What an agent's conversation has asked of its model."""

from datetime import datetime
from typing import NamedTuple

from elements_cron.store.session import Session, fetch


class Spending(NamedTuple):
    """In the last 24 hours, and since the conversation began."""

    daily_requests: int
    daily_tokens: int
    requests: int
    tokens: int


async def blocked_until(session: Session, job_id: int, requests: int | None, tokens: int | None) -> datetime | None:
    query = "select {schema}.job_budget_frees_at(target => $job_id, most_requests => $requests, most_tokens => $tokens)"
    until: datetime | None = (await fetch(session, query, job_id=job_id, requests=requests, tokens=tokens))[0][0]
    return until


async def note(session: Session, job_id: int, tokens: int) -> None:
    query = "select {schema}.jobs_note_spending(target => $job_id, spent => $tokens)"
    await fetch(session, query, job_id=job_id, tokens=tokens)


async def so_far(session: Session, job_id: int) -> Spending | None:
    query = """
        select count(*) filter (where recent), coalesce(sum(tokens) filter (where recent), 0)::bigint, max(number),
               max(tokens_before + tokens)
        from {schema}.job_spending, lateral (select spent_at > {schema}.clock() - interval '24 hours') day(recent)
        where job_id = $job_id::bigint having count(*) > 0
    """
    return next(map(Spending._make, await fetch(session, query, job_id=job_id)), None)
