"""What a replica with nothing due asks of Postgres, counted on the wire."""

import asyncio
import math
from contextlib import ExitStack

from benchmarks.figure import Figure, Samples, at_most
from benchmarks.plan import Plan
from benchmarks.roster import OBAN, OURS, PGQUEUER
from benchmarks.stage import Stage, query, verify
from tests.support.proxy import Proxy

TASKS = 100
_SETTLING = 5


async def idle(stage: Stage) -> list[Figure]:
    statements: Samples = {}
    connections: Samples = {}
    with ExitStack() as stack:
        async with stage.scene() as scene:
            urls = {contender: await scene.database(contender) for contender in stage.among(OURS, PGQUEUER, OBAN)}
            proxies = {contender: stack.enter_context(Proxy(url)) for contender, url in urls.items()}
            replicas = [
                await scene.start(contender, "replica", Plan(proxy.url, daily=TASKS))
                for contender, proxy in proxies.items()
            ]
            await asyncio.sleep(_SETTLING)
            for _ in range(math.ceil(stage.runs / 3)):
                counts = await asyncio.gather(*map(_count_a_minute, proxies.values()))
                for contender, (sent, held) in zip(proxies, counts, strict=True):
                    statements.setdefault(contender.name, []).append(sent)
                    connections.setdefault(contender.name, []).append(held)
            for replica in replicas:
                verify("Tasks that an idle replica ran", await scene.stamps(replica), [])
            verify("Tasks declared", await query(urls[OURS], "select count(*) from elements.cron_tasks"), TASKS)
    label = f"Idle with {TASKS} daily tasks"
    return [
        Figure.of("idle", label, "statements/min", statements, at_most(2)),
        Figure.of("idle.connections", label, "connections", connections, at_most(2)),
    ]


async def _count_a_minute(proxy: Proxy) -> tuple[int, int]:
    before, most = proxy.statements, 0
    for _ in range(60):
        await asyncio.sleep(1)
        most = max(most, proxy.connections)
    return proxy.statements - before, most
