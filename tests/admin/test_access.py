import re
from types import SimpleNamespace

from starlette.authentication import BaseUser, SimpleUser
from starlette.responses import RedirectResponse

from elements_cron import App, Job
from elements_cron.admin.web.routes import ROUTES
from elements_cron.testing import harness
from tests.support.apps import serving

TOKEN = "s3cret-tøken"
BEARER = {"authorization": f"Bearer {TOKEN}".encode()}
ADDRESSES = [
    (min(route.methods), re.sub(r"{(\w+).*?}", lambda part: "" if part[1] == "_" else "1", route.path))
    for route in ROUTES
]


async def test_every_route_but_health_is_closed(database_url, db, visit):
    app = App(database_url=database_url, admin_token=TOKEN)
    app.cron("every day", "t", lambda: None)
    async with serving(app):
        client = await visit(app)
        for method, path in ADDRESSES:
            for accept in ("text/html", "*/*"):
                response = await client.request(method, f"http://localhost{path}", headers={"accept": accept})
                assert response.status_code == 401, path
                assert "admin_token" in response.text
                assert TOKEN not in response.text
            if method == "POST":
                headers = BEARER | {"origin": "https://other.example"}
                assert (await client.post(f"http://localhost{path}", headers=headers)).status_code == 403, path
        assert (await client.get("cron/nowhere")).status_code == 401
        assert (await client.get("cron/health")).text == "ok"
    assert not await db.fetch("select 1 from elements.cron_actions")


async def test_the_token_opens_it_as_bearer_or_basic(database_url, db, visit):
    app = App(database_url=database_url, admin_token=TOKEN)
    app.cron("every day", "t", lambda: None)
    async with serving(app):
        client = await visit(app, "10.0.0.8")
        assert (await client.get("cron", headers=BEARER)).status_code == 200
        await client.post("cron/tasks/t/pause", auth=("ops", TOKEN))
        await client.post("cron/tasks/t/resume", auth=(TOKEN, TOKEN))
        for wrong in ("Bearer", "Bearer x", "Basic", "Basic !!", "Basic eA", "Basic eDp5", "Digest x", b"Basic \xff"):
            response = await client.get("cron", headers={"authorization": wrong})
            assert response.status_code == 401
            assert response.headers["www-authenticate"].startswith("Basic")
        assert "The token is wrong" in (await client.get("cron", auth=("ops", "guess"))).text
        assert "wrong" not in (await client.get("cron")).text
    askers = await db.fetch("select asked_by from elements.cron_actions order by id")
    assert [row[0] for row in askers] == ["ops at 10.0.0.8", "admin at 10.0.0.8"]


async def test_it_is_closed_with_no_settings(database_url, visit):
    async with serving(app := App(database_url=database_url)):
        client = await visit(app)
        for headers in ({}, {"authorization": "Bearer "}, {"authorization": "Basic Og=="}):
            assert (await client.get("cron", headers=headers)).status_code == 401


async def test_admin_auth_decides(database_url, visit):
    def plain(request):
        return {"yes": True, "redirect": RedirectResponse("/login")}.get(request.query_params["say"])

    async def awaited(request):
        return plain(request)

    for check in (plain, awaited, lambda request: awaited(request)):
        async with serving(app := App(database_url=database_url, admin_auth=check, ticker=False)):
            client = await visit(app)
            statuses = [(await client.get(f"cron?say={say}")).status_code for say in ("yes", "no", "redirect")]
            assert (await client.get("cron/jobs?say=yes&status=failed")).status_code == 400
            assert (await client.post("cron/jobs/cancel?say=yes&state=pending")).status_code == 400
            assert statuses == [200, 401, 401]


async def test_with_admin_auth_asking_to_cancel_one_turn_does_not_cancel_the_job(cluster, visit):
    class Monthly(Job, name="access: monthly"):
        async def run(self): ...

    app = App(database_url=cluster.url, admin_auth=lambda request: True)
    async with harness(app):
        job_id, client = await Monthly().schedule(repeat="every month", key="k"), await visit(app)
        assert (await client.post(f"cron/jobs/{job_id}/cancel?turn=1")).status_code == 400
        assert (await app.cron.jobs.get(job_id)).state != "cancelled"


async def test_any_kind_of_user_is_recorded(database_url, db, visit):
    users = {"ann": SimpleUser("ann"), "bo": SimpleNamespace(email="bo"), "admin": BaseUser(), "cy": "cy"}

    def check(request):
        request.scope["user"] = users[request.query_params["as"]]
        return True

    app = App(database_url=database_url, admin_auth=check, ticker=False)
    app.cron("every day", "t", lambda: None)
    async with serving(app):
        client = await visit(app)
        for name, action in zip(users, ("pause", "resume") * 2, strict=True):
            assert (await client.post(f"cron/tasks/t/{action}?as={name}")).json() == {"changed": True}
    askers = await db.fetch("select asked_by from elements.cron_actions order by id")
    assert [row[0] for row in askers] == [f"{name} at 127.0.0.1" for name in users]


async def test_dev_opens_it_only_straight_from_loopback(app, visit):
    async with serving(app):
        client = await visit(app)
        for host in ("localhost", "localhost:8000", "127.0.0.1:8000", "[::1]:8000", "shop.localhost"):
            assert (await client.get("cron", headers={"host": host})).status_code == 200, host
        for host in ("example.com", "localhost.example.com", "127.0.0.1.example.com", "notlocalhost", ""):
            assert (await client.get("cron", headers={"host": host})).status_code == 401, host
        for header in ("forwarded", "x-forwarded-for", "x-forwarded-proto", "x-real-ip", "cf-connecting-ip", "via"):
            assert (await client.get("cron", headers={header: "127.0.0.1"})).status_code == 401, header
        for address, status in (("::1", 200), ("::ffff:127.0.0.1", 200), ("10.0.0.8", 401)):
            assert (await (await visit(app, address)).get("cron")).status_code == status


async def test_a_cross_site_post_is_forbidden(app, visit):
    app.cron("every day", "t", lambda: None)
    cases = [
        ({}, 200),
        ({"origin": "http://localhost"}, 200),
        ({"origin": "https://public.example", "sec-fetch-site": "same-origin"}, 200),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://localhost:9"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
    ]
    async with serving(app):
        client = await visit(app)
        for headers, status in cases:
            assert (await client.post("cron/tasks/t/pause", headers=headers)).status_code == status, headers
