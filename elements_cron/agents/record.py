"""What a turn has said, remembered as it goes. Each message is stored once, as it was sent."""

import json
from dataclasses import replace
from functools import partial

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, SystemPromptPart, UserPromptPart

from elements_cron.agents.history import messages_in, plain, stored, time_note
from elements_cron.agents.window import Window, last_stored
from elements_cron.jobs.running.journal import running_journal
from elements_cron.store.jobs import records


async def recalled_window(most_turns: int) -> Window:
    """The earlier turns to send to the model. Each turn stores which those are, so the rest need not be read."""
    claim = running_journal().claim
    job, memories, plain_through = claim.job, list[records.Memory](), 0
    for turns in (1, most_turns) if most_turns else ():
        memories = await claim.fenced(partial(records.memories, job_id=job.id, turns=turns, before=job.turn))
        if found := last_stored(memories):
            memories, plain_through = (
                await claim.fenced(partial(records.memories_of, job_id=job.id, turns=found[0])),
                found[1],
            )
            break
    return Window.of(memories, plain_through).within(most_turns)


class Record:
    def __init__(self, window: Window, prompt: str, speaker: str, time: str) -> None:
        self.prompt = prompt
        self._journal = running_journal()
        self._window = self._proven_window = window
        self._speaker, self._note = speaker, time_note(time)
        self._said: list[ModelMessage] = []
        # The last reply that is stored, and how many later messages are. Both are None until the first request.
        self._reply: ModelResponse | None = None
        self._after_reply: int | None = None

    @property
    def is_empty(self) -> bool:
        return not self._said

    def history(self) -> list[ModelMessage]:
        """The messages that a new run of the agent starts from."""
        self._reply = self._after_reply = None
        is_plain = self._window.plain_through >= self._journal.claim.job.turn
        return [*self._window.messages(), *((plain(self._said) if is_plain else self._said) or [self._note])]

    def narrow(self, *, is_too_long: bool) -> bool:
        """Cuts the history down after a provider has rejected it. False when nothing is left to cut."""
        has_replies = any(isinstance(each, ModelResponse) for each in (*self._window.messages(), *self._said))
        narrower = self._window.narrower(self._journal.claim.job.turn, try_plain=has_replies and not is_too_long)
        self._window = narrower or self._window
        return narrower is not None

    async def keep_request(self, messages: list[ModelMessage]) -> None:
        """`messages` are the run's, up to the request that is about to be sent."""
        since = self._since_reply(messages)
        if self.is_empty:
            await self._keep_prompt([_bare(each) for each in since if each.run_id == messages[-1].run_id])
        elif self._after_reply is not None:
            for message in map(_bare, since[self._after_reply :]):
                for each in [message] if isinstance(message, ModelResponse) else _part_by_part(message):
                    await self._remember(stored(each))
        self._after_reply = len(since)

    async def keep_reply(self, reply: ModelResponse) -> None:
        memory = stored(reply)
        if self._window is not self._proven_window:
            memory["window"], self._proven_window = self._window.as_stored(), self._window
        await self._remember(memory)
        self._reply, self._after_reply = reply, 0

    async def keep_rest(self, messages: list[ModelMessage]) -> None:
        """After a failure, stores what is not yet stored: the user's words, and the results of tools that did run."""
        if self._journal.verdict:
            return
        if self.is_empty:
            await self._keep_prompt([ModelRequest([UserPromptPart(self.prompt)])])
        elif self._after_reply is not None:
            await self.keep_request(messages)

    def _since_reply(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """The messages after the last stored reply. If a history processor has copied that, the last reply will do."""
        replies = [index for index, message in enumerate(messages) if isinstance(message, ModelResponse)]
        own = [index for index in replies if messages[index] is self._reply]
        return messages[(own or replies or [-1])[-1] + 1 :]

    async def _keep_prompt(self, requests: list[ModelMessage]) -> None:
        memory = stored(self._note, *requests, speaker=self._speaker)
        await self._remember(memory | {"window": self._proven_window.as_stored()})

    async def _remember(self, memory: dict[str, object]) -> None:
        """Like `context.remember`, without its limit on size, which a tool's picture may exceed."""
        await self._journal.remember(lambda: json.dumps(memory))
        self._said += messages_in([memory])


def _bare(message: ModelMessage) -> ModelMessage:
    """Without instructions and system prompt, since each run adds the agent's present ones."""
    if isinstance(message, ModelResponse):
        return message
    parts = [part for part in message.parts if not isinstance(part, SystemPromptPart)]
    return replace(message, parts=parts, instructions=None, state="complete")


def _part_by_part(request: ModelRequest) -> list[ModelMessage]:
    """So that no memory has more than one result, however many calls a reply has made."""
    return [replace(request, parts=[part]) for part in request.parts]
