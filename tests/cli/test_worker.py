import pytest

from tests.support.apps import until_job

INDEX = """
    import asyncio, os
    from contextlib import asynccontextmanager
    from pathlib import Path
    from elements_cron import App, Job

    class CliMail(Job, queue="mail"):
        async def run(self):
            print("sending with", self.context.state.client)
            while not Path("go").exists():
                await asyncio.sleep(0.02)

    class CliVideo(Job, queue="video"):
        async def run(self): ...

    @asynccontextmanager
    async def lifespan(app):
        print("starting")
        await asyncio.sleep(float(os.environ.get("SLOW_START", 0)))
        await CliMail().schedule()
        await CliVideo().schedule()
        yield {"client": "the client"}
        print("lifespan over")

    app = App(lifespan=lifespan, drain_timeout=30)
    app.cron("every second", "tick", lambda: None)
"""


@pytest.fixture(autouse=True)
def project(elements, empty_database):
    elements.write(INDEX)


@pytest.mark.parametrize("signal", ["terminate", "interrupt"])
async def test_it_serves_its_queues_and_drains(processes, db, signal):
    worker = processes.elements("worker", "index:app", "--queue", "mail", "--concurrency", "2")
    await worker.logged("is ready (jobs: CliMail; queues: mail)")
    await worker.logged("sending with the client")
    getattr(worker, signal)()
    await worker.logged("is stopping")
    (processes.folder / "go").touch()
    assert await worker.exited() == 0
    await until_job(db, 1, "succeeded")
    await until_job(db, 2, "pending")
    assert "lifespan over" in worker.output
    assert await db.fetchval("select count(*) from elements.cron_tasks") == 0


async def test_it_stops_during_a_slow_start(processes):
    worker = processes.elements("worker", "index:app", env={"SLOW_START": 600})
    await worker.logged("starting")
    worker.terminate()
    assert await worker.exited() == 0
    assert "Traceback" not in worker.output


async def test_it_fails_when_its_loop_dies(elements, processes):
    elements.write(INDEX + "\n    from elements_cron.jobs.working.worker import Worker\n    Worker.step = None")
    worker = processes.elements("worker", "index:app")
    assert await worker.exited() == 1
    assert "loop has stopped" in worker.output


@pytest.mark.parametrize(("queue", "words"), [("Mails", "Did you mean 'mail'"), ("mail,video", "repeat the option")])
async def test_an_unknown_queue_is_explained(processes, queue, words):
    worker = processes.elements("worker", "index:app", "--queue", queue)
    assert await worker.exited() == 1
    assert words in worker.output
    assert "Traceback" not in worker.output
