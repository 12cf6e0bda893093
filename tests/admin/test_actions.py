from urllib.parse import quote

from elements_cron import Job
from elements_cron.testing import harness
from tests.support.apps import serving, until_runs


class AdminErrand(Job):
    async def run(self): ...


async def test_pause_and_resume_record_who_and_why(app, visit):
    app.cron("every day", "t", lambda: None)
    async with serving(app):
        client = await visit(app)
        assert (await client.post("cron/tasks/t/pause", json={"note": "disk is full"})).json() == {"changed": True}
        assert (await client.post("cron/tasks/t/pause")).json() == {"changed": False}
        [task] = (await client.get("cron")).json()["tasks"]
        assert (task["state"], task["paused"], task["next_run_at"]) == ("paused", True, None)
        assert (task["pause"]["by"], task["pause"]["note"]) == ("admin at 127.0.0.1", "disk is full")
        await client.post("cron/tasks/t/resume", data={"note": "mended"})
        page = (await client.get("cron/tasks/t")).json()
        assert page["task"]["state"] == "ok"
        assert [(row["action"], row["note"]) for row in page["actions"]] == [
            ("resume", "mended"),
            ("pause", "disk is full"),
        ]


async def test_run_now_and_a_past_tick(app, db, visit):
    app.cron("every day at 2am", "t", lambda: None)
    async with serving(app):
        client = await visit(app)
        assert (await client.post("cron/tasks/t/run")).json() == {"changed": True}
        await until_runs(db, "t")
        await client.post("cron/tasks/t/run", json={"scheduled_at": "2020-03-01T02:00:00Z"})
        assert (await until_runs(db, "t", count=2))[1]["scheduled_at"].isoformat() == "2020-03-01T02:00:00+00:00"


async def test_a_name_is_any_text(app, visit):
    names = ["a b", "a/b/run", "/x//", "夜間 ?#%2F", "two\nlines", "health", "-"]
    for name in [*names, ".."]:
        app.cron("every day", name, lambda: None)
    async with serving(app):
        client = await visit(app)
        for name in names:
            assert (await client.post(f"cron/tasks/{quote(name, safe='')}/pause")).json() == {"changed": True}
            assert (await client.get(f"cron/tasks/{quote(name)}")).json()["task"]["name"] == name
        assert (await client.post("cron/tasks/-/pause?name=..")).json() == {"changed": True}
        assert all(task["paused"] for task in (await client.get("cron")).json()["tasks"])


async def test_a_browser_is_sent_back_and_never_away(app, visit):
    app.cron("every day", "t", lambda: None)
    async with serving(app):
        client = await visit(app, headers={"accept": "text/html"})
        for referer, back in [
            ("http://localhost/shop/_elements/cron/tasks/t?status=lost", "../../../cron/tasks/t?status=lost"),
            ("https://other.example/", "../../../cron"),
        ]:
            response = await client.post("cron/tasks/t/pause", headers={"referer": referer})
            assert (response.status_code, response.headers["location"]) == (303, back)


async def test_cancel_and_retry_a_job(app, visit):
    async with serving(app):
        client = await visit(app)
        first = await AdminErrand().schedule(key="k")
        assert (await client.post(f"cron/jobs/{first}/retry")).status_code == 409
        assert (await client.post(f"cron/jobs/{first}/cancel")).json() == {"changed": True}
        assert (await client.post(f"cron/jobs/{first}/cancel")).json() == {"changed": False}
        second = await AdminErrand().schedule(key="k")
        conflict = await client.post(f"cron/jobs/{first}/retry")
        assert conflict.status_code == 409
        assert f"job {second} has taken its key" in conflict.json()["error"]
        await client.post(f"cron/jobs/{second}/cancel")
        assert (await client.post(f"cron/jobs/{first}/retry")).json() == {"changed": True}
        assert (await client.get(f"cron/jobs/{first}")).json()["job"]["state"] == "pending"


