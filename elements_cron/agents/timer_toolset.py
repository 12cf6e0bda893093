"""The timers as a pydantic-ai toolset, so that an agent's own capabilities apply to them as to any tool."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pydantic_ai import AbstractToolset, RunContext, ToolDefinition
from pydantic_ai.toolsets import ToolsetTool

from elements_cron import Job, Signal
from elements_cron.agents.descriptions import TIMER_TOOLS
from elements_cron.agents.messages import MESSAGE, text_of
from elements_cron.agents.tools import REFUSED, carry_out

_ONE_WAIT = f"{REFUSED} A reply may have only one wait. Read the first one's result, then wait again if needed."


class _AsWritten:
    """Passes arguments on unchecked.

    `read_arguments` gives the model better advice, and uses up none of its retries.
    """

    def validate_json(self, text: Any, **_: Any) -> dict[str, object]:
        return {"written": text}

    def validate_python(self, arguments: Any, **_: Any) -> dict[str, object]:
        return {"written": arguments}


@dataclass
class TimerToolset(AbstractToolset[Any]):
    """`on_message` is told of a message that ends a wait."""

    job: Job
    shortest: timedelta
    on_message: Callable[[Signal], None]
    _waited_at: int | None = None

    @property
    def id(self) -> str:
        return "elements_cron timers"

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {tool["name"]: self._tool(**tool) for tool in TIMER_TOOLS}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str:
        if name == "wait" and self._waited_at == ctx.run_step:
            return _ONE_WAIT
        text, message = await carry_out(self.job, name, tool_args["written"], self.shortest, MESSAGE)
        if name == "wait" and not text.startswith(REFUSED):
            self._waited_at = ctx.run_step
        if message:
            self.on_message(message)
            ctx.enqueue(text_of(message))
        return text

    def _tool(self, name: str, description: str, parameters: dict[str, Any]) -> ToolsetTool[Any]:
        # durable=False: a timer tool calls `step` and `wait` itself, which it could not do inside a step.
        definition = ToolDefinition(
            name=name, description=description, parameters_json_schema=parameters, sequential=True, durable=False
        )
        validator: Any = _AsWritten()
        return ToolsetTool(toolset=self, tool_def=definition, max_retries=1, args_validator=validator)
