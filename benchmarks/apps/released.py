"""An app for the last release: a tick each second, and a worker."""

from elements_cron import App, Job

# A replica's poll looks at the jobs, so frequent polls are the worst case for its ticks.
app = App(worker=True, lease="3s", poll_interval=0.1, drain_timeout=0.1)


class Quick(Job):
    async def run(self) -> None: ...


@app.cron("every second")
async def beat() -> None: ...
