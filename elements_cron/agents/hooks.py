"""Where a turn steps into the agent's run: to remember it, count its requests, and have its calls approved."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.result import FinalResult
from pydantic_graph import End

from elements_cron import JobFailed, Signal
from elements_cron.agents.approvals import decide
from elements_cron.agents.conversation import Conversation
from elements_cron.agents.history import with_no_blank_text
from elements_cron.agents.messages import take_fields
from elements_cron.agents.record import Record
from elements_cron.jobs.running.steps import keyed_step


class NewFields(Exception):
    """A message has ended a wait and brought other fields, so the run must not go on with its `deps`."""


@dataclass
class TurnHooks(AbstractCapability[Any]):
    """`messages` are the user's messages that have cut a wait short, and that the model has not yet been sent."""

    job: Conversation
    record: Record
    messages: list[Signal] = field(default_factory=list)
    requests: int = 0

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        await self.record.keep_request(ctx.messages)
        self._check_requests()
        if self.messages and await take_fields(self.job, self.messages.pop()):
            raise NewFields
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        self.requests += 1
        await keyed_step("", partial(self.job.on_usage, response.usage), name="on_usage")
        return with_no_blank_text(response)

    async def wrap_node_run(self, ctx: RunContext[Any], *, node: Any, handler: Any) -> Any:
        if Agent.is_call_tools_node(node):
            await self.record.keep_reply(reply := node.model_response)
            if reply.tool_calls:
                self._check_requests()  # No model would hear a result, or the message that ended a wait.
            elif reply.finish_reason in (None, "stop") and not reply.text:
                return End(FinalResult(""))  # pydantic-ai would ask again, but a wake-up may have nothing to report.
        return await handler(node)

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        job, timeout = self.job, self.job.__agent_options__.approval_timeout
        return await decide(job, requests, self.requests, timeout, job.on_approval) if requests.approvals else None

    def _check_requests(self) -> None:
        if self.requests >= (most := self.job.__agent_options__.max_requests):
            raise JobFailed(
                f"The model gave no answer in {most} requests, so this turn was stopped. "
                "If the work needs more, raise the class keyword max_requests."
            )
