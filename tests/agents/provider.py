"""A scripted provider on loopback. It speaks OpenAI's two APIs and Anthropic's, and rejects what they reject."""

import json
import re
import threading
import uuid
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.agents import streaming

KEY = "sk-made-up-0123456789abcdefghijklmnopqrstuvwxyz"
_CHAT_USAGE = {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}
APIS = ["chat", "responses", "anthropic"]


class Call(NamedTuple):
    """A tool call. Text in place of a dict is sent as it is, so it may be bad JSON."""

    name: str
    arguments: dict | str


class Failure(NamedTuple):
    status: int
    message: str = "It went wrong."
    code: str | None = None
    retry_after: int | None = None


class Thought(NamedTuple):
    """OpenAI's chat API has none."""

    text: str


class Line(NamedTuple):
    """`role` is user, assistant, call or result."""

    role: str
    text: str
    call_id: str | None = None


class Request(NamedTuple):
    lines: list[Line]
    instructions: str
    tools: list[str]
    body: dict | None = None

    def texts(self, role):
        """Without the notes of the time."""
        return [line.text for line in self.lines if line.role == role and not line.text.startswith("(It is ")]


def call(tool, /, **arguments):
    return Call(tool, arguments)


def model_at(url, api="chat", key=KEY):
    """A real client. Its own retries are off, so that the job's are the ones seen."""
    if api == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        client = AsyncAnthropic(base_url=url, api_key=key, max_retries=0)
        provider = AnthropicProvider(anthropic_client=client)
        return AnthropicModel("scripted", provider=provider, settings={"max_tokens": 1000})
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0))
    return (OpenAIChatModel if api == "chat" else OpenAIResponsesModel)("scripted", provider=provider)


class ScriptedProvider:
    """`answer(request)` gives a text, a `Call`, a `Thought`, a list of those, or a `Failure`. It runs in a thread.

    Without one, the answers are those queued by `will_say`, and then "ok".
    """

    def __init__(self, answer=None):
        self.answer = answer or (lambda _: self._queued.popleft() if self._queued else "ok")
        self.before_chunk = lambda _: None
        self.requests = []
        self.rejections = []
        self._queued = deque()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def will_say(self, *answers):
        self._queued.extend(answers)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        read, write, stream = _FORMATS[self.path.partition("?")[0]]
        answer, headers = self._answer(read, body), {"content-type": "application/json"}
        if isinstance(answer, Failure):
            error = {"type": _ERROR_TYPES.get(answer.status, "api_error"), "message": answer.message}
            status, reply = answer.status, {"type": "error", "error": error | {"code": answer.code}}
            headers |= {"retry-after": answer.retry_after} if answer.retry_after else {}
        else:
            parts = answer if isinstance(answer, list) else [answer]
            text = "".join(part for part in parts if isinstance(part, str))
            calls = {_new_id("call"): part for part in parts if isinstance(part, Call)}
            thoughts = [part.text for part in parts if isinstance(part, Thought)]
            status, reply = 200, {"id": _new_id("msg"), "model": body["model"], **write(text, calls, thoughts)}
        chunks = [json.dumps(reply)]
        if status == 200 and body.get("stream"):
            headers["content-type"] = "text/event-stream"
            chunks = (_as_event(event) for event in stream(reply))
        with suppress(ConnectionError):  # The client may have been killed meanwhile.
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in chunks:
                self.server.provider.before_chunk(chunk)
                self.wfile.write(chunk.encode())

    def _answer(self, read, body):
        provider = self.server.provider
        key = self.headers["x-api-key"] or self.headers["authorization"].removeprefix("Bearer ")
        if key != KEY:
            return Failure(401, f"Incorrect API key provided: {key}", "invalid_api_key")
        try:
            request = read(body)._replace(body=body)
            _check_pairs(request.lines)
        except ValueError as error:
            provider.rejections.append(str(error))
            return Failure(400, str(error))
        provider.requests.append(request)
        return provider.answer(request)

    def log_message(self, *_):
        pass


def _as_event(data):
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _require(condition, complaint):
    if not condition:
        raise ValueError(complaint)


def _check_pairs(lines):
    """Each call has one result, and the results come straight after the reply that made the calls."""
    unanswered, previous = set(), None
    for line in lines:
        if line.role == "result":
            _require(line.call_id in unanswered, "A tool result answers no call of the reply before it.")
            unanswered.remove(line.call_id)
        else:
            same_reply = line.role != "user" and previous != "result"
            _require(same_reply or not unanswered, "A tool call has no result.")
            if line.role == "call":
                unanswered.add(line.call_id)
        previous = line.role
    _require(not unanswered, "A tool call has no result.")
    _require(previous in ("user", "result"), "The conversation must end with the user's side.")


