"""Who takes part, and where each one's tables show its work."""

from typing import NamedTuple


class Contender(NamedTuple):
    """`queued` and `succeeded` are what follows FROM, in a query for such jobs."""

    name: str
    module: str
    queued: str = ""
    succeeded: str = ""


OURS = Contender(
    "elements_cron", "ours", "elements.jobs where state = 'pending'", "elements.jobs where state = 'succeeded'"
)
PGQUEUER = Contender(
    "PgQueuer", "pgqueuer", "pgqueuer where status = 'queued'", "pgqueuer_log where status = 'successful'"
)
OBAN = Contender("Oban", "oban", "oban_jobs where state = 'available'", "oban_jobs where state = 'completed'")
DBOS = Contender(
    "DBOS", "dbos", "dbos.workflow_status where status = 'ENQUEUED'", "dbos.workflow_status where status = 'SUCCESS'"
)
PEERS = [PGQUEUER, OBAN, DBOS]
FLOOR = Contender("Baseline", "floor")

# The column for what is no contender, such as the floor, the bare app, or the smaller size.
BASELINE = FLOOR.name
COLUMNS = [contender.name for contender in (OURS, *PEERS, FLOOR)]
