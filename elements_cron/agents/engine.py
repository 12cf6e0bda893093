"""`Durable` for one turn of an `AgentJob`, which also keeps to the conversation's budget and streams the answer."""

from collections.abc import AsyncIterable
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.durable_exec import DurableOperationId, EventStreamHandlerId
from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta, ToolCallPart
from pydantic_ai.models import ModelRequestContext

from elements_cron import RetryLater
from elements_cron.agents.conversation import Conversation
from elements_cron.agents.durable import Body, Durable
from elements_cron.runtime import scope
from elements_cron.store.jobs import spending

# An event's JSON may take 100 kB, and a character twelve bytes of it.
_LONGEST_TEXT = 8000


class TurnEngine(Durable):
    def __init__(self, job: Conversation) -> None:
        super().__init__(event_stream_handler=self._emit if job.__agent_options__.stream else None)
        self._job = job

    def key_of(self, ctx: RunContext[Any]) -> str:
        """A constant will do, since a turn has only one run of the agent at a time."""
        return "turn"

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> Any:
        self._know(request_context)
        return await super().wrap_model_request(ctx, request_context=request_context, handler=handler)

    async def before_model_request(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> Any:
        return await super().before_model_request(ctx, self._know(request_context))

    async def prepare_model_request(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> Any:
        return await super().prepare_model_request(ctx, self._know(request_context))

    async def unit(self, operation: DurableOperationId, name: str, body: Body, inputs: tuple[object, ...]) -> object:
        # Only a request's own events are streamed, and those come inside its step.
        return (
            None if isinstance(operation, EventStreamHandlerId) else await super().unit(operation, name, body, inputs)
        )

    async def request(self, body: Body) -> object:
        options, job_id, pool = self._job.__agent_options__, self._job.context.id, scope.current().runtime.pool
        if free_at := await spending.blocked_until(pool, job_id, options.daily_requests, options.daily_tokens):
            later = RetryLater(until=free_at)
            later.reason = "It has spent its budget for 24 hours"
            raise later
        reply: Any = await body()
        usage = reply.get("response", reply)["usage"]
        await spending.note(pool, job_id, usage["input_tokens"] + usage["output_tokens"])
        return reply

    def _know(self, request_context: ModelRequestContext) -> ModelRequestContext:
        """Registers the model with pydantic-ai. Any will do, even an override, since steps run in this process."""
        self.register_model(f"model {id(request_context.model)}", request_context.model)
        return request_context

    async def _emit(self, _: RunContext[Any], events: AsyncIterable[object]) -> None:
        async for event in events:
            part = event.part if isinstance(event, PartStartEvent) else None
            delta = event.delta if isinstance(event, PartDeltaEvent) else None
            if isinstance(part, ToolCallPart):
                await self._job.context.emit({"tool": part.tool_name[:_LONGEST_TEXT]})
            text = part.content if isinstance(part, TextPart) else ""
            text = delta.content_delta if isinstance(delta, TextPartDelta) else text
            for start in range(0, len(text), _LONGEST_TEXT):
                await self._job.context.emit({"text": text[start : start + _LONGEST_TEXT]})
