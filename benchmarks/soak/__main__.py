"""Runs a replica, a worker and a steady stream of jobs on a throwaway Postgres, and exits with 1 if anything creeps."""

import asyncio
import sys
import tempfile
import time

import asyncpg
import click

from benchmarks.soak.samples import Sample, Sampler
from benchmarks.soak.verdict import PHASES, Finding, judge
from tests.support.postgres import Cluster
from tests.support.processes import Process, Processes

SAMPLES_A_PHASE = 30
# Retention, and the pause between autovacuum's rounds, are this share of the run. That is Postgres's default
# minute in a run of 30, and a shorter run goes through as many rounds.
ROUND = 1 / 30

_HISTORY = """
    insert into elements.jobs (name, fields, phase, state, queue, run_at, created_at, finished_at, keep_until)
    select 'Errand', '{}', 'succeeded', 'succeeded', 'default', now(), now(), now(), now() + '1 year'
    from generate_series(1, $1)
"""
_FAILURES = """
    select (select count(*) from elements.job_errors)
         + (select count(*) from elements.cron_runs where status not in ('succeeded', 'running', 'missed'))
"""


@click.command(help=__doc__)
@click.option("--rate", type=click.IntRange(1), default=1000, show_default=True, help="Jobs a second.")
@click.option("--minutes", type=click.FloatRange(3), default=30, show_default=True)
@click.option("--history", type=click.IntRange(0), default=0, help="Finished jobs that stay in the table throughout.")
def main(rate: int, minutes: float, history: int) -> None:
    settings = {"autovacuum_naptime": round(minutes * 60 * ROUND)}
    with (
        Cluster(fsync=True, settings=settings) as cluster,
        tempfile.TemporaryDirectory() as folder,
        Processes(folder) as processes,
    ):
        findings = asyncio.run(soak(cluster.url, processes, rate, minutes * 60, history))
    for finding in findings:
        click.echo(f"{'ok    ' if finding.passed else 'FAILED'} {finding.text}")
    sys.exit(not all(finding.passed for finding in findings))


async def soak(url: str, processes: Processes, rate: int, seconds: float, history: int) -> list[Finding]:
    env = {"ELEMENTS_DATABASE_URL": url, "ELEMENTS_RETENTION": seconds * ROUND}
    await processes.uvicorn("benchmarks.soak.subject:app", env=env).ready()
    observer, report = await asyncpg.connect(url), await asyncpg.connect(url)
    await observer.execute(_HISTORY, history)
    await observer.execute("vacuum analyze elements.jobs")
    processes.elements("worker", "benchmarks.soak.subject:app", "--concurrency", 100, env=env)
    processes.start([sys.executable, "-m", "benchmarks.soak.subject", rate], env)
    sampler = Sampler(observer, [process.pid for process in processes.started], last_id=history)
    phases, failures = {}, 0
    click.echo(_row("phase", *Sample._fields))
    for phase, share in PHASES.items():
        # As a report or pg_dump does, it holds a snapshot, and so no dead row can be vacuumed.
        await report.execute("begin isolation level repeatable read; select" if phase == "transaction" else "rollback")
        phases[phase] = await _watch(phase, seconds * share, sampler, processes.started)
        failures = max(failures, await observer.fetchval(_FAILURES))  # These are pruned too.
    await asyncio.gather(observer.close(), report.close())
    return judge(phases, rate, failures)


async def _watch(phase: str, seconds: float, sampler: Sampler, running: list[Process]) -> list[Sample]:
    samples, began = [], time.monotonic()
    last = began
    for number in range(1, SAMPLES_A_PHASE + 1):
        await asyncio.sleep(max(began + seconds * number / SAMPLES_A_PHASE - time.monotonic(), 1))
        for process in running:
            if process.returncode is not None:
                raise click.ClickException(f"A process has ended: {process}")
        elapsed, last = time.monotonic() - last, time.monotonic()
        samples.append(await sampler.take(elapsed))
        if number % 5 == 0:
            click.echo(_row(phase, *(f"{value:,.0f}" for value in samples[-1])))
    return samples


def _row(*cells: str) -> str:
    return "".join(f"{cell:>12}" for cell in cells)


main()