def _tool_names(tools, schema_key):
    names = [tool["name"] for tool in tools]
    _require(len(set(names)) == len(names), "Tools' names must be unique.")
    for tool in tools:
        schema = tool[schema_key]
        _require(re.fullmatch(r"[\w-]{1,64}", tool["name"], re.ASCII), "A tool's name is not allowed.")
        _require(schema["type"] == "object" and not schema.keys() & {"anyOf", "oneOf", "allOf"}, "Not an object.")
        if tool.get("strict") and schema_key == "parameters":
            _require(set(schema.get("required", ())) == set(schema["properties"]), "Strict needs all to be required.")
    return names


def _text(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _read_chat(body):
    lines, instructions = [], []
    for message in body["messages"]:
        role, content, calls = message["role"], message.get("content"), message.get("tool_calls")
        _require(content is not None or calls, "A message needs content or tool calls.")
        _require(calls != [], "tool_calls must not be empty.")
        if role in ("system", "developer"):
            instructions.append(_text(content))
        elif role == "tool":
            lines.append(Line("result", _text(content), message["tool_call_id"]))
        elif content is not None:
            lines.append(Line(role, _text(content)))
        lines += [Line("call", each["function"]["name"], each["id"]) for each in calls or ()]
    tools = [tool["function"] for tool in body.get("tools", ())]
    return Request(lines, "\n".join(instructions), _tool_names(tools, "parameters"))


def _write_chat(text, calls, _thoughts):
    message = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": _json(arguments)}}
            for call_id, (name, arguments) in calls.items()
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": _CHAT_USAGE}


def _read_responses(body):
    lines, instructions = [], [body.get("instructions") or ""]
    for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
        if item.get("type") == "reasoning":
            is_followed = following.get("role") == "assistant" or following.get("type") == "function_call"
            _require(is_followed, "A reasoning item was provided without its required following item.")
        elif item.get("type") == "function_call":
            lines.append(Line("call", item["name"], item["call_id"]))
        elif item.get("type") == "function_call_output":
            lines.append(Line("result", _text(item["output"]), item["call_id"]))
        elif item["role"] in ("system", "developer"):
            instructions.append(_text(item["content"]))
        else:
            lines.append(Line(item["role"], _text(item["content"])))
    return Request(lines, "\n".join(instructions), _tool_names(body.get("tools", ()), "parameters"))


def _write_responses(text, calls, thoughts):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = [{"type": "message", "id": _new_id("msg"), "role": "assistant", "status": "completed", "content": content}]
    output = (output if text else []) + [
        {"type": "function_call", "id": _new_id("fc"), "call_id": call_id, "name": name, "arguments": _json(arguments)}
        for call_id, (name, arguments) in calls.items()
    ]
    reasoning = [
        {"type": "reasoning", "id": _new_id("rs"), "summary": [{"type": "summary_text", "text": each}]}
        for each in thoughts
    ]
    return {"object": "response", "created_at": 1, "status": "completed", "output": reasoning + output}


def _read_anthropic(body):
    lines = []
    _require("max_tokens" in body, "max_tokens is required.")
    for message in body["messages"]:
        role, content = message["role"], message["content"]
        _require(role in ("user", "assistant") and content, "A message needs content, and the role user or assistant.")
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] in ("thinking", "image"):
                _require(block["type"] == "image" or block is not content[-1], "The final block cannot be thinking.")
            elif block["type"] == "tool_use":
                _require(isinstance(block["input"], dict), "A tool's input must be an object.")
                lines.append(Line("call", block["name"], block["id"]))
            elif block["type"] == "tool_result":
                lines.append(Line("result", _text(block["content"]), block["tool_use_id"]))
            else:
                _require(block["text"].strip(), "A text block must not be blank.")
                lines.append(Line(role, block["text"]))
    return Request(lines, _text(body.get("system", "")), _tool_names(body.get("tools", ()), "input_schema"))


def _write_anthropic(text, calls, thoughts):
    content = [{"type": "thinking", "thinking": each, "signature": "signed"} for each in thoughts]
    content += ([{"type": "text", "text": text}] if text else []) + [
        {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        for call_id, (name, arguments) in calls.items()
    ]
    usage, stop_reason = {"input_tokens": 1, "output_tokens": 1}, "tool_use" if calls else "end_turn"
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage}


_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
_FORMATS = {
    "/v1/chat/completions": (_read_chat, _write_chat, streaming.chat),
    "/v1/responses": (_read_responses, _write_responses, streaming.responses),
    "/v1/messages": (_read_anthropic, _write_anthropic, streaming.anthropic),
}
