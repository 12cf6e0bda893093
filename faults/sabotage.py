"""Taking a safeguard out of the trial's own database, to show that the checker would notice."""

import re
from typing import NamedTuple

from faults.deployment import Deployment


class Sabotage(NamedTuple):
    """`edits` are (function, pattern, replacement). `faults` bring the harm out, and `rules` must all name it."""

    edits: list[tuple[str, str, str]]
    faults: list[str]
    rules: set[str]


SABOTAGES = {
    # An owner that has been taken over keeps its backend, and may still write an outcome.
    "fence": Sabotage(
        [
            ("cron_end", r"and token = claim", ""),
            ("cron_evict", r"pg_terminate_backend\(pid\)", "pid"),
            ("jobs_settle", r"j\.token = o\.token and", ""),
        ],
        ["SIGSTOP in an atomic task", "SIGSTOP in a job"] * 3,
        {"wrong commits", "stale write"},
    ),
    # The claim takes its lock, but then believes the replica instead of looking at the row again.
    "recheck": Sabotage(
        [
            ("cron_claim", r"and t\.token is null", ""),
            ("cron_claim", r"and greatest\(t\.last_tick, s\.since\) < o\.tick", ""),
        ],
        ["backends terminated"] * 2,
        {"tick started twice"},
    ),
}


async def commit_sabotage(deployment: Deployment, sabotage: Sabotage) -> None:
    for function, pattern, replacement in sabotage.edits:
        definition = await deployment.execute(f"select pg_get_functiondef('elements.{function}'::regproc)")
        edited, count = re.subn(pattern, replacement, definition)
        if not count:
            raise RuntimeError(f"{function} no longer contains {pattern!r}. Bring {__name__} up to date with it.")
        await deployment.execute(edited)
