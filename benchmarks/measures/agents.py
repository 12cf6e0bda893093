"""A conversation's thousandth turn against its fiftieth, and a claim among 100,000 idle conversations against none."""

import time

from benchmarks.figure import Figure, Samples, at_most
from benchmarks.measures.enqueue import times_to_start
from benchmarks.plan import Plan
from benchmarks.roster import BASELINE, OURS
from benchmarks.stage import Scene, Stage, query, verify
from elements_cron import Cron, sql
from elements_cron.testing import harness

_TURN = {BASELINE: 50, OURS.name: 1000}
_TURNS_TIMED = 15
_IDLE = 100_000
_AGAIN = "The same again."

_WRITTEN = "select pg_current_wal_insert_lsn() - '0/0'"
# They take the name of the jobs that are claimed, which puts them in the same part of the index.
_COPIES = """
    insert into elements.jobs overriding system value
    select copy.* from generate_series(1, $1) n, jsonb_populate_record(
        null::elements.jobs, $2::jsonb || jsonb_build_object('id', 1000000 + n, 'key', n, 'name', 'Empty')) copy
"""


async def agents(stage: Stage) -> list[Figure]:
    async with stage.scene() as scene:
        times, written, idle_row = await _turns(await scene.database(OURS))
        claims = await _claims(scene, idle_row)
    fiftieth = at_most(1.5, BASELINE, "turn 50")
    return [
        Figure.of("agents.time", "A conversation's turn 1,000: its time", "ms", times, fiftieth),
        Figure.of("agents.bytes", "A conversation's turn 1,000: written to the WAL", "bytes", written, fiftieth),
        Figure.of(
            "agents.idle",
            "Enqueue to start, among 100,000 idle conversations",
            "ms",
            claims,
            at_most(1.5, BASELINE, "none"),
        ),
    ]


async def _turns(url: str) -> tuple[Samples, Samples, str]:
    """In the harness, with a model that answers at once. Also gives an idle conversation's row."""
    # Only this measure needs the agents extra.
    from pydantic_ai import Agent, ModelResponse, TextPart
    from pydantic_ai.models.function import FunctionModel

    from elements_cron.agents import AgentJob
    from elements_cron.agents.messages import text_of
    from elements_cron.agents.record import recalled_window

    async def answer(*_: object) -> ModelResponse:
        return ModelResponse([TextPart("All is well. " * 15)])

    class Assistant(AgentJob, agent=Agent(FunctionModel(answer))):
        async def run(self) -> None:
            if not self.context.signal or text_of(self.context.signal) != _AGAIN:
                return await super().run()
            # The turns that are not timed skip pydantic-ai, which takes most of the time, and keep the same messages.
            window = (await recalled_window(self.__agent_options__.history_turns)).as_stored()
            for memory in await self.context.recall(turns=1):
                await self.context.remember(memory.data | ({"window": window} if "window" in memory.data else {}))
            return None

    async def take_turn(key: str, text: str = "How is the deploy going?") -> None:
        await Assistant().tell(text, key=key)
        await clock.advance()

    times: Samples = {column: [] for column in _TURN}
    written: Samples = {column: [] for column in _TURN}
    async with harness(Cron(database_url=url)) as clock:
        for column, turn in _TURN.items():
            await take_turn(column)
            for _ in range(turn - 2):
                await take_turn(column, _AGAIN)
        for column in [*_TURN] * _TURNS_TIMED:
            [[before]], began = await sql(_WRITTEN), time.perf_counter()
            await take_turn(column)
            times[column].append((time.perf_counter() - began) * 1000)
            written[column].append(float((await sql(_WRITTEN))[0][0] - before))
        verify("Messages kept", len(await Assistant.transcript(OURS.name)), 2 * (_TURN[OURS.name] - 1 + _TURNS_TIMED))
        [[jobs]] = await sql("select format('%I.jobs', nspname) from pg_namespace where nspname like '%_test_%'")
        [[idle_row]] = await sql(f"select to_jsonb(job)::text from {jobs} job limit 1")
    return times, written, idle_row


async def _claims(scene: Scene, idle_row: str) -> Samples:
    urls = {BASELINE: await scene.database(OURS), OURS.name: await scene.database(OURS)}
    await query(urls[OURS.name], _COPIES, _IDLE, idle_row)
    await query(urls[OURS.name], "vacuum analyze elements.jobs")
    async with scene.stage.scene() as working:
        claims = await times_to_start(working, [(column, OURS, Plan(url)) for column, url in urls.items()])
    still_idle = "select count(*) from elements.jobs where phase = 'between_turns'"
    verify("Conversations still idle", await query(urls[OURS.name], still_idle), _IDLE)
    return claims
