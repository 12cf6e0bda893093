"""One Postgres with fsync on, and the databases and processes that a measure puts on it."""

import asyncio
import json
import os
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeVar

import asyncpg

from benchmarks.plan import Plan
from benchmarks.roster import OURS, Contender
from tests.support.postgres import Cluster
from tests.support.processes import Process, Processes
from tests.support.waiting import eventually

T = TypeVar("T")

# Commit times tell when a drain ended, with no polling to disturb it.
SERVER_SETTINGS = {"track_commit_timestamp": True}
PATIENCE = 60


def verify(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"{what}: expected {expected}, found {found}")


async def query(url: str, statement: str, *args: object) -> Any:
    """The first value of the first row."""
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(statement, *args)
    finally:
        await connection.close()


async def _emptied(contender: Contender, url: str) -> float:
    """A deleted row shows no commit time, so this is the server's last commit once no job is left."""
    last = f"select (pg_last_committed_xact()).timestamp where not exists (select from {contender.queued})"
    return (await eventually(lambda: query(url, last), PATIENCE)).timestamp()


@dataclass
class Stage:
    cluster: Cluster
    contenders: list[Contender]
    runs: int
    loop: str
    _templates: dict[tuple[Contender, int, str], str] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count)

    def among(self, *contenders: Contender) -> list[Contender]:
        """Those of them that take part in this run."""
        return [contender for contender in contenders if contender in self.contenders]

    def rounds(self, entrants: list[T]) -> Iterator[T]:
        """Each of them once a run, and another of them first each time."""
        for run in range(self.runs):
            first = run % len(entrants)
            yield from entrants[first:] + entrants[:first]

    @asynccontextmanager
    async def scene(self) -> AsyncIterator["Scene"]:
        """Its processes and databases end with it."""
        with tempfile.TemporaryDirectory(prefix="elements-bench-") as folder, Processes(folder) as processes:
            scene = Scene(self, processes)
            yield scene
        for name in scene.databases:
            await query(self.cluster.url, f"drop database {name} with (force)")

    async def copy(self, template: str) -> str:
        name = f"bench_{next(self._numbers)}"
        await query(self.cluster.url, f"create database {name} template {template}")
        return name

    async def template(self, contender: Contender, backlog: int, job: str) -> str:
        if (key := (contender, backlog, job)) not in self._templates:
            name = await self.copy(await self.template(contender, 0, "empty") if backlog else "template1")
            plan = Plan(self.cluster.url_of(name), jobs=backlog, job=job)
            async with self.scene() as scene:
                await scene.play(contender, "fill" if backlog else "install", plan)
            if backlog:
                await query(plan.url, "vacuum analyze")
            self._templates[key] = name
        return self._templates[key]


@dataclass
class Scene:
    stage: Stage
    processes: Processes
    databases: list[str] = field(default_factory=list)

    async def database(self, contender: Contender, backlog: int = 0, job: str = "empty") -> str:
        """The URL of a new database with the contender's tables, and `backlog` jobs in them."""
        self.databases.append(name := await self.stage.copy(await self.stage.template(contender, backlog, job)))
        return self.stage.cluster.url_of(name)

    async def serve(self, app: str, plan: Plan) -> Process:
        options = ["--loop", self.stage.loop, "--no-access-log"]
        server = self.processes.uvicorn(f"benchmarks.apps.{app}:app", *options, env=plan.environment())
        return await server.ready(PATIENCE)

    async def start(self, contender: Contender, role: str, plan: Plan) -> Process:
        if (contender.module, role) == (OURS.module, "replica"):
            return await self.serve("replica", plan)
        child = self._child(contender, role, plan)
        await child.logged("is ready", PATIENCE)
        return child

    async def play(self, contender: Contender, role: str, plan: Plan) -> Process:
        """Runs a role to its end."""
        child = self._child(contender, role, plan)
        if await child.exited(PATIENCE):
            raise AssertionError(f"failed: {child}")
        return child

    async def stamps(self, child: Process) -> list[float]:
        path = self.processes.folder / f"{child.pid}.stamps"
        if child.returncode is None:
            path.unlink(missing_ok=True)
            os.kill(child.pid, signal.SIGUSR1)
        await eventually(path.exists, message=lambda: f"gave no stamps: {child}")
        return json.loads(path.read_text())

    async def finished(self, contender: Contender, url: str, jobs: int) -> float:
        """Waits until exactly so many jobs have succeeded, and returns when the last of them committed."""
        if not contender.succeeded:
            return await _emptied(contender, url)
        async with asyncio.timeout(PATIENCE):
            while (found := await query(url, f"select count(*) from {contender.succeeded}")) < jobs:
                await asyncio.sleep(0.2)
        verify(f"Jobs of {contender.name} that succeeded", found, jobs)
        return (await query(url, f"select {contender.ended} from {contender.succeeded}")).timestamp()

    def _child(self, contender: Contender, role: str, plan: Plan) -> Process:
        argv = [sys.executable, "-m", "benchmarks.child", contender.module, role, self.stage.loop]
        return self.processes.start(argv, plan.environment())
