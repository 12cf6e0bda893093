"""The real OpenAI and Anthropic clients: what they send, and what becomes of their errors."""

import json
import logging
from datetime import timedelta
from itertools import pairwise

import pytest
from pydantic_ai import BinaryContent
from pydantic_ai.capabilities import ModelFallback
from pydantic_ai.exceptions import ModelHTTPError, ModelRequestRejectedError
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.fallback import FallbackModel

from elements_cron import JobFailed, sql
from tests.agents.provider import APIS, KEY, Failure, Thought, call, model_at

pytestmark = pytest.mark.parametrize("api", APIS)
WRONG_KEY = "hunter2"


async def everything_stored(cron):
    schema = cron._lifecycle.connected().settings.schema[:30]
    tables = await sql(
        "select format('%I.%I', schemaname, tablename) from pg_tables where starts_with(schemaname, $1)", schema
    )
    return str([await sql(f"select t::text from {table[0]} t") for table in tables])


async def test_each_shape_of_conversation_is_accepted(api, chat, clock, provider):
    async def status() -> dict[str, bool]:
        return {"live": False}

    settings = {"tools": [status], "system_prompt": "Be kind.", "instructions": "Be brief."}
    chat = chat(api=api, settings=settings, history_turns=2, max_requests=3)
    await chat.tell("one", ["Looking.", call("cron", interval_seconds=600), call("wait", seconds=60), call("status")])
    await chat.tell("two", call("nonsense"), "Done.")
    assert [line.role for line in provider.requests[1].lines[-4:]] == ["result", "result", "result", "user"]
    with pytest.raises(JobFailed):
        await chat.tell("three", *[call("status")] * 3)
    provider.will_say("", " \n")
    await clock.advance("20m")
    await chat.tell("four", "Bye.")
    assert chat.replies == ["Done.", "Bye."]
    assert chat.last.texts("user")[:3] == ["one", "two", "three"]
    for request in provider.requests:
        assert all(words in request.instructions for words in ("Be kind.", "Be brief.", "durable timers"))
        assert "2026-03-26" in request.lines[0].text
        assert request.tools == ["status", "wait", "cron", "cron_at", "cancel_cron", "list_timers"]


async def test_the_provider_does_reject_a_call_with_no_result(api, provider):
    model, asked = model_at(provider.url, api), ModelRequest([UserPromptPart("hello")])
    provider.will_say(call("wait", seconds=1))
    reply = await model.request([asked], None, ModelRequestParameters())
    with pytest.raises(ModelRequestRejectedError):
        await model.request([asked, reply, asked], None, ModelRequestParameters())
    assert provider.rejections.pop() == "A tool call has no result."


async def test_a_busy_or_failing_provider_is_tried_again_with_backoff(api, chat, clock, provider, cron):
    chat = chat(api=api, backoff=10)
    with pytest.raises(ModelHTTPError, match="HTTP 429"):
        await chat.tell("Hello.", call("list_timers"), Failure(429), Failure(500, f"Bearer {KEY} broke us"), "Hi.")
    await clock.advance(9)
    with pytest.raises(ModelHTTPError, match="HTTP 500"):
        await clock.advance(4)
    await clock.advance(19)
    assert chat.replies == []
    await clock.advance(7)
    assert chat.replies == ["Hi."]
    assert len(provider.requests) == 4
    assert KEY not in await everything_stored(cron)


async def test_a_bad_key_fails_the_turn_at_once_and_is_kept_nowhere(api, chat, provider, cron, caplog):
    caplog.set_level(logging.INFO)
    chat = chat(api=api, key=WRONG_KEY)
    with pytest.raises(JobFailed, match=r"refused the API key \(HTTP 401\)"):
        await chat.tell("Hello.")
    chat.agent.model = FallbackModel(*[model_at(provider.url, api, WRONG_KEY)] * 2)
    with pytest.raises(JobFailed, match="refused the API key"):
        await chat.tell("Anyone?")
    chat.agent.model = model_at(provider.url, api)
    with pytest.raises(JobFailed, match=r"rejected the request.*\[hidden\] may not"):
        await chat.tell("Now?", *[Failure(400, f"{KEY} may not do that")] * 2)
    await chat.tell("And now?", "Yes.")
    assert chat.last.texts("user") == ["Hello.", "Anyone?", "Now?", "And now?"]
    kept = await everything_stored(cron) + caplog.text
    assert "refused the API key" in kept
    assert WRONG_KEY not in kept and KEY not in kept


