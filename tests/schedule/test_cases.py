import json
from datetime import datetime
from pathlib import Path

import pytest

from elements_cron.schedule import ScheduleError, count_ticks, latest_tick, parse_schedule


def cases(name):
    loaded = [json.loads(line) for line in Path(__file__).with_name(name).read_text().splitlines()]
    return [pytest.param(case, id=case["phrase"]) for case in loaded]


@pytest.mark.parametrize("case", cases("schedules.jsonl"))
def test_a_phrase_and_its_description_give_the_listed_ticks(case):
    schedule = parse_schedule(case["phrase"], tz=case["tz"])
    described = parse_schedule(schedule.describe())
    after = datetime.fromisoformat(case["after"])
    ticks = [datetime.fromisoformat(tick) for tick in case["next"]]

    assert described == schedule
    assert [schedule.next_after(instant) for instant in [after, *ticks[:-1]]] == ticks
    assert [described.next_after(instant) for instant in [after, *ticks[:-1]]] == ticks
    assert [latest_tick(schedule, tick) for tick in ticks] == ticks
    assert count_ticks(schedule, after, ticks[-1]) == len(ticks)


@pytest.mark.parametrize("case", cases("refusals.jsonl"))
def test_a_refusal_shows_the_phrase_a_caret_and_a_repair(case):
    with pytest.raises(ScheduleError) as caught:
        parse_schedule(case["phrase"])

    cause, phrase, caret, repair = str(caught.value).split("\n")
    assert cause.startswith(f'"{case["phrase"]}" ')
    assert phrase == f"    {case['phrase']}"
    assert caret.strip() == "^"
    assert repair.endswith((".", "?"))