async def test_a_job_that_ran_cannot_be_cancelled(app, visit):
    async with harness(app) as clock:
        job_id = await AdminErrand().schedule()
        await clock.advance()
        response = await (await visit(app)).post(f"cron/jobs/{job_id}/cancel")
    assert (response.status_code, "has succeeded already" in response.json()["error"]) == (409, True), response.text


async def test_nothing_in_a_request_is_ignored(app, db, visit):
    app.cron("every day at 2am", "t", lambda: None)
    async with serving(app):
        client = await visit(app)
        for response, repair in [
            (await client.get("cron/jobs?status=failed"), "only q=, state=, name=, queue="),
            (await client.post("cron/tasks/t/run?scheduled_at=2020-01-01T02:00Z"), "in the body"),
            (await client.post("cron/tasks/t/pause?note=why"), "in the body"),
            (await client.post("cron/tasks/other/run?name=t"), "write - in the path"),
            (await client.post("cron/tasks/t/run", json={"scheduled_at": ""}), "leave it out"),
            (await client.post("cron/tasks/t/run", json={"scheduled_at": None}), "leave it out"),
            (await client.post("cron/tasks/t/run", data={"scheduled_at": ""}), "leave it out"),
            (await client.post("cron/tasks/t/run", json={"scheduled_at": "0001-01-01T00:00Z"}), "from 1900"),
        ]:
            assert (response.status_code, repair in response.json()["error"]) == (400, True), response.text
        assert (await client.get("cron/health?monitor=1")).status_code == 200
    assert not await db.fetch("select 1 from elements.cron_actions")


BAD_ADDRESSES = {
    400: [
        *(f"tasks/archive?{query}" for query in ("status=odd", "before=x", "before=-1", "limit=0", "limit=201")),
        *("jobs?state=odd", "jobs?name=%00", f"jobs?before={'9' * 19}", "jobs?limit=%C2%B2", "?page=0", "?q=%00"),
        *("jobs?key=zz", "jobs?state=failed&state=pending", "?format=xml", "runs/7?x", "tasks/archive?state=failed"),
    ],
    404: ["tasks/%00", "tasks/%ff", "jobs/7", f"jobs/{'9' * 25}", "jobs/x", "runs/7", f"runs/{'9' * 25}", "static/x"],
    405: ["jobs/7/retry"],
}
BAD_BODIES = [
    *(b"{", b"[1]", b"\xff", b"words", b"[" * 9000, b'{"note": 5}', b'{"schedule_at": "2020-01-01T02:00Z"}'),
    *(b'{"note": "\\u0000"}', b'{"note": "\\ud800"}', b'{"\\ud800": ""}', b"note=" + b"x" * 1001),
    *(b"scheduled_at=" + tick for tick in (b"soon", b"2020-01-01T02:00", b"2020-01-01T02:01Z", b"2999-01-01T02:00Z")),
    *(b"scheduled_at=0001-01-01T00:00%2B09:00", b"scheduled_at=0001-01-01T00:00Z"),
]


async def test_bad_input_is_refused_with_a_reason(app, db, visit):
    app.cron("every day at 2am", "archive", lambda: None)
    async with serving(app):
        client = await visit(app)
        for status, paths in BAD_ADDRESSES.items():
            for path in paths:
                response = await client.get(f"cron/{path}")
                assert (response.status_code, "error" in response.json()) == (status, True), path
                assert (await client.get(f"cron/{path}", headers={"accept": "text/html"})).status_code == status
        for body in BAD_BODIES:
            assert (await client.post("cron/tasks/archive/run", content=body)).status_code == 400, body[:40]
        assert (await client.post("cron/tasks/archive/run", content=b"x" * 20_000)).status_code == 413
        for response in (await client.get("cron/tasks/archiv"), await client.post("cron/tasks/archiv/run")):
            assert (response.status_code, response.json()["near"]) == (404, ["archive"])
        for path in ("jobs/7/cancel", f"jobs/{'9' * 25}/retry", "tasks/%00/run"):
            assert (await client.post(f"cron/{path}")).status_code == 404
    assert not await db.fetch("select 1 from elements.cron_actions")
