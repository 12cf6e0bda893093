"""The app under load. Run as a module, with a rate, it enqueues that many jobs a second."""

import asyncio
import sys
import time

from elements_cron import App, Job

app = App()
CLIENTS = 8


class Errand(Job):
    customer_id: int
    note: str

    async def run(self) -> None:
        pass


@app.cron("every second")
async def beat() -> None:
    pass


async def enqueue_forever(rate: float) -> None:
    """One job a commit, as requests enqueue them."""
    began, number = time.monotonic(), 0
    while True:
        await Errand(customer_id=number, note="An ordinary job has a few short fields.").schedule()
        number += 1
        await asyncio.sleep(began + number / rate - time.monotonic())


async def main(rate: float) -> None:
    async with app.cron.connect():
        await asyncio.gather(*(enqueue_forever(rate / CLIENTS) for _ in range(CLIENTS)))


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1])))
