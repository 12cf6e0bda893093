"""graphile-worker runs on Node, so each role hands its process over to `graphile.cjs`."""

import os
from functools import partial
from pathlib import Path

from benchmarks.roster import NODE_MODULES


def _play(role: str) -> None:
    node = NODE_MODULES / ".bin" / "node"
    # By default it logs each job, which no other contender does.
    environment = os.environ | {"NODE_PATH": str(NODE_MODULES), "NO_LOG_SUCCESS": "1"}
    os.execve(node, [node, Path(__file__).with_suffix(".cjs"), role], environment)


install, fill, worker = (partial(_play, role) for role in ("install", "fill", "worker"))
