"""The guide's assistant and its loop of one's own, with the real OpenAI client. tests/test_docs.py runs the rest."""

import re

from playwright.async_api import expect

from tests.agents.provider import KEY, call
from tests.support.browser import chromium
from tests.support.processes import REPOSITORY


async def test_the_loop_of_one_s_own(cron, clock, provider, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    blocks = re.findall(r"^```python\n(.*?)^```", (REPOSITORY / "docs/agents.md").read_text(), re.DOTALL | re.MULTILINE)
    example = {"__name__": __name__}
    exec(blocks[-1], example)
    provider.will_say(
        call("cron", every=60), [call("wait", seconds=5), call("cron", interval_seconds=60, reason="look")]
    )
    provider.will_say("Set.", call("cancel_cron"), "Looked.")
    job_id = await example["Errand"](request="Look every minute.").schedule()
    await clock.advance(65)
    assert capsys.readouterr().out == "Set.\nLooked.\n"
    assert provider.requests[-1].texts("user") == ["Your timer has fired. Do this now: look"]
    assert (await cron.jobs.get(job_id)).state == "succeeded"


async def test_the_guide_s_assistant_in_a_browser(processes, database_url, provider):
    [example, *_] = re.findall(r"^```python\n(.*?)^```", (REPOSITORY / "docs/agents.md").read_text(), re.S | re.M)
    (processes.folder / "index.py").write_text(example)
    provider.will_say(["I will ask.", call("refund", order_id=42)], "It is <b>refunded.")
    env = {
        "DATABASE_URL": database_url,
        "ELEMENTS_DEV": 1,
        "OPENAI_BASE_URL": f"{provider.url}/v1",
        "OPENAI_API_KEY": KEY,
    }
    server = await processes.uvicorn("index:app", env=env).ready(60)
    async with chromium() as browser:
        chat, admin = await browser.new_page(), await browser.new_page()
        await chat.goto(server.url)
        await chat.get_by_label("Message").fill("Refund order 42.")
        await chat.keyboard.press("Enter")
        await expect(chat.locator("pre")).to_have_text("I will ask.[refund]", timeout=60_000)
        await admin.goto(f"{server.url}/_elements/cron/jobs/1")
        await admin.get_by_role("button", name="Approve").click()
        await expect(chat.locator("pre")).to_have_text("I will ask.[refund] It is <b>refunded.", timeout=60_000)
