"""Tool calls for a model whose chat template has none: the tools go in its prompt, and the calls come back as text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from jinja2 import Template
from openai import AsyncOpenAI
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from elements_cron.agents import TIMER_TOOLS


def prompted_model(client: AsyncOpenAI, name: str, template: str) -> FunctionModel:
    """`template` has `{{ tools }}` in it, and asks for `<tool_call>[{"name": ..., "arguments": ...}]</tool_call>`."""
    tools = json.dumps([{"type": "function", "function": tool} for tool in TIMER_TOOLS])
    prompt = Template(template).render(tools=tools)

    async def reply(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        chat: list[Any] = [{"role": "system", "content": f"{prompt}\n\n{info.instructions}"}]
        chat += [{"role": role, "content": text} for message in messages for role, text in _lines(message)]
        completion = await client.chat.completions.create(model=name, messages=chat, **(info.model_settings or {}))
        return _response(completion.choices[0].message.content or "")

    return FunctionModel(reply, model_name=name)


def _lines(message: ModelMessage) -> Iterator[tuple[str, str]]:
    if isinstance(message, ModelResponse):
        calls = [{"name": call.tool_name, "arguments": call.args} for call in message.tool_calls]
        yield "assistant", message.text or f"<tool_call>{json.dumps(calls)}</tool_call>"
        return
    for part in message.parts:
        if isinstance(part, UserPromptPart):
            yield "user", str(part.content)
        elif isinstance(part, ToolReturnPart):
            yield "user", f"<tool_response>{part.model_response_str()}</tool_response>"


def _response(text: str) -> ModelResponse:
    """Calls that can't be read stay text, as they do at an endpoint that reads them itself."""
    try:
        [written, *_] = re.findall(r"<tool_call>(.*?)</tool_call>", text, re.DOTALL)
        calls = [ToolCallPart(call["name"], call.get("arguments")) for call in json.loads(written)]
    except (ValueError, KeyError, TypeError):
        calls = []
    return ModelResponse(calls or [TextPart(text)])
