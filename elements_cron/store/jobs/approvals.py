"""An agent's tool calls that wait for a person. A decision may run in the user's transaction."""

import json
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from elements_cron.store.session import Session, fetch


class OpenApproval(NamedTuple):
    call_id: str
    tool: str
    args: dict[str, Any]
    asked_at: datetime
    expires_at: datetime


async def ask(
    session: Session, job_id: int, signal: str, call_id: str, tool: str, args: str, timeout: timedelta
) -> tuple[str, datetime]:
    query = """
        select * from {schema}.jobs_ask_approval(
            target => $job_id, signal_name => $signal, given_id => $call_id, tool_name => $tool, tool_args => $args,
            timeout => $timeout)
    """
    [row] = await fetch(
        session, query, job_id=job_id, signal=signal, call_id=call_id, tool=tool, args=args, timeout=timeout
    )
    return row["id"], row["deadline"]


async def decide(
    session: Session, job: int | tuple[str, str], call_id: str, *, approved: bool, reason: str | None, by: str
) -> Literal["done", "closed", "unknown"]:
    """`job` is an id, or a name and a key."""
    query = """
        select {schema}.jobs_decide(
            target => $job_id::bigint, job_name => $name::text, job_key => $key::text, wanted => $call_id::text,
            is_approved => $approved::boolean, why => $reason::text, who => $by::text) as answer
    """
    job_id, name, key = (job, None, None) if isinstance(job, int) else (None, *job)
    decision = {"call_id": call_id, "approved": approved, "reason": reason, "by": by}
    [row] = await fetch(session, query, job_id=job_id, name=name, key=key, **decision)
    answer: Literal["done", "closed", "unknown"] = row["answer"]
    return answer


async def still_open(session: Session, job_id: int) -> list[OpenApproval]:
    query = """
        select call_id, tool, args, asked_at, expires_at from {schema}.job_open_approvals
        where job_id = $job_id::bigint order by asked_at, call_id limit 100
    """
    rows = await fetch(session, query, job_id=job_id)
    return [OpenApproval._make(row)._replace(args=json.loads(row["args"])) for row in rows]
