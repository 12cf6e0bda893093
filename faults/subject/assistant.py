"""An agent whose scripted model notes each request in the ledger. Only workers pay for importing this."""

import asyncio
import itertools
import os
import random
import re
import secrets
from collections.abc import AsyncIterator
from contextvars import ContextVar
from functools import partial

from pydantic_ai import Agent, RunContext, Tool
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, DeltaToolCalls, FunctionModel

from elements_cron import Cron, sql
from elements_cron.agents import AgentJob
from faults.insisting import insist
from faults.roster import AGENT, ANSWER_WORDS
from faults.subject.demand import is_closing, is_swamped
from faults.subject.recording import ledger, recorded

# Each process has one of three conversations, which it shares with others.
_KEY = str(os.getpid() % 3)
_ANSWERING: ContextVar[AgentJob] = ContextVar("answering")
_OPEN_CALLS = "select key, call_id from elements.job_open_approvals join elements.jobs on id = job_id"
_UNREAD = """
    select 1 from elements.job_signals s join elements.jobs j on j.id = job_id
    where j.name = $1 and j.key = $2 and s.name = 'message' and taken_at is null
"""
_MOST_UNREAD = 4


async def _model(messages: list[ModelMessage], _: AgentInfo) -> AsyncIterator[str | DeltaToolCalls]:
    parts = [part for message in messages for part in message.parts]
    shown = re.findall(r"message-\d+-\d+", " ".join(str(getattr(part, "content", "")) for part in parts))
    ledger.write("shown", value=" ".join(shown))
    calls = sorted(part.tool_call_id for part in parts if part.part_kind == "tool-call")
    if calls != sorted(part.tool_call_id for part in parts if part.part_kind in ("tool-return", "retry-prompt")):
        ledger.write("broke", value=f"The model was sent tool calls and results that don't pair: {messages}")
    if parts[-1].part_kind != "user-prompt":
        word, context = secrets.token_hex(4), _ANSWERING.get().context
        for number in range(ANSWER_WORDS):
            yield f"{word} "
            # So that a kill which is aimed at an agent's turn may land in the middle of an answer.
            with recorded(AGENT, job=context.id, attempt=context.attempt, value=f"{word} {number}"):
                await asyncio.sleep(0.05)
        return
    wait = DeltaToolCall("wait", '{"seconds": 1, "reason": "thinking"}')
    refunds = [DeltaToolCall("refund", "{}", tool_call_id=secrets.token_hex(6)) for _ in range(2)]
    yield dict(enumerate([DeltaToolCall("look_up", "{}"), *random.choice([[], [wait], refunds])]))


async def refund(run: RunContext[AgentJob]) -> str:
    ledger.write("tool ran", value=run.tool_call_id)
    return "Refunded."


async def look_up(run: RunContext[AgentJob]) -> str:
    context = run.deps.context
    with recorded(AGENT, job=context.id, attempt=context.attempt, value=secrets.token_hex(6)):
        await asyncio.sleep(0.3)
    return "Found."


class Assistant(
    AgentJob,
    name=AGENT,
    agent=Agent(FunctionModel(stream_function=_model), tools=[look_up, Tool(refund, requires_approval=True)]),
    stream=True,
    history_turns=5,
    max_attempts=1000,
    backoff=0.02,
):
    ref: str

    async def run(self) -> None:
        _ANSWERING.set(self)
        await super().run()

    async def on_reply(self, text: str) -> None:
        ledger.write("replied", job=self.context.id, value=text)


async def converse(cron: Cron) -> None:
    for count in itertools.count():
        await asyncio.sleep(random.uniform(0.5, 4))
        # Two processes can write faster than one conversation answers, and it would not catch up after the last fault.
        while await is_swamped(cron) or len(await insist(partial(sql, _UNREAD, AGENT, _KEY))) >= _MOST_UNREAD:
            await asyncio.sleep(1)
        if is_closing():
            return
        text = f"message-{os.getpid()}-{count}"
        job_id = await insist(partial(Assistant(ref=_KEY).tell, text, key=_KEY, idempotency_key=text))
        ledger.write("told", job=job_id, value=text)


async def decide() -> None:
    """Every worker decides every open call, and most of them both ways."""
    while True:
        await asyncio.sleep(random.uniform(0.3, 0.8))
        for key, call_id in await insist(partial(sql, _OPEN_CALLS)):
            for way in random.choice([("approve", "deny"), ("deny", "approve"), ("deny", "deny")]):
                ledger.write("deciding", name=way, value=call_id)
                if await insist(partial(getattr(Assistant, way), key, call_id)):
                    ledger.write("decided", name=way, value=call_id)


async def read_answers(cron: Cron) -> None:
    while not (found := await insist(partial(cron.jobs.list, Assistant, key=_KEY, limit=1))):
        await asyncio.sleep(1)
    await insist(partial(_read_answers, cron, found[0].id))


async def _read_answers(cron: Cron, job_id: int) -> None:
    events = []
    async for event in cron.jobs.stream(job_id):
        if event.kind == "reset":
            events = [each for each in events if each.id <= event.data]
        elif event.kind == "data":
            if event.data.get("done"):
                answer = list(itertools.takewhile(lambda each: "done" not in each.data, reversed(events)))
                ledger.write("streamed", job=job_id, value="".join(each.data.get("text", "") for each in answer[::-1]))
            events.append(event)
