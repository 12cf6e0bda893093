"""An app whose work gets stuck in each way that the page can mend. Much of it fails until `mended` exists."""

from pathlib import Path

from starlette.responses import JSONResponse
from starlette.routing import Route

from elements_cron import App, Job, JobFailed

MARKUP = "<i>x</i>"


def check():
    if not Path("mended").exists():
        raise JobFailed("the bank is down")


class Contract(Job):
    customer: str

    async def run(self):
        return (await self.wait("30 days", signal=["signed", MARKUP], reason="Not Signed Yet")).data


class Assistant(Job):
    async def run(self):
        await self.cron("1 day", name="digest")
        await self.cron("2 days", name=MARKUP)


class Flaky(Job, backoff="1 day"):
    async def run(self):
        await self.step(self.call)

    async def call(self):
        if not Path("mended").exists():
            raise OSError("the bank is slow")


class Line(Job):
    number: int

    async def run(self):
        if self.number < 2:
            check()


class Batch(Job):
    async def run(self):
        await self.context.gather([Line(number=number) for number in range(5)])


class Order(Job):
    async def run(self):
        try:
            await self.step(check)
        except JobFailed:
            await self.step(self.refund)
            raise

    async def refund(self): ...


class Orders(Job):
    async def run(self):
        await self.context.gather([Order()])


class Sleeper(Job):
    async def run(self):
        await self.wait("1 day")


class Sleepers(Job):
    async def run(self):
        await self.context.gather([Sleeper(), Sleeper()])


class Chatty(Job):
    async def run(self):
        for number in range(110):
            await self.context.remember({"said": [{"role": "user", "text": f"line {number}."}]})
        for number in range(60):
            await self.step(self.count, number)

    async def count(self, number): ...


async def enqueue(request):
    asked = await request.json()
    return JSONResponse(await globals()[asked["name"]](**asked["fields"]).schedule(**asked["options"]))


app = App(routes=[Route("/enqueue", enqueue, methods=["POST"])])
app.cron("every february 29", "bill " + MARKUP, lambda: None, tz="Europe/Berlin")
app.cron("every february 29", "backup", check)
app.cron("every february 29", "spread", lambda: None, jitter="6h")
