"""`AgentJob`: a conversation with a model that can set timers, as one job for each key."""

from dataclasses import fields, replace
from functools import partial
from typing import Any, Unpack

from pydantic_ai.messages import ModelMessage

from elements_cron.agents.conversation import Conversation
from elements_cron.agents.history import is_time_note, messages_in
from elements_cron.agents.messages import MESSAGE, message_of
from elements_cron.agents.options import AgentKeywords, AgentOptions, read_option
from elements_cron.agents.turn import answer
from elements_cron.jobs.finding.directory import CURRENT_JOBS, decide_call
from elements_cron.jobs.job import attempt_of
from elements_cron.jobs.running.steps import keyed_step
from elements_cron.runtime.annotations import annotations_of
from elements_cron.runtime.calls.calling import must_be_awaited

_MEMBERS = {"tell", "transcript", "approve", "deny", "deps", "on_reply", "on_approval", "on_usage"}


class AgentJob(Conversation, abstract=True, catch_up="latest"):
    """Class keywords: those of `AgentOptions`, besides those of any job."""

    def __init_subclass__(cls, **typed: Unpack[AgentKeywords]) -> None:
        keywords: dict[str, Any] = dict(typed)
        for name in annotations_of(cls).keys() & _MEMBERS:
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
        _check_key(key)
        message = message_of(self, text)
        while True:
            job_id = await self.schedule(key=key, connection=connection)
            # False if the conversation was cancelled just now. The message then starts a new one.
            if await CURRENT_JOBS.signal(
                job_id, MESSAGE, message, idempotency_key=idempotency_key, connection=connection
            ):
                return job_id

    @classmethod
    async def transcript(cls, key: str) -> list[ModelMessage]:
        """All that has been said in the newest conversation with this key, oldest first."""
        _check_key(key)
        found = await CURRENT_JOBS.list(cls, key=key, limit=1)
        memories = await CURRENT_JOBS.recall(found[0].id) if found else []
        return [message for message in messages_in(memory.data for memory in memories) if not is_time_note(message)]

    @classmethod
    @must_be_awaited
    async def approve(cls, key: str, call_id: str, *, by: str | None = None, connection: object = None) -> bool:
        """Lets the call run, in the current transaction if there is one. False if it is decided, or has lapsed."""
        _check_key(key)
        return await decide_call(CURRENT_JOBS, (cls, key), call_id, True, None, by, connection)

    @classmethod
    @must_be_awaited
    async def deny(
        cls, key: str, call_id: str, reason: str | None = None, *, by: str | None = None, connection: object = None
    ) -> bool:
        """Like `approve`. The model is told the reason."""
        _check_key(key)
        return await decide_call(CURRENT_JOBS, (cls, key), call_id, False, reason, by, connection)

    async def run(self) -> None:
        options = self.__agent_options__
        await attempt_of(self).triggers.listen([MESSAGE], spacing=options.shortest_interval.total_seconds())
        if not (cause := self.context.signal or self.wake):
            return
        text = await answer(self, cause)
        if options.stream:
            await self.context.emit({"done": True})
        if text:
            await keyed_step("", partial(self.on_reply, text), name="on_reply")


def _check_key(key: object) -> None:
    # With no key, `schedule` would start a new conversation, and `list` would find someone else's.
    if key is None:
        raise TypeError("The key says which conversation is meant, and it is None. Pass one, like key=str(user.id).")
