"""Conversations of every kind, side by side on real workers, through a kill -9 and a crash of Postgres.

Postgres's clock starts on Saturday 27 March 2027, and after the crash it leaps over Europe's clock change, to Sunday
07:00 UTC. The leap also ends the dead worker's leases, which can therefore be too long for a busy machine to lose.
"""

import asyncio
import itertools
import threading
from datetime import UTC, datetime

import pytest
from pydantic_ai.messages import UserPromptPart

from elements_cron import Cron, sql
from tests.agents.provider import KEY, Call, Failure, ScriptedProvider, call
from tests.agents.worker_app import REVOKED_KEY, Assistant, LockedOut, Thrifty
from tests.support.waiting import eventually

SENDERS = "abc"


class Model:
    """Each conversation's first message names the method that answers it."""

    def __init__(self):
        self.second_worker_is_up = threading.Event()
        self.crashed = threading.Event()
        self.statuses = itertools.cycle([429, 500])

    def __call__(self, request):
        return getattr(self, request.texts("user")[0])(request, request.lines[-1], len(request.texts("result")))

    def recurring(self, request, last, results):
        if not results:
            return call("cron", interval_seconds=1, reason="look")
        if last.role == "result":
            return "cancelled" if results > 1 else "set"
        on_sunday = sum("Sunday" in prompt for prompt in request.texts("user"))
        return call("cancel_cron") if on_sunday == 2 else f"looked on {'Sunday' if on_sunday else 'Saturday'}"

    def wall_clock(self, request, last, results):
        if results == 0:
            return call("cron_at", hour=9, tz="Berlin")
        if results == 1:
            once = call("cron_at", hour=8, tz="Europe/Berlin", max_fires=1, name="once")
            return [call("cron_at", hour=9, tz="Europe/Berlin", name="daily"), once]
        return "set" if last.role == "result" else last.text.partition(". Reason")[0]

    def polling(self, request, last, results):
        return {
            0: call("check", label="first"),
            1: call("wait", seconds=0.1),
            2: [call("check", label="second"), call("check", label="in flight"), call("wait", seconds=0.2)],
            5: call("check", label="last"),
            6: "live",
        }[results]

    def affinity(self, request, last, results):
        self.second_worker_is_up.wait(100)
        if self.crashed.is_set():
            return "resumed"
        return [call("check", label="here"), call("wait", seconds=0.3, preserveWorkerAffinity=True)]

    def messages(self, request, last, results):
        if last.text == "a 2":
            self.crashed.wait(100)
        return call("wait", seconds=1e6) if last.text.endswith((" 0", " 3")) else f"heard {last.text}"

    def misbehaving(self, request, last, results):
        if "has fired" in last.text:
            return "still here"
        if results:
            return call("list_timers")
        waits = [call("wait", seconds=seconds) for seconds in (-1, 1e12, 0.1, 5)]
        return [Call("cron", "{"), call("nap"), *waits, call("cron", interval_seconds=3600)]

    def failing(self, request, last, results):
        if self.crashed.is_set():
            return "back"
        return Failure(next(self.statuses), f"Bearer {KEY}")


async def set_clock(instant):
    [[shift]] = await sql("select extract(epoch from $1::timestamptz - clock_timestamp())", instant)
    await sql(
        "create or replace function elements.clock() returns timestamptz language sql "
        f"as $$ select clock_timestamp() + make_interval(secs => {shift}) $$"
    )


async def ledger(who):
    return [tuple(row) for row in await sql("select event, pid from ledger where who = $1 order by id", who)]


async def events(who):
    return [event for event, _ in await ledger(who)]


async def until_noted(who, event, times=1):
    async def noted():
        return (await events(who)).count(event) >= times

    await eventually(noted, 60, f"{who} has not noted {event!r} {times} times")


async def errors(job_id):
    return " ".join(row[0] for row in await sql("select error from elements.job_errors where job_id = $1", job_id))


async def until_failed(job_id, *words):
    async def failed():
        recorded = await errors(job_id)
        return all(word in recorded for word in words)

    await eventually(failed, 60, f"job {job_id} has no record of {words}")


async def send(sender, numbers):
    for number in numbers:
        await Assistant(who="messages").tell(f"{sender} {number}", key="messages")
        await asyncio.sleep(0.02 * number)  # So that some come as the conversation goes idle.


