import asyncio

from elements_cron.jobs.working import suspects


async def test_suspects_run_one_at_a_time_and_the_oldest_that_waits_goes_next(monkeypatch):
    async def run(job_id):
        async with line.trial(job_id) as put_off:
            order.append((job_id, put_off))
            await asyncio.sleep(0)
            order.append("ended")

    monkeypatch.setattr(suspects, "_PATIENCE", 60)
    line, order = suspects.Suspects(), []
    await asyncio.gather(*map(run, [5, 9, 7, 2]))
    await run(1)
    assert order[::2] == [(job_id, None) for job_id in (5, 2, 7, 9, 1)]
    assert set(order[1::2]) == {"ended"}
