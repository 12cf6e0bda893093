"""`tell`, the history and the transcript."""

import asyncio

import httpx2
import psycopg
import pytest
from pydantic_ai import BinaryContent, ModelRetry, RunContext
from pydantic_ai.messages import ToolReturnPart

from elements_cron import App, JobFailed, sql, transaction
from elements_cron.testing import harness
from tests.agents.chat import Chat
from tests.agents.provider import Failure, call


def contents(transcript):
    return [getattr(part, "content", None) or part.tool_name for message in transcript for part in message.parts]


async def test_a_conversation_is_one_job_for_each_key(chat, clock):
    chat = chat()
    ids = [await chat.job_class().tell(text, key=key) for text, key in [("a", "1"), ("b", "2"), ("c", "1")]]
    await clock.advance()
    await clock.advance("400 days")
    assert ids[0] == ids[2] == await chat.job_class().tell("d", key="1") != ids[1]
    await clock.advance()
    assert contents(await chat.job_class.transcript("1")) == ["a", "ok", "c", "ok", "d", "ok"]
    assert contents(await chat.job_class.transcript("2")) == ["b", "ok"]
    assert await chat.job_class.transcript("3") == []


async def test_a_message_ends_a_wait_and_the_model_is_told_both(chat, clock):
    chat = chat()
    await chat.tell("Watch it.", call("wait", seconds=3600))
    await clock.advance("10m")
    await chat.tell("Never mind.", "Stopped.")
    result, message = chat.last.lines[-2:]
    assert "ended your wait of 1 hour early" in result.text and "until Thursday 2026-03-26 13:00:00" in result.text
    assert (message.role, message.text) == ("user", "Never mind.")
    await clock.advance("2h")
    assert chat.replies == ["Stopped."]


async def test_a_message_sent_during_a_request_or_a_reply_begins_the_next_turn(chat, provider):
    chat, loop = chat(), asyncio.get_running_loop()

    def answer(request):
        if len(provider.requests) == 1:
            asyncio.run_coroutine_threadsafe(chat.job_class().tell("in a request", key="7"), loop).result()
        return "ok"

    async def on_reply(self, text):
        if len(provider.requests) == 2:
            await self.tell("going idle", key="7")

    provider.answer, chat.job_class.on_reply = answer, on_reply
    await chat.tell("first")
    assert [request.lines[-1].text for request in provider.requests] == ["first", "in a request", "going idle"]


async def test_tell_joins_a_transaction_and_an_idempotency_key_stops_a_double(chat, clock):
    chat = chat()
    for text in ("never begun", "never continued"):
        with pytest.raises(ZeroDivisionError):
            async with transaction():
                await chat.job_class().tell(text, key="7")
                raise ZeroDivisionError
        for _ in range(2):
            await chat.job_class().tell("once", key="7", idempotency_key="delivery 1")
        await clock.advance()
    await chat.job_class().tell("another's", key="8", idempotency_key="delivery 1")
    await clock.advance()
    assert contents(await chat.job_class.transcript("7")) == ["once", "ok"]
    assert contents(await chat.job_class.transcript("8")) == ["another's", "ok"]


async def test_tell_joins_the_transaction_of_a_connection_that_it_is_given(chat, clock, cluster):
    chat = chat()
    async with await psycopg.AsyncConnection.connect(cluster.url) as connection:
        for text, end in [("lost", connection.rollback), ("kept", connection.commit), ("lost", connection.rollback)]:
            await chat.job_class().tell(text, key="7", connection=connection)
            await end()
            await clock.advance()
    assert contents(await chat.job_class.transcript("7")) == ["kept", "ok"]


async def test_cancelling_ends_a_conversation_and_the_next_message_starts_afresh(chat, cron, clock):
    chat = chat()
    await chat.tell("old", call("cron", interval_seconds=60))
    await cron.jobs.cancel(chat.id)
    assert contents(await chat.job_class.transcript("7"))[0] == "old"
    await chat.tell("new")
    await clock.advance("5m")
    assert contents(await chat.job_class.transcript("7")) == ["new", "ok"]


async def test_a_message_that_no_model_could_take_is_refused(chat, cron):
    job = chat().job_class()
    for text, key, complaint in [
        (" \n", "7", "blank"),
        (b"hello", "7", "takes text"),
        ("x" * 400_001, "7", "limit is 400 kB"),
        ("\ud800", "7", "surrogate"),
        ("hello", None, "which conversation"),
        ("hello", 7, "key"),
    ]:
        with pytest.raises((TypeError, ValueError), match=complaint):
            await job.tell(text, key=key)
    with pytest.raises(TypeError, match="which conversation"):
        await job.transcript(None)
    assert await cron.jobs.list() == []


async def test_any_text_and_a_tool_s_picture_come_back_as_they_were(chat):
    picture = BinaryContent(bytes(range(256)), media_type="image/png")

    async def camera() -> BinaryContent:
        return picture

    chat, texts = chat(settings={"tools": [camera]}), ["\0" + "🙂" * 99_000, "a\0b \\u0000", "\\" * 199_000]
    await chat.tell(texts[0], texts[1])
    await chat.tell(texts[2], call("camera"))
    transcript = await chat.job_class.transcript("7")
    assert contents(transcript)[:3] == texts
    [result] = [part for message in transcript for part in message.parts if isinstance(part, ToolReturnPart)]
    assert result.files[0].data == picture.data


