"""Steps that fail, steps that run at once, and which saved result goes to which call."""

import asyncio
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from uuid import uuid4

import pytest

from elements_cron import Job, JobFailed, RetryLater, step
from elements_cron.jobs.steps import flight


class Refused(Exception):
    def __init__(self, code, *, order):
        super().__init__(f"refused with {code}")
        self.code, self.order, self.socket = code, order, threading.Lock()


class Flow(Job, name="steps: flow", max_attempts=3, backoff=["10s"]):
    customers: set[str] = set()  # noqa: RUF012

    async def run(self):
        return await Flow.script(self)


@pytest.fixture
def run(cron, clock):
    """Runs a job whose `run` is the function given, as production would, and returns its record."""

    async def run(script, duration="1h", **fields):
        Flow.script = script
        job_id = await Flow(**fields).schedule()
        await clock.advance(duration, raise_errors=False)
        return await cron.jobs.get(job_id)

    return run


@pytest.fixture
def act(seen):
    """A step that fails the first so many times that it is given a label, and else notes and returns the label."""
    tries = []

    async def act(label, failures=0, pause=0):
        await asyncio.sleep(pause)
        tries.append(label)
        if tries.count(label) <= failures:
            raise OSError(f"503 for {label}")
        seen.append(label)
        return label

    act.tries = tries
    return act


async def test_a_handler_gets_the_same_failure_on_every_replay(run, act, seen):
    @step(give_up_on=Refused)
    def book():
        seen.append("book")
        raise Refused(409, order=Decimal("9.90"))

    async def script(job):
        try:
            await job.step(book)
        except Refused as error:
            seen.append((str(error), error.code, error.order, hasattr(error, "socket")))
            await job.step(act, "refund", failures=1)
            raise

    record = await run(script)
    caught = ("refused with 409", 409, Decimal("9.90"), False)
    assert seen == ["book", caught, caught, "refund"]
    assert (record.state, record.attempts, "refused with 409" in record.error) == ("failed", 2, True)


async def test_a_failure_is_raised_when_the_step_s_own_attempts_are_spent(run, clock, seen):
    began = clock.now

    @step(max_attempts=5, backoff=["1m", "5m"])
    async def down():
        seen.append((clock.now - began) / timedelta(minutes=1))
        raise OSError(2, "No such file", "/data")

    async def script(job):
        try:
            await job.step(down)
        except FileNotFoundError as error:
            return [error.filename, job.context.attempt]

    assert (await run(script)).result == ["/data", 5]
    assert seen == [0, 1, 6, 11, 16]


async def test_a_backoff_may_be_a_function_of_the_attempt_and_the_error(run, clock, seen):
    @step(backoff=lambda attempt, error: attempt * error.args[0])
    async def down():
        seen.append(clock.now)
        raise OSError(100)

    await run(lambda job: job.step(down))
    assert [(at - seen[0]).total_seconds() for at in seen] == [0, 100, 300]


async def test_an_exception_that_can_t_be_rebuilt_comes_back_as_its_base(run):
    class Odd(ValueError):
        def __str__(self):
            return f"odd {self.lock.locked()}"

    async def fails():
        error = Odd()
        error.lock = threading.Lock()
        raise error

    async def script(job):
        try:
            await job.step(fails)
        except ValueError as error:
            return [type(error).__name__, str(error)]

    assert (await run(script)).result == ["ValueError", "odd False"]


async def test_a_year_with_a_failure_each_month_in_and_outside_steps(run, act, seen):
    outside = set()

    async def script(job):
        for month in range(12):
            await job.step(act, month, failures=1)
            if month not in outside:
                outside.add(month)
                raise OSError("503")
            await job.wait("30 days")
        return job.context.attempt

    assert (await run(script, "370 days")).result == 25
    assert seen == [*range(12)]


async def test_retry_later_uses_no_attempt(cron, run, clock, seen):
    began = clock.now

    async def limited():
        seen.append(clock.now - began)
        if len(seen) < 6:
            raise RetryLater("90")

    async def script(job):
        await job.step(limited)
        if clock.now < began + timedelta(minutes=30):
            raise RetryLater(until=began + timedelta(minutes=30))

    record = await run(script)
    assert seen == [timedelta(seconds=90 * number) for number in range(6)]
    assert (record.state, record.attempts, record.finished_at) == ("succeeded", 1, began + timedelta(minutes=30))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RetryLater(-1), "negative"),
        (lambda: RetryLater(1.8e9), "limit of a year"),
        (lambda: RetryLater(until=datetime(2999, 1, 1, tzinfo=UTC)), "limit of a year"),
        (lambda: RetryLater(until=datetime(2026, 1, 2)), "naive"),  # noqa: DTZ001
        (RetryLater, "either a delay"),
    ],
)
async def test_a_bad_delay_fails_the_job_and_says_why(run, make, message):
    async def script(_job=None):
        raise make()

    for record in [await run(script), await run(lambda job: job.step(script))]:
        assert (record.state, record.attempts, message in record.error) == ("failed", 1, True)


