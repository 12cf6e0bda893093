"""A model that misbehaves is told the repair, or its turn fails with a record. The conversation goes on."""

import pytest

from elements_cron import JobFailed
from tests.agents.provider import Call, call

BERLIN = {"tz": "Europe/Berlin"}
REFUSALS = [
    (Call("wait", '{"seconds": 3'), "not valid JSON"),
    (Call("cron", "[60]"), "not a JSON object"),
    (Call("cron", "[" * 5000), "not valid JSON"),
    (call("wait", seconds=-5), "seconds is -5. Give a number of seconds from 0 to 31622400"),
    (call("wait", seconds=1e9), "Give a number of seconds from 0"),
    (call("wait", seconds=10**400), "Give a number of seconds from 0"),
    (Call("wait", '{"seconds": NaN}'), "Give a number of seconds from 0"),
    (call("wait", seconds=True), "Give a number of seconds from 0"),
    (call("wait", seconds="soon"), "Give a number of seconds from 0"),
    (call("wait", seconds=5, preserveWorkerAffinity="maybe"), "Give true or false"),
    (call("wait", seconds=5, colour=None), "wait has no argument 'colour'"),
    (call("cron", interval_seconds=9.5), "shortest interval allowed is 10 seconds"),
    (call("cron", interval_seconds=0), "shortest interval allowed is 10 seconds"),
    (call("cron", interval_seconds=60, reason="x" * 1001), "Shorten it to 1,000"),
    (call("cron", interval_seconds=60, name="x" * 900), "name"),
    (call("cron", interval_seconds=60, name="a\0b"), "name"),
    (call("cron", interval_seconds=60, name=["a"]), "Give text"),
    (call("cron_at", hour=9), "tz is required: The user's IANA time zone"),
    (call("cron_at", hour=9, tz="Berlin"), 'Did you mean "Europe/Berlin"?'),
    (call("cron_at", hour=9, tz="Mars/Olympus"), "names no known time zone"),
    (call("cron_at", **BERLIN), "No time is given"),
    (call("cron_at", hour=25, **BERLIN), "from 0 to 23"),
    (call("cron_at", hour=9.5, **BERLIN), "Give a whole number"),
    (call("cron_at", hour=9, day_of_week="someday", **BERLIN), "day_of_week"),
    (call("cron_at", hour=9, day_of_week={"day": 1}, **BERLIN), "day_of_week"),
    (call("cron_at", hour=9, max_fires=0, **BERLIN), "max_fires is 0"),
    (call("cron_at", when="every monday at 9", **BERLIN), "could mean morning or afternoon"),
    (call("cron_at", when="every second", **BERLIN), "shortest interval allowed is 10 seconds"),
    (call("cron_at", when="every day at 9am until 2026-01-01", **BERLIN), "is over"),
    (call("cancel_cron"), "No name was given. You have no timers."),
    (call("list_timers", all=True), "list_timers takes no arguments"),
    # SmolLM2 made these.
    (call("cron_at", hour=9, minute=0, day_of_week=0, day_of_month=1, max_fires=1, **BERLIN), "Give only one"),
    (call("wait", type=120), "wait has no argument 'type'. seconds is required"),
    (call("cron", interval_seconds=3600, max_fires=1), "To use max_fires, call cron_at instead"),
    (call("wait", seconds=3600, name="water"), "wait has no argument 'name'. wait takes seconds"),
    (call("cron", interval_seconds=86400, hour=9, **BERLIN), "To use tz and hour, call cron_at instead"),
    (call("cron_at", hour=9, day_of_month="March 3rd", **BERLIN), "`when`"),
]


async def test_a_bad_call_gets_its_repair_and_sets_nothing(chat, clock):
    chat = chat()
    *results, listing = await chat.results_of(*(bad for bad, _ in REFUSALS), call("list_timers"))
    for (bad, repair), result in zip(REFUSALS, results, strict=True):
        assert result.startswith("Error: nothing was done.") and repair in result, bad
    assert listing == "You have no timers."
    assert chat.replies == ["ok"]


