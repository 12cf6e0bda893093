"""`elements worker`: the app's lifespan and its jobs, with no ticker and no web server."""

import asyncio
import gc
import logging
import signal
from collections.abc import Collection
from typing import TYPE_CHECKING

import click

from elements_cron.app import Target
from elements_cron.cli.failures import Failure
from elements_cron.cli.target import load_target
from elements_cron.errors import SetupError, did_you_mean, near_names
from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.runtime.runs.service import Service
from elements_cron.runtime.runtime import Runtime

if TYPE_CHECKING:
    from elements_cron.jobs.working.worker import Worker

log = logging.getLogger("elements_cron")

# At Python's own threshold, the objects of the jobs that are running are walked many times before they are freed.
_YOUNG_OBJECTS = 20_000


@click.command()
@click.argument("target", metavar="MODULE:APP", envvar="ELEMENTS_APP")
@click.option("--concurrency", type=click.IntRange(1, 10_000), default=10, metavar="N", help="Jobs at once (10).")
@click.option("--queue", "queues", multiple=True, metavar="NAME", help="Serve only this queue. May be repeated.")
def worker(target: str, concurrency: int, queues: tuple[str, ...]) -> None:
    """Run the app's jobs until SIGTERM or Ctrl-C."""
    asyncio.run(_WorkerProcess(load_target(target), concurrency, queues).work())


class _WorkerProcess:
    def __init__(self, target: Target, concurrency: int, queues: Collection[str]) -> None:
        self._target = target
        self._concurrency = concurrency
        self._queues = queues
        self._worker: Worker | None = None
        self._over = asyncio.Event()

    async def work(self) -> None:
        serving = asyncio.create_task(self._serve())
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda heard, _: serving.get_loop().call_soon_threadsafe(self._end, heard, serving))
        await asyncio.wait([serving])
        if not serving.cancelled():
            serving.result()

    def _end(self, heard: int, serving: asyncio.Task[None]) -> None:
        if heard == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C does not wait.
        if self._worker is None and not self._over.is_set():
            serving.cancel()  # Nothing is claimed yet, and the app's start-up may never end.
        self._over.set()

    async def _serve(self) -> None:
        async with self._target.lifecycle.running(self._target.app, self._target.lifespan, self._services):
            assert self._worker and self._worker.loop
            self._worker.loop.add_done_callback(lambda _: self._over.set())
            gc.freeze()  # What start-up made is here to stay, and each full collection would walk it.
            if gc.get_threshold()[0] in range(1, _YOUNG_OBJECTS):
                gc.set_threshold(_YOUNG_OBJECTS)
            _announce(self._worker)
            await self._over.wait()
            if died := not self._worker.alive:
                log.error("Worker %s can claim no more jobs.", self._worker.runtime.name)
            else:
                log.info("Worker %s is stopping.", self._worker.runtime.name)
        if died:
            raise Failure("The worker's loop has stopped, for the reason logged above. Start it again.")

    def _services(self, runtime: Runtime) -> list[Service]:
        from elements_cron.jobs.working.worker import Worker  # Spares the other commands pydantic's import.

        _check_queues(self._queues)
        self._worker = Worker(runtime, self._concurrency, self._queues)
        return [self._worker]


def _announce(worker: "Worker") -> None:
    jobs = ", ".join(name for name in worker.classes if name in JOB_CLASSES) or "none"
    queues = ", ".join(sorted({each.options.queue for each in worker.classes.values()})) or "none"
    log.info("Worker %s is ready (jobs: %s; queues: %s).", worker.runtime.name, jobs, queues)
    if not worker.classes:
        repair = "Check the setting `only`." if JOB_CLASSES else "Import the Job classes from the app's module."
        log.warning("This worker has no job that it may run. %s", repair)


def _check_queues(queues: Collection[str]) -> None:
    known = sorted({job.__job_options__.queue for job in JOB_CLASSES.values()})
    for queue in queues:
        if queue in known:
            continue
        advice = did_you_mean(near_names(queue, known)) or f" The queues are: {', '.join(known) or 'none'}."
        if "," in queue:
            advice = " For several queues, repeat the option: --queue one --queue other."
        raise SetupError(f"No job uses the queue {queue!r}.{advice}")
