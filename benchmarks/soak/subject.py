"""The app under load. Run as a module, with a rate, it enqueues that many jobs a second.

One in twenty is under limits, one in twenty can expire, and one in a hundred waits for a signal.
"""

import asyncio
import random
import sys
import time

from elements_cron import App, Job, Limit

app = App()
CLIENTS = 8
NOTE = "An ordinary job has a few short fields."


class Errand(Job):
    customer_id: int
    note: str

    async def run(self) -> None:
        pass


class LimitedErrand(Errand, limits=[Limit(concurrency=5, per="customer_id"), Limit(concurrency=50)]):
    pass


class Waiter(Job):
    async def run(self) -> None:
        await self.wait("1 day", signal="go")


@app.cron("every second")
async def beat() -> None:
    pass


async def enqueue_forever(rate: float) -> None:
    """One job a commit, as requests enqueue them."""
    began, number, waiter = time.monotonic(), random.randrange(100), 0
    first = number
    while True:
        if number % 100 == 1:
            if waiter:
                await app.cron.jobs.signal(waiter, "go")
            waiter = await Waiter().schedule()
        elif number % 20 == 2:
            await LimitedErrand(customer_id=number % 7, note=NOTE).schedule()
        else:
            await Errand(customer_id=number, note=NOTE).schedule(expires="1h" if number % 20 == 3 else None)
        number += 1
        await asyncio.sleep(began + (number - first) / rate - time.monotonic())


async def main(rate: float) -> None:
    async with app.cron.connect():
        await asyncio.gather(*(enqueue_forever(rate / CLIENTS) for _ in range(CLIENTS)))


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1])))