@pytest.mark.timeout(300)
async def test_conversations_outlive_a_worker_and_postgres(own_cluster, processes):
    model, cron = Model(), Cron(database_url=own_cluster.url)
    with ScriptedProvider(model) as provider:

        async def start_worker(**env):
            env |= {"DATABASE_URL": own_cluster.url, "SCRIPTED_PROVIDER": provider.url}
            env |= {"ELEMENTS_POLL_INTERVAL": "1s"}
            worker = processes.elements("worker", "tests.agents.worker_app:app", env=env)
            await worker.logged("is ready", 60)
            return worker

        async with cron.connect():
            await sql("create table ledger (id serial, who text, event text, pid integer)")
            await set_clock(datetime(2027, 3, 27, 12, tzinfo=UTC))
            classes = dict.fromkeys(
                ["recurring", "wall_clock", "polling", "affinity", "messages", "failing"], Assistant
            )
            classes |= {"misbehaving": Thrifty, "locked_out": LockedOut}
            ids = {who: await job_class(who=who).tell(who, key=who) for who, job_class in classes.items()}
            first = await start_worker(ELEMENTS_LEASE="2m", HANG_AT="in flight")

            await asyncio.gather(*(send(sender, range(3)) for sender in SENDERS))
            await eventually(lambda: any(request.lines[-1].text == "a 2" for request in provider.requests), 60)
            await until_noted("recurring", "looked on Saturday")
            await until_noted("wall_clock", "set")
            await until_noted("polling", "in flight")
            await until_failed(ids["misbehaving"], "no answer in 4 requests")
            await until_failed(ids["failing"], "HTTP 429", "HTTP 500")
            await until_failed(ids["locked_out"], "refused the API key")
            second = await start_worker(ELEMENTS_LEASE="3s")  # It reaps nothing for this long after a restart.
            model.second_worker_is_up.set()
            await until_noted("affinity", "here", 6)
            assert set(await ledger("affinity")) == {("here", first.pid)}

        own_cluster.crash()
        first.kill()
        model.crashed.set()
        own_cluster.start()

        async with cron.connect():
            await set_clock(datetime(2027, 3, 28, 7, tzinfo=UTC))

            await asyncio.gather(*(send(sender, range(3, 6)) for sender in SENDERS))
            await send("last", [9])
            for who, event in [
                ("recurring", "cancelled"),
                ("wall_clock", "Your timer 'daily' has fired, for Sunday 2027-03-28 09:00:00 Europe/Berlin"),
                ("polling", "live"),
                ("affinity", "resumed"),
                ("messages", "heard last 9"),
                ("misbehaving", "still here"),
                ("failing", "back"),
            ]:
                await until_noted(who, event)

            assert (await events("recurring"))[-2:] == ["looked on Sunday", "cancelled"]

            assert (await events("wall_clock"))[1:-1] == [
                "Your timer 'once' has fired, for Sunday 2027-03-28 08:00:00 Europe/Berlin"
            ]
            assert await eventually(
                lambda: sql("select 1 from elements.jobs where key = 'wall_clock' and run_at = '2027-03-29 07:00Z'")
            )

            polled = await ledger("polling")
            polled[1:3] = sorted(polled[1:3])  # The calls of one reply run at once.
            assert polled == [
                *[(event, first.pid) for event in ("first", "in flight", "second")],
                *[(event, second.pid) for event in ("in flight", "last", "live")],
            ]

            assert (await ledger("affinity"))[-1] == ("resumed", second.pid)

            [heard] = [request.texts("user") for request in provider.requests if request.lines[-1].text == "last 9"]
            for sender in SENDERS:
                assert [text for text in heard if text[:2] == f"{sender} "] == [f"{sender} {n}" for n in range(6)]
            parts = [part for message in await Assistant.transcript("messages") for part in message.parts]
            assert [part.content for part in parts if isinstance(part, UserPromptPart)] == heard

            told = str(await Thrifty.transcript("misbehaving"))
            assert all(words in told for words in ("not valid JSON", "Unknown tool", "is -1", "only one wait"))

            shown = await errors(ids["failing"]) + await errors(ids["locked_out"]) + first.output + second.output
            assert KEY not in shown and REVOKED_KEY not in shown
            assert (await cron.jobs.get(ids["locked_out"])).state == "waiting"
    assert provider.rejections == []
