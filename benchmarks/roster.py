"""Who takes part, and where each one's tables show its work."""

import sys
from pathlib import Path
from typing import NamedTuple

# Where `make bench` puts graphile-worker and its Node, if there is an npm.
NODE_MODULES = Path(sys.prefix) / "node" / "node_modules"


class Contender(NamedTuple):
    """`queued` and `succeeded` are what follows FROM, in a query for such jobs.

    `ended` is when the last of them succeeded. One that keeps no history has no `succeeded`: its jobs leave `queued`.
    """

    name: str
    module: str
    queued: str = ""
    succeeded: str = ""
    ended: str = "max(pg_xact_commit_timestamp(xmin))"
    package: str = ""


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
# A view has no xmin, so Awa's time stops just before its last commit.
AWA = Contender(
    "Awa", "awa", succeeded="awa.terminal_jobs where state = 'completed'", ended="max(finalized_at)", package="awa-pg"
)
ABSURD = Contender("Absurd", "absurd", succeeded="absurd.t_default where state = 'completed'", package="absurd-sdk")
GRAPHILE = Contender("graphile-worker", "graphile", queued="graphile_worker._private_jobs")
PEERS = [PGQUEUER, OBAN, DBOS, AWA, ABSURD, GRAPHILE]
FLOOR = Contender("Baseline", "floor")

# The column for what is no contender, such as the floor, the bare app, or the smaller size.
BASELINE = FLOOR.name
COLUMNS = [contender.name for contender in (OURS, *PEERS, FLOOR)]
