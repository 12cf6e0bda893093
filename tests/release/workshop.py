"""The shop, with what 0.2.0 added. It made the kept dump of schema 9, and runs on today's code."""

import asyncio

from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from elements_cron import Job, JobFailed, Limit
from elements_cron.agents import AgentJob
from tests.release.shop import app, is_obstructed, note


class Keyed(Job, abstract=True):
    """Notes whether its idempotency key is still the one that it had in its first step."""

    ref: str

    async def run(self):
        key = await self.step(lambda: self.context.idempotency_key)
        done = await self.work()
        await self.step(note, self.ref, f"{done}, same key: {key == self.context.idempotency_key}")
        return done

    async def get_past_obstacle(self, trouble):
        while await is_obstructed(self.ref):
            if trouble == "give up":
                raise JobFailed("The workshop is closed.")
            await asyncio.sleep(0.05)


class Await(Keyed, name="shop.Await"):
    names: list[str]

    async def work(self):
        return [(await self.wait(signal=name)).data for name in self.names]


class Part(Keyed, name="shop.Part", limits=[Limit(concurrency=1, per="bench")]):
    bench: str
    trouble: str = ""

    async def work(self):
        await self.get_past_obstacle(self.trouble)
        return self.bench


class Assemble(Keyed, name="shop.Assemble"):
    rounds: list[list[str]]

    async def work(self):
        parts = []
        for number, troubles in enumerate(self.rounds):
            refs = [f"{self.ref} {number}.{index}" for index in range(len(troubles))]
            jobs = [Part(ref=ref, bench=ref, trouble=trouble) for ref, trouble in zip(refs, troubles, strict=True)]
            parts += await self.context.gather(jobs)
        return parts


class Rationed(Keyed, name="shop.Rationed", limits=[Limit(rate="1/36500 days", name="rations")]):
    async def work(self):
        return "served"


class Books(Keyed, name="shop.Books"):
    """Each signal begins a turn."""

    async def run(self):
        await self.context.listen("entry")
        if self.context.signal:
            await super().run()

    async def work(self):
        await self.context.remember(entry := self.context.signal.data)
        if entry == "bad":
            await self.get_past_obstacle("give up")
        return f"{entry} after {[memory.data for memory in await self.context.recall()]}"


class Alarms(Job, name="shop.Alarms"):
    ref: str

    async def run(self):
        await self.cron_at(when="every business day at 9am", tz="UTC", holidays="US", max_fires=1, name="soon")
        await self.cron("36500 days", name="far off")
        if self.wake:
            await note(self.ref, f"woke for {self.wake.name}")


async def look_up(order: str) -> str:
    await note("conversation", f"looked up {order}")
    return "It has shipped."


def answer(messages, _):
    parts = [part for message in messages for part in message.parts]
    if parts[-1].content == "Where is order 7?":
        calls = [ToolCallPart("look_up", {"order": "7"}), ToolCallPart("wait", {"seconds": 3600, "reason": "transit"})]
        return ModelResponse(calls)
    said = [part for part in parts if part.part_kind == "user-prompt" and not part.content.startswith("(It is ")]
    return ModelResponse([TextPart(f"I have seen {len(said)}.")])


class Assistant(AgentJob, name="shop.Assistant", agent=Agent(FunctionModel(answer), tools=[look_up])):
    ref: str

    async def on_reply(self, text):
        await note(self.ref, text)


@app.cron("the last business day of the month at 6pm", holidays="US")
async def payroll():
    """0.1.0 can't read this schedule, so 0.2.0 stored a stand-in for it."""
