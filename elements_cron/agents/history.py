"""A conversation as the job's memories. Each holds pydantic-ai's `messages`, and what was `said` for the admin page."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

Stored = dict[str, Any]

_MOST_SHOWN = 10_000  # Includes the note that says it was cut, or the admin page would cut that off.
_TIME_NOTE = {"elements_cron": "time"}
_FILE_LEFT_OUT = "(A file is left out here, because the model's provider would not take it.)"


def time_note(text: str) -> ModelRequest:
    """Tells the model the time. Not in the instructions, which must stay the same for a prompt cache to work."""
    return ModelRequest([UserPromptPart(text)], metadata=dict(_TIME_NOTE))


def is_time_note(message: ModelMessage) -> bool:
    return message.metadata == _TIME_NOTE


def stored(*messages: ModelMessage, speaker: str = "user") -> Stored:
    lines = [line for message in messages if not is_time_note(message) for line in _said(message, speaker)]
    said = [{key: _shown(text) for key, text in line.items()} for line in lines]
    # As text, so that pydantic-ai alone decides how a tool's bytes, dates and floats are written and read.
    return {"said": said, "messages": ModelMessagesTypeAdapter.dump_json(list(messages)).decode()}


def is_ours(memory: object) -> TypeGuard[Stored]:
    """Whether this memory holds messages. The job's own code may remember other things too."""
    return isinstance(memory, dict) and memory.keys() >= {"said", "messages"}


def messages_in(memories: Iterable[object]) -> list[ModelMessage]:
    texts = [memory["messages"] for memory in memories if is_ours(memory)]
    return [message for text in texts for message in ModelMessagesTypeAdapter.validate_json(text)]


def with_no_blank_text(reply: ModelResponse) -> ModelResponse:
    """Anthropic rejects blank text."""
    return replace(
        reply, parts=[part for part in reply.parts if not isinstance(part, TextPart) or part.content.strip()]
    )


def without_blanks(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Drops replies that have nothing but thinking, since providers reject thinking that nothing follows."""
    return [m for m in messages if isinstance(m, ModelRequest) or any(p.part_kind != "thinking" for p in m.parts)]


def plain(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Only words, calls and their results: no files, no thinking, and none of a provider's own ids."""
    made: list[ModelMessage] = []
    for message in messages:
        if parts := [made_plain for part in message.parts if (made_plain := _plain(part))]:
            made.append(ModelRequest(parts) if isinstance(message, ModelRequest) else ModelResponse(parts))
    return made


def _plain(part: object) -> Any:
    if isinstance(part, TextPart):
        return TextPart(part.content)
    if isinstance(part, ToolCallPart):
        return ToolCallPart(part.tool_name, part.args, part.tool_call_id)
    if isinstance(part, ToolReturnPart):
        text = " ".join(filter(None, (part.model_response_str(), _FILE_LEFT_OUT * bool(part.files))))
        return ToolReturnPart(part.tool_name, text, part.tool_call_id)
    if isinstance(part, UserPromptPart) and not isinstance(part.content, str):
        return UserPromptPart(" ".join(each if isinstance(each, str) else _FILE_LEFT_OUT for each in part.content))
    return part if isinstance(part, UserPromptPart | RetryPromptPart) else None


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
