"""A tool call that waits for a person. Each has a row, and a signal of its own that only a decision sends."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, ToolDenied
from pydantic_ai.messages import ToolCallPart

from elements_cron import Job
from elements_cron.jobs.running.steps import keyed_step
from elements_cron.jobs.serializing.digests import digest_of
from elements_cron.runtime import scope
from elements_cron.schedule import describe_duration
from elements_cron.store.jobs import approvals
from elements_cron.store.text import storable


@dataclass(frozen=True, slots=True)
class PendingCall:
    """What `on_approval` is given. `approve` and `deny` take its `id`."""

    id: str
    name: str
    args: dict[str, Any]


async def decide(
    job: Job, requests: DeferredToolRequests, request: int, timeout: timedelta, tell: Callable[[PendingCall], object]
) -> DeferredToolResults:
    """All of a reply's calls are announced before any is waited for. `request` counts the turn's requests."""
    asked = []
    for index, call in enumerate(requests.approvals):
        signal = f"approval {digest_of((job.context.idempotency_key, request, index, call.tool_call_id))}"
        call_id, deadline = await keyed_step(signal, partial(ask_approval, job, call, signal, timeout))
        await keyed_step(
            signal, partial(tell, PendingCall(call_id, call.tool_name, call.args_as_dict())), "on_approval"
        )
        asked.append((call, signal, deadline))
    results = DeferredToolResults()
    for call, signal, deadline in asked:
        decision = await job.wait(until=deadline, signal=signal, reason=f"Approval of {call.tool_name}")
        if decision and decision.data["approved"] is True:
            results.approvals[call.tool_call_id] = True
        else:
            silence = f"Nobody approved it within {describe_duration(timeout)}."
            why = (decision.data["reason"] or "") if decision else silence
            results.approvals[call.tool_call_id] = ToolDenied(f"The tool call was denied. {why}".strip())
    return results


async def ask_approval(job: Job, call: ToolCallPart, signal: str, timeout: timedelta) -> tuple[str, datetime]:
    call_id, tool, args = storable(call.tool_call_id[:200]), storable(call.tool_name), json.dumps(call.args_as_dict())
    return await approvals.ask(scope.current().runtime.pool, job.context.id, signal, call_id, tool, args, timeout)