async def test_the_history_is_cut_by_whole_turns_and_the_transcript_is_not(chat):
    chat = chat(history_turns=2)
    for number in range(5):
        await chat.tell(f"turn {number}", [call("list_timers"), call("list_timers")])
    assert chat.last.texts("user") == ["turn 2", "turn 3", "turn 4"]
    assert len(chat.last.texts("call")) == len(chat.last.texts("result")) == 6
    assert len(contents(await chat.job_class.transcript("7"))) == 5 * 6


async def test_a_turn_stores_its_own_messages_and_not_the_history_again(chat, cron):
    chat, sizes = chat(), []
    query = cron._lifecycle.connected().database.query("select sum(length(result)) from {schema}.job_journal")

    async def on_reply(self, text):
        sizes.append((await sql(query))[0][0])

    chat.job_class.on_reply = on_reply
    for _ in range(6):
        await chat.tell("The same again.")
    remembered = [len(str(memory.data)) for memory in await cron.jobs.recall(chat.id)]
    assert sizes[5] < 1.1 * sizes[0]
    assert sum(remembered) < 1.1 * 6 * sum(remembered[:2])


async def test_tools_get_the_job_or_what_deps_returns(chat):
    async def whose(ctx: RunContext) -> str:
        return repr(ctx.deps)

    async def later(self):
        return self.user_id + 2

    chat = chat(settings={"tools": [whose]})
    assert await chat.results_of(call("whose")) == ["Assistant(user_id=7)"]
    chat.job_class.deps = lambda self: self.user_id + 1
    assert await chat.results_of(call("whose")) == ["8"]
    chat.job_class.deps = later
    assert await chat.results_of(call("whose")) == ["9"]


async def test_a_tool_or_reply_that_raises_is_tried_again_alone(chat, clock, provider):
    done = []

    def flaky(name: str) -> str:
        done.append(name)
        if name != "steady" and done.count(name) == 1:
            raise OSError(name)
        return name

    chat = chat(settings={"tools": [flaky]}, backoff=0)
    chat.job_class.on_reply = lambda self, text: flaky(text)
    with pytest.raises(OSError, match="tool"):
        await chat.tell("Go.", [call("flaky", name="steady"), call("flaky", name="tool")], "reply")
    with pytest.raises(OSError, match="reply"):
        await clock.advance()
    await clock.advance()
    assert (sorted(done[:2]), done[2:]) == (["steady", "tool"], ["tool", "reply", "reply"])
    assert len(provider.requests) == 2


async def test_a_failed_turn_can_be_retried_without_doubling_its_message(chat, cron, clock):
    chat = chat()
    with pytest.raises(JobFailed):
        await chat.tell("Hello.", call("list_timers"), Failure(401), "Hi.")
    await cron.jobs.retry(chat.id)
    await clock.advance()
    assert chat.replies == ["Hi."]
    assert chat.last.texts("user") == ["Hello."]
    assert contents(await chat.job_class.transcript("7")) == ["Hello.", "list_timers", "You have no timers.", "Hi."]


async def test_the_agent_s_output_validators_see_each_answer(chat):
    chat = chat()

    @chat.agent.output_validator
    async def polite(text: str) -> str:
        if "please" not in text:
            raise ModelRetry("Say please.")
        return text.upper()

    await chat.tell("Ask me.", "sit", "please sit")
    assert "Say please." in str(chat.last)
    assert chat.replies == ["PLEASE SIT"]


async def test_the_admin_page_shows_the_conversation_and_the_timers_as_text(cluster, provider):
    app = App(database_url=cluster.url, admin_auth=lambda request: True)
    async with harness(app) as clock, httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as client:
        chat = Chat(app.cron, clock, provider)
        timer = call("cron", interval_seconds=60, name="<u>name", reason="<i>reason")
        await chat.tell("<script>asked", timer, "<b>answered\0")
        await clock.advance(60)
        page = (
            await client.get(f"http://localhost/_elements/cron/jobs/{chat.id}", headers={"accept": "text/html"})
        ).text
    for text in ("<script>asked", "<b>answered", "<u>name", "<i>reason"):
        assert text not in page
        assert text.replace("<", "&lt;").replace(">", "&gt;") in page
    assert "has fired" in page and "every 1 minute" in page


async def test_the_admin_page_tells_how_long_a_message_was_before_it_was_cut(cluster, provider):
    app = App(database_url=cluster.url, admin_auth=lambda request: True)
    async with harness(app) as clock, httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as client:
        chat = Chat(app.cron, clock, provider)
        await chat.tell("x" * 50_000)
        story = (await client.get(f"http://localhost/_elements/cron/jobs/{chat.id}")).json()
    assert story["conversation"][0]["text"].lstrip("x") == "... (50,000 characters in all)"
