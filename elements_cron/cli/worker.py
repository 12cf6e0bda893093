"""`elements worker`: the app's lifespan and its jobs, with no ticker and no web server."""

import asyncio
import logging
import signal
from collections.abc import Collection

import click

from elements_cron import lifecycle
from elements_cron.app import Cron
from elements_cron.cli.failures import Failure
from elements_cron.cli.target import load_cron
from elements_cron.errors import SetupError, did_you_mean, near_names
from elements_cron.jobs.registry import JOB_CLASSES
from elements_cron.runtime.service import Service

log = logging.getLogger("elements_cron")


@click.command()
@click.argument("target", metavar="MODULE:APP")
@click.option("--concurrency", type=click.IntRange(1, 10_000), default=10, metavar="N", help="Jobs at once (10).")
@click.option("--queue", "queues", multiple=True, metavar="NAME", help="Serve only this queue. May be repeated.")
def worker(target: str, concurrency: int, queues: tuple[str, ...]) -> None:
    """Run the app's jobs until SIGTERM or Ctrl-C."""
    asyncio.run(_work(load_cron(target), concurrency, queues))


async def _work(cron: Cron, concurrency: int, queues: Collection[str]) -> None:
    from elements_cron.jobs.worker import Worker

    workers: list[Worker] = []

    def services() -> list[Service]:
        _check_queues(queues)
        workers.append(Worker(runtime, concurrency, queues))
        return [*workers]

    async with (
        cron._opened(lifecycle.connected(cron._settings(), cron._hooks)) as runtime,
        cron._started(runtime, cron._lifespan, services),
    ):
        (worker,) = workers
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            runtime.loop.add_signal_handler(number, stop.set)
        assert worker.loop
        worker.loop.add_done_callback(lambda _: stop.set())
        served = sorted({job.__job_options__.queue for job in worker.classes.values()})
        log.info(
            "Worker %s is ready (jobs: %s; queues: %s).", runtime.name, ", ".join(worker.classes), ", ".join(served)
        )
        await stop.wait()
        died = not worker.alive
    if died:
        raise Failure("The worker's loop has stopped, for the reason logged above. Start it again.")


def _check_queues(queues: Collection[str]) -> None:
    known = sorted({job.__job_options__.queue for job in JOB_CLASSES.values()})
    for queue in queues:
        if queue not in known:
            advice = did_you_mean(near_names(queue, known)) or f" The queues are: {', '.join(known) or 'none'}."
            raise SetupError(f"No job uses the queue {queue!r}.{advice}")