async def test_a_step_s_timeout_is_its_failure_and_its_thread_is_waited_for(run, seen):
    @step(timeout="10ms", max_attempts=2)
    def slow():
        seen.append("began")
        threading.Event().wait(0.05)
        seen.append("ended")

    async def script(job):
        try:
            await job.step(slow)
        except TimeoutError as error:
            return str(error)

    assert "slow ran for longer than its timeout" in (await run(script)).result
    assert seen == ["began", "ended"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_atempts": 3}, "max_attempts"),
        ({"max_attempts": "3"}, "whole number"),
        ({"backoff": []}, "at least one"),
        ({"backoff": ["1m", "soon"]}, "backoff of step"),
        ({"backoff": lambda attempt: 1}, "the attempt and the error"),
        ({"give_up_on": "Refused"}, "class of exceptions"),
        ({"atomic": "yes"}, "Give True"),
        ({"timeout": 0}, "zero"),
    ],
)
def test_a_bad_option_fails_at_import(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        step(**options)(print)


async def test_a_decorated_step_is_callable_and_its_name_outlives_a_renaming(cron, clock, run, seen):
    @step(name="charge")
    def old(number):
        seen.append(number)
        return number

    async def script(job, function):
        result = await job.step(function, 1)
        await job.wait("2h")
        return result

    record = await run(partial(lambda function, job: script(job, function), old))
    Flow.script = lambda job: script(job, step(name="charge")(lambda number: -number))
    await clock.advance("1h")
    assert (await cron.jobs.result(record.id), old(2), seen) == (1, 2, [1, 2])


@pytest.mark.parametrize("return_exceptions", [False, True])
async def test_steps_in_flight_are_saved_before_one_is_tried_again(run, act, seen, return_exceptions):
    async def branch(job, label, **how):
        return [await job.step(act, label, **how), await job.step(act, label * 2)]

    async def script(job):
        branches = branch(job, "a", failures=2), branch(job, "b", pause=0.05), job.step(act, "c")
        results = await asyncio.gather(*branches, return_exceptions=return_exceptions)
        seen.append("joined")
        return results

    assert (await run(script)).result == [["a", "aa"], ["b", "bb"], "c"]
    assert sorted(seen) == ["a", "aa", "b", "bb", "c", "joined"]


async def test_a_task_group_hears_of_a_failure_after_the_steps_in_flight(run, act, seen):
    async def refuse():
        raise JobFailed("no seat")

    async def script(job):
        done = []

        async def branch():
            done.append(await job.step(act, "charge", failures=1, pause=0.02))
            done.append(await job.step(act, "never"))

        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(job.step(refuse))
                group.create_task(branch())
        except* JobFailed:
            for label in done:
                await job.step(act, f"undo {label}")
        await job.wait(1)
        return done

    assert (await run(script)).result == ["charge"]
    assert seen == ["charge", "undo charge"]


async def test_a_branch_that_gather_left_running_is_finished(run, act, seen):
    async def branch(job):
        await job.step(act, "first", pause=0.02)
        await job.step(act, "second", failures=1)

    async def script(job):
        try:
            await asyncio.gather(job.step(act, "down", failures=9), branch(job))
        except OSError:
            return "handled"

    assert ((await run(script)).result, seen) == ("handled", ["first", "second"])


async def test_a_semaphore_may_bound_the_branches(run, act, seen):
    async def script(job):
        places = asyncio.Semaphore(2)

        async def one(number):
            async with places:
                return await job.step(act, number, failures=number % 3 == 1, pause=0.001 * (number % 2))

        return await asyncio.gather(*map(one, range(10)))

    assert ((await run(script)).result, sorted(seen)) == ([*range(10)], [*range(10)])


@pytest.mark.parametrize("fails_at", [2, 4, 6])
async def test_a_loop_over_a_query_stops_rather_than_skip(cron, clock, run, seen, fails_at):
    down = {fails_at}

    async def charge(invoice):
        if invoice in down:
            down.clear()
            raise OSError("503")
        seen.append(invoice)

    async def script(job):
        for invoice in [each for each in range(1, 7) if each not in seen]:
            await job.step(charge, invoice)

    record = await run(script)
    assert (record.state, seen) == ("failed", [*range(1, fails_at)])
    assert all(words in record.error for words in ("step(charge)", "get them from a step", "anyway=True"))
    await cron.jobs.retry(record.id, anyway=True)
    await clock.advance()
    assert ((await cron.jobs.get(record.id)).state, seen) == ("succeeded", [1, 2, 3, 4, 5, 6])


@pytest.mark.parametrize(
    "loop",
    [
        lambda job, items, work: asyncio.gather(*[job.step(work, item) for item in items]),
        lambda job, items, work: asyncio.gather(*map(partial(job.step, work), items)),
        lambda job, items, work: asyncio.gather(*[job.step((lambda item: lambda: work(item))(i)) for i in items]),
        lambda job, items, work: job.context.gather([Echo(label=item) for item in items]),
    ],
)
async def test_items_in_another_order_get_their_own_results_and_other_items_fail(run, seen, loop):
    def work(item):
        seen.append(item)
        return item

    async def script(lists, job):
        items = lists[job.context.now >= start + timedelta(seconds=1)]
        results = await loop(job, items, work)
        await job.wait(1)
        return results

    start = (await run(lambda job: asyncio.sleep(0), 0)).created_at
    record = await run(lambda job: script(["abc", "cab"], job), 1)
    assert record.result == ["c", "a", "b"]
    start += timedelta(seconds=1)
    record = await run(lambda job: script(["d", "e"], job), 1)
    assert (record.state, "Journal mismatch" in record.error, "e" in seen) == ("failed", True, False)
    assert len(seen) == len(set(seen))


class Echo(Job, name="steps: echo"):
    label: str

    async def run(self) -> str:
        return self.label


async def test_two_calls_that_change_places_get_their_own_results(run, act, seen):
    async def script(job):
        first, second = ("a", "b") if job.context.attempt == 1 else ("b", "a")
        results = [await job.step(act, first), await job.step(act, second)]
        await job.step(act, "last", failures=1)
        return results

    assert ((await run(script)).result, seen) == (["b", "a"], ["a", "b", "last"])


async def test_a_call_in_no_loop_keeps_its_result_whatever_its_arguments(run, act, seen):
    async def script(job):
        first = await job.step(act, str(uuid4()))
        both = await asyncio.gather(job.step(act, str(uuid4())), job.step(act, str(uuid4()), pause=0.01))
        await job.wait(1)
        return [first, *both]

    assert (await run(script)).result == seen
    assert len(seen) == 3


async def test_a_step_with_new_arguments_at_each_attempt_runs_out_of_attempts(run, act):
    record = await run(lambda job: job.step(act, uuid4(), failures=9))
    assert (record.state, len(act.tries)) == ("failed", 3)


async def test_what_is_no_plain_data_is_not_compared(run, seen):
    async def script(job):
        for number in range(2):
            await job.step(lambda _session, number: seen.append(number), object(), number)
            await job.wait(1)

    assert ((await run(script)).state, seen) == ("succeeded", [0, 1])


async def test_the_harness_shows_a_loop_over_a_set(run, act, seen):
    async def script(order, job):
        for customer in order(job.customers):
            await job.step(act, customer)
            await job.wait(1)

    record = await run(lambda job: script(iter, job), customers=set("abcdefgh"))
    assert (record.state, "sort a set" in record.error) == ("failed", True)
    assert len(seen) == len(set(seen))
    assert (await run(lambda job: script(sorted, job), customers=set("ijk"))).state == "succeeded"


async def test_a_branch_that_never_comes_to_its_step_fails_the_attempt(run, act, monkeypatch):
    async def script(job):
        async def late():
            await asyncio.sleep(60 * (job.context.attempt > 1))
            await job.step(act, "saved")

        await asyncio.gather(late(), job.step(act, "flaky", failures=1))

    monkeypatch.setattr(flight, "LONGEST_SILENCE", 0.02)
    record = await run(script)
    assert (record.state, "has come to no step" in record.error) == ("failed", True)


async def test_equal_calls_in_branches_keep_their_results_whichever_branch_comes_first(run, seen):
    tokens = iter("ab")

    async def script(job):
        has_called = asyncio.Event()

        async def branch(goes_first):
            await (asyncio.sleep(0) if goes_first else has_called.wait())
            has_called.set()
            return await job.step(next, tokens)

        seen.append(await asyncio.gather(branch(not seen), branch(bool(seen))))
        await job.wait(1)

    assert (await run(script)).state == "succeeded"
    assert seen == [["a", "b"], ["a", "b"]]


async def test_a_task_group_is_no_loop(run, act, seen):
    async def script(job):
        async with asyncio.TaskGroup() as group:
            group.create_task(job.step(act, uuid4().hex))
        await job.wait(1)

    assert ((await run(script)).state, len(seen)) == ("succeeded", 1)


@pytest.mark.parametrize("write", [lambda job: Flow().schedule(delay="1 day"), lambda job: job.step(int)])
@pytest.mark.parametrize("in_branch", [False, True])
async def test_losing_the_job_is_no_failure_for_run_to_handle(run, rows, seen, write, in_branch):
    async def script(job):
        await rows("update {schema}.jobs set token = gen_random_uuid()")
        await rows("insert into {schema}.job_leases select token, token, '2100-01-01' from {schema}.jobs")
        with suppress(Exception):
            await (asyncio.gather(write(job), return_exceptions=True) if in_branch else write(job))
        seen.append("went on")

    assert ((await run(script)).state, seen) == ("running", [])
