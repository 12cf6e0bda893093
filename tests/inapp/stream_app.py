"""The app of test_stream_replicas.py. Its job stops halfway through each step until a row of `gates` exists."""

from starlette.responses import HTMLResponse
from starlette.routing import Route

from elements_cron import App, Job
from tests.jobs.worker_app import gate

PAGE = """<script>
  let kept = [], resets = 0, opened = 0, ended = null;
  const source = new EventSource(location.pathname + "/events");
  source.onopen = () => opened++;
  source.addEventListener("data", (event) => kept.push([+event.lastEventId, JSON.parse(event.data)]));
  source.addEventListener("reset", (event) => { resets++; kept = kept.filter(([id]) => id <= +event.data) });
  source.addEventListener("end", (event) => ended = JSON.parse(event.data).state);
</script>"""


class Chapters(Job, name="stream: chapters", backoff=0):
    async def run(self):
        for chapter in "abc":
            await self.context.emit(f"chapter\n\n{chapter}")
            await self.step(self.write, chapter)

    async def write(self, chapter):
        await self.context.emit(f"{chapter}1")
        await gate(chapter)
        await self.context.emit(f"{chapter}2")


async def events(request):
    return app.cron.jobs.stream_response(request.path_params["id"], request)


app = App(routes=[Route("/{id:int}", lambda _: HTMLResponse(PAGE)), Route("/{id:int}/events", events)])
