"""The five tools, as a model uses them, with time travel."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from tests.agents.provider import call


async def test_cron_begins_a_turn_at_each_interval_until_it_is_cancelled(chat, clock, provider):
    chat = chat()
    await chat.tell(
        "Watch the queue.", call("cron", interval_seconds=300, reason="check the queue", name="cron"), "Watching."
    )
    assert chat.last.texts("result") == [
        "Timer set. 'cron': every 5 minutes, until it is cancelled. Next wake-up: Thursday 2026-03-26 12:05:00 UTC. "
        "Reason: check the queue"
    ]
    provider.will_say("3 waiting", "", [call("cancel_cron", name="cron")], "Empty, so I stopped.")
    await clock.advance("1h")
    assert chat.replies == ["Watching.", "3 waiting", "Empty, so I stopped."]
    assert len(chat.wake_ups) == 3
    assert "Thursday 2026-03-26 12:10:00 UTC. Reason: check the queue\nDo that work now" in chat.wake_ups[1]
    assert chat.last.texts("user")[0] == "Watch the queue."
    assert "3 waiting" in chat.last.texts("assistant")
    await chat.tell("Still there?", "Yes.")
    assert chat.replies[-1] == "Yes."


async def test_cron_at_keeps_to_the_wall_clock_across_a_clock_change(chat, clock):
    chat = chat()
    [result] = await chat.results_of(call("cron_at", hour=9, tz="europe/berlin", reason="news"))
    assert "every day at 09:00 in Europe/Berlin" in result
    assert "Next wake-up: Friday 2026-03-27 09:00:00 Europe/Berlin" in result
    await clock.advance("1 day")
    assert (await chat.record()).run_at == datetime(2026, 3, 28, 8, tzinfo=UTC)
    await clock.advance("1 day")
    assert (await chat.record()).run_at == datetime(2026, 3, 29, 7, tzinfo=UTC)
    await clock.advance("1 day")
    assert "Sunday 2026-03-29 09:00:00 Europe/Berlin" in chat.wake_ups[2]


async def test_a_one_off_reminder_fires_once_and_can_be_set_again(chat, clock):
    chat = chat()
    for count in (1, 2):
        [result] = await chat.results_of(call("cron_at", hour=18, tz="UTC", max_fires=1, reason="pills"))
        assert result.startswith("Timer set.") and "once only" in result
        await clock.advance("3 days")
        assert len(chat.wake_ups) == count
    assert await chat.results_of(call("list_timers")) == ["You have no timers."]


async def test_a_wake_up_can_set_its_own_one_off_reminder_again(chat, clock, provider):
    chat, snooze = chat(), call("cron_at", hour=18, tz="UTC", max_fires=1, reason="pills")
    await chat.results_of(snooze)
    provider.will_say(snooze)
    await clock.advance("5 days")
    assert len(chat.wake_ups) == 2


async def test_named_timers_stand_side_by_side_and_a_result_says_what_it_replaced(chat, clock):
    chat = chat()
    *_, replacing, listing = await chat.results_of(
        call("cron", interval_seconds=3600, name="deploy", reason="watch"),
        call("cron_at", when="fridays at 9am", tz="UTC", name="week", reason="sum up", max_fires=3),
        call("cron", interval_seconds=36000, name=" Deploy ", reason="glance"),
        call("list_timers"),
    )
    assert "'deploy': every 10 hours" in replacing.partition("It replaced")[0]
    assert "'deploy': every 1 hour" in replacing.partition("It replaced")[2]
    assert sorted(listing.splitlines()[1:]) == [
        "'deploy': every 10 hours, until it is cancelled. Next wake-up: Thursday 2026-03-26 22:00:00 UTC. "
        "Reason: glance",
        "'week': every friday at 09:00, 3 more times. Next wake-up: Friday 2026-03-27 09:00:00 UTC. Reason: sum up",
    ]
    await clock.advance("21h")
    assert [prompt.split("'")[1] for prompt in chat.wake_ups] == ["deploy", "deploy", "week"]
    [cancelled] = await chat.results_of(call("cancel_cron", name="DEPLOY"))
    assert cancelled.startswith("Cancelled the timer 'deploy'")
    [cancelled] = await chat.results_of(call("cancel_cron"))
    assert cancelled.startswith("Cancelled the timer 'week'")


async def test_polling_with_backoff_is_one_turn_and_repeats_no_check(chat, clock, provider):
    checks = []

    async def status() -> str:
        checks.append(clock.now - began)
        return "live" if len(checks) == 3 else "building"

    chat, began = chat(settings={"tools": [status]}), clock.now
    first, second = call("wait", seconds=30, reason="building"), call("wait", seconds=60)
    await chat.tell("Watch the deploy.", call("status"), first, call("status"), [second, call("status")], "Live.")
    record = await chat.record()
    assert (record.state, record.reason, record.run_at) == ("waiting", "building", began + timedelta(seconds=30))
    await clock.advance(89)
    assert chat.replies == []
    await clock.advance(1)
    assert checks == [timedelta(seconds=seconds) for seconds in (0, 30, 90)]
    assert chat.replies == ["Live."]
    assert len(provider.requests) == 5
    assert chat.last.texts("result")[1].startswith("Waited 30 seconds, until Thursday 2026-03-26 12:00:30 UTC.")


async def test_a_single_delay_with_affinity(chat, clock):
    chat = chat()
    await chat.tell("In an hour, say tea.", call("wait", seconds=3600, preserveWorkerAffinity=True), "Tea.")
    await clock.advance(3599)
    assert chat.replies == []
    await clock.advance(1)
    assert chat.replies == ["Tea."]


async def test_a_timer_that_falls_due_in_a_wait_fires_once_after_it(chat, clock):
    chat = chat()
    await chat.tell("Both.", [call("cron", interval_seconds=60), call("wait", seconds=200)], "Waited.", "Woken.")
    await clock.advance(200)
    assert chat.replies == ["Waited.", "Woken."]


async def test_two_reminders_with_no_name_both_fire(chat, clock):
    chat = chat()
    whens = ("tomorrow at 9am", "2026-03-28 09:00", "march 29 2026 at 9am", "Today at 6pm")
    await chat.results_of(*(call("cron_at", when=when, tz="Asia/Dubai", reason="call") for when in whens))
    await clock.advance("400 days")
    assert [prompt.split()[7] for prompt in chat.wake_ups] == [f"2026-03-{day}" for day in (26, 27, 28, 29)]


@pytest.mark.parametrize(
    ("arguments", "repair"),
    [
        ({"when": "march 26 at 11:55am", "max_fires": 1}, "would next come in 2027. If it has just passed"),
        ({"when": "thursday march 27 at 9am", "max_fires": 1}, "Correct the weekday or the date"),
        ({"when": "thursday march 27 at 9am"}, "Correct the weekday or the date"),
        ({"when": "thursday march 27 2026 at 9am"}, "is a friday"),
        ({"when": "today at 9am"}, "is over, since it is 2026-03-26 12:00"),
        ({"when": "in 20 minutes"}, "call wait"),
    ],
)
async def test_a_one_off_that_can_t_be_meant_goes_back_to_the_model(chat, arguments, repair):
    result, listing = await chat().results_of(call("cron_at", tz="UTC", **arguments), call("list_timers"))
    assert (repair in result, "at=" in result or "delay=" in result, listing) == (True, False, "You have no timers.")


async def test_wake_ups_keep_their_distance_however_the_timers_were_set(chat, clock, provider):
    chat, times = chat(shortest_interval="10m"), []
    ones = [call("cron_at", when=f"2026-03-26 13:0{minute}", tz="UTC") for minute in range(4)]
    await chat.results_of(*ones, call("cron_at", when="every hour at :30; every second on sundays", tz="UTC"))
    provider.answer = lambda request: times.append(clock.now) or "ok"
    await clock.advance("65m")
    await chat.tell("A message is not put off.")
    assert times.pop() == clock.now
    await clock.advance("40m")
    assert len(chat.wake_ups) == 6
    assert min(later - earlier for earlier, later in pairwise(times)) == timedelta(minutes=10)


async def test_wake_ups_never_push_the_user_s_words_out_and_are_cut_in_large_pieces(chat, clock, provider):
    chat = chat(history_turns=6)
    await chat.tell("My name is Ada.", call("cron", interval_seconds=60))
    await clock.advance("15m")
    assert chat.last.texts("user")[0] == "My name is Ada."
    assert [len(request.texts("user")) - 2 for request in provider.requests[2:]] == [0, 1, 2, *[3, 4, 5, 6] * 3]
