"""What each replica serves and each worker runs."""

import asyncio
import signal
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial

from elements_cron import App, Cron
from faults.roster import LEASE, POOL_SIZE, REPLICAS
from faults.subject import calendars, demand, tasks, together
from faults.subject.recording import RELEASE, SLOT, ledger

if SLOT not in REPLICAS:
    from faults.subject import assistant, orders


@asynccontextmanager
async def lifespan(_: App) -> AsyncIterator[dict[str, Cron]]:
    background: list[asyncio.Task[None]] = []

    def begin(work: Callable[[], Coroutine[None, None, None]]) -> None:
        background.append(asyncio.create_task(work()))
        background[-1].add_done_callback(_report)

    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, begin, demand.exhaust_pool)
    begin(demand.enqueue_jobs if SLOT in REPLICAS else demand.arm_timers)
    if SLOT in REPLICAS:
        begin(partial(together.enqueue_jobs, app.cron))
    else:
        for users in (assistant.converse, assistant.read_answers, orders.place_orders):
            begin(partial(users, app.cron))
        begin(assistant.decide)
        begin(calendars.arm)
    ledger.write("boot", name=SLOT, number=RELEASE)
    yield {"cron": app.cron}
    for task in background:
        task.cancel()


def _report(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        ledger.write("broke", value="".join(traceback.format_exception(error)))


# The drain is shorter than the longest tasks, so that a deploy interrupts some.
app = App(lifespan=lifespan, lease=LEASE, pool_size=POOL_SIZE, drain_timeout=0.3)
tasks.declare(app.cron)
