"""A conversation as the job's memories. Each holds pydantic-ai's `messages`, and what was `said` for the admin page."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

Stored = dict[str, Any]

_MOST_SHOWN = 10_000  # With the note of a cut, since the admin page cuts anything longer.


def stored(*messages: ModelMessage, speaker: str = "user") -> Stored:
    lines = [line for message in messages for line in _said(message, speaker)]
    said = [{key: _shown(text) for key, text in line.items()} for line in lines]
    # As text, so that pydantic-ai alone decides how a tool's bytes, dates and floats are written and read.
    return {"said": said, "messages": ModelMessagesTypeAdapter.dump_json(list(messages)).decode()}


def messages_in(memories: Iterable[object]) -> list[ModelMessage]:
    """Passes over whatever else the job has remembered."""
    ours = [memory for memory in memories if isinstance(memory, dict) and memory.keys() >= {"said", "messages"}]
    return [message for memory in ours for message in ModelMessagesTypeAdapter.validate_json(memory["messages"])]


def _said(message: ModelMessage, speaker: str) -> Iterator[dict[str, str]]:
    for part in message.parts:
        if isinstance(part, UserPromptPart) and isinstance(part.content, str):
            yield {"role": speaker, "text": part.content}
        elif isinstance(part, TextPart):
            yield {"role": "assistant", "text": part.content}
        elif isinstance(part, ToolCallPart):
            yield {"role": "tool_call", "name": part.tool_name, "text": part.args_as_json_str()}
        elif isinstance(part, ToolReturnPart):
            yield {"role": "tool_result", "name": part.tool_name, "text": part.model_response_str()}


def _shown(text: str) -> str:
    rest = f"... ({len(text):,} characters in all)" if len(text) > _MOST_SHOWN else ""
    return text[: _MOST_SHOWN - len(rest)] + rest
