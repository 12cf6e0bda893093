"""FastAPI's `Depends` in tasks and jobs."""

import asyncio
import functools
import threading
from typing import Annotated

import pytest
from fastapi import BackgroundTasks, Cookie, Depends, Header, Request, WebSocket
from fastapi.security import OAuth2PasswordBearer
from pydantic import BaseModel

from elements_cron import Cron, Job, Tick
from elements_cron.testing import harness
from tests.support.apps import serving, until_runs
from tests.support.waiting import eventually


@pytest.fixture
def session(seen):
    async def session():
        seen.append("open")
        try:
            yield "db"
        except BaseException as error:
            seen.append(f"roll back: {type(error).__name__}")
            raise
        seen.append("commit")

    return session


async def test_both_spellings_nested_shared_and_overridden(api, cron, session, seen):
    def colour(request: Request, shade: str = "dark"):
        assert request.app is api
        return f"{shade} {request.state.colour}"

    class Repository:
        def __init__(self, db: Annotated[str, Depends(session)], colour=Depends(colour)):  # noqa: B008
            self.text = f"{db} {colour}"

    class Paints(Job):
        async def run(self, repository: Annotated[Repository, Depends()], db=Depends(session)):  # noqa: B008
            seen.append((repository.text, db))

    def passes_on(function):
        return functools.wraps(function)(lambda *args, **keywords: function(*args, **keywords))

    @cron("every hour", every_replica=True)
    @passes_on
    def paint(tick: Tick, repository: Annotated[Repository, Depends()]):
        seen.append((repository.text, tick.name))

    async with harness(api) as clock:
        await Paints().schedule()
        await clock.advance()
        api.dependency_overrides[colour] = lambda: "blue"
        await clock.advance("1h")
    assert seen == ["open", ("db dark red", "db"), "commit", "open", ("db blue", "paint"), "commit"]


async def test_a_wait_closes_them_as_a_success_does_and_an_error_as_an_error(clock, session, seen):
    class WaitsThenFails(Job):
        async def run(self, db: Annotated[str, Depends(session)]):
            await self.wait("1m")
            raise KeyError

    await WaitsThenFails().schedule()
    with pytest.raises(KeyError):
        await clock.advance("1m")
    assert seen == ["open", "commit", "open", "roll back: KeyError"]


async def test_on_failure_takes_them_too(clock, session, seen):
    class Apologises(Job, max_attempts=1):
        async def run(self):
            raise KeyError

        def on_failure(self, error, db: Annotated[str, Depends(session)]):
            seen.append((db, "KeyError" in error))

    await Apologises().schedule()
    await clock.advance(raise_errors=False)
    assert seen == ["open", ("db", True), "commit"]


async def test_a_dependency_can_fail_a_run_and_can_hide_no_failure(cron, clock, session, seen):
    async def hides(db: Annotated[str, Depends(session)]):
        try:
            yield
        except KeyError:
            seen.append("hidden")

    def cannot_commit():
        yield
        raise OSError

    class Hidden(Job, max_attempts=1):
        async def run(self, _: Annotated[None, Depends(hides)]):
            raise KeyError

    class Uncommitted(Job, max_attempts=1):
        def run(self, _: Annotated[None, Depends(cannot_commit)]):
            return 1

    for job, error in ((Hidden(), KeyError), (Uncommitted(), OSError)):
        job_id = await job.schedule()
        with pytest.raises(error):
            await clock.advance()
        assert (await cron.jobs.get(job_id)).state == "failed"
    assert seen == ["open", "hidden", "roll back: KeyError"]


async def test_a_dependencys_background_tasks_run_and_headers_cannot_be_read(api, session, seen):
    def audit(background: BackgroundTasks):
        background.add_task(seen.append, "audited")

    def tenant(request: Request):
        return request.headers.get("x-tenant", "public")

    class Audited(Job, max_attempts=1):
        async def run(self, _: Annotated[None, Depends(audit)]):
            seen.append("ran")

    async with harness(api) as clock:
        await Audited().schedule()
        await clock.advance()
        for override, message in ((tenant, "can't read headers"), (lambda page: None, "needs query page")):
            api.dependency_overrides[audit] = override
            await Audited().schedule()
            with pytest.raises(TypeError, match=message):
                await clock.advance()
    assert seen == ["ran", "audited"]


async def test_nothing_is_closed_under_a_thread_that_has_timed_out(api, cron, database_url, db, session, seen):
    cron._lifecycle.keywords["database_url"], release = database_url, threading.Event()

    @cron("every february 29", timeout=0.3)
    def slow(_: Annotated[str, Depends(session)]):
        release.wait(30)
        seen.append("returned")

    async with serving(api):
        await cron.run_now("slow")
        await until_runs(db, "slow", "timed_out")
        assert seen == ["open"]
        release.set()
        await eventually(lambda: len(seen) == 3)
    assert seen == ["open", "returned", "roll back: CancelledError"]


async def test_a_run_that_catches_its_timeout_commits_nothing(clock, session, seen):
    class Stubborn(Job, timeout=0.05):
        async def run(self, _: Annotated[str, Depends(session)]):
            try:
                await asyncio.sleep(30)
            except asyncio.CancelledError:
                return

    await Stubborn().schedule()
    with pytest.raises(TimeoutError):
        await clock.advance()
    assert seen == ["open", "roll back: CancelledError"]


class Order(BaseModel):
    id: int


def by_nothing(): ...
def by_header(x_tenant: Annotated[str, Header()] = "public"): ...
def by_cookie(login: Annotated[str, Cookie()]): ...
def by_query(page: int): ...
def by_body(order: Order): ...
def by_socket(socket: WebSocket): ...


@pytest.mark.parametrize(
    ("dependency", "need"),
    [
        (by_header, "by_header needs the header 'x-tenant'"),
        (by_cookie, "the cookie 'login'"),
        (by_query, "the query parameter 'page'"),
        (by_body, "the body's 'order'"),
        (by_socket, "a WebSocket"),
        (OAuth2PasswordBearer("/token"), "credentials"),
    ],
)
def test_one_that_needs_a_request_is_refused_at_import(dependency, need):
    def outer(_: Annotated[None, Depends(dependency)]): ...
    async def task(_: Annotated[None, Depends(outer)]): ...

    with pytest.raises(TypeError, match=need):
        Cron()("every 5m")(task)
    with pytest.raises(TypeError, match=need):

        class Needy(Job):
            async def run(self, _: Annotated[None, Depends(outer)]): ...


def test_what_could_never_be_passed_is_refused_at_import():
    async def task(_: Annotated[dict, Depends(by_nothing)]): ...
    async def early(_: "Annotated[dict, Depends(defined_later)]"): ...  # noqa: F821

    with pytest.raises(TypeError, match=r"pass on \*\*kwargs"):
        Cron()("every 5m")(functools.wraps(task)(lambda *args: task(*args)))
    with pytest.raises(TypeError, match="depends on defined_later"):
        Cron()("every 5m")(early)
    with pytest.raises(TypeError, match="process=True"):

        class Apart(Job, process=True):
            def run(self, _: Annotated[dict, Depends(by_nothing)]): ...
