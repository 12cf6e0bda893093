"""The drain against the previous release's, by turns so short that both meet the same machine."""

import asyncio
import os
import signal
import time

from benchmarks.figure import Figure, Samples, at_least
from benchmarks.plan import Plan
from benchmarks.roster import OURS, RELEASE, Contender
from benchmarks.stage import Stage, query, verify

_BACKLOG = 40_000
_TURNS, _TURN_SECONDS = 25, 0.06
# Time for the statement that a stopped worker has sent to end.
_SETTLING = 0.005


async def release(stage: Stage) -> list[Figure]:
    figures = []
    for concurrency in (10, 100):
        samples: Samples = {}
        for _ in range(stage.runs):
            for contender, rate in (await _rates(stage, concurrency)).items():
                samples.setdefault(contender.name, []).append(rate)
        label = f"Draining by turns with the previous release, at concurrency {concurrency}"
        goal = at_least(0.9, RELEASE.name, "the previous release")
        figures.append(Figure.of(f"release.{concurrency}", label, "jobs/s", samples, goal))
    return figures


async def _rates(stage: Stage, concurrency: int) -> dict[Contender, float]:
    async with stage.scene() as scene:
        urls, pids = {}, {}
        for contender in stage.among(OURS, RELEASE):
            urls[contender] = url = await scene.database(contender, _BACKLOG)
            worker = await scene.start(contender, "worker", Plan(url, concurrency=concurrency))
            os.kill(worker.pid, signal.SIGSTOP)
            pids[contender] = worker.pid
        seconds = dict.fromkeys(pids, 0.0)
        before = await _succeeded(urls)
        for contender in [*pids] * _TURNS:
            seconds[contender] += await _take_turn(pids[contender])
        after = await _succeeded(urls)
    verify("Backlogs that ran out", [each.name for each in after if after[each] == _BACKLOG], [])
    return {each: (after[each] - before[each]) / seconds[each] for each in pids}


async def _take_turn(pid: int) -> float:
    began = time.monotonic()
    os.kill(pid, signal.SIGCONT)
    await asyncio.sleep(_TURN_SECONDS)
    os.kill(pid, signal.SIGSTOP)
    seconds = time.monotonic() - began
    await asyncio.sleep(_SETTLING)
    return seconds


async def _succeeded(urls: dict[Contender, str]) -> dict[Contender, int]:
    return {each: await query(url, f"select count(*) from {each.succeeded}") for each, url in urls.items()}
