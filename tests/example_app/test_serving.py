"""The example as real processes: under run.py, and under uvicorn in the ways that people deploy it."""

import os
import re
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from urllib.parse import quote

import asyncpg
import httpx2
import pytest

from tests.support.postgres import Cluster
from tests.support.processes import is_listening, reserved_port
from tests.support.waiting import eventually

READY = "Ctrl-C stops everything"


@pytest.fixture
def port():
    """The first of three free ports in a row."""
    while True:
        with ExitStack() as held:
            first = held.enter_context(reserved_port())
            try:
                for port in (first + 1, first + 2):
                    holder = held.enter_context(socket.socket())
                    holder.bind(("127.0.0.1", port))
                    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                    if sys.platform != "linux":
                        holder.close()
            except (OSError, OverflowError):
                continue
            yield first
            return


@pytest.fixture
def run(folder, processes, port):
    return lambda **env: processes.start([sys.executable, folder / "run.py"], {"PORT": port, **env}, port=port)


async def get(process, path):
    async with httpx2.AsyncClient(trust_env=False, timeout=30) as client:
        return await client.get(process.url + path)


async def until_page_has(process, path, text):
    async def has_it():
        with suppress(httpx2.TransportError):
            return text in (await get(process, path)).text

    await eventually(has_it, 60, f"{path} never showed {text!r}")


async def until_it_works(db):
    """A task has succeeded, and the first start's mail has been sent, once."""
    task = "select 1 from elements.cron_runs where name = 'refresh stats' and status = 'succeeded'"
    await eventually(lambda: db.fetch(task), 60, "no task succeeded")
    mail = "select bool_and(state = 'succeeded') from elements.jobs where name = 'SendMail'"
    await eventually(lambda: db.fetchval(mail), 60, "the mail was not sent")
    assert await db.fetchval("select count(*) from crm.outbox where subject like 'Welcome%'") == 3


def children_of(process):
    return {name: int(pid) for pid, name in re.findall(r"pid (\d+) +(.+)", process.output)}


def assert_gone(pids):
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


@pytest.mark.timeout(300)
async def test_run_serves_stops_with_its_postgres_and_keeps_the_data(run, folder, processes, port):
    pid_file = folder / ".elements/postgres/data/postmaster.pid"
    first = run()
    await first.logged(READY, 90)
    assert f"{first.url}/_elements/cron" in first.output
    assert all(is_listening(port + offset) for offset in range(3))

    async def a_task_succeeded():
        tasks = (await get(first, "/_elements/cron")).json()["tasks"]
        return any(task["last_run"] and task["last_run"]["status"] == "succeeded" for task in tasks)

    await eventually(a_task_succeeded, 60)
    await until_page_has(first, "/outbox", "Welcome")
    async with httpx2.AsyncClient(trust_env=False, timeout=30) as client:
        await client.post(f"{first.url}/deals", data={"rep_id": 1, "company": "Lasting Lamps", "dollars": 1})
    postgres = int(pid_file.read_text().split()[0])
    first.interrupt()
    assert await first.exited(60) == 0
    assert not re.search("Traceback|WARNING|ERROR", first.output)
    assert_gone([postgres, *children_of(first).values()])

    second = processes.uvicorn("index:app", cwd=folder)
    await second.ready(90)
    page = (await get(second, "/")).text
    assert "<td>Lasting Lamps</td>" in page
    assert page.count("<td>Imaginary Ironworks</td>") == 1
    second.terminate()
    await second.exited(60)
    await eventually(lambda: not pid_file.exists(), message="Postgres is still running")


async def test_run_on_a_database_url_outlives_a_replica(run, folder, database_url, db, port):
    process = run(DATABASE_URL=database_url)
    await process.logged(READY, 90)
    children = children_of(process)
    os.kill(children[f"replica http://127.0.0.1:{port + 1}"], signal.SIGKILL)
    await process.logged("Any others carry on")
    await until_it_works(db)
    overview = (await get(process, "/_elements/cron")).json()
    assert len(overview["workers"]) == 1, "the replicas leave jobs to the worker"
    assert not (folder / ".elements").exists()
    process.terminate()
    assert await process.exited(60) == 0
    assert_gone(children.values())


