"""Feeds the parser mangled text, with memory and CPU time capped: `python -m tests.schedule.fuzzing COUNT SEED`."""

import random
import re
import resource
import signal
import sys
from datetime import UTC, datetime
from pathlib import Path

from elements_cron.schedule import ScheduleError, parse_duration, parse_schedule
from elements_cron.schedule.reading.syntax.grammar import vocabulary

MOST_BYTES = 2**30
# Several times the worst that was seen, as a busy machine inflates CPU time too.
MOST_SECONDS_EACH = 10

EXPRESSIONS = [
    *("DTSTART;TZID=Asia/Tokyo:20270301T083000 RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,TH;COUNT=5 EXDATE:20270304",),
    *("FREQ=MONTHLY;BYDAY=-1FR,2MO;BYSETPOS=1;UNTIL=20300101T000000Z", "FREQ=MINUTELY;INTERVAL=7;BYHOUR=9;BYMONTH=2"),
    *("FREQ=YEARLY;BYWEEKNO=53;BYYEARDAY=1;WKST=SU in Europe/Berlin", "CRON_TZ=UTC */5 9-17 15W 2 *", "0 0 L * 5#2"),
    *("DTSTART;TZID=GMT Standard Time:20270301T083000\nRDATE:20270401,20270402T090000Z/PT1H", "2027-03-12T09:00+02:00"),
    *("BEGIN:VEVENT\nUID:1\nDTSTART:20270301T083000Z\nRRULE:FREQ=DAILY\nEXDATE:20270302T083000Z\nEND:VEVENT",),
    *("0 15 10 ? * 6L 2027", "cron(5 20 ? * 4 *)", "H(0-9)/2 H * * *", "Mon..Fri 2027-*-01..07 9:0/5:30", "*-2~3"),
]
ODD = [
    *"0159-/,;:.*?#()=~@\"'\n\0",
    "00",
    "31",
    "53",
    "366",
    "9999",
    "1.5",
    "9" * 30,
    "\N{FULLWIDTH DIGIT FIVE}",
    "\u0130",
]


def mangled(chance, texts, words):
    pieces = re.findall(r"[a-zA-Z]+|[0-9]+|.", chance.choice(texts))
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(pieces))
        stop = start + chance.randint(0, 3)
        repeated = pieces[start:stop] * chance.choice([2, 2, 2, 2, 80])
        choices = [[], [f" {chance.choice(words)} "], [chance.choice(ODD)], [f" {chance.choice(texts)} "], repeated]
        pieces[start:stop] = chance.choice(choices)
    return "".join(pieces)


def try_out(text):
    for read in (parse_duration, lambda text: parse_schedule(text, "Europe/Berlin", holidays="US")):
        try:
            schedule = read(text)
        except ScheduleError as error:
            assert str(error).endswith((".", "?"))
            schedule = None
    if schedule:
        again, now = parse_schedule(schedule.describe()), datetime(2027, 1, 13, tzinfo=UTC)
        assert (again, again.next_after(now)) == (schedule, schedule.next_after(now))
    return bool(schedule)


def main(count, seed):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    lines = [
        line for file in sorted(Path(__file__).parent.rglob("*.txt")) for line in file.read_text().splitlines()[1:]
    ]
    texts = [line.split(" => ")[0] for line in lines] + EXPRESSIONS * 20
    chance, words, read = random.Random(seed), [each[0] for each in vocabulary().spellings.values() if each], 0
    for _ in range(count):
        text = mangled(chance, texts, words)
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS_EACH)
        try:
            read += try_out(text)
        except BaseException as error:
            error.add_note(f"The text was {text!r}")
            raise
    print(read)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