async def test_what_is_untidy_but_clear_is_understood(chat):
    understood = [
        ({"hour": "9", "minute": 30.0, "day_of_week": " Monday ", "day_of_month": None}, "every monday at 09:30"),
        ({"hour": 9, "day_of_week": 0, "when": ""}, "every sunday at 09:00"),
        ({"hour": 9, "day_of_week": ["mon", "Friday"]}, "every monday and friday at 09:00"),
        ({"hour": 9, "day_of_week": "tuesday, friday"}, "every tuesday and friday at 09:00"),
        ({"hour": 9, "day_of_week": "weekdays"}, "every weekday at 09:00"),
        ({"when": "every weekday at 9am"}, "every weekday at 09:00"),
        ({"when": "March 3rd at 9am", "max_fires": "1"}, "once only. Next wake-up: Wednesday 2027-03-03 09:00:00"),
    ]
    results = await chat().results_of(*(call("cron_at", **fields, **BERLIN) for fields, _ in understood))
    for (fields, words), result in zip(understood, results, strict=True):
        assert words in result.splitlines()[0], fields


async def test_the_same_call_twice_sets_one_timer(chat, clock):
    chat, twice = chat(), [call("cron", interval_seconds="60", reason="look")] * 2
    _, second = await chat.results_of(*twice)
    assert second.startswith("That timer was set already")
    await clock.advance(60)
    assert len(chat.wake_ups) == 1


async def test_a_made_up_name_is_answered_with_the_real_ones(chat, clock):
    chat = chat()
    _, result = await chat.results_of(call("cron", interval_seconds=60, name="queue"), call("cancel_cron", name="job1"))
    assert "No timer is called 'job1'. Your timers:\n'queue': every 1 minute" in result
    await clock.advance(60)
    assert len(chat.wake_ups) == 1


async def test_a_timer_too_many_is_refused(chat):
    *_, last, too_many = await chat().results_of(*(call("cron", interval_seconds=60, name=n) for n in range(101)))
    assert last.startswith("Timer set.")
    assert too_many.startswith("Error") and "100" in too_many


async def test_shortest_interval_binds_both_kinds_of_timer(chat):
    results = await chat(shortest_interval="1 day").results_of(
        call("cron", interval_seconds=3600), call("cron_at", minute=0, **BERLIN), call("cron_at", hour=9, **BERLIN)
    )
    assert ["86400 seconds" in result for result in results] == [True, True, False]


async def test_an_unknown_tool_and_bad_arguments_for_the_agent_s_own(chat):
    async def status(build: int) -> str:
        return "live"

    chat = chat(settings={"tools": [status]})
    for _ in range(3):  # Each turn has the agent's retries anew.
        unknown, bad, broken = await chat.results_of(call("sleep"), call("status", build="x"), Call("status", "{"))
        assert "Unknown tool name: 'sleep'" in unknown and "'wait'" in unknown
        assert "valid integer" in bad
        assert "JSON" in broken


async def test_only_the_first_wait_of_a_reply_is_kept(chat, clock):
    chat = chat()
    await chat.tell("Wait.", [call("wait", seconds=-1), call("wait", seconds=10), call("wait", seconds=500)])
    await clock.advance(10)
    _, first, second = chat.last.texts("result")
    assert first.startswith("Waited 10 seconds")
    assert "only one wait" in second


async def test_an_endless_loop_fails_the_turn_and_the_timer_goes_on(chat, clock, provider):
    chat = chat(max_requests=3)
    with pytest.raises(JobFailed, match="no answer in 3 requests"):
        await chat.tell("Go.", call("cron", interval_seconds=60), call("list_timers"), call("list_timers"))
    assert len(provider.requests) == 3
    assert "max_requests" in (await chat.record()).error
    await clock.advance(60)
    await chat.tell("Hello?", "Hello.")
    assert chat.replies == ["ok", "Hello."]
