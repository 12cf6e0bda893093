"""The routes that mend, as a script or a browser with no JavaScript uses them."""

import pytest

from elements_cron import App, Job, JobFailed
from elements_cron.testing import harness

PAGE = {"accept": "text/html"}


class Waiter(Job, name="steering routes: waiter"):
    async def run(self):
        return [(await self.wait(signal="go")).data for _ in range(3)]


class Refunder(Job, name="steering routes: refunder"):
    async def run(self):
        try:
            await self.step(self.book)
        except JobFailed:
            await self.step(self.refund)
            raise

    async def book(self):
        raise JobFailed("sold out")

    async def refund(self): ...


class Monthly(Job, name="steering routes: monthly"):
    async def run(self):
        await self.context.gather([Waiter()])


@pytest.fixture
async def running(cluster, visit):
    app = App(database_url=cluster.url, dev=True)
    app.cron("every day at 9am", "daily", lambda: None)
    async with harness(app) as clock:
        yield app.cron, clock, await visit(app)


async def test_a_signal_is_any_json_and_a_form_sent_twice_sends_one(running):
    cron, clock, client = running
    address = f"cron/jobs/{(job_id := await Waiter().schedule())}/signal"
    for data in ("1", "1", " [2] "):
        await client.post(address, data={"name": "go", "data": data, "token": "t"})
    await client.post(address, json={"name": "go", "data": "3"})
    await clock.advance()
    assert (await cron.jobs.get(job_id)).result == [1, [2], "3"]
    assert (await client.post(address, data={"name": "go"})).status_code == 409


async def test_bad_input_is_refused_with_its_cause(running):
    _, clock, client = running
    job = f"cron/jobs/{await Waiter().schedule()}"
    await clock.advance()
    for path, body, status, cause in [
        (f"{job}/signal", {}, 400, "A signal's name"),
        (f"{job}/signal", {"name": "go", "data": "NaN"}, 400, "data"),
        (f"{job}/signal", {"name": "go", "data": "[" * 5000}, 400, "not JSON"),
        (f"{job}/run", {}, 409, "is in a wait"),
        (f"{job}/stop-timer?name=x", {}, 404, "It has none"),
        (f"{job}/stop-timer?name=", {}, 409, "A timer's name has 0"),
        (f"{job}/stop-timer?timer=x", {}, 400, "only name="),
        (f"cron/jobs/{10**25}/run", {}, 404, "There is no job"),
        ("cron/jobs/run", {}, 400, "With no filter"),
        ("cron/jobs/run?state=pending", {"matches": "many"}, 400, "whole number"),
        ("cron/tasks/daily/dismiss", {"since": ""}, 400, "with an offset"),
        ("cron/tasks/dayly/dismiss", {}, 404, "dayly"),
        ("cron/ticks?name=daily", None, 400, "since is ''"),
        ("cron/ticks?name=daily&since=%00&until=1h", None, 400, "since is"),
        ("cron/ticks?name=daily&since=1h&until=2h", None, 400, "Swap them"),
        ("cron/ticks?since=1h", None, 404, "no task"),
        ("cron/jobs/outcomes/%00", None, 404, "no such outcome"),
        ("cron/jobs?name=%00", None, 400, "NUL"),
    ]:
        method = "GET" if body is None else "POST"
        answer = await client.request(method, path, data=body)
        assert (answer.status_code, cause in answer.json()["error"]) == (status, True), (path, answer.text)
        assert (await client.request(method, path, data=body, headers=PAGE)).status_code == status, path
    for search in ('"a": "\\u0000"', '"a": NaN', '{"a": 1e999}', "{" * 900):
        assert (await client.get("cron/jobs", params={"q": search})).json()["jobs"] == []


async def test_without_a_script_a_refused_retry_leads_to_its_two_ways(running):
    _, clock, client = running
    address = f"cron/jobs/{await Refunder().schedule()}/retry"
    await clock.advance(raise_errors=False)
    assert (await client.post(address)).json()["ways"] == ["anyway", "afresh"]
    assert "Start afresh" in (await client.post(address, headers=PAGE, follow_redirects=True)).text


async def test_a_turn_that_its_children_failed_says_how_they_stand(running):
    cron, clock, client = running
    job_id = await Monthly().schedule(repeat="every month", key="k")
    await clock.advance("32 days")
    [child] = await cron.jobs.list(parent=job_id)
    await cron.jobs.cancel(child.id)
    await clock.advance(raise_errors=False)
    assert "1 of 1 child was cancelled" in (await client.get(f"cron/jobs/{job_id}", headers=PAGE)).text
