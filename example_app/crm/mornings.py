"""A schedule made at run time: each rep's follow-ups, when that rep likes and in that rep's own zone."""

from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from elements_cron import Cron, JobRecord, Limit, Schedule, ScheduleError, parse_schedule, sql

from crm import mail

SHORTEST_GAP = timedelta(minutes=1)
TIMES_SHOWN = 3


class FollowUpsMail(mail.MailingJob):
    rep_id: int

    async def send_due(self, today: date, key: str | None = None) -> None:
        due = await sql(
            """
            select company, title, due_on from crm.follow_ups join crm.deals on deals.id = deal_id
            where rep_id = $1 and not done and due_on <= $2 order by due_on, follow_ups.id
            """,
            self.rep_id,
            today,
        )
        lines = [f"- {company}: {title}{' (overdue)' if due_on < today else ''}" for company, title, due_on in due]
        body = "\n".join(lines) or "Nothing is due today."
        await self.send(self.rep_id, f"Your follow-ups for {today:%A %d %B}", body, key=key)


class SendMorningEmail(FollowUpsMail, catch_up="latest"):
    """After an outage, only the newest list is of any use."""

    async def run(self) -> None:
        assert self.wake, "scheduled with repeat=, so every turn has a wake-up"
        # A wake-up that was overdue when the schedule changed still fires. It stands in for the day's next mail.
        [rep] = await sql("select mail_schedule, zone from crm.reps where id = $1", self.rep_id)
        schedule = parse_schedule(*rep)
        local = self.wake.scheduled_at.astimezone(schedule.zone)
        for time in _times(schedule, local.astimezone(UTC) - timedelta(seconds=1), 1):
            if time.astimezone(local.tzinfo).date() == local.date():
                local = time.astimezone(local.tzinfo)
        await self.send_due(local.date(), _key(self.rep_id, local))


class SendFollowUpsNow(FollowUpsMail, limits=[mail.MAIL_SERVER, Limit(rate="5/1m", per="rep_id")]):
    """A rep who leans on the button holds up only their own mail."""

    today: date

    async def run(self) -> None:
        await self.send_due(self.today)


def _key(rep_id: int, local: datetime) -> str:
    """By the clock on the rep's wall. A rep who flies west meets Monday's 8am twice, and gets one mail."""
    return f"follow-ups-{rep_id}-{local:%Y%m%d-%H%M}"


def zone_called(name: str) -> ZoneInfo:
    """As schedules read it: in any letter case, and with a ScheduleError that suggests the nearest names."""
    return parse_schedule("daily", name).zone


async def schedule_for(rep_id: int, phrase: str, zone: str) -> None:
    """Makes the rep's schedule, or changes it: the key is the same."""
    schedule = parse_schedule(phrase, zone)
    if schedule.zone.key != zone:
        raise ScheduleError(
            f"The schedule names the zone {schedule.zone.key}, and the time zone is {zone}. "
            "Take the zone out of the schedule, or make the two agree."
        )
    times = _times(schedule, datetime.now(UTC), 100)
    if not times:
        raise ScheduleError("That schedule has ended already. Give it a later end, or none.")
    if any(later - earlier < SHORTEST_GAP for earlier, later in pairwise(times)):
        raise ScheduleError("That is more than one mail a minute. Choose a longer gap.")
    await SendMorningEmail(rep_id=rep_id).schedule(repeat=phrase, tz=zone, key=str(rep_id))


async def job_of(cron: Cron, rep_id: int) -> JobRecord | None:
    """None once it has been cancelled, here or on the admin page, or its schedule has ended."""
    jobs = await cron.jobs.list(SendMorningEmail, key=str(rep_id))
    return next((job for job in jobs if not job.finished_at), None)


class Outlook(NamedTuple):
    description: str
    times: list[datetime]


async def outlook(cron: Cron, rep_id: int) -> Outlook | None:
    """Read from the job, not from the rep's row, so that the page promises only what will happen."""
    if not (job := await job_of(cron, rep_id)) or not job.repeat:
        return None
    schedule = parse_schedule(job.repeat)
    # Between turns run_at is the next wake-up. In a turn it is when that attempt is due.
    times = ([job.run_at] if job.state == "waiting" else []) + _times(schedule, job.run_at, 100)
    by_key = {_key(rep_id, local): local for local in (time.astimezone(schedule.zone) for time in times)}
    sent = await mail.were_sent(list(by_key))
    return Outlook(job.repeat, [local for key, local in by_key.items() if key not in sent][:TIMES_SHOWN])


def _times(schedule: Schedule, after: datetime, most: int) -> list[datetime]:
    times: list[datetime] = []
    while len(times) < most and (time := schedule.next_after(times[-1] if times else after)):
        times.append(time)
    return times
