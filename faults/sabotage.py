"""Taking a safeguard out of the trial's own database, to show that the checker would notice."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from faults.deployment import Deployment
from faults.evidence import grouped

DEFINITION = (
    "select pg_get_functiondef(oid) from pg_proc where pronamespace = 'elements'::regnamespace and proname = '{}'"
)


class Sabotage(NamedTuple):
    """`edits` are (function, pattern, replacement). `faults` bring the harm out, and `rules` must all name it.

    Sabotages of different subjects leave each other's evidence alone, so they can share a trial.
    """

    subject: str
    edits: list[tuple[str, str, str]]
    rules: set[str]
    faults: Sequence[str] = ()


SABOTAGES = {
    # An owner that has been taken over keeps its backend, and may still write an outcome.
    "fence": Sabotage(
        "claims",
        [
            ("cron_end", r"and token = claim", ""),
            ("cron_evict", r"pg_terminate_backend\(pid\)", "pid"),
            ("jobs_end_attempts", r"and (token|revision) = o\.\1", ""),
        ],
        {"wrong commits", "stale write"},
        ["SIGSTOP in an atomic task", "SIGSTOP in a plain job"] * 3,
    ),
    # The claim takes its lock, but then believes the replica instead of looking at the row again.
    "recheck": Sabotage(
        "claims",
        [
            ("cron_claim", r"and t\.token is null", ""),
            ("cron_claim", r"and greatest\(t\.last_tick, s\.since\) < o\.tick", ""),
        ],
        {"tick started twice"},
        ["backends terminated"] * 2,
    ),
    # A cancel drops the running attempt's lease.
    "stopping": Sabotage(
        "claims",
        [("jobs_mark_cancelled", r"then 'stopping'", "then 'cancelled'")],
        {"job overlapped itself"},
        ["cancel and retry, in a thread"] * 4,
    ),
    # Every job runs only its latest wake-up, and the others leave no record.
    "catch-up": Sabotage(
        "calendars",
        [
            ("jobs_begin_turn", r"else catch_up end", "else 'latest' end"),
            ("jobs_account_for_ticks", r"if missed is not null", "if false"),
        ],
        {"wake-up vanished"},
    ),
    # Takes out the mark on a signal that has been taken.
    "signal-once": Sabotage(
        "signals",
        [("jobs_take_signal", r"and id = signal\.id", r"\g<0> and name <> 'letter'")],
        {"signal taken twice"},
    ),
    # Takes out taking the oldest signal first.
    "signal-order": Sabotage(
        "signals", [("job_next_signal", r"order by name, id", r"\g<0> desc")], {"signal out of order"}
    ),
    # Time runs out on a signal that came before the deadline.
    "signal-deadline": Sabotage(
        "signals",
        [("job_next_signal", r"sent_at <= deadline", r"\g<0> - interval '0.5 seconds'")],
        {"signal lost"},
    ),
    # Takes out waking a job when its signal comes.
    "signal-waking": Sabotage(
        "waking",
        [("jobs_signal", r"jobs_ask_recheck\(target, job_name\)", r"\g<0> where signal_name <> 'last post'")],
        {"signal woke nobody"},
    ),
    # Takes out storing each child only once.
    "children-once": Sabotage(
        "children", [("jobs_gather", r"ids := ([^;]*;)", r"perform \1 \g<0>")], {"child doubled"}
    ),
    # Takes out the look for unfinished children.
    "children-all": Sabotage(
        "children",
        [("job_children_finished", r"and finished_at is null", "and false")],
        {"parent woken early"},
    ),
    # Takes out waking a parent after its last child.
    "children-waking": Sabotage(
        "children", [("jobs_tell_waiters", r"if parents is not null", "if false")], {"parent not woken"}
    ),
    # Takes out the look at a key's free places.
    "concurrency": Sabotage(
        "limits", [("jobs_visit_partition", r"obstacle\.bucket is not null", "false")], {"concurrency exceeded"}
    ),
    # Takes out the window for which a start keeps its place.
    "rate": Sabotage("limits", [("jobs_report_places", r"secs => seconds", "secs => 0")], {"rate exceeded"}),
    # Takes out freeing a place when its attempt ends.
    "places": Sabotage("limits", [("jobs_report_places", r"seconds is null", "false")], {"place leaked"}),
    # Takes out passing over a locked job when outcomes are written.
    "skipping": Sabotage(
        "claims",
        [("jobs_end_attempts", r"for no key update skip locked", "for no key update")],
        {"worker waited for a user"},
        ["a user's open transaction"] * 2,
    ),
    # Takes out the look at whether a tool call is decided already.
    "decide-once": Sabotage(
        "agents", [("jobs_decide", r"and approved is null\s+and exists .*", "")], {"decided twice"}
    ),
    # Takes out owing `on_failure` in the commit that fails a job.
    "on-failure": Sabotage(
        "orders", [("jobs_complete_move", r"if details \? 'handler'", "if false")], {"wrong on_failure"}
    ),
    # An atomic step's writes commit, and its result does not. On a session, the engine would notice that by itself.
    "atomic-once": Sabotage(
        "orders",
        [("jobs_save_with_work", r"begin\n", r"\g<0>if note ->> 'name' = 'enter_on_pool' then return true; end if;")],
        {"atomic step doubled"},
    ),
    # Takes out saving that a step has failed.
    "refund": Sabotage(
        "orders", [("jobs_save", r"coalesce\(status,", "coalesce(nullif(status, 'failed'),")], {"wrong refund"}
    ),
    # Saved results are handed out in the order in which their calls were first made.
    "branches": Sabotage(
        "orders",
        [
            (
                "jobs_save",
                r"error, version, shape, digest, lineage, site, horizon, until",
                "error, version, shape, null, null, site, horizon, until",
            )
        ],
        {"branches crossed"},
    ),
}


def rounds() -> Iterator[list[str]]:
    """Every sabotage's name, in as few trials as they can share."""
    by_subject = grouped(SABOTAGES, lambda name: SABOTAGES[name].subject)
    return ([name for name in names if name] for names in zip_longest(*by_subject.values()))


def edited(definition: str, function: str, pattern: str, replacement: str) -> str:
    text, count = re.subn(pattern, replacement, definition)
    if not count:
        raise RuntimeError(f"{function} no longer contains {pattern!r}. Bring {__name__} up to date with it.")
    return text


async def commit_sabotage(deployment: Deployment, sabotage: Sabotage) -> None:
    for edit in sabotage.edits:
        await deployment.execute(edited(await deployment.execute(DEFINITION.format(edit[0])), *edit))
