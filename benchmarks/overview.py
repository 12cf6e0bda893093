"""How long the admin page takes with 1,000 tasks and a million runs: `python -m benchmarks.overview`."""

import asyncio
import os
import time
from statistics import median

import asyncpg
import httpx2

from elements_cron import App
from tests.support.apps import serving
from tests.support.postgres import Cluster
from tests.support.proxy import Proxy

TASKS, RUNS, REQUESTS = 1000, 1_000_000, 21
PAGES = {
    "overview, HTML": ("cron", "text/html"),
    "overview, JSON": ("cron", "application/json"),
    "one task, HTML": ("cron/tasks/task 7", "text/html"),
}

# Interleaved, as real history is, so that no two runs of a task share a page. About one in a hundred failed.
HISTORY = f"""
    insert into elements.cron_runs (name, scheduled_at, ran_at, duration_ms, status, error, replica)
    select 'task ' || n % {TASKS}, tick, tick + interval '3 ms', 20 + n % 83,
           case when n % 97 = 0 then 'failed' else 'succeeded' end,
           case when n % 97 = 0 then repeat(E'  File "index.py", line 1\\n', 20) || 'OSError: no' end, 'web-1:1'
    from generate_series(1, {RUNS}) n, lateral (select now() - ({RUNS} - n) * interval '1 s') t(tick)
"""


def app_on(url: str, *, ticker: bool) -> App:
    app = App(database_url=url, dev=True, worker=False, ticker=ticker)
    for number in range(TASKS):
        app.cron(f"every sunday at {number // 60:02}:{number % 60:02}", f"task {number}", lambda: None)
    return app


async def fetch(app: App, path: str, accept: str) -> None:
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as client:
        (await client.get(f"http://localhost/_elements/{path}", headers={"accept": accept})).raise_for_status()


async def timed(app: App, path: str, accept: str) -> tuple[float, float]:
    wall, processor = time.perf_counter(), time.process_time()
    await fetch(app, path, accept)
    return (time.perf_counter() - wall) * 1000, (time.process_time() - processor) * 1000


async def statements(url: str, path: str, accept: str) -> int:
    """Counted on the wire, from a replica that sends no others."""
    with Proxy(url) as proxy:
        async with serving(app := app_on(proxy.url, ticker=False)):
            await fetch(app, path, accept)
            before = proxy.statements
            await fetch(app, path, accept)
            return proxy.statements - before


async def measure(url: str) -> None:
    async with serving(app := app_on(url, ticker=True)):
        connection = await asyncpg.connect(url)
        await connection.execute(HISTORY)
        await connection.execute("vacuum analyze")
        await connection.close()
        print(f"{TASKS:,} tasks, {RUNS:,} runs, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. Times in ms.")
        print(f"{'':16}{'first':>8}{'median':>8}{'fastest':>8}{'slowest':>8}{'app CPU':>8}{'queries':>8}")
        for label, page in PAGES.items():
            first, _ = await timed(app, *page)
            walls, processors = zip(*[await timed(app, *page) for _ in range(REQUESTS)], strict=True)
            figures = (first, median(walls), min(walls), max(walls), median(processors), await statements(url, *page))
            print(f"{label:16}" + "".join(f"{figure:8.0f}" for figure in figures))


if __name__ == "__main__":
    with Cluster() as cluster:
        asyncio.run(measure(cluster.url))
