"""`AgentJob`: a conversation with a model that can set timers, as one job for each key."""

import inspect
from dataclasses import fields, replace
from typing import Any, ClassVar, Unpack

from pydantic_ai.messages import ModelMessage
from pydantic_core import to_json

from elements_cron import Job
from elements_cron.agents.asking import Asker
from elements_cron.agents.descriptions import TIMER_INSTRUCTIONS
from elements_cron.agents.history import messages_in
from elements_cron.agents.options import AgentKeywords, AgentOptions, read_option
from elements_cron.agents.tools import in_words
from elements_cron.agents.turn import MESSAGE, Turn, instant_of
from elements_cron.jobs.finding.directory import CURRENT_JOBS
from elements_cron.runtime.calls.calling import must_be_awaited

_LARGEST_MESSAGE = 400_000
_ONLY_THE_ANSWER = "The user sees only your answer: the reply in which you call no tool."


class AgentJob(Job, abstract=True, catch_up="latest"):
    """Class keywords: `agent`, `shortest_interval`, `max_requests` and `history_turns`, besides those of any job."""

    __agent_options__: ClassVar[AgentOptions] = AgentOptions()

    def __init_subclass__(cls, **typed: Unpack[AgentKeywords]) -> None:
        keywords: dict[str, Any] = dict(typed)
        for name in inspect.get_annotations(cls).keys() & {"tell", "transcript", "on_reply", "deps"}:
            raise TypeError(f"The field {name!r} of {cls.__name__} would hide AgentJob.{name}. Rename the field.")
        given = [option.name for option in fields(AgentOptions) if option.name in keywords]
        read = {option: read_option(cls.__name__, option, keywords.pop(option)) for option in given}
        cls.__agent_options__ = replace(cls.__agent_options__, **read)
        # A class with no agent only lends its fields, methods and options to others.
        keywords.setdefault("abstract", cls.__agent_options__.agent is None)
        super().__init_subclass__(**keywords)

    @must_be_awaited
    async def tell(self, text: str, *, key: str, idempotency_key: str | None = None, connection: object = None) -> int:
        """Starts or continues the conversation, in the current transaction if there is one. Returns the job's id."""
        if not self.__agent_options__.agent:
            raise TypeError(f"{type(self).__name__} has no agent. Give the class one: agent=Agent(...).")
        _check_message(text, key)
        while True:
            job_id = await self.schedule(key=key, connection=connection)
            # False if the conversation was cancelled just now. The message then starts a new one.
            if await CURRENT_JOBS.signal(job_id, MESSAGE, text, idempotency_key=idempotency_key, connection=connection):
                return job_id

    @classmethod
    async def transcript(cls, key: str) -> list[ModelMessage]:
        """All that has been said in the newest conversation with this key, oldest first."""
        _check_key(key)
        found = await CURRENT_JOBS.list(cls, key=key, limit=1)
        return messages_in(memory.data for memory in await CURRENT_JOBS.recall(found[0].id)) if found else []

    async def on_reply(self, text: str) -> None:
        """Override it to deliver each turn's answer. It runs as a step."""

    def deps(self) -> object:
        """What the agent's tools get as `ctx.deps`. An override may be async."""
        return self

    async def run(self) -> None:
        await self.context.listen(MESSAGE)
        if not (cause := self.context.signal or self.wake):
            return
        options, deps = self.__agent_options__, self.deps()
        assert options.agent
        instructions = f"{TIMER_INSTRUCTIONS}\n{_ONLY_THE_ANSWER}\nThis turn began on {in_words(instant_of(cause))}."
        asker = Asker(options.agent, await deps if inspect.isawaitable(deps) else deps, instructions)
        if answer := await Turn(self, options, asker).answer(cause):
            await self.step(self.on_reply, answer)


def _check_message(text: object, key: object) -> None:
    _check_key(key)
    if not isinstance(text, str):
        raise TypeError(f"tell() takes text, and got a {type(text).__name__}. Pass a str.")
    if not text.strip():
        raise ValueError("The message is blank, which providers reject. Pass some text.")
    if (size := len(to_json(text))) > _LARGEST_MESSAGE:
        raise ValueError(
            f"The message takes {size:,} bytes, and the limit is 400 kB. Give the agent a tool to read it."
        )


def _check_key(key: object) -> None:
    # With no key, `schedule` would start a new conversation, and `list` would find someone else's.
    if key is None:
        raise TypeError("The key says which conversation is meant, and it is None. Pass one, like key=str(user.id).")
