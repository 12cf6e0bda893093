"""The evaluation gives a right timer its point, after a repair too, and a wrong one none."""

from openai import AsyncOpenAI

from benchmarks.evaluation.__main__ import score
from benchmarks.evaluation.prompted import prompted_model
from tests.agents.provider import KEY, call, model_at


async def test_the_score_counts_the_wake_ups_that_result(cluster, provider, capsys):
    provider.will_say(call("wait", seconds=1200))
    provider.will_say(call("cron", minutes=5), call("cron", interval_seconds=300), "Set.")
    provider.will_say(call("cron_at", when="march 23 at 9am", tz="Europe/Paris"), "Set, but for every year.")
    provider.will_say(*[call("cancel_cron", name="made up")] * 4)
    assert await score(model_at(provider.url), [1, 4, 15, 18], cluster.url) == 2
    verdicts = [line.split()[0] for line in capsys.readouterr().out.splitlines() if "It woke" in line]
    assert verdicts == ["RIGHT.", "RIGHT.", "WRONG.", "WRONG."]


async def test_a_model_with_no_tools_in_its_template_gets_them_in_its_prompt(cluster, provider):
    model = prompted_model(AsyncOpenAI(base_url=f"{provider.url}/v1", api_key=KEY), "scripted", "Use {{ tools }}")
    provider.will_say('<tool_call>[{"name": "cancel_cron", "arguments": {}}]</tool_call>', "<tool_call>[{")
    assert await score(model, [18], cluster.url) == 1
    assert '"name": "cron_at"' in provider.requests[0].instructions
    assert "<tool_response>Cancelled" in provider.requests[1].lines[-1].text
