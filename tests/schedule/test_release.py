"""Today's reading of generated phrases against the first release's."""

import inspect
import json
import random
import re
from datetime import datetime
from pathlib import Path

from elements_cron.schedule import ScheduleError, count_ticks, latest_tick, parse_schedule
from tests.release.releases import FIRST
from tests.schedule.examples import CLAUSES, seeded

PHRASES = 20 * seeded.max_examples
# Each zone, and an instant shortly before its clock changes.
PLACES = [
    ("UTC", "2028-02-28T10:07:31Z"),
    ("America/New_York", "2027-03-14T06:20:00Z"),
    ("Europe/Berlin", "2027-10-30T23:45:00Z"),
    ("Australia/Lord_Howe", "2027-10-02T14:00:00Z"),
]
# Any word of a line may stand for any other.
ALIKE = """
    every each per
    monday mon tues wednesdays thur fri saturday's sun weekday weekdays weekends
    january feb mar may june sept oct december
    second seconds s sec minute minutes m min hour hours h hrs day days d week weeks wk month months mo quarter year
    secondly hourly daily everyday nightly weekly fortnightly monthly quarterly annually half-hourly
    first second third fifth last final penultimate 1st 2nd 3rd 13th 29th 31st twenty-first
    0 1 2 3 5 10 12 15 20 30 45 two six twelve fifteen thirty forty-five
    9am 5pm 12am 12pm 2:30am 11p 09:00 17:30 6:15 23:59:59 noon midnight 930pm
    morning afternoons evening night
    to through thru until till -
    and , & plus
    of in during
    except excluding skipping
    starting beginning from effective
"""


def ticks_of(phrase, zone, start):
    """Runs on both releases."""
    try:
        schedule = parse_schedule(phrase, zone)
    except ScheduleError:
        return None
    ticks = [first := datetime.fromisoformat(start)]
    while len(ticks) < 8 and ticks[-1]:
        ticks.append(schedule.next_after(ticks[-1]))
    count = count_ticks(schedule, first, first.replace(month=12, day=1))
    return [schedule.describe(), count, *map(str, [latest_tick(schedule, first), *ticks])]


def on_the_release(cases):
    program = f"""
import json, sys
from datetime import datetime
from elements_cron.schedule import ScheduleError, count_ticks, latest_tick, parse_schedule
{inspect.getsource(ticks_of)}
print(json.dumps([ticks_of(*case) for case in json.load(sys.stdin)]))
"""
    return json.loads(FIRST.python("-c", program, stdin=json.dumps(cases)))


def known_phrases(*names):
    lines = [line for name in names for line in (Path(__file__).parent / name).read_text().splitlines()[1:]]
    return [line.split(" => ")[0] for line in lines]


def generated(chance, known, clauses):
    alike = {word: line.split() for line in ALIKE.splitlines() for word in line.split()}
    if chance.random() < 0.5:
        phrase = " ".join(chance.choices(clauses, k=chance.randint(1, 4)))
    else:
        phrase = " ".join([chance.choice(known), *chance.choices(clauses, k=chance.randint(0, 1))])
    return re.sub(r"\S+", lambda word: chance.choice(alike.get(word[0], [word[0]]) + [word[0]] * 9), phrase)


def test_whatever_the_release_reads_keeps_its_description_and_its_ticks():
    chance, known = random.Random(1), known_phrases("readings.txt", "unreadable.txt")
    cases = [(generated(chance, known, CLAUSES), *chance.choice(PLACES)) for _ in range(PHRASES)]
    read = {case: ticks for case, ticks in zip(cases, on_the_release(cases), strict=True) if ticks}

    assert len(read) > PHRASES / 5
    assert [(case, ticks, now) for case, ticks in read.items() if (now := ticks_of(*case)) != ticks] == []
