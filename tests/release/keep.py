"""Writes `kept/` with the last release: `python -m tests.release.keep`. Only a new release is reason to."""

import os
import re
import subprocess
import tempfile

from tests.release.releases import KEPT, LAST
from tests.support.postgres import Cluster

CLOCK = """
    create or replace function elements.clock() returns timestamptz language sql volatile
    as 'select clock_timestamp()%s'
"""


def dump(cluster):
    LAST.python("-m", "elements_cron.cli", "db", "migrate", DATABASE_URL=cluster.url)
    # Long ago, so that on any day what was due soon is overdue, and what was due in 2200 is not.
    offset = cluster.execute("select extract(epoch from now() - timestamptz '2021-03-01 12:00Z')::bigint")
    cluster.execute(CLOCK % f" - make_interval(secs => {offset})")
    with tempfile.TemporaryDirectory() as folder:
        LAST.python("-m", "tests.release.busy_day", cwd=folder, DATABASE_URL=cluster.url)
    cluster.execute(CLOCK % "")
    command = [cluster.binaries.folder / "pg_dump", "--no-owner", "--inserts", "-h127.0.0.1", f"-p{cluster.port}"]
    text = subprocess.check_output(
        [*command, "-Upostgres"], env=os.environ | {"PGPASSWORD": cluster.password}, text=True
    )
    text = re.sub(r"^(--.*|\\.*|SET transaction_timeout.*|)\n", "", text, flags=re.MULTILINE)
    return re.sub(r'"/[^" ]*/(elements_cron|tests)/', r'"\1/', text)


if __name__ == "__main__":
    with Cluster() as cluster:
        LAST.dump.write_text(dump(cluster))
        surface = LAST.python("-m", "tests.release.surface", DATABASE_URL=cluster.create_database())
        (KEPT / "surface.txt").write_text(surface)
