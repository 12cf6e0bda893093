"""Polling with backoff. Between polls the job holds no worker, and a deploy does not lose it.

The rep's page follows the job's stream.
"""

from uuid import UUID

from elements_cron import JobFailed, transaction

from crm import warehouse
from crm.mail import MailingJob

MOST_POLLS = 12


class WatchExport(MailingJob):
    export_id: UUID
    rep_id: int

    async def run(self) -> None:
        # After each wait this starts again from the top. Finished steps return what they returned before.
        for poll in range(MOST_POLLS):
            if await self.step(warehouse.is_ready, self.export_id):
                return await self.step(self.announce)
            await self.context.emit({"polls": poll + 1})  # Once, however often this line is replayed.
            await self.wait(2**poll, reason="export is not ready")
        raise JobFailed(f"The export was not ready after {MOST_POLLS} polls.")

    async def announce(self) -> None:
        await self.send(self.rep_id, "Your export is ready", "Download it from your page.")


async def start(rep_id: int) -> None:
    async with transaction():
        export_id = await warehouse.request_export(rep_id)
        await WatchExport(export_id=export_id, rep_id=rep_id).schedule(key=str(export_id))
