"""`Durable` in any job, by pydantic-ai's own conformance suite and by what a plain run does."""

import asyncio
from itertools import count

import pytest
from pydantic_ai import Agent, BinaryContent, FunctionToolset, ModelRetry, RunContext, WrapperToolset
from pydantic_ai.capabilities import PrepareTools
from pydantic_ai.durable_exec.conformance import DurableEngineSuite, EngineRun

from elements_cron import Job, JobFailed, sql
from elements_cron.agents import Durable
from tests.agents.provider import Failure, call, model_at


class Runs(Job, name="agents: runs"):
    async def run(self):
        try:
            Runs.output = (await Runs.agent.run(Runs.prompt)).output
        except Exception as error:
            Runs.output = error
        await self.wait(signal="recover")


class Engine:
    """A recovery is a replay, of the whole journal or of its start."""

    name = "elements_cron"

    def __init__(self, cron, clock):
        self._cron, self._clock = cron, clock

    def durability(self):
        return Durable()

    async def run(self, agent, prompt):
        Runs.agent, Runs.prompt = agent, prompt
        return await self._finished(await Runs().schedule())

    async def recover(self, run, *, after=None):
        kept = "select position from {schema}.job_journal where kind = 'step' and status = 'succeeded' order by 1"
        cut = f"delete from {{schema}}.job_journal where kind <> 'step' or position >= ({kept} offset $1 limit 1)"
        await self._sql(cut, 10_000 if after is None else after)
        await self._sql("update {schema}.jobs set run_at = {schema}.clock()")
        return await self._finished(int(run.id))

    async def _finished(self, job_id):
        Runs.output = None
        await self._clock.advance("1h", raise_errors=False)
        steps = await self._sql("select name, status from {schema}.job_journal where kind = 'step' order by position")
        units, failed = ([name for name, status in steps if status == wanted] for wanted in ("succeeded", "failed"))
        return EngineRun(str(job_id), Runs.output, units, failed=failed)

    def _sql(self, query, *args):
        return sql(self._cron._lifecycle.connected().database.query(query), *args)


# Its checks are called from here, since as a test class it would run on anyio's event loop and not the fixtures'.
SUITE = DurableEngineSuite()


@pytest.mark.parametrize("name", [*SUITE.cases, *SUITE.scenarios])
async def test_conformance(cron, clock, name, tmp_path, monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_REQUIRE_CONFORMANCE_EXTRAS", "1")
    check = SUITE.test_case if name in SUITE.cases else SUITE.test_scenario
    await check(name, Engine(cron, clock), can_fork_mid_run=True, count_requests=dict, tmp_path=tmp_path)


async def test_conformance_of_calls_at_once(cron, clock):
    await SUITE.test_concurrent_units_keep_their_results(Engine(cron, clock))


async def test_runs_in_one_job_get_their_own_results(cron, clock, provider):
    looked_up, tenants = [], ["a", "b", "c"]

    async def look_up(ctx: RunContext[str]) -> str:
        looked_up.append(ctx.deps)
        return ctx.deps.upper()

    agent = Agent(model_at(provider.url), tools=[look_up], deps_type=str, capabilities=[Durable()])

    class Summaries(Job, name="agents: summaries"):
        async def run(self):
            results = await asyncio.gather(*(agent.run("Sum up.", deps=tenant) for tenant in tenants))
            await self.wait(1)
            return {tenant: result.output for tenant, result in zip(tenants, results, strict=True)}

    provider.answer = lambda request: (request.texts("result") or [call("look_up")])[0]
    job_id = await Summaries().schedule()
    await clock.advance()
    tenants.reverse()
    await clock.advance(1)
    assert await cron.jobs.result(job_id) == {"a": "A", "b": "B", "c": "C"}
    assert (sorted(looked_up), len(provider.requests)) == (["a", "b", "c"], 6)
    assert (await agent.run("Outside a job.", deps="d")).output == "D"


async def test_a_tool_s_retries_are_counted_through_the_turn(chat):
    tries = []
    chat = chat()

    @chat.agent.tool_plain(retries=1)
    def stubborn() -> str:
        tries.append(1)
        raise ModelRetry("Again.")

    with pytest.raises(JobFailed, match="exceeded max retries"):
        await chat.tell("Go.", *[call("stubborn")] * 5)
    assert len(tries) == 2


async def test_a_tool_has_the_prompt_and_what_it_enqueues_outlasts_a_replay(chat, clock):
    async def echo(ctx: RunContext) -> str:
        ctx.enqueue("And one more thing.")
        return ctx.prompt

    chat = chat(settings={"tools": [echo]})
    await chat.tell("Say this.", call("echo"), call("wait", seconds=60))
    await clock.advance(60)
    assert (chat.last.texts("result")[0], chat.last.texts("user")) == (
        "Say this.",
        ["Say this.", "And one more thing."],
    )


async def test_a_toolset_of_any_kind_stays_open_and_its_calls_are_saved(chat, clock):
    sessions, calls = count(1), []

    class Session(WrapperToolset):
        async def __aenter__(self):
            Session.number = next(sessions)
            return self

        async def __aexit__(self, *_): ...

    def session() -> int:
        calls.append(Session.number)
        return Session.number

    chat = chat(settings={"toolsets": [Session(FunctionToolset([session]))]})
    await chat.tell("Go.", call("session"), call("list_timers"), call("session"), call("wait", seconds=60))
    await clock.advance(60)
    assert (calls, chat.replies) == ([1, 1], ["ok"])


async def test_a_timer_tool_that_the_agent_hides_does_not_run(chat):
    async def no_cron(_, tools):
        return [tool for tool in tools if tool.name != "cron"]

    chat = chat(settings={"capabilities": [PrepareTools(no_cron)]})
    refusal, listing = await chat.results_of(call("cron", interval_seconds=60), call("list_timers"))
    assert ("Unknown tool" in refusal, listing, "cron" in chat.last.tools) == (True, "You have no timers.", False)


@pytest.mark.parametrize(
    ("result", "told"),
    [
        (lambda: BinaryContent(bytes(800_000), media_type="image/png"), None),
        (lambda: BinaryContent(bytes(4_000_000), media_type="image/png"), "the limit is 4,000,000"),
        (object, "is not JSON"),
        (lambda: "\ud800", "is not JSON"),
    ],
)
async def test_a_tool_runs_once_whatever_it_returns(chat, clock, result, told):
    runs = []

    def camera():
        runs.append(1)
        return result()

    chat = chat(settings={"tools": [camera]})
    await chat.tell("Look.", call("camera"), call("wait", seconds=60))
    await clock.advance(60)
    assert (runs, chat.replies) == ([1], ["ok"])
    assert told in chat.last.texts("result")[0] if told else len(str(chat.last.body)) > 1_000_000


async def test_a_failed_turn_is_told_to_on_failure_and_keeps_what_its_tools_did(chat, clock):
    told = []

    async def on_failure(self, error):
        told.append((self.user_id, error.splitlines()[-1]))

    async def refund() -> str:
        return "Refunded."

    async def broken() -> str:
        raise JobFailed("The ledger is gone.")

    chat = chat(settings={"tools": [refund, broken]})
    chat.job_class.on_failure = on_failure
    with pytest.raises(JobFailed, match="ledger is gone"):
        await chat.tell("Refund.", [call("refund"), call("broken")])
    with pytest.raises(JobFailed, match="API key"):
        await chat.tell("Well?", Failure(401))
    await chat.tell("Hello?")
    assert "Refunded." in chat.last.texts("result")
    assert [(user, "ledger" in error) for user, error in told] == [(7, True), (7, False)]
