"""One turn of a conversation: from a message or a wake-up, through requests and tool calls, to an answer."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolReturnPart, UserPromptPart

from elements_cron import Job, JobFailed, Signal, Wake
from elements_cron.agents.arguments import PARAMETERS
from elements_cron.agents.asking import Asker
from elements_cron.agents.failures import explaining_failures
from elements_cron.agents.history import Stored, messages_in, stored
from elements_cron.agents.options import AgentOptions
from elements_cron.agents.tools import REFUSED, ToolResult, carry_out, in_words

MESSAGE = "message"

_ONE_WAIT = ToolResult(
    f"{REFUSED} A reply may have only one wait. Read the first one's result, then wait again if needed."
)


@dataclass(frozen=True, slots=True)
class Reply:
    memory: Stored
    answer: str | None


class Turn:
    """Stored jobs are matched to their steps by the names `ask_model` and `call_tool`, so those must stay."""

    def __init__(self, job: Job, options: AgentOptions, asker: Asker) -> None:
        self._job = job
        self._options = options
        self._asker = asker
        self._messages: list[ModelMessage] = []
        self._earlier: list[list[ModelMessage]] | None = None

    async def answer(self, cause: Signal | Wake) -> str:
        await self._keep(_prompt(cause))
        for number in range(1, self._options.max_requests + 1):
            reply = await self._job.step(self.ask_model)
            position = len(self._messages)
            await self._keep(reply.memory)
            if reply.answer is not None:
                return reply.answer
            # After the last request, no model would hear a result, or the message that ended a wait.
            if number < self._options.max_requests:
                await self._make_calls(position)
        raise JobFailed(
            f"The model gave no answer in {self._options.max_requests} requests, so this turn was stopped. "
            "If the work needs more, raise the class keyword max_requests."
        )

    async def ask_model(self) -> Reply:
        with explaining_failures():
            while True:
                try:
                    messages, answer = await self._asker.request(await self._recalled() + self._messages)
                    return Reply(stored(*messages), answer)
                except ModelContextWindowExceededError:
                    # Drop the older half of the history, or one long turn would fail all those after it.
                    if not self._earlier:
                        raise
                    del self._earlier[: (len(self._earlier) + 1) // 2]

    async def call_tool(self, position: int, index: int) -> Stored:
        """It takes numbers, since a replay compares a step's arguments, and pydantic-ai's classes change."""
        reply = self._messages[position]
        assert isinstance(reply, ModelResponse)
        with explaining_failures():
            earlier = await self._recalled() + self._messages[:position]
            return stored(await self._asker.call_tool(earlier, reply, reply.tool_calls[index]))

    async def _make_calls(self, position: int) -> None:
        reply, waited = self._messages[position], False
        assert isinstance(reply, ModelResponse)
        for index, call in enumerate(reply.tool_calls):
            if call.tool_name not in PARAMETERS:
                await self._keep(await self._job.step(self.call_tool, position, index))
                continue
            if call.tool_name == "wait" and waited:
                result = _ONE_WAIT
            else:
                shortest = self._options.shortest_interval
                result = await carry_out(self._job, call.tool_name, call.args, shortest, MESSAGE)
                waited = waited or (call.tool_name == "wait" and not result.text.startswith(REFUSED))
            part = ToolReturnPart(call.tool_name, result.text, call.tool_call_id, timestamp=self._job.context.now)
            await self._keep(stored(ModelRequest([part])))
            if result.interruption:
                await self._keep(_prompt(result.interruption))

    async def _keep(self, memory: Stored) -> None:
        await self._job.context.remember(memory)
        self._messages += messages_in([memory])

    async def _recalled(self) -> list[ModelMessage]:
        """Whole turns, so that no call is parted from its result."""
        if self._earlier is None:
            turns = self._options.history_turns
            memories = await self._job.context.recall(turns=turns) if turns else []
            by_turn = groupby(memories, lambda memory: memory.turn)
            self._earlier = [messages_in(memory.data for memory in turn) for _, turn in by_turn]
        return [message for turn in self._earlier for message in turn]


def instant_of(cause: Signal | Wake) -> datetime:
    return cause.sent_at if isinstance(cause, Signal) else cause.scheduled_at


def _prompt(cause: Signal | Wake) -> Stored:
    speaker, text = ("user", str(cause.data)) if isinstance(cause, Signal) else ("timer", _wake_up(cause))
    return stored(ModelRequest([UserPromptPart(text, timestamp=instant_of(cause))]), speaker=speaker)


def _wake_up(wake: Wake) -> str:
    return (
        f"Your timer {wake.name!r} has fired, for {in_words(wake.scheduled_at)}. "
        f"Reason: {wake.reason or 'none given'}\n"
        "Do that work now, and answer with its result. Don't report that the timer is active, or set it again."
    )
