import json
import re
import sys

import pytest
import redis
from kombu.exceptions import OperationalError

from elements_cron.testing import harness
from tests.handoff.recipes import JUST_BEFORE, TICK, app_of, block, key_of_a_tick_that_outlived_its_replica
from tests.support.processes import require_program, reserved_port
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def port(clean_environment, database_url, monkeypatch):
    # Celery lets these outrank the code, so they would point the test at a developer's own servers.
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND", "CONFIG_MODULE"):
        monkeypatch.delenv(f"CELERY_{name}", raising=False)
    with reserved_port() as port:
        monkeypatch.setenv("DATABASE_URL", database_url)
        monkeypatch.setenv("REDIS_URL", f"redis://127.0.0.1:{port}/0")
        yield port


@pytest.fixture
def start_redis(processes, port):
    command = [require_program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    return lambda: processes.start(command, port=port).ready()


def queued_ids(port):
    with redis.Redis("127.0.0.1", port) as client:
        return [json.loads(message)["headers"]["id"] for message in client.lrange("celery", 0, -1)]


async def test_a_worker_runs_every_message_even_of_one_id(start_redis, processes):
    await start_redis()
    (processes.folder / "tasks.py").write_text(block("Celery", "tasks.py"))
    options = ["--concurrency", "1", "--without-mingle", "--without-gossip"]
    worker = processes.start([sys.executable, "-m", "celery", "-A", "tasks", "worker", *options])
    app = app_of("Celery", then="app.state.key = tick.idempotency_key")
    async with harness(app, now=JUST_BEFORE) as clock:
        await clock.advance("1m")
        await worker.logged(f"report for 2030-01-07, key {app.state.key}", 60)
        await app.cron.run_now("nightly_report", TICK)
        await clock.advance()
    await eventually(lambda: re.findall(r"report for 2030-01-07, key (\S+)", worker.output) == [app.state.key] * 2)


async def test_a_rollback_does_not_take_the_message_back(start_redis, port):
    await start_redis()
    async with harness(app_of("Celery", then="raise LookupError(tick.idempotency_key)"), now=JUST_BEFORE) as clock:
        with pytest.raises(LookupError) as caught:
            await clock.advance("1m")
    assert queued_ids(port) == [caught.value.args[0]]


async def test_a_tick_fails_while_redis_is_away_and_can_be_repeated(start_redis, port):
    app = app_of("Celery")
    async with harness(app, now=JUST_BEFORE) as clock:
        with pytest.raises(OperationalError):
            await clock.advance("1m")
        await start_redis()
        await clock.advance("1h")
        assert queued_ids(port) == []
        await app.cron.run_now("nightly_report", TICK)
        await clock.advance()
    assert len(queued_ids(port)) == 1


async def test_a_replica_that_dies_before_its_commit_sends_one_id_twice(start_redis, port, processes, db):
    await start_redis()
    key = await key_of_a_tick_that_outlived_its_replica("Celery", processes, db)
    assert queued_ids(port).count(key) == 2
