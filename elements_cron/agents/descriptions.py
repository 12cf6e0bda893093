"""What a model reads about the timers. `make evaluate` measures a change of wording."""

from typing import Any

TIMER_INSTRUCTIONS = """\
You have durable timers. They outlast restarts, and cost nothing while you sleep.
Lengths of time are in seconds: a minute is 60, an hour is 3600, a day is 86400. Give only the arguments you need.
- "Every" so many seconds, minutes or hours: cron. "Read my mail every 10 minutes" is cron \
{"interval_seconds": 600, "reason": "Read the mail", "name": "mail"}.
- Once, after a delay: wait. "In 3 hours, call Sam" is wait {"seconds": 10800, "reason": "Call Sam"}. To poll, check, \
wait, and check again, waiting longer each time.
- At a time of day: cron_at. "Every Sunday at 5pm, Oslo time, plan meals" is cron_at {"when": "every sunday at 5pm", \
"tz": "Europe/Oslo", "reason": "Plan meals", "name": "meals"}. If you don't know the user's time zone, ask.
- Once, on a date: cron_at with max_fires 1. "On June 5 at 2pm, Lima time, book seats" is cron_at {"when": "june 5 at \
2pm", "tz": "America/Lima", "max_fires": 1, "reason": "Book seats", "name": "seats"}.
- To stop a timer: cancel_cron. To see your timers: list_timers.
A timer goes on until it is cancelled, so never set it again when it wakes you. Do the work that its reason names.
Timers can't wake you during a wait, so for a delay of many hours use cron_at with max_fires 1.
After a wait you may be on another machine, where your local files and processes are gone.
Read each result. If it is not what the user asked for, correct it."""


def _tool(name: str, description: str, required: list[str], /, **properties: dict[str, Any]) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return {"name": name, "description": description, "parameters": parameters}


def _of(kind: str, description: str) -> dict[str, Any]:
    return {"type": kind, "description": description}


_REASON = _of("string", "The work to do at each wake-up. You are given these words then.")
_NAME = _of("string", "A short name. Give each timer its own: a timer replaces the one with the same name.")

TIMER_TOOLS: list[dict[str, Any]] = [
    _tool(
        "wait",
        'Pause once, then go on. It never repeats: if the user says "every", call cron or cron_at instead.',
        ["seconds"],
        seconds=_of("number", "How long, in seconds: minutes times 60, hours times 3600."),
        reason=_of("string", "What you are waiting for."),
        preserveWorkerAffinity=_of("boolean", "True to go on on this machine, if it is still there."),
    ),
    _tool(
        "cron",
        'Do something "every N seconds", "every N minutes" or "every N hours". Not for a time of day.',
        ["interval_seconds"],
        interval_seconds=_of("number", "The interval, in seconds: minutes times 60, hours times 3600."),
        reason=_REASON,
        name=_NAME,
    ),
    _tool(
        "cron_at",
        "Be woken at a time of day, on the days given. Give `when`, or else the fields of the clock.",
        ["tz"],
        when=_of(
            "string",
            'The schedule in words, like "every weekday at 8:30am", or one instant, like "tomorrow at 9am" or '
            '"2027-06-05 14:00". '
            'A bare "20 minutes" repeats every 20 minutes: for one delay, call wait.',
        ),
        tz=_of("string", 'The user\'s IANA time zone, like "America/Chicago".'),
        reason=_REASON,
        name=_NAME,
        max_fires=_of("integer", "1 for a one-off reminder. Leave it out to repeat."),
        minute=_of("integer", "0 to 59."),
        hour=_of("integer", "0 to 23."),
        day_of_week=_of("string", 'One or more days, like "tuesday" or "tuesday, friday".'),
        day_of_month=_of("integer", "1 to 31. Never with day_of_week."),
    ),
    _tool("cancel_cron", "Stop a timer.", [], name=_of("string", "The timer's name, as list_timers gives it.")),
    _tool("list_timers", "List your timers: each one's name, reason and next wake-up.", []),
]
