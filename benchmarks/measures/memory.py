"""A replica's resident memory: idle, over the bare app's, and as runs go by."""

import asyncio
from statistics import median
from urllib.request import ProxyHandler, build_opener

from benchmarks.figure import Figure, Samples, at_most
from benchmarks.plan import Plan
from benchmarks.roster import OURS
from benchmarks.stage import Stage, query, verify
from benchmarks.usage import resident_mib

_DAILY_TASKS = 100
_BUSY_TASKS = 5000
_WARM_UP, _RUNS = 10_000, 100_000


async def memory(stage: Stage) -> list[Figure]:
    apps = ["bare", "replica", "with_job"]
    resident: Samples = {}
    for _ in range(stage.runs):
        async with stage.scene() as scene:
            plan = Plan(await scene.database(OURS), daily=_DAILY_TASKS)
            servers = await asyncio.gather(*(scene.serve(app, plan) for app in apps))
            for server in servers:
                with build_opener(ProxyHandler({})).open(server.url) as page:
                    verify("The page", page.read(), b"Hello")
            await asyncio.sleep(1)
            verify("Tasks declared", await query(plan.url, "select count(*) from elements.cron_tasks"), plan.daily)
            for app, server in zip(apps, servers, strict=True):
                resident.setdefault(app, []).append(resident_mib(server.pid))
    bare = median(resident.pop("bare"))
    over = {app: {OURS.name: [size - bare for size in sizes]} for app, sizes in resident.items()}
    label = f"Idle memory over the bare app's {bare:.0f} MiB"
    return [
        Figure.of("memory", label, "MiB", over["replica"], at_most(20)),
        Figure.of("memory.job", f"{label}, with a `Job` class", "MiB", over["with_job"], at_most(20)),
    ]


async def growth(stage: Stage) -> list[Figure]:
    async with stage.scene() as scene:
        plan = Plan(await scene.database(OURS), tasks=_BUSY_TASKS, serial=False, keep_stamps=False)
        replica = await scene.serve("replica", plan)
        warm = await _succeeded(plan.url, _WARM_UP)
        before = resident_mib(replica.pid)
        await _succeeded(plan.url, warm + _RUNS)
        grown = {OURS.name: [resident_mib(replica.pid) - before]}
    return [Figure.of("growth", f"Memory gained over {_RUNS:,} runs", "MiB", grown, at_most(1))]


async def _succeeded(url: str, least: int) -> int:
    async with asyncio.timeout(300):
        while (runs := await query(url, "select count(*) from elements.cron_runs where status = 'succeeded'")) < least:
            await asyncio.sleep(1)
    return runs