async def test_a_history_too_long_for_the_model_is_cut_further(api, chat, provider):
    too_long = Failure(400, "prompt is too long: 300000 tokens > 200000 maximum", "context_length_exceeded")
    provider.answer = lambda request: too_long if "a whole book" in request.texts("user") else "ok"
    chat = chat(api=api)
    await chat.tell("first")
    with pytest.raises(JobFailed, match="too long"):
        await chat.tell("a whole book")
    await chat.tell("third")
    await chat.tell("fourth")
    assert chat.last.texts("user") == ["first", "third", "fourth"]
    assert len(chat.replies) == 3


@pytest.mark.parametrize("behind_fallback", [False, True])
async def test_a_picture_that_the_provider_rejects_fails_no_turn(api, chat, provider, behind_fallback):
    async def camera() -> BinaryContent:
        return BinaryContent(b"not a picture", media_type="image/png")

    def answer(request):
        if "bm90IGEgcGljdHVyZQ" in json.dumps(request.body):
            return Failure(400, "Could not process image")
        return call("camera") if request.lines[-1].text == "Look." else "ok"

    provider.answer, chat = answer, chat(api=api, settings={"tools": [camera]})
    if behind_fallback:
        chat.agent.model = FallbackModel(chat.agent.model, model_at(provider.url, api))
    await chat.tell("Look.")
    before = len(provider.requests)
    await chat.tell("And now?")
    assert (chat.replies, len(provider.requests) - before) == (["ok", "ok"], 1)
    assert chat.last.texts("user") == ["Look.", "And now?"]
    assert "A file is left out" in chat.last.texts("result")[0]


async def test_thinking_with_blank_text_after_it_fails_no_later_turn(api, chat):
    chat = chat(api=api)
    await chat.tell("one", [Thought("Nothing to say."), " "])
    await chat.tell("two", [Thought("Let me look."), " ", call("list_timers")], "None.")
    await chat.tell("three", "Bye.")
    assert (chat.replies, chat.last.texts("user")) == (["None.", "Bye."], ["one", "two", "three"])


async def test_words_that_the_provider_rejects_fail_only_their_own_turn(api, chat, provider):
    provider.answer = lambda request: Failure(400, "Flagged.") if "bad words" in request.texts("user") else "ok"
    chat = chat(api=api)
    await chat.tell("first")
    with pytest.raises(JobFailed, match="Flagged"):
        await chat.tell("bad words")
    await chat.tell("third")
    assert chat.last.texts("user") == ["first", "third"]


async def test_a_503_is_tried_again_though_the_last_model_is_out_of_quota(api, chat, clock):
    chat = chat(api=api, backoff=1)
    chat.agent.model = FallbackModel(chat.agent.model, model_at(chat.url, "chat"))
    with pytest.raises(ModelHTTPError, match="HTTP 503"):
        await chat.tell("Hello.", Failure(503), Failure(429, "No quota.", "insufficient_quota"), "Hi.")
    await clock.advance(2)
    assert chat.replies == ["Hi."]


async def test_the_agent_s_own_fallback_takes_over_at_once(api, chat, provider):
    chat = chat(api=api, settings={"capabilities": [ModelFallback(model_at(provider.url))]})
    await chat.tell("Hello.", Failure(503), "Hi.")
    assert chat.replies == ["Hi."]


async def test_retry_after_is_obeyed_and_uses_no_attempt(api, chat, clock, provider):
    chat, began = chat(api=api, max_attempts=1), clock.now
    await chat.tell("Hello.", *[Failure(429, retry_after=300)] * 2, "Hi.")
    record = await chat.record()
    assert (record.run_at, "asked it to wait" in record.reason) == (began + timedelta(minutes=5), True)
    await clock.advance("10m")
    assert (chat.replies, len(provider.requests)) == (["Hi."], 3)


async def test_each_request_begins_with_the_one_before(api, chat, clock, provider):
    async def status() -> dict[str, float]:
        return {"zz": 1.0, "a": 2}

    chat = chat(api=api, settings={"tools": [status], "system_prompt": "Be kind."})
    await chat.tell(
        "one", [Thought("Hm."), call("status"), call("cron", interval_seconds=600)], call("wait", seconds=60)
    )
    await chat.tell("two", call("nonsense"))
    await clock.advance("25m")
    await chat.tell("three")
    bodies = [dict(request.body) for request in provider.requests]
    lists = [body.pop("input", None) or body.pop("messages") for body in bodies]
    assert len(bodies) == 7 and all(body == bodies[0] for body in bodies)
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(lists))
