"""A stand-in for a slow outside service that can only be polled. An export is ready at the fourth poll."""

import csv
import io
from uuid import UUID

from elements_cron import sql

POLLS_NEEDED = 4


async def request_export(rep_id: int) -> UUID:
    [export] = await sql("insert into crm.exports (rep_id) values ($1) returning id::text", rep_id)
    return UUID(export["id"])


async def is_ready(export_id: UUID) -> bool:
    [export] = await sql("update crm.exports set polls = polls + 1 where id = $1 returning *", export_id)
    if export["polls"] < POLLS_NEEDED:
        return False
    await sql("update crm.exports set csv = $2 where id = $1", export_id, await _csv_of(export["rep_id"]))
    return True


async def _csv_of(rep_id: int) -> str:
    deals = await sql("select company, stage, dollars from crm.deals where rep_id = $1 order by id", rep_id)
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["company", "stage", "dollars"])
    for company, stage, dollars in deals:
        # A spreadsheet would run a cell that starts like a formula.
        writer.writerow([f"'{company}" if company.startswith(("=", "+", "-", "@")) else company, stage, dollars])
    return file.getvalue()
