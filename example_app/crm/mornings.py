"""A schedule made at run time: each rep's follow-ups, at 8am in that rep's own zone."""

from elements_cron import Job, sql

from crm import mail


class SendMorningEmail(Job):
    rep_id: int

    async def run(self) -> None:
        assert self.wake, "scheduled with repeat=, so every turn has a wake-up"
        today = self.wake.scheduled_at.date()  # In the rep's zone.
        due = await sql(
            """
            select company, title, due_on from crm.follow_ups join crm.deals on deals.id = deal_id
            where rep_id = $1 and not done and due_on <= $2 order by due_on, follow_ups.id
            """,
            self.rep_id,
            today,
        )
        lines = [f"- {company}: {title}{' (overdue)' if due_on < today else ''}" for company, title, due_on in due]
        await mail.send(
            self.rep_id,
            f"Your follow-ups for {today:%A %d %B}",
            "\n".join(lines) or "Nothing is due today.",
            key=self.wake.idempotency_key,
        )


async def schedule_for(rep_id: int, zone: str) -> None:
    """Makes the rep's schedule, or changes it: the key is the same."""
    await SendMorningEmail(rep_id=rep_id).schedule(repeat="every day at 8am", tz=zone, key=str(rep_id))