@pytest.mark.parametrize("text", ["eighty", "0", "65534"])
async def test_run_explains_a_bad_port(run, text):
    process = run(PORT=text)
    assert await process.exited() == 1
    assert process.output == f"PORT is {text!r}, not a number from 1 to 65533. Try: make run PORT=8100\n"


async def test_run_explains_a_busy_port(run, port):
    with socket.create_server(("127.0.0.1", port + 2)):
        process = run()
        assert await process.exited() == 1
    assert process.output.startswith(f"Port {port + 2} can't be used: Address already in use.")


async def test_run_reports_a_wrong_password_once_and_ends(run, cluster):
    process = run(DATABASE_URL=cluster.url.replace(cluster.password, "hunter2"))
    assert await process.exited(60) == 1
    assert process.output.count("Check the user and the password") == 1
    assert "hunter2" not in process.output


async def test_run_says_when_postgres_is_away(run):
    with reserved_port() as nobody:
        process = run(DATABASE_URL=f"postgresql://crm@127.0.0.1:{nobody}/crm")
        assert await process.exited(60) == 1
    assert "check DATABASE_URL" in process.output
    assert "Traceback" not in process.output


async def test_three_uvicorn_workers_boot_together_and_seed_once(folder, processes, database_url, db):
    env = {"DATABASE_URL": database_url, "ELEMENTS_WORKER": "on"}
    server = processes.uvicorn("index:app", "--workers", "3", env=env, cwd=folder)
    await eventually(lambda: server.output.count("Application startup complete") >= 3, 90, lambda: str(server))
    await until_it_works(db)
    assert not await db.fetch("select 1 from elements.cron_runs group by name, scheduled_at having count(*) > 1")
    assert (await get(server, "/_elements/cron")).status_code == 401, "a DATABASE_URL leaves dev off"
    server.terminate()
    await server.exited(60)
    assert "Traceback" not in server.output


async def test_reload_picks_up_a_new_task_with_no_settings_at_all(folder, processes):
    server = processes.uvicorn("index:app", "--reload", cwd=folder)
    await until_page_has(server, "/outbox", "Welcome")
    with (folder / "index.py").open("a") as index:
        index.write('app.cron("every second", "new task", lambda: print("the new task ran"))\n')
    await server.logged("the new task ran", 60)
    assert (await get(server, "/outbox")).text.count("Welcome") == 3
    server.interrupt()
    await server.exited(60)
    pid_file = folder / ".elements/postgres/data/postmaster.pid"
    await eventually(lambda: not pid_file.exists(), message="Postgres is still running")


async def test_a_role_that_is_no_superuser_over_verified_tls(folder, processes):
    with Cluster(tls=True) as cluster:
        cluster.execute("create role crm login password 'not-a-secret' nosuperuser nocreatedb nocreaterole")
        cluster.execute("grant create on database postgres to crm")
        tls = f"sslmode=verify-full&sslrootcert={quote(str(cluster.certificate))}"
        url = f"postgres://crm:not-a-secret@127.0.0.1:{cluster.port}/postgres?{tls}"
        server = processes.uvicorn("index:app", env={"DATABASE_URL": url}, cwd=folder)
        worker = processes.elements("worker", "index:app", env={"DATABASE_URL": url}, cwd=folder)
        await server.ready(60)
        db = await asyncpg.connect(cluster.url)
        try:
            await until_it_works(db)
            encrypted = "select bool_and(ssl) from pg_stat_ssl join pg_stat_activity using (pid) where usename = 'crm'"
            assert await db.fetchval(encrypted)
        finally:
            db.terminate()
        assert "not-a-secret" not in server.output + worker.output
