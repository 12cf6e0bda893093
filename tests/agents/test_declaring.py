"""Class keywords, imports, and a loop of one's own."""

import sys

import pytest
from pydantic_ai import Agent

import elements_cron.agents
from elements_cron import Job
from elements_cron.agents import AgentJob, call_timer_tool
from elements_cron.jobs.declaring.registry import JOB_CLASSES

WITHOUT_THE_EXTRA = """
import sys
from elements_cron import App, Job
import elements_cron.testing

assert not [name for name in sys.modules if name.startswith(("elements_cron.agents", "pydantic_ai"))]
sys.modules["pydantic_ai"] = None
from elements_cron.agents import TIMER_INSTRUCTIONS, TIMER_TOOLS, call_timer_tool

print(*(tool["name"] for tool in TIMER_TOOLS))
from elements_cron.agents import AgentJob
"""


def test_the_public_names():
    assert elements_cron.agents.__all__ == [
        "TIMER_INSTRUCTIONS",
        "TIMER_TOOLS",
        "AgentJob",
        "Durable",
        "PendingCall",
        "call_timer_tool",
    ]


async def test_only_agent_job_needs_the_extra_and_it_says_how_to_get_it(processes):
    process = processes.start([sys.executable, "-c", WITHOUT_THE_EXTRA])
    assert await process.exited(60) == 1
    assert "wait cron cron_at cancel_cron list_timers" in process.output
    assert 'ImportError: AgentJob needs pydantic-ai. Install it with `pip install "elements_cron[agents]"`' in (
        process.output
    )


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"agent": "openai:some-model"}, "Give a pydantic_ai.Agent"),
        ({"agent": Agent("test", output_type=int)}, "answers are text"),
        ({"max_requests": 0}, "from 1 to 1,000"),
        ({"history_turns": "5"}, "from 0 to 1,000"),
        ({"shortest_interval": "soon"}, "The shortest_interval of job Wrong"),
        ({"max_request": 5}, "no option 'max_request'"),
    ],
)
def test_a_wrong_keyword_is_refused(keywords, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):

        class Wrong(AgentJob, **{"agent": Agent("test")} | keywords):
            pass


def test_a_field_may_not_hide_a_method():
    with pytest.raises(TypeError, match="'transcript' of Meeting would hide"):

        class Meeting(AgentJob, agent=Agent("test")):
            transcript: str


async def test_a_class_with_no_agent_lends_its_options_and_is_no_job(clock):
    class Thrifty(AgentJob, max_requests=2, queue="models"):
        pass

    class Helper(Thrifty, agent=Agent("test"), name="agents: helper"):
        pass

    assert (Helper.__agent_options__.max_requests, Helper.__job_options__.queue) == (2, "models")
    assert [name for name in ("AgentJob", "Thrifty", "agents: helper") if name in JOB_CLASSES] == ["agents: helper"]
    with pytest.raises(TypeError, match="Thrifty has no agent"):
        await Thrifty().tell("Hello.", key="1")


async def test_the_tools_work_in_any_job(cron, clock):
    turns = []

    class OwnLoop(Job, name="agents: own loop"):
        async def run(self):
            if self.wake:
                turns.append([self.wake.reason, await call_timer_tool(self, "cancel_cron", "")])
                return
            turns.append(
                [
                    await call_timer_tool(self, "sleep", {}),
                    await call_timer_tool(self, "cron", {"interval_seconds": 1}),
                    await call_timer_tool(self, "wait", '{"seconds": 30}'),
                    await call_timer_tool(self, "wait", {"seconds": 30}, signal="note"),
                    await call_timer_tool(self, "cron", {"interval_seconds": 1, "reason": "look"}, shortest_interval=1),
                ]
            )

    job_id = await OwnLoop().schedule()
    await clock.advance()
    await cron.jobs.signal(job_id, "note", "hurry")
    await clock.advance(29)
    assert turns == []
    await clock.advance(10)
    [unknown, too_often, waited, interrupted, timer], [reason, cancelled] = turns
    assert "There is no tool 'sleep'" in unknown and "10 seconds" in too_often
    assert waited.startswith("Waited 30 seconds") and interrupted.endswith('The message: "hurry"')
    assert timer.startswith("Timer set.") and reason == "look" and cancelled.startswith("Cancelled")
    assert (await cron.jobs.get(job_id)).state == "succeeded"
