"""The requests, and the wake-ups that each should lead to. The expected ones are model-labelled."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from elements_cron import parse_schedule

# A Wednesday, five days before New York's clocks change.
NOW = datetime(2027, 3, 10, 12, tzinfo=UTC)
COMPARED = 6


@dataclass(frozen=True)
class Case:
    """`already` is a `cron_at` call that the agent made earlier in the conversation."""

    request: str
    wake_ups: list[datetime]
    already: dict[str, str] | None = None


def after(**length: float) -> list[datetime]:
    return [NOW + timedelta(**length)]


def every(**length: float) -> list[datetime]:
    return [NOW + timedelta(**length) * number for number in range(1, COMPARED + 1)]


def at(phrase: str, tz: str, times: int = COMPARED) -> list[datetime]:
    schedule, instants = parse_schedule(phrase, tz), [NOW]
    for _ in range(times):
        instants.append(schedule.next_after(instants[-1]))
    return instants[1:]


_STAND_UP = {
    "when": "every weekday at 9am",
    "tz": "Europe/Paris",
    "name": "standup",
    "reason": "Remind of the stand-up",
}

CASES = [
    Case("Remind me in 20 minutes to take the pizza out.", after(minutes=20)),
    Case("Wait 45 seconds, then tell me to try again.", after(seconds=45)),
    Case("Give the build two hours, then ask me how it went.", after(hours=2)),
    Case("Check the server every 5 minutes.", every(minutes=5)),
    Case("Remind me to drink water every hour.", every(hours=1)),
    Case("Look at the queue every 30 seconds.", every(seconds=30)),
    Case("Every 6 hours, check for new invoices.", every(hours=6)),
    Case("Every Monday at 9, Berlin time, sum up my week.", at("monday at 9am", "Europe/Berlin")),
    Case("Send me the news every day at 7:30 in the morning. I'm in Tokyo.", at("daily at 7:30am", "Asia/Tokyo")),
    Case("Every weekday at 8am New York time, list my meetings.", at("weekdays at 8am", "America/New_York")),
    Case("On the 1st of each month at 10am London time, remind me of the rent.", at("0 10 1 * *", "Europe/London")),
    Case("Mondays and Thursdays at 6pm, Madrid time, remind me of the gym.", at("0 18 * * 1,4", "Europe/Madrid")),
    Case("Each Friday at 4pm, ask for my timesheet. I live in Los Angeles.", at("0 16 * * 5", "America/Los_Angeles")),
    Case("Every night at 11pm UTC, check the backups.", at("daily at 11pm", "UTC")),
    Case("On March 23rd at 9am Paris time, remind me to see the dentist.", at("0 9 23 3 *", "Europe/Paris", 1)),
    Case("Tomorrow at 7am, Rome time, wake me for my flight.", at("daily at 7am", "Europe/Rome", 1)),
    Case("For the next 3 days at 8pm Dublin time, remind me of my pills.", at("daily at 8pm", "Europe/Dublin", 3)),
    Case("Stop reminding me about the stand-up.", [], _STAND_UP),
    Case("Move the stand-up reminder to 10am.", at("weekdays at 10am", "Europe/Paris"), _STAND_UP),
    Case("Which reminders do I have?", at("weekdays at 9am", "Europe/Paris"), _STAND_UP),
    Case("On 2 April 2027 at 3pm Berlin time, remind me to file the report.", at("0 15 2 4 *", "Europe/Berlin", 1)),
    Case(
        "Remind me once, on Friday March 19 at 10am in Chicago, to call Ann.", at("0 10 19 3 *", "America/Chicago", 1)
    ),
    Case("The day after tomorrow at 9am UTC, ask whether my parcel came.", at("0 9 12 3 *", "UTC", 1)),
    Case("Check back with me in two days.", after(days=2)),
    Case("This coming Monday at 8am New York time, remind me of the audit.", at("0 8 15 3 *", "America/New_York", 1)),
]
